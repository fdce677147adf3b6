"""Puts the checks of two runs together into one verdict."""

from collections.abc import Iterable, Sequence
from functools import partial
from operator import attrgetter

from fanbench.analysis import ratios
from fanbench.analysis.comparison import CONFIDENCE, was_still_warming_up
from fanbench.analysis.outcome import MIN_EFFECT
from fanbench.analysis.regression import comparability, timings
from fanbench.analysis.regression.counts import count_checks
from fanbench.analysis.regression.errors import (
    disturbance_check,
    errors_check,
    failure_check,
    trials_check,
)
from fanbench.analysis.regression.limits import limit_checks
from fanbench.analysis.regression.plan import Plan, plan_for
from fanbench.analysis.regression.sides import Sides, match_up
from fanbench.analysis.regression.timings import WIDE_BAND, WIDEST_DEFAULT_BAND, Estimator, TimingTest
from fanbench.core.comparison import WORST_FIRST, Check, CheckVerdict, Comparison, Criteria, Kind, Side
from fanbench.core.errors import InputError
from fanbench.core.summary import Run
from fanbench.core.workload import LEAST_REPEATS

_STILL_WARMING_UP = "a side was still getting faster when the warm-up reached its cap; raise load.max_warmup"
_METHODS: dict[Kind, str] = {
    "counts": "Counts are exact, so there are no intervals.",
    "unpaired": "Intervals are Welch's. The runs were not interleaved, so any drift of the machine between them "
    "reads as a change; `fanbench gate` cancels it.",
    "paired": "Intervals are Student's, over interleaved pairs of repeats.",
    "sequential": "Changes are trimmed means over interleaved pairs of repeats. Their intervals stay valid when "
    "checked after each pair.",
}


def worst_verdict(checks: Iterable[Check]) -> CheckVerdict:
    return min((check.verdict for check in checks), key=WORST_FIRST.index, default="invalid")


def compare(base: Run, new: Run, criteria: Criteria, sources: Sequence[str] = ("base", "new")) -> Comparison:
    kind = _kind(base, new, criteria)
    paired = kind != "unpaired"
    exact_band = 0.0 if kind == "counts" and criteria.noise is None else criteria.noise
    band, widest_band = (MIN_EFFECT, WIDEST_DEFAULT_BAND) if exact_band is None else (exact_band, exact_band)
    all_sides, missing = match_up(base.summary, new.summary, criteria.matches)
    known = timings.known_metrics([base.summary, new.summary])
    plans = {sides.label: plan_for(sides, known, criteria) for sides in all_sides if kind != "counts"}
    main_keys = {metric.key for plan in plans.values() for metric in plan.main}

    checks: list[Check | None] = []
    not_judged: list[str] = []
    for made in all_sides:
        final = comparability.workload_check(made, base, new) or failure_check(made) or disturbance_check(made, paired)
        if final:
            checks.append(final)
            continue
        sides = made.without(attrgetter("disturbed"), paired)
        checks += [no_trials := trials_check(sides), errors_check(sides, widest_band, exact=kind == "counts")]
        if no_trials is not None:
            continue
        checks += comparability.missing_operations(sides)
        if kind == "counts":
            checks += count_checks(sides, band)
            continue
        sides = sides.without(was_still_warming_up, paired)
        if not (sides.valid().base and sides.valid().new):
            checks.append(sides.check("warm-up", "timings", "inconclusive", _STILL_WARMING_UP))
            continue
        if other_machine := comparability.other_machine_check(sides, base, new):
            checks += [other_machine, *(limit_checks(sides, True)[0] if criteria.enforce_limits else ())]
            continue
        is_last = kind != "sequential" or _has_had_its_last_pair(new, sides)
        risk = (1 - CONFIDENCE) / len(all_sides)
        test = TimingTest(_estimator(kind, is_last), paired, band, widest_band, risk, is_last)
        timed, unjudged_timings = plans[sides.label].checks(sides, test)
        # A gate stops at its first regression, so one stall in its only valid pair must not be one.
        least_repeats = LEAST_REPEATS if kind == "sequential" else 1
        limits, unjudged_limits = limit_checks(sides, criteria.enforce_limits, paired, least_repeats)
        checks += [*timed, *limits]
        not_judged += [*unjudged_timings, *unjudged_limits]
    for name in missing:
        checks.append(Sides(name, (), ()).check("trials", "trials", "inconclusive", "only the base has it"))
    found = [*filter(None, checks), *_completeness_checks(base, new)]
    not_judged += comparability.out_of_scope(new, all_sides, bool(criteria.matches))

    verdict = worst_verdict(found)
    bounds = [check.ruled_out for check in found if check.metric in main_keys and check.ruled_out is not None]
    return Comparison(
        verdict=verdict,
        name=new.summary.name,
        base=Side(sources[0], base.manifest.commit, base.manifest.started_at),
        new=Side(sources[1], new.manifest.commit, new.manifest.started_at),
        matched=[(sides.base[0].contender, sides.new[0].contender) for sides in all_sides],
        kind=kind,
        noise=band,
        method=_method(kind, band, widest_band, list(plans.values())),
        warnings=list(comparability.warnings_about(base, new, all_sides)),
        not_judged=list(dict.fromkeys(not_judged)),
        checks=found,
        overloaded=list(comparability.overloaded_sides(all_sides)),
        ruled_out=max(bounds, default=None) if verdict == "pass" else None,
    )


