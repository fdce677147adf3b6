"""Chooses the timings to check, shares the risk of a false alarm among them, and names what cannot be judged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fanbench.analysis.regression import timings
from fanbench.analysis.regression.errors import failing_unequally
from fanbench.analysis.regression.sides import Sides
from fanbench.analysis.regression.timings import TAILS, WIDE_BAND, TimingTest, is_measured
from fanbench.analysis.regression.wording import row_of, some_of
from fanbench.core.comparison import Check, Criteria
from fanbench.core.summary import Metric
from fanbench.core.workload import LEAST_REPEATS

# The main metrics must show the smallest changes, so they get most of the risk. A group splits its part evenly.
_MAIN_WEIGHT, _OPERATIONS_WEIGHT, _WIDE_WEIGHT = 6, 3, 1
# This is the most often that operations too noisy to pass leave identical code inconclusive.
_RISK_OF_DOUBT = 0.1
_MOST_UNJUDGED_CHANGE = 0.25


@dataclass(frozen=True)
class Plan:
    """The timings that are checked for one contender."""

    main: list[Metric]
    operations: dict[str, Metric]
    wide: list[Metric]
    not_judged: list[str]

    @property
    def size(self) -> int:
        return len(self.main) + len(self.operations) + len(self.wide)

    def checks(self, sides: Sides, test: TimingTest) -> tuple[list[Check], list[str]]:
        """Returns the checks, and what was not judged. `test` has the risk for all of this contender's checks."""
        if not self.main:
            return [sides.check("metrics", "metrics", "inconclusive", "neither run has any of the metrics")], []
        weights = _MAIN_WEIGHT + _OPERATIONS_WEIGHT * bool(self.operations) + _WIDE_WEIGHT * bool(self.wide)

        def sharing(weight: int, count: int) -> TimingTest:
            return replace(test, false_alarm_risk=test.false_alarm_risk * weight / weights / count)

        checks = [sharing(_MAIN_WEIGHT, len(self.main)).check(sides, metric) for metric in self.main]
        not_judged, too_noisy = list(self.not_judged), []
        for name, metric in self.operations.items():
            check = sharing(_OPERATIONS_WEIGHT, len(self.operations)).check(sides, metric, name)
            suspicious = replace(test, false_alarm_risk=_RISK_OF_DOUBT / len(self.operations))
            if (
                test.is_last
                and check.verdict == "inconclusive"
                and _is_only_noisy(suspicious.check(sides, metric, name), _MOST_UNJUDGED_CHANGE)
            ):
                too_noisy.append(f"{check.label} ({row_of(check).interval})")
            elif check.verdict == "inconclusive" and (why := failing_unequally(sides.valid(test.paired), name)):
                not_judged.append(f"{check.label}, since {why}")
            else:
                checks.append(check)
        for metric in self.wide:
            band = max(test.band, WIDE_BAND)
            lenient = replace(sharing(_WIDE_WEIGHT, len(self.wide)), band=band, widest_band=band, is_wide=True)
            check = lenient.check(sides, metric)
            if _is_seldom_probed(check, sides.valid(test.paired), metric, test.is_last):
                not_judged.append(f"{metric.key}, since too few repeats had such a write")
            else:
                checks.append(check)
        if too_noisy:
            not_judged.append(f"{some_of(too_noisy)}, where the repeats scatter too much")
        return checks, not_judged


def plan_for(sides: Sides, known: dict[str, Metric], criteria: Criteria) -> Plan:
    asked = {*criteria.metrics, *(TAILS if criteria.tails else ())}
    main = [m for m in timings.chosen_metrics(known, criteria) if m.key in asked or is_measured(sides, m)]
    if criteria.metrics:
        return Plan(main, {}, [], [])
    common, rare = timings.operations_of(sides)
    operations = {name: metric for name in common if (metric := known[f"{name}.p50"]) not in main}
    wide = [metric for metric in timings.wide_metrics(sides, known) if metric not in main]
    return Plan(main, operations, wide, list(_unmeasured(sides, known, [*main, *wide], rare)))


def _is_only_noisy(check: Check, most_change: float) -> bool:
    """An interval that is too wide to pass is no evidence if it includes no change, and its middle is not far off."""
    is_near = (check.ratio or 0) <= 1 + most_change
    return check.verdict == "inconclusive" and check.low is not None and check.low <= 1 and is_near


def _is_seldom_probed(check: Check, valid: Sides, metric: Metric, is_last: bool) -> bool:
    """Each repeat has its own traffic, so a rare kind of write may be in too few of them to judge."""
    base, new = timings.figures_of(valid, metric)
    if check.verdict != "inconclusive" or None in (*base, *new) or len(base) + len(new) == len(valid.trials):
        return False
    if min(len(base), len(new)) < LEAST_REPEATS:
        return check.ratio is not None and check.ratio <= 1 + WIDE_BAND
    return is_last and _is_only_noisy(check, WIDE_BAND)


def _unmeasured(sides: Sides, known: dict[str, Metric], judged: Sequence[Metric], rare: Sequence[str]) -> Iterator[str]:
    """Names the default metrics that these runs lack. A microbenchmark is not expected to have them."""
    if not any(trial.requests.scheduled for trial in sides.trials):
        return
    if not is_measured(sides, known["cpu"]):
        yield "CPU, which was not measured"
    if rare:
        yield f"the p50 of {some_of(rare)}, for which a trial needs {timings.MIN_OPERATION_REQUESTS} such requests"
    if known[TAILS[-1]] not in judged:
        yield f"tail latency, for which a trial needs {timings.MIN_TAIL_REQUESTS} requests"
    for metric in known.values():
        if metric.kind == "freshness" and metric.headline and not is_measured(sides, metric):
            yield f"{metric.key}, since no such write was probed"
