"""Celebrities' recent posts, cached once in each API process for all readers."""

from bisect import bisect_left

from msgspec import Struct

from fanbench_impls.feed.merge import newest_first
from fanbench_impls.feed.ports import END_OF_TIME, Entry, Page, PostId, UserId
from fanbench_impls.feed.strategy import Parts
from fanbench_impls.serving.work import count


class _List(Struct, frozen=True):
    version: int
    newest: PostId
    entries: list[Entry]
    """The entries are ordered oldest first."""


_UNKNOWN = _List(-1, 0, [])


class CelebrityLists:
    """Each read brings the lists' versions from the store, so the cache is never stale."""

    def __init__(self, parts: Parts) -> None:
        self._posts = parts.store.posts
        self._up_to_date = parts.store.up_to_date
        self._clock = parts.clock
        self._size = parts.settings.celebrity_list_size
        self._life_ms = round(parts.settings.celebrity_list_life_s * 1000)
        self._lists: dict[UserId, _List] = {}
        self._expires_ms = 0

    async def merged_into(self, pushed: list[Entry], followed: list[tuple[UserId, int]], page: Page) -> list[Entry]:
        if not followed:
            return pushed
        lists = self._live_lists()
        after = pushed[-1][0] if len(pushed) == page.limit else 0
        stale: dict[UserId, int] = {}
        reaching: list[UserId] = []
        for author, version in followed:
            known = lists.get(author, _UNKNOWN)
            if known.version < version:
                stale[author] = version
            elif known.newest > after:
                reaching.append(author)
        if stale:
            await self._load(lists, stale)
            reaching += stale
        pulled: list[Entry] = []
        too_short: list[UserId] = []
        oldest, newest = (after + 1,), (page.before,)
        for author in reaching:
            entries = lists[author].entries
            # As a rule, just the newest post reaches a first page.
            if len(entries) > 1 and entries[-2][0] <= after < entries[-1][0] < page.before:
                pulled.append(entries[-1])
                continue
            start, end = bisect_left(entries, oldest), bisect_left(entries, newest)
            if start == 0 and end < page.limit and len(entries) == self._size:
                too_short.append(author)
            else:
                pulled += entries[max(start, end - page.limit) : end]
        count("list_lookups", len(followed))
        count("list_hits", len(followed) - len(stale))
        if too_short:
            older = await self._posts.by(too_short, page, after)
            count("entries_read", len(older))
            pulled += older
        # An author who crossed the threshold has posts on both sides; the merge keeps each once.
        return newest_first(pushed + pulled, page.limit) if pulled else pushed

    def _live_lists(self) -> dict[UserId, _List]:
        now_ms = self._clock()
        if now_ms >= self._expires_ms:
            self._lists, self._expires_ms = {}, now_ms + self._life_ms
        return self._lists

    async def _load(self, lists: dict[UserId, _List], versions: dict[UserId, int]) -> None:
        with self._up_to_date():
            entries = await self._posts.by(list(versions), Page(END_OF_TIME, self._size))
        count("entries_read", len(entries))
        by_author: dict[UserId, list[Entry]] = {author: [] for author in versions}
        for entry in sorted(entries):
            by_author[entry[1]].append(entry)
        for author, own in by_author.items():
            if lists.get(author, _UNKNOWN).version < versions[author]:
                lists[author] = _List(versions[author], own[-1][0] if own else 0, own)
