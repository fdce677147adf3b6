"""Merges entries, and builds a feed from authors' own timelines."""

from collections.abc import Sequence
from operator import itemgetter

from fanbench_impls.feed.ports import Entry, Page, PostId, Store, UserId
from fanbench_impls.serving.work import count

post_id_of = itemgetter(0)


def newest_first(entries: list[Entry], limit: int) -> list[Entry]:
    entries.sort(key=post_id_of, reverse=True)
    page = entries[:limit]
    # Repeats are rare, and looking for them by id alone is much the cheaper way.
    return page if len(dict(page)) == len(page) else list(dict.fromkeys(entries))[:limit]


async def pull(store: Store, reader: UserId, page: Page) -> list[Entry]:
    caught_up = None if store.cache is None else store.cache.catch_up()
    sources = await store.relations.sources(reader)
    if caught_up is not None:
        await caught_up
    return await pull_from(store, sources, page)


async def pull_from(store: Store, sources: Sequence[UserId], page: Page, floor: PostId = 0) -> list[Entry]:
    """Returns a page of the sources' posts above `floor`. The store's cache must have caught up."""
    count("follows_read", len(sources))
    cached: list[Entry] = []
    if sources and store.cache is not None:
        cached, sources = await store.cache.newest(sources, page, floor)
    if not sources:
        return cached
    stored = await _pull_stored(store, sources, page, cached[-1][0] if len(cached) == page.limit else floor)
    return newest_first(cached + stored, page.limit) if cached else stored


async def _pull_stored(store: Store, sources: Sequence[UserId], page: Page, floor: PostId) -> list[Entry]:
    """Looks at each source's latest post first, and opens only timelines that can reach the page."""
    latest = await store.posts.latest(sources)
    count("entries_read", len(latest))
    if floor:
        latest = [entry for entry in latest if entry[0] > floor]
    latest.sort(key=post_id_of, reverse=True)
    past_cursor = 0
    while past_cursor < len(latest) and latest[past_cursor][0] >= page.before:
        past_cursor += 1
    # The latest posts of `limit` authors fill the page, so nothing older than those can be on it.
    needed = past_cursor + page.limit
    after = latest[needed][0] if len(latest) > needed else 0
    authors = [author for _, author in latest[:needed]]
    if not authors:
        return []
    entries = await store.posts.by(authors, page, after or floor)
    count("entries_read", len(entries))
    if after and len(entries) < page.limit:
        # A post was deleted between the two reads, and a short page would end the feed.
        return await _pull_stored(store, sources, page, floor)
    return newest_first(entries, page.limit)
