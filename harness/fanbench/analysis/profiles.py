"""Finds the functions whose cost grew between two profiles of the same requests, and lays out their flame graph."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import NormalDist, median_low
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from fanbench.analysis.stacks import PERIODS, Counts, Function, Samples, Stack, merged, with_new_names, within_checkout
from fanbench.core.profile import FlameFrame, GrownFunction, ProfileDiff

MOST_NAMED, MOST_FRAMES, DEEPEST_FRAME = 5, 600, 100
_RISK = 0.01
"""The chance that sampling noise names any function."""
_DRIFT = 1.03
"""One side may be this much slower throughout, by luck."""
_LEAST_SAMPLES = 10
_LEAST_REST = 0.1
_MOST_LOOKS = 20
_MOVED_OVER_CALLERS = 2
_LEAST_OF_LARGEST = 0.2
"""A function that grew by less than this share of another's growth is not worth naming."""
_NARROWEST_FRAME = 0.002
# More work also makes requests wait for a core and for the interpreter's lock, so a delay must far exceed it to count.
_WAITING_OVER_CPU, _WAITING_OVER_USUAL = 5, 3


class SideProfile(NamedTuple):
    cpu: Samples
    wall: Samples
    """It includes the threads that were blocked."""


class _Cost(NamedTuple):
    samples: int = 0
    variance: float = 0
    own: int = 0
    """The samples in which it was the innermost function."""


class _Growth(NamedTuple):
    function: GrownFunction
    least_ms: float


def with_findings(diff: ProfileDiff, base: SideProfile, new: SideProfile, added_latency_ms: float) -> ProfileDiff:
    """`added_latency_ms` is what the gate measured. Waiting is looked for only if CPU time does not explain that."""
    base = SideProfile(*map(with_new_names, base, new))
    found = _grown(base.cpu, new.cpu)
    cpu_ms = sum(_added_ms(each.function) for each in found)
    walls = within_checkout(base.wall), within_checkout(new.wall)
    waits = [
        replace(each.function, waiting=True)
        for each in _grown(*walls)
        if min(each.least_ms, added_latency_ms) > _WAITING_OVER_CPU * cpu_ms
        and _is_mostly_waiting(each.function, base, new)
    ]
    waiting = {(each.name, each.file) for each in waits}
    functions = [*waits, *(each for each, _ in found if (each.name, each.file) not in waiting)]
    largest_ms = max(map(_added_ms, functions), default=0)
    before, after = (base.wall, new.wall) if waits else (base.cpu, new.cpu)
    return replace(
        diff,
        functions=[each for each in functions if _added_ms(each) >= _LEAST_OF_LARGEST * largest_ms][:MOST_NAMED],
        base_samples=before.total,
        new_samples=after.total,
        flame=flame_of(before, after),
        flame_includes_waiting=bool(waits),
    )


def _added_ms(function: GrownFunction) -> float:
    return function.new_ms - function.base_ms


def _is_mostly_waiting(grown: GrownFunction, base: SideProfile, new: SideProfile) -> bool:
    """Code that only computes also takes longer than its CPU time: it waits for a core, and py-spy stops it."""
    cpu, wall = _costs(base.cpu.counts), _costs(base.wall.counts)
    common = [f for f in cpu if f.in_checkout and min(cpu[f].samples, wall[f].samples) >= _LEAST_SAMPLES]
    ratios = [_ms(wall[f].samples, base.wall) / (_ms(cpu[f].samples, base.cpu) or math.inf) for f in common]
    function = Function(grown.name, grown.file, True)
    added_cpu_ms = _ms(_costs(new.cpu.counts)[function].samples, new.cpu) - _ms(cpu[function].samples, base.cpu)
    return _added_ms(grown) > max(_WAITING_OVER_CPU, _WAITING_OVER_USUAL * median_low(ratios or [1])) * added_cpu_ms


def _grown(base: Samples, new: Samples) -> list[_Growth]:
    """Takes the function whose growth is the most certain, leaves out its stacks, and looks again.

    A function's callers grow by as much as it does, but from more, so they are less certain and end up unnamed.
    """
    if not (base.ms_each and new.ms_each and base.counts):
        return []
    before, after, scale = base.counts, new.counts, base.ms_each / new.ms_each
    candidates = sum(cost.samples >= _LEAST_SAMPLES for cost in _costs(after).values())
    threshold = NormalDist().inv_cdf(1 - _RISK / max(1, candidates))
    found: list[_Growth] = []
    moved: set[Function] = set()
    for _ in range(_MOST_LOOKS):
        significant = _significant(before, after, scale, threshold)
        if not (clearest := next((each for each in significant if each[0] not in moved), None)):
            break
        function, least = clearest
        if least > _MOVED_OVER_CALLERS * _most_growth_of_callers(function, before, after, scale, threshold):
            # Its time moved here, as into a new decorator or an extracted method. Its own work may still be new.
            if not any(function in stack[:-1] for stack in after):
                moved.add(function)
            before, after = (_only_as_innermost(function, side) for side in (before, after))
            continue
        grown = GrownFunction(
            name=function.name,
            file=function.file,
            line=new.lines[function],
            base_ms=_ms(_costs(before)[function].samples, base),
            new_ms=_ms(_costs(after)[function].samples, new),
            caller="" if function.in_checkout else _caller_of(function, before, after, new),
        )
        found.append(_Growth(grown, least * new.ms_each))
        before, after = ({s: each for s, each in side.items() if function not in s} for side in (before, after))
    return sorted(found, key=lambda each: -each.least_ms)


