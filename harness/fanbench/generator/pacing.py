"""Turns a workload's `[load]` table into arrivals."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fanbench.core.errors import InputError
from fanbench.core.units import format_duration, format_number
from fanbench.core.workload import MAX_REQUESTS, Load, Ramp, Surge
from fanbench.generator.arrivals import RatePhase, Stream, arrivals


def _phase_of(load: Load, per_s: float, start_s: float, end_s: float) -> RatePhase:
    """Returns a part of the measured duration, with the ramp applied."""
    ramp = load.ramp or Ramp(1, 1)
    slope = (ramp.end - ramp.start) / load.duration_s
    return RatePhase(start_s, end_s, per_s * (ramp.start + slope * start_s), per_s * (ramp.start + slope * end_s))


def steady_arrivals(load: Load, random: np.random.Generator) -> Iterator[NDArray[np.int64]]:
    """Yields the arrivals of the warm-up, at the rate with which the measured part begins, and then of that part."""
    measured = _phase_of(load, load.rate, 0, load.duration_s)
    warmup = RatePhase(-load.warmup_s, 0, measured.start_per_s, measured.start_per_s)
    for phase in (warmup, measured):
        yield from arrivals(phase, random if load.arrivals == "poisson" else None)


def surge_arrivals(load: Load, operation: str, at_s: float, surge: Surge, random: np.random.Generator) -> Stream:
    """Returns the arrivals that a surge adds to an operation's steady rate."""
    extra_per_s = (surge.factor - 1) * load.per_second.get(operation, 0)
    phase = _phase_of(load, extra_per_s, at_s, min(at_s + surge.lasting_s, load.duration_s))
    return Stream(arrivals(phase, random if load.arrivals == "poisson" else None))


def most_requests(load: Load, operation: str, extra_s: float = 0) -> float:
    """Returns how many requests of an operation a trial has at most, with `extra_s` more seconds for its surges."""
    return load.per_second.get(operation, 0) * peak_factor(load) * (load.duration_s + load.warmup_s + extra_s)


def peak_factor(load: Load) -> float:
    return max(load.ramp.start, load.ramp.end) if load.ramp else 1


def validate_load(load: Load) -> None:
    if load.duration_s < 0.001:
        raise InputError("the duration must be at least 1ms")
    if not load.rate:
        raise InputError("the rate is 0; give load.per_second at least one operation")
    if (requests := load.rate * peak_factor(load) * (load.duration_s + load.warmup_s)) > MAX_REQUESTS:
        raise InputError(f"a trial would have {requests:,.0f} requests, over the limit of {MAX_REQUESTS:,}")


def describe_load(load: Load) -> str:
    mix = ", ".join(f"{format_number(rate)} {name}" for name, rate in load.per_second.items() if rate)
    ramp = f", ramped from {load.ramp.start:g} to {load.ramp.end:g} times that" if load.ramp else ""
    length = f"{'at least ' if load.max_warmup_s else ''}{format_duration(load.warmup_s)}"
    warmup = f" after {length} of warm-up" if load.warmup_s else ", with no warm-up"
    arrivals = "Poisson" if load.arrivals == "poisson" else load.arrivals
    return f"{mix} a second{ramp}; {arrivals} arrivals for {format_duration(load.duration_s)}{warmup}"
