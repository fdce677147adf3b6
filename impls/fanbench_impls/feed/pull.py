from collections.abc import Awaitable

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.merge import pull
from fanbench_impls.feed.ports import Entry, Page, UserId
from fanbench_impls.feed.strategy import Layout, Parts, Plan


class Pull:
    """A post is only stored, and each read merges the latest posts of everyone the reader follows."""

    def __init__(self, parts: Parts) -> None:
        self._store = parts.store
        if parts.store.cache is not None:
            parts.store.cache.hold_timelines()

    @staticmethod
    def layout(settings: Settings) -> Layout:
        return Layout(inboxes=False)

    async def plan(self, entry: Entry) -> Plan:
        return Plan()

    def candidates(self, reader: UserId, page: Page) -> Awaitable[list[Entry]]:
        return pull(self._store, reader, page)
