"""Works out, from the neutral dataset file, the state that a layout would have reached through the API."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fanbench.systems.feed.api.contract import NewPost
from fanbench.systems.feed.api.habits import ACTIVE, are_pulled, tiers_of
from fanbench.systems.feed.api.seed import Index, Seed
from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.pairs import pulled_by
from fanbench_impls.feed.ports import Entry, UserId
from fanbench_impls.feed.rendering import render_post
from fanbench_impls.feed.strategy import Layout

Positions = NDArray[np.int32]
"""Positions in `entries`, oldest first."""

_ENTRIES_AT_ONCE = 2_000_000


class Users(NamedTuple):
    """Two masks, by user id, and whether the passive users are among the readers."""

    readers: NDArray[np.bool_]
    authors: NDArray[np.bool_]
    passive: bool = True


class PassiveUsers(NamedTuple):
    """Users who all have the same sources and the same inbox, so that a store can make them in bulk."""

    users: range
    sources: NDArray[np.int32]
    last_read_ms: int
    floor: int
    positions: Positions


class Seeding:
    def __init__(
        self, seed: Seed, layout: Layout, settings: Settings, only: Users | None = None, is_amended_later: bool = False
    ) -> None:
        """With `only`, the sources, the followers and the inboxes of everyone else are left out.

        If the store `is_amended_later`, it may leave to that step whatever is quicker to make than to restore.
        """
        self.is_amended_later = is_amended_later
        self._pulled = _listed(seed, layout)
        self._only = only or Users(np.ones(seed.id_limit, dtype=bool), np.ones(seed.id_limit, dtype=bool))
        if only is not None:
            theirs = only.readers[seed.followers] | only.authors[seed.followees]
            seed = replace(seed, followers=seed.followers[theirs], followees=seed.followees[theirs])
        self._seed = seed
        self.layout = layout
        self.id_limit = seed.id_limit
        self.entries: list[Entry] = list(zip(seed.post_ids.tolist(), seed.post_authors.tolist(), strict=True))
        self._settings = settings
        self._followees = Index.of(seed.followers, seed.followees, seed.id_limit)
        self._is_pushed = ~pulled_follows(seed, settings) if layout.by_pair else slice(None)
        self._posts = Index.of(seed.post_authors, np.arange(len(self.entries), dtype=np.int32), seed.id_limit)

    def packed_entries(self) -> NDArray[np.void]:
        """Returns each entry as two big-endian words, which sort as bytes."""
        pairs = np.stack([self._seed.post_ids, self._seed.post_authors], axis=1).astype(">u8")
        return pairs.view("V16").reshape(-1)

    def bodies(self) -> Iterator[tuple[Entry, bytes]]:
        for entry, text in zip(self.entries, self._seed.post_texts, strict=True):
            yield entry, render_post(entry, NewPost(text.decode()))

    def timelines(self) -> Iterator[tuple[UserId, Positions]]:
        return _occupied(self._posts)

    def passive_users(self) -> Iterator[PassiveUsers]:
        """They have all read just now, so that each has a live inbox if the layout has inboxes."""
        for users, sources in self._seed.passive_ranges():
            floor, positions = self._trimmed(np.sort(self._posts.gather(sources[~self._pulled[sources]])[0]))
            yield PassiveUsers(users, sources, int(self._seed.last_read_ms.max()), floor, positions)

    def sources(self, passive: bool = True) -> Iterator[tuple[UserId, NDArray[np.int32]]]:
        seed = self._seed
        for each in self.passive_users() if passive and self._only.passive else ():
            yield from ((reader, each.sources) for reader in each.users)
        yield from _occupied(self._followees, self._only.readers)
        if isinstance(self._is_pushed, np.ndarray):
            pulled = Index.of(seed.followers[~self._is_pushed], seed.followees[~self._is_pushed], seed.id_limit)
            yield from ((pulled_by(reader), authors) for reader, authors in _occupied(pulled, self._only.readers))

    def celebrities(self) -> list[UserId]:
        return [int(author) for author in np.flatnonzero(self._pulled)]

    def follower_groups(self) -> Iterator[tuple[UserId, dict[int, NDArray[np.int32]]]]:
        if self.layout.inboxes:
            readers, authors = self._pushed_follows()
            passive = dict(zip(self._seed.passive_authors.tolist(), self._seed.passive_counts.tolist(), strict=True))
            tiers = np.full(self.id_limit + max(passive.values(), default=0), ACTIVE, np.int8)
            known = reader_tiers(self._seed)
            tiers[: len(known)] = known
            active = Index.of(authors, readers, self.id_limit)
            for author in np.flatnonzero(self._only.authors).tolist():
                followers = active[author]
                if author in passive:
                    theirs = np.arange(self.id_limit, self.id_limit + passive[author], dtype=np.int32)
                    followers = np.concatenate([followers, theirs])
                if len(followers):
                    yield author, self.layout.grouping.split(followers, tiers)

    def inboxes(self, passive: bool = True) -> Iterator[tuple[UserId, int, int, Positions]]:
        """Yields each reader, with the time of the last read, the floor and the entries."""
        if not self.layout.inboxes:
            return
        for reader, positions in self._pushed_posts():
            yield reader, int(self._seed.last_read_ms[reader]), *self._trimmed(positions)
        for each in self.passive_users() if passive and self._only.passive else ():
            yield from ((reader, each.last_read_ms, each.floor, each.positions) for reader in each.users)

    def _trimmed(self, positions: Positions) -> tuple[int, Positions]:
        """Returns the floor and the entries that writing these one by one, with a trim at each overflow, leaves."""
        size, kept = self._settings.inbox_size, self._settings.inbox_kept
        if len(positions) <= size:
            return 0, positions
        depth = kept + (len(positions) - size - 1) % (size + 1 - kept)
        return self.entries[positions[-depth - 1]][0], positions[-depth:]

    def _pushed_follows(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        return self._seed.followers[self._is_pushed], self._seed.followees[self._is_pushed]

    def _pushed_posts(self) -> Iterator[tuple[UserId, Positions]]:
        seed = self._seed
        followers, followees = self._pushed_follows()
        pushing = Index.of(followers, followees, seed.id_limit) if self.layout.by_pair else self._followees
        posts_pushed = np.where(self._pulled, 0, self._posts.sizes())
        depths = np.bincount(followers, posts_pushed[followees], seed.id_limit).astype(np.int64)
        block_of = np.cumsum(depths + 1) // _ENTRIES_AT_ONCE
        everyone = 1 + np.flatnonzero(self._only.readers[1:]).astype(np.int32)
        for readers in np.split(everyone, np.flatnonzero(np.diff(block_of[everyone])) + 1):
            authors, _ = pushing.gather(readers)
            positions, _ = self._posts.gather(authors[~self._pulled[authors]])
            keys = np.repeat(readers.astype(np.int64) << 32, depths[readers]) | positions
            keys.sort()
            inboxes = np.split(keys.astype(np.int32), np.cumsum(depths[readers])[:-1])
            yield from zip(readers.tolist(), inboxes[: len(readers)], strict=True)


def around_probes(seed: Seed, layout: Layout, settings: Settings) -> tuple[Seeding, Seeding]:
    """Returns the seedings without and with the probe readers' follows, of only the users whom those affect."""
    shared, (readers, authors) = seed.shared(), np.zeros((2, seed.id_limit), dtype=bool)
    readers[seed.followers[seed.probe_follows]] = authors[seed.followees[seed.probe_follows]] = True
    # An author whom they lift over the celebrity threshold is no longer in any follower's inbox.
    is_lifted = _listed(seed, layout) != _listed(shared, layout)
    readers[seed.followers[is_lifted[seed.followees]]] = True
    only = Users(readers, authors, passive=bool(is_lifted[seed.passive_authors].any()))
    return Seeding(shared, layout, settings, only), Seeding(seed, layout, settings, only)


def _listed(seed: Seed, layout: Layout) -> NDArray[np.bool_]:
    if layout.listed_from is None:
        return np.zeros(seed.id_limit, dtype=bool)
    has_posted = np.bincount(seed.post_authors, minlength=seed.id_limit) > 0
    return np.logical_and(seed.follower_counts() >= layout.listed_from, has_posted)


def pulled_follows(seed: Seed, settings: Settings) -> NDArray[np.bool_]:
    """Says of each follow whether the adaptive strategy pulls it."""
    return are_pulled(seed.views_per_day[seed.followers], seed.posts_per_day[seed.followees], settings.push_cost)


def reader_tiers(seed: Seed) -> NDArray[np.int64]:
    return tiers_of(seed.views_per_day, float(seed.views_per_day.mean()))


def _occupied(index: Index, among: NDArray[np.bool_] | bool = True) -> Iterator[tuple[int, NDArray[np.int32]]]:
    for key in np.flatnonzero(index.sizes() * among).tolist():
        yield key, index[key]
