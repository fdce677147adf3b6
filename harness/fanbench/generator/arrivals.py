"""Works out when requests are due."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fanbench.core.units import NS_PER_S

_AT_ONCE = 16_384
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class RatePhase:
    """A rate that moves linearly between two moments."""

    start_s: float
    end_s: float
    start_per_s: float
    end_per_s: float

    @property
    def expected(self) -> float:
        # Rounded, so that 0.1/s for 30 s is 3 requests and not 3.0000000000000004.
        return round((self.start_per_s + self.end_per_s) / 2 * (self.end_s - self.start_s), 6)

    def due_ns(self, counts: NDArray[np.float64]) -> NDArray[np.int64]:
        """Returns the times at which the running total of the rate reaches these counts."""
        slope = (self.end_per_s - self.start_per_s) / (self.end_s - self.start_s)
        rate_then = np.sqrt(np.maximum(self.start_per_s**2 + 2 * slope * counts, 0))
        elapsed_s = 2 * counts / np.maximum(self.start_per_s + rate_then, 1e-300)
        due_ns = round(self.start_s * NS_PER_S) + np.rint(elapsed_s * NS_PER_S).astype(np.int64)
        return np.minimum(due_ns, round(self.end_s * NS_PER_S) - 1)


def arrivals(phase: RatePhase, poisson: np.random.Generator | None) -> Iterator[NDArray[np.int64]]:
    """Yields due times in rising blocks, evenly paced from the start or as a Poisson process."""
    reached = 0.0
    while reached < phase.expected:
        if poisson is None:
            counts = reached + np.arange(_AT_ONCE, dtype=np.float64)
            reached += _AT_ONCE
        else:
            counts = reached + np.cumsum(poisson.standard_exponential(_AT_ONCE))
            reached = float(counts[-1])
        if counts[0] < phase.expected:
            yield phase.due_ns(counts[counts < phase.expected])


class Stream:
    """Hands out arrivals window by window, so that several can be merged without holding any whole."""

    def __init__(self, blocks: Iterator[NDArray[np.int64]]) -> None:
        self._blocks = blocks
        self._held = np.empty(0, dtype=np.int64)

    def before(self, end_ns: int) -> NDArray[np.int64]:
        blocks = [self._held]
        while not len(blocks[-1]) or blocks[-1][-1] < end_ns:
            if (block := next(self._blocks, None)) is None:
                break
            blocks.append(block)
        due_ns = np.concatenate(blocks) if len(blocks) > 1 else self._held
        cut = np.searchsorted(due_ns, end_ns)
        self._held = due_ns[cut:]
        return due_ns[:cut]


def draw_weighted(cumulative: NDArray[np.float64], count: int, random: np.random.Generator) -> NDArray[np.int64]:
    """Draws positions at random, given the running total of their weights."""
    return np.asarray(np.searchsorted(cumulative, random.random(count) * cumulative[-1]), np.int64)


class Mix:
    """Chooses among weighted kinds, at random or in a fixed order in which every run of choices is near the weights."""

    def __init__(self, weights: list[float], random: np.random.Generator | None) -> None:
        self._bounds = np.cumsum(weights)[:-1] / sum(weights)
        self._random = random
        self._chosen = 0

    def choose(self, count: int) -> NDArray[np.intp]:
        if self._random is None:
            points = (self._chosen + 1 + np.arange(count)) * _GOLDEN_RATIO % 1
        else:
            points = self._random.random(count)
        self._chosen += count
        return np.searchsorted(self._bounds, points, side="right")
