"""Estimates each contender's figure from its repeated trials, and says which may be compared with others."""

import math
import statistics
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from fanbench.analysis.cut_offs import is_cut_off
from fanbench.analysis.failures import UNVERIFIED, failure_of, is_unverified
from fanbench.analysis.limits import FRESHNESS
from fanbench.analysis.metrics import floor_of
from fanbench.analysis.outcome import Interval
from fanbench.analysis.overload import OVERLOADED, any_overloaded, is_overloaded
from fanbench.analysis.ratios import student_quantile
from fanbench.analysis.replies import FAILED_CHECKS, failed_checks, gave_wrong_replies
from fanbench.core.summary import Metric, Pair, Profile, Summary, Trial, Verdict

CONFIDENCE = 0.95
MOST_NOT_OK = 0.01
NOT_COMPARABLE, ONE_REPEAT, NOT_STEADY = "timings not comparable", "one repeat", "still warming up"
PARTIAL_COST = "leaves out your own server"
# With these reasons a contender may lack a rank, but its figure is not in doubt.
NO_DOUBT = ("", ONE_REPEAT)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None
    high: float | None
    repeats: int

    @property
    def interval(self) -> Interval | None:
        return None if self.low is None or self.high is None else (self.low, self.high)


@dataclass(frozen=True)
class Rank:
    contender: str
    estimate: Estimate | None
    rank: int | None = None
    """One more than the number of contenders that are clearly better."""
    to_best: Pair | None = None
    """Its comparison with the best contender, which is `b`. The best itself has none."""
    unranked_because: str = ""
    lower_bound: bool = False
    """The true value may be higher, because a request or a probe was given up, or the backlog never drained."""


def estimate(values: Sequence[float]) -> Estimate:
    """Returns the geometric mean with Student's interval. If a value is 0, the arithmetic mean is used."""
    positive = min(values) > 0
    points = [math.log(value) for value in values] if positive else list(values)
    back = math.exp if positive else lambda point: max(0.0, point)
    mean = statistics.fmean(points)
    if len(set(values)) == 1:
        bound = values[0] if len(values) > 1 else None
        return Estimate(values[0], bound, bound, len(values))
    quantile = student_quantile(len(points) - 1, 1 - CONFIDENCE)
    half_width = quantile * statistics.stdev(points) / math.sqrt(len(points))
    return Estimate(back(mean), back(mean - half_width), back(mean + half_width), len(values))


def bounded_estimate(values: Sequence[float], floors: Sequence[float], metric: Metric) -> Estimate:
    """A share's interval ends at 100%. A polled delay's reaches down to the last polls that missed."""
    found = estimate(values)
    if metric.unit == "%" and found.high is not None and max(values) <= 100:
        found = replace(found, high=min(found.high, 100.0))
    if floors and found.low is not None:
        found = replace(found, low=min(found.low, estimate(floors).low or 0.0))
    return found


def floors_of(trials: Sequence[Trial], metric: Metric) -> list[float]:
    return [floor for trial in trials if (floor := floor_of(trial, metric.key)) is not None]


def trials_by_contender(summary: Summary) -> dict[str, list[Trial]]:
    groups: dict[str, list[Trial]] = {label: [] for label in summary.contenders}
    for trial in summary.trials:
        groups.setdefault(trial.contender, []).append(trial)
    return {label: trials for label, trials in groups.items() if trials}


def verdict_of(trials: Sequence[Trial]) -> Verdict:
    """One failure makes a contender wrong. An invalid trial is only left out, as long as a valid one remains."""
    if failure_of(trials):
        return "wrong"
    is_valid = any(trial.verdict == "valid" for trial in trials) and not any(map(is_unverified, trials))
    return "valid" if is_valid else "invalid"


def usable(trials: Sequence[Trial]) -> list[Trial]:
    """Returns the trials to show. It leaves out those that are invalid or cold, as long as any other remains."""
    sound = [trial for trial in trials if trial.verdict == "valid" or trial.unverified] or list(trials)
    return [trial for trial in sound if not was_still_warming_up(trial)] or sound


def judged_on_limits(trials: Sequence[Trial]) -> list[Trial]:
    """Returns those of a contender's trials that decide whether it meets the limits, or none if it cannot be judged."""
    shown = usable(trials) if verdict_of(trials) == "valid" else []
    return [] if any(map(was_still_warming_up, shown)) else shown


def share_not_ok(trials: Sequence[Trial], operation: str | None = None) -> float:
    counts = [trial.requests for trial in trials]
    if operation is not None:
        counts = [trial.operations[operation].requests for trial in trials if operation in trial.operations]
    scheduled = sum(each.scheduled for each in counts)
    return (scheduled - sum(each.ok for each in counts)) / scheduled if scheduled else 0.0


