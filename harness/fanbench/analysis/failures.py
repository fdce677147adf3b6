"""Tells what a contender did from what the generator or the machine did.

Only the second kind of trial may be repeated or left out. The first counts against the contender.
"""

import re
from collections.abc import Sequence

from fanbench.analysis.journeys import arrivals
from fanbench.core.summary import CRASH, STUCK_BACKLOG, Counterexample, OperationSummary, Trial

WRONG_ANSWERS, UNVERIFIED = "wrong answers", "answers unverified"
_DESCRIPTIONS = {CRASH: "crashed", STUCK_BACKLOG: "left its backlog stuck", WRONG_ANSWERS: "gave a wrong answer"}
FAILURES = tuple(_DESCRIPTIONS)
# Release 0.1 saved a crash as an invalid trial, with this among its reasons.
_SAVED_CRASH = re.compile(r"the \S+ process ended with status")


def failure_of(trials: Sequence[Trial]) -> Counterexample | None:
    """Returns the first crash, stuck backlog or wrong answer. Its kind is one of FAILURES."""
    for trial in trials:
        if trial.verdict == "wrong":
            first = next(iter(trial.counterexamples), None)
            if first is not None and first.kind in FAILURES:
                return first
            detail = f"{first.kind}: {first.detail}" if first else "".join(trial.reasons[:1])
            return Counterexample(WRONG_ANSWERS, detail)
        if crash := next(filter(_SAVED_CRASH.match, trial.reasons), None):
            return Counterexample(CRASH, crash)
    return None


def describe_failure(failure: Counterexample) -> str:
    """Returns a phrase that follows the contender's name in a sentence."""
    return _DESCRIPTIONS[failure.kind]


def is_unverified(trial: Trial) -> bool:
    """Says whether the contender kept its answers from being checked, as when its backlog did not drain."""
    return trial.unverified or (trial.complete and trial.drain is not None and not trial.drain.drained)


def has_lost_a_worker(trial: Trial) -> bool:
    return any(worker.lost for worker in trial.workers)


def ends_the_run(trial: Trial) -> bool:
    """Fewer load workers would not be the same terms, and a machine that stays busy would spoil every trial."""
    return has_lost_a_worker(trial) or trial.disturbed


def own_errors(trial: Trial, found: Trial | OperationSummary) -> int:
    """Counts the contender's errors. A late generator can cause a timeout or a drop, but not a failure.

    A step that was skipped is not counted, since the error was an earlier step's.
    """
    requests = found.requests
    return requests.scheduled - requests.ok - found.skipped if trial.verdict == "valid" else requests.failed


def is_mostly_not_ok(trial: Trial) -> bool:
    """A journey has at most one error, and is not ok if it has."""
    return trial.complete and own_errors(trial, trial) > arrivals(trial) / 2
