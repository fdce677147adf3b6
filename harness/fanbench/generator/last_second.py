"""The figures of a load's last second, in a form that adds up over processes, and the file that carries them."""

import math
import os
import time
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from fanbench.analysis.percentiles import rank_of
from fanbench.core.units import NS_PER_MS, NS_PER_S

# Each bucket is 1% wider than the one before. The summary's finer histogram is too slow to fill between two requests.
_LOG_STEP = math.log(1.01)
_STALE_NS = 3 * NS_PER_S // 2


class LastSecond(msgspec.Struct, frozen=True):
    ok_per_s: float
    errors: int
    in_flight: int
    """The requests that are due and have not ended, which includes those that wait for a connection."""
    latencies: dict[int, int]
    """How many requests ended with a latency in each bucket."""

    def latency_ms(self, percent: float) -> float | None:
        left = rank_of(percent, sum(self.latencies.values()))
        for bucket, count in sorted(self.latencies.items()):
            if (left := left - count) <= 0:
                return math.exp((bucket + 0.5) * _LOG_STEP) / NS_PER_MS
        return None


def buckets_of(latencies_ns: NDArray[np.int64]) -> NDArray[np.int64]:
    return (np.log(np.maximum(latencies_ns, 1)) / _LOG_STEP).astype(np.int64)


def merged(parts: Iterable[LastSecond | None]) -> LastSecond | None:
    if not (known := [part for part in parts if part is not None]):
        return None
    latencies: Counter[int] = Counter()
    for part in known:
        latencies.update(part.latencies)
    return LastSecond(
        ok_per_s=sum(part.ok_per_s for part in known),
        errors=sum(part.errors for part in known),
        in_flight=sum(part.in_flight for part in known),
        latencies=dict(latencies),
    )


def publish(descriptor: int, figures: LastSecond) -> None:
    """Overwrites the file in place. Renaming a new one over it would make some file systems wait for the disk."""
    packed = msgspec.msgpack.encode((time.monotonic_ns(), figures))
    os.pwrite(descriptor, len(packed).to_bytes(4) + zlib.crc32(packed).to_bytes(4) + packed, 0)


def read_published(path: Path) -> LastSecond | None:
    """Returns None if the file is empty or half written, or if its writer has stopped."""
    data = path.read_bytes()
    packed = data[8 : 8 + int.from_bytes(data[:4])]
    if not packed or zlib.crc32(packed) != int.from_bytes(data[4:8]):
        return None
    at_ns, figures = msgspec.msgpack.decode(packed, type=tuple[int, LastSecond])
    return figures if time.monotonic_ns() - at_ns < _STALE_NS else None
