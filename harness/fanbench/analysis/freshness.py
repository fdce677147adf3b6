"""Summarises freshness: the delay from a write until the probes could read it."""

from collections.abc import Sequence

from fanbench.analysis.percentiles import histogram_of
from fanbench.core.history import ProbeResult
from fanbench.core.summary import Freshness, Spread
from fanbench.core.trace import Probe
from fanbench.core.units import NS_PER_MS, NS_PER_S

_CURVE = [1.0, *map(float, range(5, 100, 5)), 99.0, 100.0]
# Fewer probes of a write do not show how it spreads.
_LEAST_PROBES = 8


def freshness_of(probe_results: Sequence[ProbeResult]) -> Freshness:
    delay = histogram_of([each.seen_ns for each in probe_results])
    return Freshness(
        delay_ms=delay.percentiles(),
        earliest_ms=histogram_of([each.missed_ns for each in probe_results]).percentiles(),
        posts=len({each.row for each in probe_results}),
        samples=len(probe_results),
        never_seen=sum(not each.seen for each in probe_results),
        resolution_ms=histogram_of(
            [each.seen_ns - each.missed_ns for each in probe_results if each.seen]
        ).percentiles(),
        curve_ms=delay.curve(_CURVE),
    )


def spreads_of(probes: Sequence[Probe], probe_results: Sequence[ProbeResult]) -> list[Spread]:
    found = []
    for probe in (each for each in probes if len(each.polls) >= _LEAST_PROBES):
        own = [each for each in probe_results if (each.row, each.kind) == (probe.row, probe.kind)]
        seen_ms = sorted(round(each.seen_ns / NS_PER_MS, 1) for each in own if each.seen)
        at_s = round(probe.due_ns / NS_PER_S, 3)
        found.append(Spread(kind=probe.kind, at_s=at_s, probes=len(probe.polls), seen_ms=seen_ms))
    return found


def by_kind(probe_results: Sequence[ProbeResult]) -> dict[str, list[ProbeResult]]:
    kinds: dict[str, list[ProbeResult]] = {}
    for each in probe_results:
        kinds.setdefault(each.kind, []).append(each)
    return dict(sorted(kinds.items(), reverse=True))