def failing_operations(trials: Sequence[Trial]) -> list[str]:
    """A rare operation can fail often without moving the share of all requests."""
    names = dict.fromkeys(name for trial in trials for name in trial.operations)
    return [name for name in names if share_not_ok(trials, name) > MOST_NOT_OK]


def fails_its_checks(trials: Sequence[Trial]) -> bool:
    """One wrong reply is enough. An error status in place of the expected one has the allowance of any error."""
    steps = {each.step for each in failed_checks(trials)}
    return gave_wrong_replies(trials) or any(share_not_ok(trials, step) > MOST_NOT_OK for step in steps)


def estimates_of(summary: Summary, metric: Metric) -> list[Rank]:
    """Returns each contender's estimate, as yet without a rank."""
    groups = trials_by_contender(summary)
    # Work is set by the trace, so counts from different repeats would differ by the traces' luck alone.
    made = [{trial.repeat for trial in usable(own)} for own in groups.values() if verdict_of(own) == "valid"]
    shared = set.intersection(*made) if made and metric.kind == "work" else set()
    return [_summarise(summary, label, trials, metric, shared) for label, trials in groups.items()]


def _summarise(summary: Summary, label: str, trials: Sequence[Trial], metric: Metric, repeats: Set[int]) -> Rank:
    """It uses only these `repeats`, if the contender has several of them."""
    shown = usable(trials)
    if len(among := [trial for trial in shown if trial.repeat in repeats]) > 1:
        shown = among
    if is_hidden(shown, metric):
        return Rank(label, None, unranked_because=OVERLOADED)
    values = [value for trial in shown if (value := trial.metrics.get(metric.key)) is not None]
    if not values:
        return Rank(label, None, unranked_because="no samples")
    found = bounded_estimate(values, floors_of(shown, metric), metric)
    if summary.counts_only:
        found = replace(found, low=min(values), high=max(values))
    lower_bound = any(is_lower_bound(trial, metric) or is_cut_off(trial, metric.key) for trial in shown)
    return Rank(label, found, unranked_because=why_unranked(summary, trials, metric), lower_bound=lower_bound)


def is_hidden(trials: Sequence[Trial], metric: Metric) -> bool:
    """Says whether overload left the figure unknown. The other repeats alone would flatter the contender."""
    return any(is_cut_off(trial, metric.key) and is_overloaded(trial) for trial in trials)


def is_lower_bound(trial: Trial, metric: Metric) -> bool:
    if metric.kind == "freshness":
        subject = metric.key.rpartition(".")[0]
        return any(
            found.never_seen and subject in (FRESHNESS, f"{FRESHNESS}_{kind}")
            for kind, found in trial.freshness.items()
        )
    return metric.kind in ("cost", "work") and trial.drain is not None and not trial.drain.drained


def was_still_warming_up(trial: Trial) -> bool:
    return trial.warm_up is not None and trial.warm_up.steady is False


def why_unranked(summary: Summary, trials: Sequence[Trial], metric: Metric) -> str:
    if failure := failure_of(trials):
        return failure.kind
    if verdict_of(trials) == "invalid":
        return UNVERIFIED if any(map(is_unverified, trials)) else "no valid trial"
    shown = usable(trials)
    # A reply is wrong whether or not the generator was on time, so an invalid trial counts too.
    if gave_wrong_replies(trials) or (fails_its_checks(shown) and not any_overloaded(shown)):
        return FAILED_CHECKS
    # Work that is left undone, or is done in large batches, must not look quick or cheap.
    if metric.kind in ("latency", "freshness", "cost") and any_overloaded(shown):
        return OVERLOADED
    if metric.kind in ("latency", "freshness"):
        failing = failing_operations(shown)
        own_failing = bool(failing) if metric.kind == "freshness" else metric.key.rpartition(".")[0] in failing
        if own_failing or share_not_ok(shown) > MOST_NOT_OK:
            return "over 1% of requests not ok"
    # Refusing a request is cheap, and must not look like efficiency.
    failed, sent = (sum(getattr(trial.requests, name) for trial in shown) for name in ("failed", "sent"))
    if metric.kind in ("cost", "work") and failed > MOST_NOT_OK * sent:
        return "over 1% of requests failed"
    profile = summary.contenders.get(trials[0].contender, Profile())
    if metric.kind != "work" and not profile.timings_comparable:
        return NOT_COMPARABLE
    if metric.kind not in ("work", "quality") and any(map(was_still_warming_up, shown)):
        return NOT_STEADY
    if profile.cost_is_partial and metric.key.partition(":")[0] in ("cpu", "memory"):
        return PARTIAL_COST
    return summary.unranked_because
