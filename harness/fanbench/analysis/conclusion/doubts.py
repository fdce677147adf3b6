"""Says what keeps a run, or one of its contenders, from being compared."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fanbench.analysis.comparison import (
    MOST_NOT_OK,
    fails_its_checks,
    share_not_ok,
    trials_by_contender,
    usable,
    verdict_of,
    was_still_warming_up,
)
from fanbench.analysis.failures import describe_failure, failure_of
from fanbench.analysis.overload import any_overloaded
from fanbench.analysis.replies import failed_checks, gave_wrong_replies, main_cause, statuses_of
from fanbench.analysis.reply_alarms import had_no_success
from fanbench.analysis.sweeps import sweeps_a_condition
from fanbench.analysis.wording import few_of
from fanbench.core.summary import Run, Summary, Trial
from fanbench.core.units import counted, format_number


class Fault(NamedTuple):
    who: str
    what: str


def doubt_about_run(summary: Summary) -> str:
    if any(trial.disturbed for trial in summary.trials):
        return "Nothing can be concluded: other work on the machine disturbed this run."
    if not summary.trials:
        return "Nothing can be concluded: no trial finished."
    if not summary.complete:
        return f"Nothing can be concluded: the run was cut short after {counted(len(summary.trials), 'trial')}."
    if summary.unranked_because:
        return f"These runs cannot be compared, since they had {summary.unranked_because}."
    return ""


def faults_of(run: Run) -> dict[str, Fault]:
    """By label. A design that was wrong under one rate or delay is ruled out under all of them."""
    summary, groups = run.summary, trials_by_contender(run.summary)
    found = {label: Fault(label, what) for label, trials in groups.items() if (what := _fault_of(run, trials))}
    points = summary.sweep.points if summary.sweep and sweeps_a_condition(summary) else []
    designs = {label: design for point in points for label, design in point.series.items() if label in groups}
    is_wrong = [label for label in designs if failure_of(groups[label]) or gave_wrong_replies(groups[label])]
    wrong = {designs[label]: Fault(designs[label], found[label].what) for label in is_wrong}
    return found | {label: wrong[design] for label, design in designs.items() if design in wrong}


def _fault_of(run: Run, trials: Sequence[Trial]) -> str:
    """Returns what a contender did that rules it out, as a phrase that follows its name."""
    search = run.summary.searches.get(trials[0].contender)
    if failure := failure_of([*trials, *(each.trial for each in (search.trials if search else ()))]):
        return describe_failure(failure)
    shown = usable(trials)
    if had_no_success(trials, run.manifest.workload) and statuses_of(trials):
        return f"answered with status {few_of(statuses_of(trials))}, so no reply was a 2xx"
    if gave_wrong_replies(trials) or (fails_its_checks(shown) and not any_overloaded(shown)):
        failed = sum(each.count_failed for each in failed_checks(trials))
        return f"failed its checks on {counted(failed, 'reply', 'replies')}"
    # One that only just caught up by the end also left requests unanswered, and is ranked by its sustained rate.
    is_behind = any_overloaded(shown) or (
        any_overloaded(run.summary.trials) and not any(t.requests.failed for t in shown)
    )
    is_expected = is_behind or any(fault.hit for trial in shown for fault in trial.faults)
    if verdict_of(trials) == "valid" and not is_expected and (share := share_not_ok(shown)) > MOST_NOT_OK:
        return f"had {format_number(100 * share)}% of its requests not ok (mostly {main_cause(shown) or 'unknown'})"
    return ""


def describe_faults(found: Iterable[Fault]) -> str:
    faults = dict(found)
    by_fault: dict[str, list[str]] = {}
    for label, fault in faults.items():
        by_fault.setdefault(fault, []).append(label)
    if len(by_fault) > 2:
        return f"{few_of(faults)} gave wrong answers or failed"
    return "; ".join(f"{few_of(labels)} {fault}" for fault, labels in by_fault.items())


def why_unmeasured(trials: Sequence[Trial]) -> str:
    """Returns why a contender that did nothing wrong cannot be judged, as a phrase that follows its name."""
    if any_overloaded(trials):
        return ""
    if verdict_of(trials) != "valid":
        reason = next((reason for trial in trials for reason in trial.reasons), "no reason was saved")
        return f"has no valid trial ({reason.partition(':')[0].partition(';')[0]})"
    return "was still warming up" * any(map(was_still_warming_up, usable(trials)))
