"""Reports what a capacity search found, in figures and in words."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec.structs import replace

from fanbench.analysis.capacity import passing
from fanbench.analysis.capacity.conclusion import conclusion_of
from fanbench.analysis.capacity.pairs import NO_BOUND, of_the_leader, pairs_of
from fanbench.analysis.capacity.passing import BREAKDOWNS, INVALID_TRIAL, TOO_RARE, WARMING_UP, causes_at_its_rate
from fanbench.analysis.capacity.rate_search import RateSearch, rounded, searches_of
from fanbench.analysis.comparison import NOT_COMPARABLE, ONE_REPEAT, estimate
from fanbench.analysis.cut_offs import as_shown
from fanbench.analysis.journeys import journeys_of, requests_per_arrival
from fanbench.analysis.outcome import MIN_EFFECT
from fanbench.analysis.replies import FAILED_CHECKS, failed_checks
from fanbench.analysis.reply_alarms import describe_check, reply_alarms
from fanbench.analysis.wording import listed
from fanbench.core.capacity import BACKLOG, ERRORS, GENERATOR, THROUGHPUT, WRONG, Capacities, Capacity, RateStep, Scope
from fanbench.core.summary import Pair, Run, Summary, Trial
from fanbench.core.units import format_number, format_quantity

_IN_WORDS = {
    BACKLOG: "the backlog keeps growing",
    THROUGHPUT: "requests pile up unanswered",
    ERRORS: "over 1% of an operation's requests are not ok",
    FAILED_CHECKS: "it fails a check",
    **BREAKDOWNS,
}
_UNKNOWN = (GENERATOR, INVALID_TRIAL, TOO_RARE, WARMING_UP)
_WHY_UNDECIDED = {
    NO_BOUND: "Not every upper and lower bound was found.",
    FAILED_CHECKS: "One that failed a check cannot win.",
    ONE_REPEAT: "One repeat does not show how much trials vary.",
    NOT_COMPARABLE: "A store inside the API process is not comparable with a real one.",
}
_Outcome = Literal["winner", "equivalent", "undecided", "untrusted"] | None


def capacities_of(run: Run, scope: Scope) -> Capacities:
    summary = run.summary
    limits_ms = {name: 1000 * limit_s for name, limit_s in run.manifest.workload["limits"].items()}
    searches = searches_of(summary, scope)
    found = [capacity_of(name, search, limits_ms) for name, search in searches.items() if search.trials]
    pairs = pairs_of(summary, searches)
    outcome, verdict = _verdict(summary, found, pairs, all(search.is_settled for search in searches.values()))
    if outcome == "untrusted":
        pairs = []
    capacities = Capacities(
        complete=summary.complete,
        name=summary.name,
        limits_ms=limits_ms,
        scope=scope,
        rates_count="journeys" if run.manifest.workload.get("journeys") else "requests",
        outcome=outcome,
        verdict=verdict,
        warnings=_warnings(run, found, scope),
        contenders=[replace(each, rank=_rank(each, pairs)) for each in found],
        pairs=pairs,
    )
    return replace(capacities, conclusion=conclusion_of(capacities))


def capacity_of(name: str, search: RateSearch, limits_ms: dict[str, float]) -> Capacity:
    every = [trial for trials in search.trials.values() for trial in trials]
    per_journey = requests_per_arrival(every) if journeys_of(every) else None
    curve = [_step(rate, trials, per_journey) for rate, trials in search.trials.items()]
    impl = next(iter(search.trials.values()))[0].impl
    low, high = search.low, search.high
    above = [step for step in curve if step.rate_per_s > (low or 0) and step.causes]
    edge = above[0] if above else None
    # The search goes no higher than a rate that cannot be measured, so a miss beyond that one says little.
    if edge and edge.rate_per_s < search.first_miss and not any(step.passed for step in curve[curve.index(edge) :]):
        high = None
    else:
        edge = next((step for step in above if step.rate_per_s == search.first_miss), None) or next(
            (step for step in above if not step.passed), None
        )
    binds = WRONG if search.is_wrong else edge.causes[0] if edge else ""
    reached = f"{format_number(low or 0)} requests/s"
    if per_journey:
        reached = f"{format_number(low or 0)} journeys/s ({format_number((low or 0) * per_journey)} requests/s)"
    unit = " journeys/s" if per_journey else "/s"
    if binds == WRONG:
        low, high, text = None, None, "It gave a wrong answer, so it has no capacity."
    elif edge is None:
        text = f"At least {reached}, the highest rate that was tried."
    elif binds in _UNKNOWN:
        high, cause = None, _why_unknown(binds, search.trials[edge.rate_per_s])
        text = f"{f'At least {reached}' if low else 'Not found'}. At {format_number(edge.rate_per_s)}{unit} {cause}."
    else:
        there = f"At {format_number(edge.rate_per_s)}{unit} {_why(edge, limits_ms, search.trials[edge.rate_per_s])}."
        text = f"{reached}. {there}" if low else f"No rate that was tried meets the limits. {there}"
        if edge.passed:
            text += f" That rate missed in {edge.trials - edge.invalid - edge.passed} of {edge.trials} trials."
    return Capacity(
        contender=name,
        impl=impl,
        capacity_per_s=low,
        low_per_s=low,
        high_per_s=high,
        requests_per_s=round(low * per_journey, 1) if low and per_journey else None,
        typical_per_s=search.typical and rounded(search.typical),
        repeats=len(search.brackets),
        binds=binds,
        generator_limited=binds == GENERATOR,
        always_fails_checks=search.always_fails_checks,
        settled=search.is_settled,
        text=text,
        curve=curve,
    )


def _why_unknown(cause: str, trials: Sequence[Trial]) -> str:
    trial = next(each for each in trials if cause in causes_at_its_rate(each))
    if cause == TOO_RARE:
        return f"the trials had no samples for {listed(passing.unmeasured_limits(trial))}"
    if cause == WARMING_UP:
        return "it missed while it was still getting faster. Give it longer (--set load.max_warmup)"
    if cause == INVALID_TRIAL:
        return f"trials were invalid: {trial.reasons[0]}"
    return (
        f"the generator was the limit, not the service ({'; '.join(trial.reasons)}). "
        "Give it more processes (--set load.processes) or machines (--workers)"
    )


def _why(edge: RateStep, limits_ms: dict[str, float], trials: Sequence[Trial]) -> str:
    if edge.causes[0] == FAILED_CHECKS:
        return f"it fails a check. {describe_check(failed_checks(trials)[0])}"

    def in_words(cause: str) -> str:
        if cause not in limits_ms:
            return _IN_WORDS[cause]
        measured_ms, limit = edge.limited_ms[cause], format_quantity(limits_ms[cause], "ms")
        if measured_ms is None:
            return f"{cause} cannot meet its limit of {limit}, for lack of answers"
        if measured_ms <= limits_ms[cause]:
            return f"{cause} is at times over its limit of {limit}"
        return f"{cause} is {format_quantity(measured_ms, 'ms')}, against a limit of {limit}"

    return ", and ".join(map(in_words, [cause for cause in edge.causes if cause not in _UNKNOWN][:2]))


def _step(rate: float, trials: Sequence[Trial], per_journey: float | None) -> RateStep:
    shown = passing.counted(trials)
    causes = [causes_at_its_rate(trial) for trial in shown]
    most_common = [cause for cause, _ in Counter(cause for own in causes for cause in own).most_common()]
    timed = list(map(as_shown, shown))
    limited: dict[str, list[float | None]] = {}
    for limit in (limit for trial in shown for limit in trial.limits if limit.has_samples):
        limited.setdefault(limit.name, []).append(limit.measured_ms)
    return RateStep(
        rate_per_s=rate,
        requests_per_s=per_journey and round(rate * per_journey, 1),
        trials=len(trials),
        passed=causes.count([]),
        invalid=sum(not passing.is_conclusive(trial) for trial in trials),
        causes=sorted(most_common, key=lambda cause: (cause not in BREAKDOWNS, cause in _UNKNOWN)),
        goodput_per_s=_mean(trial.goodput_per_s for trial in shown) or 0,
        p50_ms=_mean(trial.latency_ms.p50 for trial in timed),
        p99_ms=_mean(trial.latency_ms.p99 for trial in timed),
        cpu_ms=_mean(trial.metrics.get("cpu") for trial in shown),
        limited_ms={name: None if None in values else _mean(values) for name, values in limited.items()},
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(estimate(known).value, 4) if known else None


def _rank(found: Capacity, pairs: Sequence[Pair]) -> int | None:
    """Returns one more than the number of contenders that take more load, or None if it cannot be compared."""
    own = [pair for pair in pairs if found.contender in (pair.a, pair.b)]
    is_open = [pair for pair in own if pair.outcome == "undecided" and (pair.reason or not pair.repeats)]
    if not found.low_per_s or is_open == own or (is_open and found.high_per_s is None):
        return None
    return 1 + sum(pair.outcome == ("b_better" if pair.a == found.contender else "a_better") for pair in own)


def outcome_in_words(pair: Pair) -> str:
    return {"a_better": f"{pair.a} is better", "b_better": f"{pair.b} is better"}.get(pair.outcome, pair.outcome)


def pair_in_words(pair: Pair) -> str:
    if pair.low and pair.high:
        times = f"{pair.low:.2f} to {pair.high:.2f}"
    elif pair.low or pair.high:
        times = f"at least {pair.low:.2f}" if pair.low else f"at most {pair.high:.2f}"
    else:
        return ""
    return f"{pair.a} takes {times} times the load of {pair.b}"


def _verdict(summary: Summary, found: Sequence[Capacity], pairs: Sequence[Pair], settled: bool) -> tuple[_Outcome, str]:
    if not summary.complete and not settled and any(trial.disturbed for trial in summary.trials):
        return "untrusted", "Nothing can be concluded: other work on this machine kept disturbing the trials."
    if not summary.complete or not found:
        spent = summary.stopping and summary.stopping.out_of_budget
        why = "The budget ended before the first repeat did" if spent else "The search is not finished"
        return None, f"{why}, and these rates are not confirmed."
    if not any(each.low_per_s for each in found):
        return None, "Nothing was shown to meet these limits at any rate that was tried."
    if not (own := of_the_leader(pairs)):
        return None, "Each contender's capacity is listed below."
    leader = own[0].a
    if undecided := [pair for pair in own if pair.outcome not in ("a_better", "equivalent")]:
        names = listed([leader, *(pair.b for pair in own if pair.outcome != "a_better")])
        more = "A longer --budget" if summary.stopping else "Leaving out --repeats"
        why = _WHY_UNDECIDED.get(undecided[0].reason, f"{more} may decide it.")
        shown = f": {words}" if (words := pair_in_words(undecided[0])) else ""
        return "undecided", f"It is undecided which of {names} takes the most load{shown}. {why}"
    if alike := [pair.b for pair in own if pair.outcome == "equivalent"]:
        return "equivalent", f"{listed([leader, *alike])} are equivalent: their capacities are within {MIN_EFFECT:.0%}."
    if any(each.contender == own[0].b and each.always_fails_checks for each in found):
        return "winner", f"{leader} takes the most load: {own[0].b} fails a check at every rate that was tried."
    return "winner", f"{leader} takes the most load: {pair_in_words(own[0]).removeprefix(f'{leader} takes ')}."


def _warnings(run: Run, found: Sequence[Capacity], scope: Scope) -> list[str]:
    summary = run.summary
    warnings = [note.text for note in summary.notes if note.level == "warning"]
    points = summary.sweep.points if summary.sweep else []
    series = {label: name for point in points for label, name in point.series.items()}
    over_all_rates = [replace(each, contender=series.get(each.contender, each.contender)) for each in summary.trials]
    for alarm in reply_alarms(replace(summary, trials=over_all_rates), run.manifest.workload):
        warnings.append(" ".join([f"{alarm.topic}: {alarm.text}", *alarm.details[:1]]).replace("\n", " "))
    if summary.complete and any(trial.disturbed for trial in summary.trials):
        warnings.append("No more repeats were added, because other work on this machine kept disturbing the trials.")
    if summary.complete and (short := [each.contender for each in found if not each.settled]):
        warnings.append(f"The budget ended before {listed(short)} had {scope.repeats} repeats.")
    return warnings
