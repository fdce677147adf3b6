"""The expected work of reading a first page, for each sampled reader.

Posts are taken to be made in random order. So an author with k posts of history, who is expected to have made t
more, has none among the newest share x of all posts with probability (1 - x)^k e^(-t x).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fanbench.advisor.model.population import Floats
from fanbench.advisor.model.scenario import Scenario

Chosen = NDArray[np.bool_]
"""Some of the sampled follows."""

_WHOLE_PAST = 1 - 1e-12
_NEWTON_STEPS = 6


@dataclass(frozen=True)
class Pulled:
    sources: Floats
    latest: Floats
    opened: Floats
    entries: Floats


class Timelines:
    """As they stand halfway through the load."""

    def __init__(self, scenario: Scenario, asked: int) -> None:
        self._population, self._asked = scenario.population, asked
        authors, followed = self._population.authors, self._population.follows.authors
        later = authors.habit * scenario.posts_per_s * (scenario.warmup_s + scenario.duration_s / 2)
        for burst in scenario.regular_bursts:
            later[burst.author] += burst.seen_s(scenario.duration_s) / scenario.duration_s
        self.posts = authors.history + later
        self.has_post = np.where(authors.history > 0, 1, -np.expm1(-later))
        """Both by author."""
        self._history, self._later = authors.history[followed], later[followed]
        self._posts = self._history + self._later

    def depth(self, chosen: Chosen) -> Floats:
        return self._population.by_reader(self._posts * chosen)

    def pulled(self, chosen: Chosen, in_inbox: Floats | None = None) -> Pulled:
        """A pull opens the timelines of the authors who posted last, and none older than a full page of the inbox."""
        by_reader, readers = self._population.by_reader, self._population.follows.readers
        latest = by_reader(self.has_post[self._population.follows.authors] * chosen)
        crowded = latest > self._asked + 1
        # From below, where Newton's steps on this concave curve never overshoot.
        reach = np.where(crowded, (self._asked + 1) / np.maximum(self.depth(chosen), 1), _WHOLE_PAST)
        for _ in range(_NEWTON_STEPS if crowded.any() else 0):
            silent = self._silent(reach) * chosen
            slope = by_reader(silent * (self._history / (1 - reach[readers]) + self._later))
            step = (self._asked + 1 - by_reader(chosen - silent)) / np.maximum(slope, 1e-9)
            reach = np.where(crowded, np.minimum(reach + step, _WHOLE_PAST), reach)
        if in_inbox is not None:
            inbox_reach = np.minimum(self._asked / (in_inbox + 1), _WHOLE_PAST)
            crowded, reach = crowded & (reach < inbox_reach), np.minimum(reach, inbox_reach)
        opened = by_reader((1 - self._silent(reach)) * chosen) - crowded
        entries = by_reader(np.minimum(self._posts * reach[readers], self._asked) * chosen) - crowded
        return Pulled(by_reader(chosen), latest, opened, entries)

    def _silent(self, reach: Floats) -> Floats:
        readers = self._population.follows.readers
        return np.exp(self._history * np.log1p(-reach)[readers] - self._later * reach[readers])


def list_loads(scenario: Scenario, api_processes: int) -> Floats:
    """How often an author's cached list is fetched: when a follower reads, and it is cold or a post has outdated it."""
    authors = scenario.population.authors
    reads = authors.audience * scenario.reads / scenario.duration_s / api_processes
    posts = authors.share * scenario.posts_per_s
    either = np.maximum(reads + posts, 1e-12)
    still_cold = np.exp(-either * scenario.warmup_s) * -np.expm1(-either * scenario.duration_s) / either
    loads: Floats = api_processes * reads / either * (posts * scenario.duration_s + reads * still_cold)
    return loads


def timeline_loads(scenario: Scenario, api_processes: int, pulling: Floats | float) -> Floats:
    """How often an author's timeline is first cached after the warm-up, if this share of the audience pulls it."""
    reads = scenario.population.authors.audience * pulling * scenario.reads / scenario.duration_s / api_processes
    loads: Floats = api_processes * np.exp(-reads * scenario.warmup_s) * -np.expm1(-reads * scenario.duration_s)
    return loads
