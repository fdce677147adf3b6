"""A workload's load as stretches of arrivals."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fanbench.load.arrivals import Stretch, arrivals
from fanbench.model.workload import Load, Ramp


def stretch_of(load: Load, per_s: float, start_s: float, end_s: float) -> Stretch:
    """A part of the measured duration, with the ramp applied."""
    ramp = load.ramp or Ramp(1, 1)
    slope = (ramp.end - ramp.start) / load.duration_s
    return Stretch(start_s, end_s, per_s * (ramp.start + slope * start_s), per_s * (ramp.start + slope * end_s))


def whole_load(load: Load, random: np.random.Generator) -> Iterator[NDArray[np.int64]]:
    """The warm-up, at the rate with which the measured part begins, and then that part."""
    measured = stretch_of(load, load.rate, 0, load.duration_s)
    warmup = Stretch(-load.warmup_s, 0, measured.start_per_s, measured.start_per_s)
    for stretch in (warmup, measured):
        yield from arrivals(stretch, random if load.arrivals == "poisson" else None)
