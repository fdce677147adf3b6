"""Holds a trial to a workload's limits, such as `read_feed.p99` or `freshness_celebrity.max`."""

from collections.abc import Iterable, Mapping, Sequence

from fanbench.analysis.percentiles import histogram_of
from fanbench.analysis.tally import Tally
from fanbench.model.history import Sighting
from fanbench.model.summary import NO_SAMPLES, PERCENTILES, LimitResult

ALL_OPERATIONS = "latency"
FRESHNESS = "freshness"


def limit_names(operations: Iterable[str], freshness_kinds: Sequence[str]) -> list[str]:
    subjects = [ALL_OPERATIONS, *operations]
    if freshness_kinds:
        subjects += [FRESHNESS, *(f"{FRESHNESS}_{kind}" for kind in freshness_kinds)]
    return [f"{subject}.{percentile}" for subject in subjects for percentile in PERCENTILES]


def judge_limits(limits_s: Mapping[str, float], tally: Tally, sightings: Sequence[Sighting]) -> list[LimitResult]:
    results = []
    for name, limit_s in limits_s.items():
        subject, _, percentile = name.rpartition(".")
        percent = PERCENTILES[percentile]
        if subject == ALL_OPERATIONS or subject in tally.operations:
            operation = tally.operations.get(subject, tally.overall)
            samples, measured_ms = operation.latency.samples, operation.against_limit_ms(percent)
            lacking = f"{samples - operation.ok_latency.samples:,} of {samples:,} {subject} requests were not ok"
        else:
            chosen = [s for s in sightings if subject in (FRESHNESS, f"{FRESHNESS}_{s.kind}")]
            # A service must not miss a limit by the time that the probe spent not asking.
            seen = histogram_of([sighting.seen_ns - sighting.paused_ns for sighting in chosen if sighting.seen])
            samples, measured_ms = len(chosen), seen.at_ms(percent, infinite=len(chosen) - seen.samples)
            lacking = f"{samples - seen.samples:,} of {samples:,} probes never saw their post"
        limit_ms = round(limit_s * 1000, 6)
        if measured_ms is None:
            results.append(LimitResult(name, limit_ms, None, False, lacking if samples else f"{subject} {NO_SAMPLES}"))
        else:
            results.append(LimitResult(name, limit_ms, measured_ms, measured_ms <= limit_ms))
    return results
