"""Says that a service gave the wrong replies. This comes before any figure, since its trials can still be valid."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fanbench.analysis.comparison import trials_by_contender
from fanbench.analysis.recorded_statuses import describe_changes, over_trials
from fanbench.analysis.replies import FailedCheck, describe_statuses, failed_checks, statuses_of
from fanbench.analysis.wording import listed
from fanbench.core.summary import RECORDING, Summary, Trial
from fanbench.core.units import format_number

_MOST_CAUSES = 5


class Alarm(NamedTuple):
    topic: str
    text: str
    details: Sequence[str] = ()


def reply_alarms(summary: Summary, workload: Mapping[str, Any]) -> list[Alarm]:
    """`workload` is the manifest's."""
    alarms, expected = [], expectations(workload)
    for label, trials in trials_by_contender(summary).items():
        if had_no_success(trials, workload):
            answered = [name for trial in trials for name, each in trial.operations.items() if each.statuses]
            is_checked = all(expected.get(name, {}).get("status") for name in answered)
            alarms.append(_no_success(label, statuses_of(trials), is_checked, is_replay=RECORDING in summary.facts))
        if failed := failed_checks(trials):
            alarms.append(_failed(label, failed))
        if (recorded := over_trials(trials)).differing:
            text = f"{recorded.differing:,} of {recorded.compared:,} replies from {label} differed from the recording."
            alarms.append(Alarm("Other statuses than recorded", text, describe_changes(recorded.changes)))
    return alarms


def expectations(workload: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """Returns the `expect` of each measured request that has one, by name."""
    steps = [step for journey in workload.get("journeys") or () for step in journey.get("steps", ())]
    requests = [*(workload.get("requests") or ()), *steps]
    return {each.get("name", ""): each["expect"] for each in requests if isinstance(each, dict) and each.get("expect")}


def describe_check(check: FailedCheck) -> str:
    share = format_number(100 * check.count_failed / max(check.sent, check.count_failed, 1))
    return f"{check.step}: {check.cause}, in {check.count_failed:,} of {check.sent:,} requests ({share}%)"


def _failed(label: str, failed: Sequence[FailedCheck]) -> Alarm:
    count = sum(each.count_failed for each in failed)
    details = [f"{describe_check(each)}.\nOne such reply: {each.example}" for each in failed[:_MOST_CAUSES]]
    details += [f"And {len(failed) - _MOST_CAUSES:,} more, which are rarer."] * (len(failed) > _MOST_CAUSES)
    replies = "1 reply that was" if count == 1 else f"{count:,} replies that were"
    return Alarm("Failed checks", f"{label} gave {replies} not as expected.", details)


def had_no_success(trials: Sequence[Trial], workload: Mapping[str, Any]) -> bool:
    """The contract of a built-in system says which statuses are right, and its checker holds them to that."""
    if workload.get("system") != "http":
        return False
    expected = expectations(workload)

    def was_expected(name: str, status: str) -> bool:
        wanted = expected.get(name, {}).get("status")
        return status in map(str, wanted if isinstance(wanted, list) else [wanted])

    seen = {(name, status) for trial in trials for name, each in trial.operations.items() for status in each.statuses}
    return not any(status.startswith("2") for _, status in seen) and not all(was_expected(*each) for each in seen)


def _no_success(label: str, statuses: Mapping[str, int], is_checked: bool, is_replay: bool) -> Alarm:
    text = f"{label} answered {listed(describe_statuses(statuses))}, so those replies are all that was timed."
    if any(status.startswith("3") and status != "304" for status in statuses):
        text += " Redirects are not followed." if is_checked else " Redirects count as ok, and are not followed."
        text += " Check the URL, and whether it needs a log-in."
    if not is_checked and not is_replay:
        text += " If this is right, give the status in expect.status or --expect-status."
    return Alarm("No reply was a 2xx", text)
