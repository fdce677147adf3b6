"""Feeds with one fault each, added through the entry point as a third party would."""

from pathlib import Path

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


def installed_in(folder):
    """The environment in which fanbench finds these."""
    info = folder / "broken_feeds-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: broken-feeds\nVersion: 1.0\n")
    lines = [f"{name.lower()} = support.broken_feeds:{name}" for name in ("Loses", "Doubles", "Reorders", "Leaks")]
    lines.append("unloadable = no_such_module:Nothing")
    (info / "entry_points.txt").write_text("\n".join(["[fanbench.feed_strategies]", *lines]))
    return {"PYTHONPATH": f"{folder}:{Path(__file__).parents[1]}"}
