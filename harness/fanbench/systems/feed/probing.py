"""Chooses which posts of the trace are probed, and by whom."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fanbench.core.trace import Probe
from fanbench.core.units import NS_PER_S
from fanbench.core.workload import Load
from fanbench.systems.feed import requests
from fanbench.systems.feed.dataset import PROBE_READERS, Dataset
from fanbench.systems.feed.texts import TRACED, tag_of

ORDINARY, CELEBRITY = "ordinary", "celebrity"

_READERS = {ORDINARY: 2, CELEBRITY: 16}
_NEIGHBOURS = 20
_MOST_POSTS = {ORDINARY: 400, CELEBRITY: 16}
# Polls cost the server too, so they stay a few percent of the traffic.
_OPERATIONS_PER_PROBED_POST = 200
_PROBED_POSTS_PER_S = (3, 10)


class ProbePlan:
    """Probes the workload's own posts, at even intervals, so that probing does not change who posts."""

    def __init__(self, dataset: Dataset, load: Load, random: np.random.Generator) -> None:
        per_s = float(np.clip(load.rate / _OPERATIONS_PER_PROBED_POST, *_PROBED_POSTS_PER_S))
        self._gap_ns = round(max(1 / per_s, load.duration_s / _MOST_POSTS[ORDINARY]) * NS_PER_S)
        self._dataset = dataset
        self._random = random
        self._next_ns = 0
        self._celebrity_posts = 0
        self.probes: list[Probe] = []
        self.readers_of: dict[int, list[int]] = {}
        self._own_readers: dict[int, list[int]] = {}
        self._probed_follows: list[int] = []
        for author in dataset.celebrities:
            if passive := dataset.passive_followers_of(author):
                self._choose_among_followers(author, passive)

    def _choose_among_followers(self, author: int, passive: range) -> None:
        """Takes the last follower of each equal part of the list, in which the passive followers come last."""
        seed = self._dataset.seed
        follows = np.flatnonzero(seed.followees == author)
        followees = np.bincount(seed.followers)
        total, parts = len(follows) + len(passive), _READERS[CELEBRITY]
        readers = self._own_readers[author] = []
        for start, end in pairwise(sorted({total * part // parts for part in range(parts + 1)})):
            if end > len(follows):
                readers.append(passive[end - 1 - len(follows)])
            else:
                # In a quiet feed, later posts do not push the awaited one off the page.
                near = follows[max(start, end - _NEIGHBOURS) : end]
                follow = int(near[np.argmin(followees[seed.followers[near]])])
                self._probed_follows.append(follow)
                readers.append(int(seed.followers[follow]))

    def sparing(self, follows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Replaces those of these positions in the graph on which a probe depends, so that no request ends them."""
        if self._probed_follows and (probed := np.isin(follows, self._probed_follows)).any():
            first = np.arange(min(len(self._probed_follows) + 1, len(self._dataset.seed.followers)))
            if len(others := np.setdiff1d(first, self._probed_follows)):
                return np.where(probed, others[0], follows)
        return follows

    def offer(self, row: int, due_ns: int, author: int, is_event: bool) -> None:
        if author in self._dataset.celebrities:
            # Events have an allowance of their own, which the steady posts of a long run cannot use up.
            if due_ns >= 0 and self._celebrity_posts < _MOST_POSTS[CELEBRITY] * (1 + is_event):
                self._celebrity_posts += 1
                self._add_probe(row, due_ns, author, CELEBRITY)
        elif due_ns >= self._next_ns:
            self._next_ns = (due_ns // self._gap_ns + 1) * self._gap_ns
            self._add_probe(row, due_ns, author, ORDINARY)

    def _add_probe(self, row: int, due_ns: int, author: int, kind: str) -> None:
        polls = [requests.poll(reader) for reader in self.readers_for(author, kind)]
        self.probes.append(Probe(row, due_ns, kind, tag_of(TRACED, row), polls))

    def readers_for(self, author: int, kind: str) -> list[int]:
        """Returns the author's probe readers, who will follow the author from the start."""
        if author in self._own_readers:
            return self.readers_of.setdefault(author, self._own_readers[author])
        if author not in self.readers_of:
            stride = PROBE_READERS // _READERS[kind]
            spread = self._dataset.probe_readers[len(self.readers_of) * 37 % stride :: stride]
            self.readers_of[author] = self._random.permutation(spread).tolist()
        return self.readers_of[author]
