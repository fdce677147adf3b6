"""Feeds with one fault each, added through the entry point as a third party would."""

import asyncio
import json
import os

from fanbench_impls.feed import Grouped, Page, Plan, Pull, Push
from fanbench_impls.feed.ports import END_OF_TIME, Groups, Relation
from fanbench_impls.feed.service import Feed
from fanbench_impls.serving.work import REBUILD, charged_to, count
from support.overlap import Overlap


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


class _IgnoresRelation(Push):
    ignored: tuple[Relation, bool]

    def __init__(self, parts):
        super().__init__(parts)
        change = parts.store.relations.change

        async def unless_ignored(reader, author, relation, on, job):
            if (relation, on) != self.ignored:
                await change(reader, author, relation, on, job)

        parts.store.relations.change = unless_ignored


class IgnoresFollows(_IgnoresRelation):
    """Acknowledges a follow that it never makes."""

    ignored = (Relation.FOLLOW, True)


class IgnoresMutes(_IgnoresRelation):
    """Acknowledges a mute that it never makes."""

    ignored = (Relation.MUTE, True)


class IgnoresDeletes(Push):
    """Acknowledges a delete that it never makes."""

    def __init__(self, parts):
        super().__init__(parts)

        async def delete(entry):
            return True

        parts.store.posts.delete = delete


class _UnderLoad(Push):
    """Answers with `lesser` while another read is in flight. Each contender has a process of its own to patch."""

    affects_second_pages = False
    unheld_reads = 0

    def __init__(self, parts):
        super().__init__(parts)
        read, overlap = Feed.read, Overlap(self.unheld_reads)

        async def read_or_lesser(feed, reader, page):
            async def document(asked):
                return json.loads(await read(feed, reader, asked))

            if (page.before != END_OF_TIME) == self.affects_second_pages and await overlap.is_busy():
                return json.dumps(await self.lesser(document, page)).encode()
            return await read(feed, reader, page)

        Feed.read = read_or_lesser


class ShortPages(_UnderLoad):
    """Under load, serves 5 posts and a cursor."""

    async def lesser(self, read, page):
        return await read(Page(page.before, 5))


class EndsEarly(_UnderLoad):
    """Under load, serves 5 posts and no cursor."""

    async def lesser(self, read, page):
        return await read(Page(page.before, 5)) | {"next_cursor": None}


class EmptyPages(_UnderLoad):
    """Under load, serves no posts."""

    async def lesser(self, read, page):
        return {"items": [], "next_cursor": None}


class Skips(_UnderLoad):
    """Under load, fills the page with every other post."""

    async def lesser(self, read, page):
        double = await read(Page(page.before, 2 * page.limit))
        return double | {"items": double["items"][1::2]}


class CutsTexts(_UnderLoad):
    """Under load, serves the first 30 characters of each post."""

    async def lesser(self, read, page):
        whole = await read(page)
        return whole | {"items": [item | {"text": item["text"][:30]} for item in whole["items"]]}


class StalePages(_UnderLoad):
    """Under load, serves a full page of the posts from before the trial."""

    unheld_reads = 750

    async def lesser(self, read, page):
        deep = await read(Page(page.before, 1_000))
        seeded = [item for item in deep["items"] if item["text"].startswith("[h")]
        return {"items": seeded[: page.limit], "next_cursor": "more" if len(seeded) > page.limit else None}


class EmptySecondPages(EmptyPages):
    """Under load, ends the feed after its first page."""

    affects_second_pages = True


class ShortSecondPages(ShortPages):
    """Under load, follows a cursor with 5 posts and another cursor."""

    affects_second_pages = True


class Stuck(Push):
    """Its workers hang for ever on their first delivery."""

    def __init__(self, parts):
        super().__init__(parts)
        parts.store.inboxes.add = lambda *_: asyncio.Event().wait()


class SkipsABatch(Push):
    """Leaves out one batch in the middle of a large fan-out."""

    batches = 0

    def __init__(self, parts):
        super().__init__(parts)
        add = parts.store.inboxes.add
        parts.store.inboxes.add = lambda readers, *rest: add(self.kept(readers), *rest)

    def kept(self, readers):
        self.batches += len(readers) > 400
        return [] if len(readers) > 400 and self.batches == 12 else readers


class SkipsOneFollower(SkipsABatch):
    """Never writes to one inbox."""

    def kept(self, readers):
        return [reader for reader in readers if reader != 4_321]


class SkipsTheLastGroup(Grouped):
    """Leaves out the last of a large author's groups."""

    def __init__(self, parts):
        super().__init__(parts)
        groups = parts.store.followers.groups

        async def all_but_the_last(author):
            found = await groups(author)
            sizes = dict(sorted(found.sizes.items())[: -1 if len(found.sizes) > 20 else None])
            return Groups(sizes, found.current)

        parts.store.followers.groups = all_but_the_last


class LeavesItToTheRead(SkipsABatch):
    """Writes to no inbox of a thousand followers, and rebuilds each when it is read. Every answer is right."""

    neglected = range(5_000, 6_000)

    def __init__(self, parts):
        super().__init__(parts)
        self.pull = Pull(parts)

    def kept(self, readers):
        return [reader for reader in readers if reader not in self.neglected]

    async def candidates(self, reader, page):
        if reader not in self.neglected:
            return await super().candidates(reader, page)
        with charged_to(REBUILD):
            count("rebuilds")
            return await self.pull.candidates(reader, page)


class Crashes(Push):
    """Its process exits at the third post."""

    published = 0

    async def plan(self, entry):
        self.published += 1
        if self.published == 3:
            os._exit(70)
        return await super().plan(entry)


ENTRY_POINTS = {
    "fanbench.feed_strategies": {
        name.lower(): f"{__name__}:{name}"
        for name, value in list(globals().items())
        if isinstance(value, type) and value.__module__ == __name__ and not name.startswith("_")
    }
    | {"unloadable": "no_such_module:Nothing"}
}
