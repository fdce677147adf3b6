"""Makes one repeat of one contender, and makes it again if something other than the contender spoiled it."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from fanbench.analysis.failures import has_lost_a_worker
from fanbench.core.history import NoStatus, describe_status
from fanbench.core.summary import Trial
from fanbench.machine.quiet import wait_until_quiet
from fanbench.runner.interrupts import deferrable_interrupt
from fanbench.runner.points import ContenderAtPoint
from fanbench.runner.session import RunSession
from fanbench.runner.trial import run_trial

T = TypeVar("T")

MOST_DISTURBED = 8
"""In a row. Even a machine that disturbs every other trial seldom gets this far."""
_LONGEST_WAIT_S, _MOST_WAITS_IN_VAIN = 15, 2


def alternating(contenders: Sequence[T], repeat: int) -> Sequence[T]:
    """Every other repeat runs backwards (ABBA), so that a machine whose speed drifts favours nobody."""
    return contenders[::-1] if repeat % 2 else contenders


def run_and_save(
    session: RunSession,
    each: ContenderAtPoint,
    repeat: int,
    may_retry: bool,
    keep: Callable[[Trial, bool], None] | None = None,
) -> float:
    """Returns the mean seconds of an attempt. `may_retry` allows one more after an invalid, undisturbed trial.

    `keep` saves each attempt somewhere other than among the run's trials, and is told whether another follows.
    """
    began_at = time.monotonic()
    attempts = disturbed = waits_in_vain = 0
    while True:
        attempts += 1
        with deferrable_interrupt() as interrupt:
            spec = session.spec(each, repeat)
            trial = run_trial(spec, session.environment(each, repeat, interrupt))
            disturbed += trial.disturbed
            if trial.disturbed:
                retry = disturbed < MOST_DISTURBED and waits_in_vain < _MOST_WAITS_IN_VAIN
            else:
                retry, may_retry = may_retry and _is_worth_retrying(trial), False
            retry &= spec.prepared.safe_to_repeat and trial.complete and not has_lost_a_worker(trial)
            if keep is not None:
                keep(trial, retry)
            elif retry:
                session.save(discarded=[*session.summary.discarded, trial])
            else:
                session.save(trials=[*session.summary.trials, trial])
            session.progress.finished(trial, retry)
        if not retry:
            return (time.monotonic() - began_at) / attempts
        if trial.disturbed:
            session.progress.show("waiting for the machine to become quiet")
            waits_in_vain += not wait_until_quiet(_LONGEST_WAIT_S)


def _is_worth_retrying(trial: Trial) -> bool:
    """Never for what the contender did, and not for a rate that the generator could not reach again."""
    is_behind = describe_status(NoStatus.generator_behind) in trial.failures
    is_hopeless = is_behind and trial.sent_per_s < trial.offered_per_s / 2
    return trial.verdict == "invalid" and not trial.unverified and not is_hopeless
