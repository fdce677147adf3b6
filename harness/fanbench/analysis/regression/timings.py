"""Compares timings. They are noisy, so a change counts only when its whole interval is beyond the noise band."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from fanbench.analysis.comparison import CONFIDENCE, estimate, is_hidden, is_lower_bound
from fanbench.analysis.limits import ALL_OPERATIONS, FRESHNESS
from fanbench.analysis.metrics import figure_of
from fanbench.analysis.outcome import MIN_EFFECT, is_near_100, may_be_worse, outcome_of
from fanbench.analysis.ratios import Ratio
from fanbench.analysis.regression.errors import failing_unequally
from fanbench.analysis.regression.sides import Sides
from fanbench.analysis.regression.wording import at_most, change
from fanbench.analysis.traces import only_shared_trace
from fanbench.core.comparison import Check, CheckVerdict, Criteria
from fanbench.core.errors import unknown
from fanbench.core.summary import PERCENTILES, Metric, Summary
from fanbench.core.units import format_quantity
from fanbench.core.workload import LEAST_REPEATS

DEFAULT_METRICS = ("latency.p50", "cpu", "value")
"""`value` is the metric of a microbenchmark."""
TAILS = ("latency.p90", "latency.p99")
WIDEST_DEFAULT_BAND = 0.1
"""The default band widens up to this where the repeats scatter too much to rule out `MIN_EFFECT`."""
WIDE_BAND = 0.5
"""The noise band for tail latency and freshness, which rest on a few samples of each trial."""
_FLOORS_MS = {"latency": 10.0, "freshness": 100.0}
"""Below these, tail latency mostly measures the scheduler, and freshness the polling interval."""
_LEAST_RATIO = 1e-300
MIN_TAIL_REQUESTS = 100
MIN_OPERATION_REQUESTS = 10

Estimator = Callable[[Sequence[float], Sequence[float], float], Ratio]


def known_metrics(summaries: Sequence[Summary], operations: Sequence[str] = ()) -> dict[str, Metric]:
    trials = [trial for summary in summaries for trial in summary.trials]
    subjects = [ALL_OPERATIONS, *operations, *(name for trial in trials for name in trial.operations)]
    known = {
        f"{subject}.{part}": Metric(f"{subject}.{part}", f"{subject} {part}", "ms", kind="latency")
        for subject in dict.fromkeys(subjects)
        for part in PERCENTILES
    }
    known["cpu"] = Metric("cpu", "CPU per operation", "ms")
    for kind in dict.fromkeys(kind for trial in trials for kind in trial.freshness):
        keys = (f"{subject}.{part}" for subject in (FRESHNESS, f"{FRESHNESS}_{kind}") for part in PERCENTILES)
        known |= {key: Metric(key, key.replace(".", " "), "ms", kind="freshness") for key in keys}
    return known | {metric.key: metric for summary in summaries for metric in summary.metrics}


def chosen_metrics(known: dict[str, Metric], criteria: Criteria) -> list[Metric]:
    for key in criteria.metrics:
        if key not in known:
            raise unknown("metric", key, known)
    keys = [*(criteria.metrics or DEFAULT_METRICS), *(TAILS if criteria.tails else ())]
    return [known[key] for key in dict.fromkeys(keys) if key in known]


def wide_metrics(sides: Sides, known: dict[str, Metric]) -> list[Metric]:
    """Returns tail latency and each kind of freshness, as far as the base measured them."""
    keys = [f"{FRESHNESS}_{kind}.p99" for trial in sides.valid().base for kind in trial.freshness]
    if all(trial.requests.scheduled >= MIN_TAIL_REQUESTS for trial in sides.valid().base):
        keys.insert(0, TAILS[-1])
    return [known[key] for key in dict.fromkeys(keys)]


def operations_of(sides: Sides) -> tuple[list[str], list[str]]:
    """Returns the operations of which a typical trial has enough requests for a median, and the others."""
    valid = sides.valid()
    after = {name for trial in valid.new for name in trial.operations}
    names = [name for name in dict.fromkeys(name for t in valid.base for name in t.operations) if name in after]
    if len(after) < 2:
        # The median of all requests is this operation's.
        return [], []

    def is_common(name: str) -> bool:
        counts = (t.operations[name].requests.scheduled if name in t.operations else 0 for t in valid.base)
        return statistics.median(counts) >= MIN_OPERATION_REQUESTS

    return [name for name in names if is_common(name)], [name for name in names if not is_common(name)]


def describe_wide_band(band: float) -> str:
    tail, freshness = (format_quantity(floor, "ms") for floor in _FLOORS_MS.values())
    return f"Tail latency and freshness have a band of {100 * band:g}%, and count as at least {tail} and {freshness}."


def is_measured(sides: Sides, metric: Metric) -> bool:
    return any(figure_of(trial, metric.key) is not None for trial in (*sides.base, *sides.new))


def figures_of(valid: Sides, metric: Metric) -> list[list[float | None]]:
    """Returns each side's figures. A repeat whose traffic gave neither side the metric is left out."""
    found = [[(trial.repeat, figure_of(trial, metric.key)) for trial in side] for side in (valid.base, valid.new)]
    having = {repeat for side in found for repeat, value in side if value is not None}
    return [[value for repeat, value in side if repeat in having] or [None] * len(side) for side in found]


