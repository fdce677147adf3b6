"""Puts what a run shows into sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fanbench.analysis import comparison
from fanbench.analysis.comparison import MOST_NOT_OK, failing_operations, share_not_ok
from fanbench.analysis.cut_offs import without_cut_offs
from fanbench.analysis.failures import describe_failure, failure_of
from fanbench.analysis.journeys import counted_as
from fanbench.analysis.limits import missed_limits, worst_of
from fanbench.analysis.overload import any_overloaded
from fanbench.analysis.questions import unsettled
from fanbench.analysis.rank_wording import describe_ranks
from fanbench.analysis.recorded_statuses import over_trials
from fanbench.analysis.replies import SKIPPED, main_cause
from fanbench.analysis.wording import capital, listed
from fanbench.core.summary import LimitResult, Metric, Summary, Trial
from fanbench.core.units import format_duration, format_number, format_quantity

_MOST_NAMED, _MOST_PASSING = 6, 4


@dataclass(frozen=True)
class Finding:
    topic: str
    text: str
    tone: Literal["plain", "alarm"] = "plain"


def findings(summary: Summary) -> list[Finding]:
    """Reports wrong answers, injected faults, limits and errors, then each headline metric."""
    summary = without_cut_offs(summary)
    groups = comparison.trials_by_contender(summary)
    if not groups:
        return [Finding("No result", "No trial finished.", "alarm")]
    found = _busy_machine(summary)
    for label, trials in groups.items():
        searched = summary.searches[label].trials if label in summary.searches else []
        if failure := failure_of(trials) or failure_of([each.trial for each in searched]):
            how = "and is not ranked" if failure_of(trials) else "in the search for its sustained rate"
            text = f"{label} {describe_failure(failure)} {how}. {capital(failure.detail)}."
            found.append(Finding(failure.kind.capitalize(), text, "alarm"))
    valid = {label: comparison.usable(own) for label, own in groups.items() if comparison.verdict_of(own) == "valid"}
    found += _recoveries(groups)
    judged = {label: trials for label, own in groups.items() if (trials := comparison.judged_on_limits(own))}
    found += _limits(judged, [label for label in groups if label not in judged]) + _not_ok(valid)
    found += _connection_limit(groups) + _as_recorded(groups)
    found += _comparisons(summary, [m for m in summary.metrics if m.headline and m.kind != "work"])
    found += _repeats(summary, groups) + _warm_up(valid)
    if names := unchecked(summary):
        found.append(Finding("Not checked", f"This workload did not exercise {listed(names)}."))
    return found


def unchecked(summary: Summary) -> list[str]:
    """Returns the behaviour that no checked trial exercised."""
    each = [trial.unchecked for trial in summary.trials if trial.checked]
    return [name for name in each[0] if all(name in names for names in each)] if each else []


def explanations(summary: Summary) -> list[Finding]:
    """Compares the counted work that explains the timings."""
    return _comparisons(summary, [metric for metric in summary.metrics if metric.headline and metric.kind == "work"])


def _as_recorded(groups: dict[str, list[Trial]]) -> list[Finding]:
    """Statuses that differ are one of the reply alarms."""
    return [
        Finding("Statuses", f"0 of {found.compared:,} replies from {label} differed from the recording.")
        for label, trials in groups.items()
        if (found := over_trials(trials)).compared and not found.differing
    ]


def _busy_machine(summary: Summary) -> list[Finding]:
    """A disturbed trial is kept among the trials only when it could not be made again."""
    if not any(trial.disturbed for trial in summary.trials):
        return []
    valid = sum(trial.verdict == "valid" for trial in summary.trials)
    rest = f"nothing can be concluded beyond its {valid} undisturbed trial{'s' * (valid > 1)}"
    text = f"Other work on the machine disturbed this run, so {rest if valid else 'nothing can be concluded'}."
    return [Finding("Machine too busy", f"{text} Stop that work, or use another machine.", "alarm")]


def _repeats(summary: Summary, groups: dict[str, list[Trial]]) -> list[Finding]:
    if (
        summary.stopping is None
        or not (summary.complete and summary.pairs)
        or all(map(any_overloaded, groups.values()))
    ):
        return []
    by_count: dict[int, list[str]] = {}
    for label, trials in groups.items():
        by_count.setdefault(len(trials), []).append(label)
    counts = listed(f"{count} of {_some(labels, len(groups))}" for count, labels in sorted(by_count.items()))
    if not unsettled(summary.pairs):
        if any_overloaded(summary.trials):
            return [Finding("Repeats", f"{counts}. More would only overload the same contenders.")]
        return [Finding("Repeats", f"{counts}. More would decide nothing further.")]
    rest = "Some comparisons are still undecided. To allow more repeats, give a --budget of more than this run took."
    return [Finding("Repeats", f"{counts}. {rest}")]


def _some(labels: Sequence[str], total: int) -> str:
    if len(labels) == total:
        return "each contender"
    return listed(labels) if len(labels) <= _MOST_NAMED else f"{len(labels)} contenders"


def _warm_up(groups: dict[str, list[Trial]]) -> list[Finding]:
    """Reports the warm-ups that lasted until the contender was steady. One of a set length is among the facts."""
    tested = {
        label: longest
        for label, trials in groups.items()
        if (longest := max((t.warm_up.seconds for t in trials if t.warm_up and t.warm_up.steady), default=0))
    }
    cold = [label for label, trials in groups.items() if all(map(comparison.was_still_warming_up, trials))]
    by_time: dict[str, list[str]] = {}
    for label in sorted(tested.keys() - cold, key=lambda label: (round(tested[label]), label)):
        by_time.setdefault(format_duration(max(1, round(tested[label]))), []).append(label)
    sentences = []
    if by_time:
        times = listed(f"{time} for {_some(labels, len(groups))}" for time, labels in by_time.items())
        sentences.append(f"Warming up until steady took up to {times}.")
    if cold:
        sentences.append(
            f"{_some(cold, 0)} could not be shown to be steady before the warm-up reached its cap, so "
            "those timings are not ranked or held against limits. Raise load.max_warmup."
        )
    return [Finding("Warm-up", " ".join(sentences), "alarm" if cold else "plain")] if sentences else []


def _connection_limit(groups: dict[str, list[Trial]]) -> list[Finding]:
    sentences = [
        f"For {label}, {waited / scheduled:.0%} of requests waited for one of the generator's "
        f"{max(trial.connections for trial in trials):,} connections, and that wait is in the latency."
        for label, trials in groups.items()
        if (waited := sum(trial.waited_for_pool for trial in trials))
        > MOST_NOT_OK * (scheduled := sum(trial.requests.scheduled for trial in trials))
    ]
    remedy = "Leave --connections (load.connections) out, and the pool grows as far as it needs."
    return [Finding("Limited by --connections", " ".join([*sentences, remedy]), "alarm")] if sentences else []


def _recoveries(groups: dict[str, list[Trial]]) -> list[Finding]:
    faulted = {label: trials for label, trials in groups.items() if any(trial.faults for trial in trials)}
    text = "; ".join(f"{label} {describe_recovery(trials)}" for label, trials in faulted.items())
    alarm = any(trial.lost for trials in faulted.values() for trial in trials)
    return [Finding("After the faults", f"At worst, {text}.", "alarm" if alarm else "plain")] if faulted else []


def describe_recovery(trials: Sequence[Trial]) -> str:
    times = [fault.recovered_s for trial in trials for fault in trial.faults if fault.hit]
    if not times:
        return "has no process or cache that they apply to"
    slowest = format_duration(max(0.1, round(max(filter(None, times), default=0), 1)))
    losses = [trial.lost for trial in trials]
    recovered = "answered again" if any(losses) else "recovered"
    back = "was not seen to recover" if None in times else f"{recovered} within {slowest}"
    if any(losses):
        return f"{back}, with {max(filter(None, losses)):,} seeded or acknowledged writes missing"
    return f"{back}, " + ("and was not checked for losses" if None in losses else "and no loss was found")


def _limits(valid: dict[str, list[Trial]], not_valid: Sequence[str]) -> list[Finding]:
    if not any(trial.limits for trials in valid.values() for trial in trials):
        return []
    misses = {label: _misses(trials) for label, trials in valid.items()}
    passing = [label for label, missed in misses.items() if not missed]
    sentences = [f"{label} misses {listed(missed)}." for label, missed in misses.items() if missed]
    if len(passing) > _MOST_PASSING:
        sentences.append(f"{'The other' if sentences else 'All'} {len(passing)} meet every limit.")
    elif passing:
        sentences.insert(0, f"{listed(passing)} {'meets' if len(passing) == 1 else 'meet'} every limit.")
    elif len(valid) > 1:
        sentences.insert(0, "No contender meets every limit.")
    if not_valid:
        sentences.append(f"Not judged: {listed(not_valid)}.")
    return [Finding("Limits", " ".join(sentences))]


def _misses(trials: Sequence[Trial]) -> list[str]:
    missed = []
    for name, results in missed_limits(trials).items():
        over = sum(not result.met for result in results)
        verb = "; missed" if limit_value(results) is None else ","
        how_often = f"{verb} in {over} of {len(results)} repeats" if over < len(results) else ""
        missed.append(f"{name} ≤ {format_quantity(results[0].limit_ms, 'ms')} ({limit_figure(results)}{how_often})")
    return missed


def limit_value(results: Sequence[LimitResult]) -> float | None:
    """Returns the mean of the repeats that missed the limit, or of all of them if none did."""
    worst = worst_of(results)
    alike = [each.measured_ms or 0 for each in results if (each.met, each.kind) == (worst.met, worst.kind)]
    return None if worst.measured_ms is None else comparison.estimate(alike).value


def limit_figure(results: Sequence[LimitResult]) -> str:
    worst, value = worst_of(results), limit_value(results)
    if value is None:
        # The note's counts are those of one trial, where other counts are added up over the repeats.
        return worst.note + " in one repeat" * (len(results) > 1 and worst.has_samples)
    return f"{worst.kind}: " * bool(worst.kind) + format_quantity(value, "ms")


def _not_ok(valid: dict[str, list[Trial]]) -> list[Finding]:
    sentences = []
    for label, trials in valid.items():
        if any_overloaded(trials) and not any(trial.requests.failed for trial in trials):
            continue
        if _only_failed_checks(trials):
            continue
        if (share := share_not_ok(trials)) > MOST_NOT_OK:
            goodput = sum(trial.goodput_per_s for trial in trials) / len(trials)
            cause = main_cause(trials) or "unknown"
            sentences.append(
                f"{label} served {format_number(goodput)} of {format_number(trials[0].offered_per_s)} requests a "
                f"second; {share:.1%} were not ok (mostly: {cause}), so it gets no latency rank."
            )
        elif failing := failing_operations(trials):
            for what in ("journeys", "requests"):
                if names := [name for name in failing if counted_as(trials, name) == what]:
                    shares = listed(f"{share_not_ok(trials, name):.1%} of {name}" for name in names[:5])
                    sentences.append(f"For {label}, {shares} {what} were not ok.")
    return [Finding("Requests not ok", " ".join(sentences), "alarm")] if sentences else []


def _only_failed_checks(trials: Sequence[Trial]) -> bool:
    """Those are reported before everything else."""
    checks = {cause for trial in trials for cause in trial.failure_examples}
    return bool(checks) and all(trial.failures.keys() <= {SKIPPED, *checks} for trial in trials)


def _comparisons(summary: Summary, metrics: Sequence[Metric]) -> list[Finding]:
    texts = {capital(metric.label): describe_ranks(summary, metric) for metric in metrics}
    return [Finding(topic, text) for topic, text in texts.items() if text]
