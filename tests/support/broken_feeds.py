"""Feeds with one fault each, added through the entry point as a third party would."""

from fanbench_impls.feed import Plan, Push


class Loses(Push):
    """Never delivers every third post."""

    published = 0

    async def plan(self, entry):
        self.published += 1
        return Plan() if self.published % 3 == 0 else await super().plan(entry)


class Doubles(Push):
    """Serves the newest post twice."""

    async def candidates(self, reader, page):
        entries = await super().candidates(reader, page)
        return (entries[:1] + entries)[: page.limit]


class Reorders(Push):
    """Swaps the two newest posts."""

    async def candidates(self, reader, page):
        entries = await super().candidates(reader, page)
        return entries[:2][::-1] + entries[2:]


class Leaks(Push):
    """Keeps showing what an unfollowed author left in the inbox."""

    def __init__(self, parts):
        super().__init__(parts)

        async def everyone(reader, authors):
            return [1] * len(authors)

        parts.store.relations.are_sources = everyone


ENTRY_POINTS = {
    "fanbench.feed_strategies": {
        each.lower(): f"{__name__}:{each}" for each in ("Loses", "Doubles", "Reorders", "Leaks")
    }
    | {"unloadable": "no_such_module:Nothing"}
}
