"""Takes out of any store what would differ from one stepped run to the next."""

from collections.abc import Awaitable
from dataclasses import replace
from typing import Any, cast

from fanbench_impls.feed.ports import Followers, PageCache, Store, UserId
from fanbench_impls.serving.stepping import RECLAIM_GRACE_S
from fanbench_impls.serving.work import UNCOUNTED, charged_to


def stepped(store: Store) -> Store:
    return replace(
        store, followers=cast(Followers, _EvenScans(store.followers)), pages=cast(PageCache, _LastingPages(store.pages))
    )


class _Wrapper:
    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


class _EvenScans(_Wrapper):
    """Redis pages a set by a hash whose seed it draws at each start. These pages are sorted, and of the size asked."""

    def __init__(self, inner: Followers) -> None:
        super().__init__(inner)
        self._members: dict[tuple[UserId, int], list[UserId]] = {}

    async def scan(self, author: UserId, group: int, cursor: int, about: int) -> tuple[int, list[UserId]]:
        # Each page costs what a real call costs.
        onward, first = await self._inner.scan(author, group, 0, about)
        if not cursor:
            members = set(first)
            with charged_to(UNCOUNTED):
                while onward:
                    onward, more = await self._inner.scan(author, group, onward, about)
                    members.update(more)
            self._members[author, group] = sorted(members)
        end = cursor + about
        if end < len(self._members[author, group]):
            return end, self._members[author, group][cursor:end]
        return 0, self._members.pop((author, group))[cursor:]


class _LastingPages(_Wrapper):
    def put(self, reader: UserId, page: bytes, reclaim_after_ms: int) -> Awaitable[None]:
        return cast(PageCache, self._inner).put(reader, page, reclaim_after_ms + RECLAIM_GRACE_S * 1000)