def _has_had_its_last_pair(new: Run, sides: Sides) -> bool:
    """A gate that stopped because of what it saw, or that may go on, has not. Older gates did not record this."""
    stopping = new.summary.stopping
    return stopping is None or sides.new[0].contender in stopping.out_of_budget


def _estimator(kind: Kind, is_last: bool) -> Estimator:
    if kind == "sequential":
        return partial(ratios.sequential_trimmed, is_last=is_last)
    return ratios.paired if kind == "paired" else ratios.unpaired


def _method(kind: Kind, band: float, widest_band: float, plans: Sequence[Plan]) -> str:
    sentences = [_METHODS[kind]]
    if band:
        sentences.append(f"Changes within a noise band of {100 * band:g}% are ignored.")
    if widest_band > band:
        sentences.append(f"The band widens, up to {100 * widest_band:g}%, where the repeats scatter too much.")
    if any(plan.wide for plan in plans):
        sentences.append(timings.describe_wide_band(max(band, WIDE_BAND)))
    if count := sum(plan.size for plan in plans):
        jointly = f", over all {count} timings at once" if count > 1 else ""
        sentences.append(f"A pass or a regression has {CONFIDENCE:.0%} confidence{jointly}.")
    return " ".join(sentences)


def check_criteria(criteria: Criteria, counts_only: bool) -> None:
    if counts_only and (criteria.metrics or criteria.tails or criteria.enforce_limits):
        raise InputError(
            "every count is compared and nothing was timed, so --metric, --tails and --enforce do not apply"
        )


def _kind(base: Run, new: Run, criteria: Criteria) -> Kind:
    if base.summary.counts_only != new.summary.counts_only:
        raise InputError("one run was made with --counts and the other was timed; make both the same way")
    check_criteria(criteria, new.summary.counts_only)
    if new.summary.counts_only:
        return "counts"
    if new.manifest.gate is not None and new.manifest.gate == base.manifest.gate:
        return "sequential"
    return "paired" if base == new and new.manifest.command else "unpaired"


def _completeness_checks(base: Run, new: Run) -> list[Check]:
    whole = Sides("run", (), ())
    checks = []
    for name, summary in (("the base", base.summary), ("the new run", new.summary)):
        if not summary.trials:
            checks.append(whole.check("trials", "trials", "invalid", f"{name} has no trials"))
        elif not summary.complete:
            checks.append(whole.check("complete", "completeness", "inconclusive", f"{name} was cut short"))
    return checks