@dataclass(frozen=True)
class TimingTest:
    estimator: Estimator
    paired: bool
    band: float
    widest_band: float
    """What must be ruled out if `band` cannot be."""
    false_alarm_risk: float
    """This check's part of the chance that any check wrongly says `regressed`."""
    is_last: bool
    """No more repeats will come."""
    is_wide: bool = False

    def check(self, sides: Sides, metric: Metric, operation: str = "") -> Check:
        valid = sides.valid(self.paired)
        if is_hidden([*valid.base, *valid.new], metric):
            reason = "overloaded, so requests waited until the timeout and the true figure is unknown"
            return sides.check(metric.key, metric.label, "inconclusive", reason, operation=operation)
        found = figures_of(valid, metric)
        base, new = ([value for value in side if value is not None] for side in found)
        if base and new and is_near_100(metric, [*base, *new]):
            base, new = ([100 - value for value in side] for side in (base, new))
            metric = replace(metric, label=f"misses of {metric.label}", better="lower")
        figures: dict[str, object] = {"unit": metric.unit, "base_repeats": base, "new_repeats": new}
        figures |= {name: estimate(side).value for name, side in (("base", base), ("new", new)) if side}

        floor = _FLOORS_MS[metric.kind] if self.is_wide else 0
        label = metric.label + f" (from {format_quantity(floor, 'ms')} up)" * any(v < floor for v in (*base, *new))

        def result(verdict: CheckVerdict, reason: str = "", /, **more: object) -> Check:
            return sides.check(metric.key, label, verdict, reason, operation=operation, **figures | more)

        for name, side in zip(("the base", "the new run"), found, strict=True):
            if None in side:
                reason = f"{name} has no {metric.key} in {side.count(None)} of {len(side)} repeats"
                return result("inconclusive", reason)
        if self.is_wide:
            base, new = ([max(value, floor) for value in side] for side in (base, new))
            figures["band"] = self.band
        positive = bool(base and new) and min(*base, *new) > 0
        if positive:
            figures["ratio"] = mean_ratio = estimate(new).value / estimate(base).value
        if metric.kind != "goodput" and (doubt := failing_unequally(valid, metric.key.rpartition(".")[0])):
            return result("inconclusive", doubt)
        if min(len(base), len(new)) < LEAST_REPEATS:
            counted = f"{len(base)} valid pairs" if self.paired else f"{len(base)} against {len(new)} valid"
            return result("inconclusive", f"too few repeats ({counted}); each side needs {LEAST_REPEATS}")
        if not positive:
            return result(*_with_zeros(base, new, metric))

        # Each end answers a one-sided question, so it has twice the risk of an interval. Any one check can raise a
        # false alarm, so the checks share that risk. A pass needs all of them, so each has the whole risk of that.
        ratio, *shared = self._interval(base, new, 2 * self.false_alarm_risk)
        _, *whole = self._interval(base, new, 2 * (1 - CONFIDENCE))
        low, high = (shared[0], whole[1]) if metric.better == "lower" else (whole[0], shared[1])
        if (firsts := only_shared_trace(valid.base, valid.new)) and all(figure_of(t, metric.key) for t in firsts):
            low, high = min(low, new[0] / base[0]), max(high, new[0] / base[0])
        ruled_out = max(0.0, high - 1 if metric.better == "lower" else 1 / low - 1)
        interval: dict[str, object] = {"ratio": ratio, "low": low, "high": high, "ruled_out": ruled_out}
        if outcome_of((low, high), self.band, metric.better) == "worse":
            return result("regressed", f"worse by more than the noise band of {100 * self.band:g}%", **interval)
        # One operation scatters more than all together. If it shows no sign of a change, no pairs are added for it.
        may_widen = self.is_last or (bool(operation) and ratio <= 1 + MIN_EFFECT / 2)
        if may_be_worse((low, high), self.widest_band if may_widen else self.band, metric.better):
            return result("inconclusive", "these repeats do not rule out a regression", **interval)
        if not self.is_wide and may_be_worse((mean_ratio, mean_ratio), self.widest_band, metric.better):
            return result("inconclusive", f"a few pairs were far worse, for a mean of {change(mean_ratio)}", **interval)
        if any(is_lower_bound(trial, metric) for trial in valid.new):
            return result("inconclusive", "a probed write was never seen, so this is only a lower bound")
        if may_be_worse((low, high), self.band, metric.better):
            reason = f"its repeats scatter, so its band is {at_most(ruled_out)}"
            return result("pass", reason, band=ruled_out, **interval)
        improved = outcome_of((shared[0], shared[1]), self.band, metric.better) == "better"
        return result("pass", improved=improved, **interval)

    def _interval(self, base: Sequence[float], new: Sequence[float], risk: float) -> tuple[float, float, float]:
        ratio, low, high = self.estimator(base, new, risk)
        return ratio, low or _LEAST_RATIO, high or 1 / _LEAST_RATIO


def _with_zeros(base: Sequence[float], new: Sequence[float], metric: Metric) -> tuple[CheckVerdict, str]:
    """There is no ratio to 0, so the repeats must not overlap."""
    should_be_less, should_be_more = (new, base) if metric.better == "lower" else (base, new)
    if max(should_be_less) <= min(should_be_more):
        return "pass", ""
    if not any(should_be_more) and all(should_be_less):
        return "regressed", "it was 0" if metric.better == "lower" else "it fell to 0"
    return "inconclusive", "some repeats are 0, which leaves no ratio"