def _significant(before: Counts, after: Counts, scale: float, threshold: float) -> list[tuple[Function, float]]:
    """Returns the functions that grew, the clearest first, with the fewest samples by which each can have grown.

    One sample of the base stands for as much time as `scale` samples of the new code.
    """
    base_costs, new_costs = _costs(before), _costs(after)
    base_total, new_total = (sum(int(each.sum()) for each in side.values()) for side in (before, after))
    significant = []
    for function, new in new_costs.items():
        base, drift = base_costs[function], _DRIFT * scale
        if (rest := base_total - base.samples) > _LEAST_REST * base_total:
            # If everything else took longer too, that was the machine.
            drift = max(drift, (new_total - new.samples) / rest)
        elif new.own < new.samples / 2 or not function.in_checkout:
            # It is in nearly every stack, as the main loop is, so naming it would say nothing.
            continue
        excess, error = new.samples - drift * base.samples, math.sqrt(new.variance + drift**2 * base.variance)
        if new.samples >= _LEAST_SAMPLES and excess > threshold * error:
            # The score leaves out uneven sampling, which would put a caller or a callee first by luck.
            score = excess / math.sqrt(new.samples + drift**2 * base.samples)
            significant.append((score, function, excess - threshold * error))
    # The sort is stable, so of two functions with the same samples the checkout's comes first, and then the caller.
    significant.sort(key=lambda each: (-each[0], not each[1].in_checkout))
    return [(function, least) for _, function, least in significant]


def _most_growth_of_callers(function: Function, before: Counts, after: Counts, scale: float, threshold: float) -> float:
    """Its callers are the nearest functions above it that the base has too."""
    known = {each for stack in before for each in stack}
    paths = [[each for each in stack[: stack.index(function)] if each in known] for stack in after if function in stack]
    if not (callers := {path[-1] for path in paths if path}):
        return math.inf
    was, now = (sum(int(n.sum()) for s, n in side.items() if not callers.isdisjoint(s)) for side in (before, after))
    return max(0, now - scale * was) + threshold * math.sqrt(now + scale**2 * was)


def _only_as_innermost(function: Function, counts: Counts) -> Counts:
    return merged(((*(each for each in stack[:-1] if each != function), stack[-1]), n) for stack, n in counts.items())


def _costs(counts: Counts) -> defaultdict[Function, _Cost]:
    within: dict[Function, NDArray[np.int64]] = {}
    own: Counter[Function] = Counter()
    everything = np.zeros(PERIODS, np.int64)
    for stack, periods in counts.items():
        everything += periods
        own[stack[-1]] += int(periods.sum())
        for function in dict.fromkeys(stack):
            within[function] = within.get(function, 0) + periods
    costs: defaultdict[Function, _Cost] = defaultdict(_Cost)
    for function, periods in within.items():
        samples = int(periods.sum())
        # One stall gives a function many samples at once, which is weaker evidence than as many spread evenly.
        uneven = PERIODS * float(np.var(periods - everything * samples / everything.sum(), ddof=1))
        costs[function] = _Cost(samples, max(samples, uneven), own[function])
    return costs


def _caller_of(function: Function, before: Counts, after: Counts, new: Samples) -> str:
    added: Counter[Function] = Counter()
    for sign, counts in ((1, after), (-1, before)):
        for stack, periods in counts.items():
            if function in stack and (callers := [f for f in stack[: stack.index(function)] if f.in_checkout]):
                added[callers[-1]] += sign * int(periods.sum())
    return next((f"{caller.name} ({_place(caller, new)})" for caller, _ in (+added).most_common(1)), "")


def flame_of(base: Samples, new: Samples) -> list[FlameFrame]:
    """Returns the widest boxes. The first stands for all samples."""
    before, after = _by_prefix(base.counts), _by_prefix(new.counts)
    # A box is no wider than its caller's, which the sort puts first, so none is kept without its caller.
    widest = sorted(after, key=lambda prefix: (-after[prefix], len(prefix)))[:MOST_FRAMES]
    return [
        FlameFrame(
            depth=len(prefix),
            name=prefix[-1].name if prefix else "all",
            place=_place(prefix[-1], new) if prefix else "",
            base_ms=_ms(before[prefix], base),
            new_ms=_ms(after[prefix], new),
        )
        for prefix in sorted(widest)
        if after[prefix] >= _NARROWEST_FRAME * after[()]
    ]


def _by_prefix(counts: Counts) -> Counter[Stack]:
    totals: Counter[Stack] = Counter()
    for stack, periods in counts.items():
        totals.update(dict.fromkeys(_prefixes(stack), int(periods.sum())))
    return totals


def _prefixes(stack: Stack) -> Iterator[Stack]:
    return (stack[:depth] for depth in range(min(len(stack), DEEPEST_FRAME) + 1))


def _place(function: Function, samples: Samples) -> str:
    return f"{function.file}:{samples.lines[function]}"


def _ms(count: int, samples: Samples) -> float:
    return float(f"{count * samples.ms_each:.4g}")
