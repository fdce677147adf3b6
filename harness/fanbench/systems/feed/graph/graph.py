"""A follow graph."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MAX_USERS = 10_000_000
MAX_PASSIVE_USERS = 1_000_000_000
"""User ids stay within 32 bits."""
MAX_FOLLOWS = 100_000_000


@dataclass(frozen=True)
class Reading:
    """How a file was read. It holds the file's own ids, so it is shown and never saved."""

    columns: tuple[str, str]
    """The follower's and the followee's: their names, or their positions from 1 if they have none."""
    ignored: list[str]
    """The names of the other columns."""
    direction: str
    top_accounts: list[tuple[str, int]]
    """The most followed first, each with its number of followers."""
    sample: tuple[str, str]
    """A follower of the top account, and that account."""


@dataclass(frozen=True)
class Graph:
    """Users are numbered from 0. Follows come in the order they were made, without self loops or repeats."""

    users: int
    followers: NDArray[np.int32]
    followees: NDArray[np.int32]
    self_loops: int = 0
    """How many self loops were dropped."""
    reading: Reading | None = None

    @property
    def follows(self) -> int:
        return len(self.followers)

    def follower_counts(self) -> NDArray[np.intp]:
        return np.bincount(self.followees, minlength=self.users)


@dataclass(frozen=True)
class Histogram:
    """How many accounts have each number of followers."""

    followers: NDArray[np.int64]
    accounts: NDArray[np.int64]

    @property
    def users(self) -> int:
        return int(self.accounts.sum())
