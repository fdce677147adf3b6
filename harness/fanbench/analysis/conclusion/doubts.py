"""Says what keeps a run, or one of its contenders, from being compared."""

from collections.abc import Mapping, Sequence

from fanbench.analysis.comparison import (
    MOST_NOT_OK,
    fails_its_checks,
    share_not_ok,
    usable,
    verdict_of,
    was_still_warming_up,
)
from fanbench.analysis.failures import describe_failure, failure_of
from fanbench.analysis.overload import any_overloaded
from fanbench.analysis.replies import describe_statuses, failed_checks, gave_wrong_replies, main_cause, statuses_of
from fanbench.analysis.reply_alarms import had_no_success
from fanbench.analysis.wording import few_of
from fanbench.core.summary import Run, Summary, Trial
from fanbench.core.units import counted, format_number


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


def fault_of(run: Run, trials: Sequence[Trial]) -> str:
    """Returns what a contender did that rules it out, as a phrase that follows its name."""
    search = run.summary.searches.get(trials[0].contender)
    if failure := failure_of([*trials, *(each.trial for each in (search.trials if search else ()))]):
        return describe_failure(failure)
    shown = usable(trials)
    if had_no_success(trials, run.manifest.workload) and statuses_of(trials):
        return f"answered {few_of(describe_statuses(statuses_of(trials)))}, so no reply was a 2xx"
    if gave_wrong_replies(trials) or (fails_its_checks(shown) and not any_overloaded(shown)):
        failed = sum(each.count_failed for each in failed_checks(trials))
        return f"failed its checks on {counted(failed, 'reply', 'replies')}"
    is_expected = any_overloaded(shown) or any(fault.hit for trial in shown for fault in trial.faults)
    if verdict_of(trials) == "valid" and not is_expected and (share := share_not_ok(shown)) > MOST_NOT_OK:
        return f"had {format_number(100 * share)}% of its requests not ok (mostly {main_cause(shown) or 'unknown'})"
    return ""


def describe_faults(faults: Mapping[str, str]) -> str:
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
