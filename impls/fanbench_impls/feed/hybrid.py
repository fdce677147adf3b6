from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.celebrities import CelebrityLists
from fanbench_impls.feed.inboxes import InboxReader
from fanbench_impls.feed.ports import Entry, FanOut, Page, UserId
from fanbench_impls.feed.strategy import Layout, Parts, Plan


class Hybrid:
    """Ordinary authors are pushed, and a read merges in the cached lists of followed celebrities."""

    def __init__(self, parts: Parts) -> None:
        self._store = parts.store
        self._threshold = parts.settings.celebrity_threshold
        self._inboxes = InboxReader(parts)
        self._lists = CelebrityLists(parts)

    @staticmethod
    def layout(settings: Settings) -> Layout:
        return Layout(listed_from=settings.celebrity_threshold)

    async def plan(self, entry: Entry) -> Plan:
        _, author = entry
        famous = await self._store.followers.count(author) >= self._threshold
        return Plan(listed=True) if famous else Plan(FanOut(entry))

    async def candidates(self, reader: UserId, page: Page) -> list[Entry]:
        followed = self._store.celebrities.among_sources(reader)
        pushed = await self._inboxes.read(reader, page)
        return await self._lists.merged_into(pushed, await followed, page)
