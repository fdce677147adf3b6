"""The neutral dataset file: the state from which every trial starts, whatever the strategy or store."""

from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fanbench.core.write_errors import writing_to


@dataclass(frozen=True)
class Seed:
    """User ids run from 1. Follows are in the order they were made, and posts in the order of their ids."""

    followers: NDArray[np.int32]
    followees: NDArray[np.int32]
    post_ids: NDArray[np.int64]
    post_authors: NDArray[np.int32]
    post_texts: NDArray[np.bytes_]
    last_read_ms: NDArray[np.int64]
    """The time of each user's last read, by user id. The first element is unused."""
    views_per_day: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    posts_per_day: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    """The long-run rates that a service would have learnt by now, by user id."""
    probe_follows: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    """The positions of the follows that one repeat adds for its freshness probes. The rest is the same in all."""
    passive_authors: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))
    passive_counts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """Each of these authors is also followed by so many passive users, whose ids run from `id_limit`.

    A passive user follows nobody else, makes no traffic and is in none of the arrays above.
    """

    def shared(self) -> "Seed":
        """Returns the part that is the same in every repeat."""
        followers, followees = (np.delete(each, self.probe_follows) for each in (self.followers, self.followees))
        return replace(self, followers=followers, followees=followees, probe_follows=self.probe_follows[:0])

    @property
    def id_limit(self) -> int:
        return len(self.last_read_ms)

    def follower_counts(self) -> NDArray[np.intp]:
        counts = np.bincount(self.followees, minlength=self.id_limit)
        counts[self.passive_authors] += self.passive_counts
        return counts

    def passive_ranges(self) -> list[tuple[range, NDArray[np.int32]]]:
        """Returns each range of passive users who follow the same authors, with those authors."""
        ends = np.unique(self.passive_counts[self.passive_counts > 0]).tolist()
        return [
            (range(self.id_limit + start, self.id_limit + end), self.passive_authors[self.passive_counts >= end])
            for start, end in pairwise([0, *ends])
        ]

    def save(self, path: Path) -> None:
        with writing_to(path), path.open("wb") as file:
            np.savez(file, **{part.name: getattr(self, part.name) for part in fields(self)})

    @classmethod
    def load(cls, path: Path) -> "Seed":
        with np.load(path) as arrays:
            return cls(**{part.name: arrays[part.name] for part in fields(cls)})


@dataclass(frozen=True)
class Index:
    """Values grouped by a small integer key. Each group keeps its original order."""

    starts: NDArray[np.int64]
    values: NDArray[np.int32]

    @classmethod
    def of(cls, keys: NDArray[np.int32], values: NDArray[np.int32], key_limit: int) -> "Index":
        # Sorting key and position as one word is several times faster than a stable argsort.
        order = keys.astype(np.int64)
        order <<= 32
        order |= np.arange(len(keys), dtype=np.int32)
        order.sort()
        order &= 0xFFFFFFFF
        starts = np.concatenate([[0], np.cumsum(np.bincount(keys, minlength=key_limit))])
        return cls(starts, values[order])

    def __getitem__(self, key: int) -> NDArray[np.int32]:
        return self.values[self.starts[key] : self.starts[key + 1]]

    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def gather(self, keys: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """Returns the groups of these keys end to end, and the size of each."""
        sizes = self.starts[keys + 1] - self.starts[keys]
        shifts = self.starts[keys] - (np.cumsum(sizes) - sizes)
        return self.values[np.repeat(shifts, sizes) + np.arange(sizes.sum())], sizes
