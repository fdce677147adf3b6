"""What a service replied: its statuses, the checks that it failed, and why requests were not ok."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from fanbench.core.history import NoStatus, describe_status
from fanbench.core.summary import OperationSummary, Trial

FAILED_CHECKS = "failed checks"
SKIPPED = describe_status(NoStatus.earlier_step_not_ok)
_ERROR_STATUS = re.compile(r"status [45]\d\d, expected \d+( or \d+)*")


class FailedCheck(NamedTuple):
    step: str
    cause: str
    count_failed: int
    sent: int
    example: str

    @property
    def is_wrong_reply(self) -> bool:
        """An error status would have failed without the check. Any other reply passed itself off as an answer."""
        return not _ERROR_STATUS.fullmatch(self.cause)


def failed_checks(trials: Sequence[Trial]) -> list[FailedCheck]:
    """Adds the trials up. The most frequent comes first."""
    examples = {cause: text for trial in reversed(trials) for cause, text in trial.failure_examples.items()}
    names = {name for trial in trials for name in trial.operations} if examples else set()
    found = []
    for cause, example in examples.items():
        # A cause begins with its step's name, which may itself have a colon.
        step = max((name for name in names if cause.startswith(f"{name}: ")), key=len, default="")
        failed = sum(trial.failures.get(cause, 0) for trial in trials)
        sent = sum(trial.operations.get(step, trial).requests.sent for trial in trials)
        found.append(FailedCheck(step, cause.removeprefix(f"{step}: "), failed, sent, example))
    return sorted(found, key=lambda each: -each.count_failed)


def gave_wrong_replies(trials: Sequence[Trial]) -> bool:
    return any(each.is_wrong_reply for each in failed_checks(trials))


def main_cause(trials: Sequence[Trial]) -> str:
    """A skipped step is only the consequence of another's failure."""
    causes = _added(trial.failures for trial in trials)
    del causes[SKIPPED]
    return causes.most_common(1)[0][0] if causes else ""


def causes_in(trials: Sequence[Trial], operation: str) -> Counter[str]:
    """Counts the failed checks and the error statuses of one operation."""
    causes = Counter({each.cause: each.count_failed for each in failed_checks(trials) if each.step == operation})
    for trial in trials:
        if found := trial.operations.get(operation):
            errors = {describe_status(int(status)): count for status, count in found.statuses.items()}
            for cause in errors.keys() & trial.failures.keys():
                causes[cause] += 0 if any(each.startswith(f"{cause},") for each in causes) else errors[cause]
    return +causes


def statuses_of(found: Iterable[Trial | OperationSummary]) -> dict[str, int]:
    return dict(sorted(_added(each.statuses for each in found).items()))


def describe_statuses(statuses: Mapping[str, int]) -> list[str]:
    return [f"{count:,} \N{MULTIPLICATION SIGN} {status}" for status, count in statuses.items()]


def _added(counts: Iterable[Mapping[str, int]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return total
