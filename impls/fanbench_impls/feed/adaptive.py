from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.merge import newest_first, pull_from
from fanbench_impls.feed.pairs import Reviews, pulled_by
from fanbench_impls.feed.ports import Entry, Page, UserId
from fanbench_impls.feed.push import Push
from fanbench_impls.feed.strategy import Layout, Parts


class Adaptive(Push):
    """Each follow is pushed if the reader looks often enough for the author's rate of posting, and
    pulled if not. A read merges the two.
    """

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self._store = parts.store
        self._reviews = Reviews(parts)
        if parts.store.cache is not None:
            parts.store.cache.hold_timelines()

    @staticmethod
    def layout(settings: Settings) -> Layout:
        return Layout(by_pair=True)

    async def candidates(self, reader: UserId, page: Page) -> list[Entry]:
        if self._reviews.is_due_after_view(reader):
            await self._reviews.review(reader)
        caught_up = None if self._store.cache is None else self._store.cache.catch_up()
        authors = self._store.relations.sources(pulled_by(reader))
        pushed = await super().candidates(reader, page)
        if caught_up is not None:
            await caught_up
        after = pushed[-1][0] if len(pushed) == page.limit else 0
        pulled = await pull_from(self._store, await authors, page, after)
        # A pair that changed sides has posts on both; the merge keeps each once.
        return newest_first(pushed + pulled, page.limit) if pulled else pushed
