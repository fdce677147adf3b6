"""Checks a trial against a workload's limits, such as `read_feed.p99` or `freshness_celebrity.max`."""

import math
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from fanbench.analysis.freshness import by_kind
from fanbench.analysis.percentiles import histogram_of, rank_of
from fanbench.analysis.tally import Tally
from fanbench.core.history import ProbeResult
from fanbench.core.summary import LIMIT_PERCENTILES, NO_SAMPLES, LimitResult, Trial

ALL_OPERATIONS = "latency"
FRESHNESS = "freshness"


def limit_names(operations: Iterable[str], freshness_kinds: Sequence[str]) -> list[str]:
    subjects = [ALL_OPERATIONS, *operations]
    if freshness_kinds:
        subjects += [FRESHNESS, *(f"{FRESHNESS}_{kind}" for kind in freshness_kinds)]
    return [f"{subject}.{percentile}" for subject in subjects for percentile in LIMIT_PERCENTILES]


def check_limits(
    limits_s: Mapping[str, float], tally: Tally, probe_results: Sequence[ProbeResult]
) -> list[LimitResult]:
    results = []
    for name, limit_s in limits_s.items():
        subject, _, percentile = name.rpartition(".")
        percent = LIMIT_PERCENTILES[percentile]
        blank = LimitResult(name, round(limit_s * 1000, 6), None, False, f"{subject} {NO_SAMPLES}")
        if subject == ALL_OPERATIONS or subject in tally.operations:
            results.append(_of_requests(blank, subject, percent, tally))
        else:
            # Each kind is checked separately, or a common kind would hide a rare and slow one.
            of_kind = by_kind(probe_results)
            kinds = [kind for kind in {**of_kind, **tally.probed} if subject in (FRESHNESS, f"{FRESHNESS}_{kind}")]
            found = [_of_kind(blank, kind, percent, of_kind.get(kind, []), tally) for kind in kinds]
            results.append(worst_of([result for result in found if result.has_samples] or [blank]))
    return results


def results_by_limit(trials: Sequence[Trial]) -> dict[str, list[LimitResult]]:
    found: dict[str, list[LimitResult]] = {}
    for result in (result for trial in trials for result in trial.limits):
        found.setdefault(result.name, []).append(result)
    return found


def missed_limits(trials: Sequence[Trial]) -> dict[str, list[LimitResult]]:
    """A limit is met only if every one of these trials meets it. Returns all the results of each that is not."""
    return {name: own for name, own in results_by_limit(trials).items() if not all(result.met for result in own)}


def worst_of(results: Iterable[LimitResult]) -> LimitResult:
    return max(results, key=lambda result: math.inf if result.measured_ms is None else result.measured_ms)


def _of_requests(blank: LimitResult, subject: str, percent: float, tally: Tally) -> LimitResult:
    operation = tally.operations.get(subject, tally.overall)
    if not (samples := operation.scheduled):
        return blank
    what = "journeys" if operation.steps else "requests"
    lacking = f"{samples - operation.ok_latency.samples:,} of {samples:,} {subject} {what} were not ok"
    return _measured(blank, operation.against_limit_ms(percent), lacking)


def _of_kind(
    blank: LimitResult, kind: str, percent: float, probe_results: Sequence[ProbeResult], tally: Tally
) -> LimitResult:
    """A write that was not acknowledged never became visible, whether or not it was one of those probed."""
    blank, probed = replace(blank, kind=kind), tally.probed.get(kind)
    for name in sorted(probed.operations) if probed else ():
        requests = tally.operations[name].requests()
        if requests.scheduled and requests.ok < rank_of(percent, requests.scheduled):
            lacking = f"{requests.scheduled - requests.ok:,} of {requests.scheduled:,} {name} requests were not ok"
            return _measured(replace(blank, kind=""), None, lacking)
    if not (samples := len(probe_results) + (probed.unacknowledged if probed else 0)):
        return blank
    seen = histogram_of([each.seen_ns for each in probe_results if each.seen])
    lacking = f"{samples - seen.samples:,} of {samples:,} {kind} probes never saw their post"
    return _measured(blank, seen.at_ms(percent, infinite=samples - seen.samples), lacking)


def _measured(blank: LimitResult, measured_ms: float | None, lacking: str) -> LimitResult:
    if measured_ms is None:
        return replace(blank, note=lacking)
    return replace(blank, measured_ms=measured_ms, met=measured_ms <= blank.limit_ms, note="")
