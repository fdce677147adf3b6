"""Takes out of any store what would differ from one stepped run to the next."""

from collections.abc import Awaitable
from dataclasses import replace
from typing import Any, cast

from fanbench_impls.feed.ports import PageCache, Store, UserId
from fanbench_impls.serving.stepping import RECLAIM_GRACE_S


def stepped(store: Store) -> Store:
    return replace(store, pages=cast(PageCache, _LastingPages(store.pages)))


class _LastingPages:
    def __init__(self, inner: PageCache) -> None:
        self._inner = inner

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def put(self, reader: UserId, page: bytes, reclaim_after_ms: int) -> Awaitable[None]:
        return self._inner.put(reader, page, reclaim_after_ms + RECLAIM_GRACE_S * 1000)
