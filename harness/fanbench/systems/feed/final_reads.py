"""The final reads: whose feeds are read after the drain, and how many pages of each."""

from collections.abc import Mapping, Sequence
from urllib.parse import quote

import msgspec
import numpy as np
from numpy.typing import NDArray

from fanbench.core.deployment import USER_HEADER
from fanbench.core.history import FinalRead, is_ok
from fanbench.core.system import Fetch
from fanbench.systems.feed.api.contract import FeedPage
from fanbench.systems.feed.api.seed import Index
from fanbench.systems.feed.dataset import Dataset

LATER_PAGE_SIZE = 100

_SHALLOW_PAGES = 2
_MOST_DEEP_PAGES = 60
_MOST_READERS_AFTER_FAULTS = 5_000
_FOLLOWERS_PER_READER = 250


def choose_readers(
    dataset: Dataset,
    posters: Sequence[int],
    relation_changers: Sequence[int],
    inbox_size: int,
    random: np.random.Generator,
) -> dict[int, int]:
    """Returns pages to read, by reader. The readers are those whom the trace touched most, and some others."""
    seed = dataset.seed

    def some(users: NDArray[np.int32], count: int) -> list[int]:
        return [int(user) for user in random.choice(users, min(count, len(users)), replace=False)]

    audience = np.isin(seed.followees, posters)
    followers_of = Index.of(seed.followees[audience], seed.followers[audience], seed.id_limit)
    readers = [reader for author in posters for reader in some(followers_of[author], 1)]
    readers += relation_changers
    readers += some(dataset.followers_of(dataset.celebrities), 30)
    # A probe that never saw its post points at a loss, which only a final read can prove.
    readers += np.intersect1d(dataset.probe_readers, seed.followers).tolist()
    readers += dataset.picker(dataset.reading).draw(30, random).tolist()
    # Far enough to cross the end of a trimmed inbox.
    deep_pages = min(_MOST_DEEP_PAGES, 3 + inbox_size // LATER_PAGE_SIZE)
    deep = np.argsort(-np.bincount(seed.followers), kind="stable")[:2].tolist() + some(dataset.users, 3)
    return dict.fromkeys(readers, _SHALLOW_PAGES) | dict.fromkeys(deep, deep_pages)


def widen(pages_of: dict[int, int], dataset: Dataset, posts: float, random: np.random.Generator) -> dict[int, int]:
    """Adds all readers, back past the trial's `posts`, since an injected fault may cost a few followers one post."""
    everyone = random.permutation(dataset.users)[:_MOST_READERS_AFTER_FAULTS]
    follows = np.bincount(dataset.seed.followers, minlength=dataset.seed.id_limit)[everyone]
    # Half as many again as an even spread of authors would give the reader.
    pages = np.minimum(_MOST_DEEP_PAGES, 1 + np.ceil(1.5 * posts * follows / len(dataset.users) / LATER_PAGE_SIZE))
    wide = zip(everyone.tolist(), pages.astype(int).tolist(), strict=True)
    return pages_of | {reader: max(depth, pages_of.get(reader, 0)) for reader, depth in wide}


def with_audience(
    pages_of: dict[int, int], dataset: Dataset, reads_all: bool, posts: float, page_size: int
) -> dict[int, int]:
    """Adds the celebrities' active followers, back past the trial's `posts`: all, or some of every batch."""
    seed, readers = dataset.seed, [np.empty(0, np.int32)]
    for author in dataset.celebrities:
        followers = dataset.followers_of([author])
        if reads_all:
            readers.append(followers)
        elif dataset.passive_followers_of(author):
            # A store delivers in the order of following, or of the ids.
            readers += [order[::-_FOLLOWERS_PER_READER] for order in (followers, np.sort(followers))]
    audience = np.unique(np.concatenate(readers))
    newer = 1.5 * posts * np.bincount(seed.followers, minlength=seed.id_limit)[audience] / len(dataset.users)
    pages = np.minimum(_MOST_DEEP_PAGES, 1 + np.ceil(newer / LATER_PAGE_SIZE) * (newer > page_size / 2))
    wide = dict(zip(audience.tolist(), pages.astype(int).tolist(), strict=True))
    # For a service that reports no backlog, these show whether a delivery is still going on.
    wide |= {reader: 1 for users, _ in seed.passive_ranges() for reader in users[:: -max(1, len(users) // 16)]}
    return pages_of | {reader: max(depth, pages_of.get(reader, 0)) for reader, depth in wide.items()}


def read_feeds(fetch: Fetch, pages_of: Mapping[int, int], id_offset: int) -> list[FinalRead]:
    replies = []
    for reader, pages in pages_of.items():
        target = "/v1/feed"
        for _ in range(pages):
            status, body = fetch(target, {USER_HEADER: str(reader + id_offset)})
            replies.append(FinalRead(reader, target, status, body))
            if not is_ok(status):
                # Asking on would only wait out one timeout after another.
                return replies
            try:
                cursor = msgspec.json.decode(body, type=FeedPage).next_cursor
            except (ValueError, RecursionError):
                cursor = None
            if cursor is None:
                break
            target = f"/v1/feed?limit={LATER_PAGE_SIZE}&cursor={quote(cursor, safe='')}"
    return replies
