"""Whether a run can be trusted, in a line for the top of the page and in facts for its own section."""

from collections import Counter
from collections.abc import Sequence

from fanbench.analysis.failures import FAILURES
from fanbench.analysis.regression.wording import some_of
from fanbench.analysis.replies import failed_checks
from fanbench.analysis.reply_alarms import expectations
from fanbench.analysis.wording import capital, without_underscores
from fanbench.core.summary import Run, Summary, Trial
from fanbench.core.units import counted, format_range


def tally_of_verdicts(summary: Summary) -> str:
    verdicts = Counter(trial.verdict for trial in summary.trials)
    others = "".join(f", {verdicts[verdict]} {verdict}" for verdict in ("invalid", "wrong") if verdicts[verdict])
    retried = f", after {len(summary.discarded)} tried again" if summary.discarded else ""
    return f"{verdicts['valid']} of {counted(len(summary.trials), 'trial')} valid{others}{retried}"


def audit_of(run: Run) -> dict[str, str]:
    summary, trials = run.summary, run.summary.trials
    facts = {"Figures": f"All {summary.figures}"}
    if trials:
        facts |= {
            "Trials": tally_of_verdicts(summary),
            "Trace": _traces(trials),
            "Requests": _requests(trials),
            "Answers checked": _expected(run) or _checked(trials),
        }
    if lags := [trial.lag_ms.p99 for trial in trials if trial.lag_ms.p99 is not None]:
        facts["Generator lag"] = f"p99 of {format_range(min(lags), max(lags), 'ms')}; lag is how late requests left"
    if run.manifest.placement:
        facts["Where it ran"] = capital(run.manifest.placement)
    if errors := [worker.clock_error_ms for trial in trials for worker in trial.workers]:
        facts["Workers' clocks"] = (
            f"Aligned with the master's to within {format_range(min(errors), max(errors), 'ms')}. "
            "Each request is timed on one clock, so this does not affect latency"
        )
    return facts


def counterexamples_of(summary: Summary) -> list[str]:
    return [
        f"{trial.contender}, repeat {trial.repeat + 1}: {example.kind}: {example.detail}"
        for trial in summary.trials
        for example in trial.counterexamples
    ]


def _traces(trials: Sequence[Trial]) -> str:
    if len({trial.trace_sha256 for trial in trials}) == 1:
        return f"One trace for every trial (SHA-256 {trials[0].trace_sha256[:12]}): the same requests and due times"
    by_repeat: dict[int, dict[str, dict[str, None]]] = {}
    for trial in sorted(trials, key=lambda trial: trial.repeat):
        by_repeat.setdefault(trial.repeat, {}).setdefault(trial.trace_sha256, {})[trial.contender] = None
    if not (senders := next((each for each in by_repeat.values() if len(each) > 1), None)):
        first = min(trials, key=lambda trial: trial.repeat).trace_sha256[:12]
        return (
            f"One trace for each repeat (the first has SHA-256 {first}): "
            "within a repeat, every contender got the same requests and due times"
        )
    described = "; ".join(f"{digest[:12]} for {', '.join(labels)}" for digest, labels in senders.items())
    return f"{len(senders)} different traces, so the trials did not get the same requests: {described}"


def _requests(trials: Sequence[Trial]) -> str:
    totals = {
        outcome: sum(getattr(trial.requests, outcome) for trial in trials)
        for outcome in ("ok", "failed", "timed_out", "dropped")
    }
    outcomes = ", ".join(f"{count:,} {without_underscores(outcome)}" for outcome, count in totals.items())
    return f"{sum(trial.requests.scheduled for trial in trials):,} scheduled: {outcomes}"


def _expected(run: Run) -> str:
    if not (names := list(expectations(run.manifest.workload))):
        return ""
    failed = sum(each.count_failed for each in failed_checks(run.summary.trials))
    return f"Every reply, for {some_of(names)}; {f'{failed:,}' if failed else 'none'} failed a check"


def _checked(trials: Sequence[Trial]) -> str:
    totals: Counter[str] = Counter()
    for trial in trials:
        totals.update(trial.checked)
    if not totals.total():
        return "None: the content of the answers was not checked"
    looked_at = ", ".join(f"{count:,} {without_underscores(what)}" for what, count in totals.items())
    wrong = sum(any(each.kind not in FAILURES for each in trial.counterexamples) for trial in trials)
    return f"{looked_at} in all; " + (f"wrong answers in {counted(wrong, 'trial')}" if wrong else "none was wrong")
