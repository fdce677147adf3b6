"""The expected work of reading a first page, for each sampled reader.

Posts are taken to be made in random order. So an author with k posts of history, who is expected to have made t
more, has none among the newest share x of all posts with probability (1 - x)^k e^(-t x).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fanbench.advisor.model.population import Floats
from fanbench.advisor.model.scenario import Scenario
from fanbench.systems.feed.api.habits import are_pulled

Chosen = NDArray[np.bool_]

_WHOLE_PAST = 1 - 1e-12
_NEWTON_STEPS = 4
_CHAIN = 8


@dataclass(frozen=True)
class Pulled:
    sources: Floats
    latest: Floats
    opened: Floats
    entries: Floats
    chained: Floats
    """The entries that memory-log takes, which are a few of each timeline that it opens."""


@dataclass(frozen=True)
class Listed:
    """What hybrid's readers find."""

    in_inbox: Floats
    opened: Floats
    """The lists that have a post new enough for the page."""
    entries: Floats


@dataclass(frozen=True)
class Paired:
    """What adaptive does."""

    in_inbox: Floats
    pulled: Pulled
    follows_pulled: Floats
    reads_pulled: Floats
    """These two are shares, by author."""


class Timelines:
    """As they stand halfway through the load. No figure here depends on the store or on the numbers of processes."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._population = scenario, scenario.population
        self.asked = scenario.setup.page_size + 1
        authors, readers, follows = self._population.authors, self._population.readers, self._population.follows
        later = authors.share if authors.passive.any() else authors.habit
        later = later * scenario.posts_per_s * (scenario.warmup_s + scenario.duration_s / 2)
        for burst in scenario.regular_bursts:
            later[burst.author] += burst.seen_s(scenario.duration_s) / scenario.duration_s
        self.posts = authors.history + later
        known = authors.history * authors.is_history_known
        self.has_post = np.where(known > 0, 1, -np.expm1(-self.posts))
        """Both by author."""
        self._known, self._posts = known[follows.authors], self.posts[follows.authors]
        self._expected = self._posts - self._known
        self.reads = readers.many * readers.share / (readers.many @ readers.share or 1) * scenario.reads
        self.followees = self._population.by_reader(np.ones(len(follows.authors)))
        self.depth = self._population.by_reader(self._posts)
        self.page = np.minimum(self.depth, self.asked)
        self._paired: dict[float, Paired] = {}
        self._listed: dict[int, Listed] = {}

    @cached_property
    def all_pulled(self) -> Pulled:
        return self._pulled(np.ones(len(self._posts), dtype=bool))

    def listed(self, threshold: int) -> Listed:
        if threshold not in self._listed:
            population, (_, keys), everyone = self._population, self._population.by_size, np.arange(len(self.depth))
            first, end = (np.searchsorted(keys, population.size_keys(everyone, at)) for at in (threshold, np.inf))
            posts, on_pages, lists = self._running[:, end] - self._running[:, first]
            in_inbox = np.maximum(self.depth - posts, 0)
            entries = np.minimum(on_pages, posts * np.minimum(self.asked / (in_inbox + 1), 1))
            opened = np.where(in_inbox < self.asked, lists, lists * -np.expm1(-entries / np.maximum(lists, 1e-9)))
            self._listed[threshold] = Listed(in_inbox, opened, entries)
        return self._listed[threshold]

    @cached_property
    def _running(self) -> Floats:
        """Sums along the follows in order of size, so that a threshold costs a search and no pass over them."""
        follows, (order, _) = self._population.follows, self._population.by_size
        each = np.stack([self.posts, np.minimum(self.posts, self.asked), self.has_post])
        return np.pad(np.cumsum(each.take(follows.authors[order], 1) * follows.chance[order], axis=1), ((0, 0), (1, 0)))

    def paired(self, push_cost: float) -> Paired:
        if push_cost not in self._paired:
            population, follows = self._population, self._population.follows
            views = population.readers.habit * self._scenario.reads_per_s
            posts = population.authors.habit * self._scenario.posts_per_s
            pairs = are_pulled(views[follows.readers], posts[follows.authors], push_cost)
            in_inbox, order = population.by_reader(self._posts * ~pairs), np.argsort(views)
            pulling = np.searchsorted(views[order], push_cost * posts)

            def share(weights: Floats) -> Floats:
                up_to = np.concatenate([[0], np.cumsum((weights * self.followees)[order])])
                return np.asarray(up_to[pulling] / (up_to[-1] or 1))

            pulled = self._pulled(pairs, in_inbox)
            self._paired[push_cost] = Paired(in_inbox, pulled, share(population.readers.many), share(self.reads))
        return self._paired[push_cost]

    def _pulled(self, chosen: Chosen, in_inbox: Floats | None = None) -> Pulled:
        """A pull opens the timelines of the authors who posted last, and none older than a full page of the inbox."""
        follows, asked = self._population.follows, self.asked
        readers, chance = follows.readers[chosen], follows.chance[chosen]
        known, expected, posts = self._known[chosen], self._expected[chosen], self._posts[chosen]

        def by_reader(each: Floats | float) -> Floats:
            return np.bincount(readers, each * chance, len(self.depth)).astype(np.float64)

        def silent_within(reach: Floats) -> Floats:
            return np.exp(known * np.log1p(-reach)[readers] - expected * reach[readers])

        sources, latest = by_reader(1), by_reader(self.has_post[follows.authors[chosen]])
        crowded = latest > asked + 1
        # From below, where Newton's steps on this concave curve never overshoot.
        reach = np.where(crowded, (asked + 1) / np.maximum(by_reader(posts), asked + 2), _WHOLE_PAST)
        for _ in range(_NEWTON_STEPS if crowded.any() else 0):
            silent = silent_within(reach)
            slope = by_reader(silent * (known / (1 - reach)[readers] + expected))
            step = (asked + 1 - sources + by_reader(silent)) / np.maximum(slope, 1e-9)
            reach = np.where(crowded, np.minimum(reach + step, _WHOLE_PAST), reach)
        if in_inbox is not None:
            inbox_reach = np.minimum(asked / (in_inbox + 1), _WHOLE_PAST)
            crowded, reach = crowded & (reach < inbox_reach), np.minimum(reach, inbox_reach)
        is_opened = 1 - silent_within(reach)
        opened = by_reader(is_opened) - crowded
        lengths = np.minimum(self.posts / np.maximum(self.has_post, 1e-9), _CHAIN)[follows.authors[chosen]]
        chained = by_reader(is_opened * lengths) * np.where(crowded, asked / (asked + 1), 1)
        entries = by_reader(np.minimum(posts * reach[readers], asked)) - crowded
        return Pulled(sources, latest, np.maximum(opened, 0), np.maximum(entries, 0), np.maximum(chained, entries))

    def of_keen_reader(self, by_reader: Floats) -> float:
        """The figure of the reader at the 99th percentile of reads, where readers are ranked by their followees."""
        return float(by_reader[self._keen].mean())

    @cached_property
    def _keen(self) -> NDArray[np.intp]:
        order = np.argsort(-self.followees)
        return order[: 1 + np.searchsorted(np.cumsum(self.reads[order]), 0.02 * self.reads.sum())]
