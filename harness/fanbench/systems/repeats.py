"""What differs between the repeats of a run, which is the traffic, and what they share, which is the dataset."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

T = TypeVar("T")


def traffic_random(seed: int, stream: int, repeat: int) -> np.random.Generator:
    """The first repeat's numbers follow from the seed and the stream alone, as in the runs that users have saved."""
    return np.random.default_rng([seed, stream, repeat] if repeat else [seed, stream])


class LastBuilt(Generic[T]):
    """Caches one value. Unlike `lru_cache`, it lets go of the old one before it builds the next, to save memory."""

    def __init__(self) -> None:
        self._held: tuple[object, T] | None = None

    def get(self, key: object, build: Callable[[], T]) -> T:
        if self._held is None or self._held[0] != key:
            self._held = None
            self._held = key, build()
        return self._held[1]
