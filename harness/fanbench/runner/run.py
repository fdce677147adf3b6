"""A run: trials of every contender on the same trace, with the repeats interleaved."""

from collections.abc import Sequence
from typing import TypeVar

from fanbench.core.errors import FanbenchError
from fanbench.core.history import NoStatus, describe_status
from fanbench.core.summary import Trial
from fanbench.core.units import NS_PER_S
from fanbench.runner.config import Progress, Result, RunConfig
from fanbench.runner.interrupts import deferrable_interrupt
from fanbench.runner.points import ContenderAtPoint
from fanbench.runner.session import RunSession, run_session
from fanbench.runner.trial import run_trial

T = TypeVar("T")


def execute(config: RunConfig, progress: Progress) -> Result:
    """Raises what goes wrong before there is a run folder. A later error is in the result."""
    with run_session(config, progress) as session:
        session.open(config.out)
        order = [
            (at, each) for at in range(config.workload.least_repeats) for each in alternating(session.contenders, at)
        ]
        done = {(trial.repeat, trial.contender) for trial in session.summary.trials}
        left = [(repeat, each) for repeat, each in order if (repeat, each.label) not in done]
        progress.planned(len(left), session.prepared.of(order[0][1].point).trace.duration_ns / NS_PER_S)
        stopped_by = None
        try:
            for repeat, each in left:
                # Fewer load workers would not be the same terms.
                if has_lost_a_worker(session.summary.trials):
                    break
                if run_and_save(session, each, repeat, may_retry=True):
                    run_and_save(session, each, repeat, may_retry=False)
            session.save(complete=len(session.summary.trials) == len(order))
        except (KeyboardInterrupt, FanbenchError) as error:
            stopped_by = error
    return Result(session.folder.path, session.run, stopped_by)


def alternating(contenders: Sequence[T], repeat: int) -> Sequence[T]:
    """Every other repeat runs backwards (ABBA), so that a machine whose speed drifts favours nobody."""
    return contenders[::-1] if repeat % 2 else contenders


def run_and_save(session: RunSession, each: ContenderAtPoint, repeat: int, may_retry: bool) -> bool:
    """Returns whether the trial was discarded, to be tried again."""
    with deferrable_interrupt() as interrupt:
        spec = session.spec(each, repeat)
        trial = run_trial(spec, session.environment(each, repeat, interrupt))
        if retry := may_retry and spec.prepared.safe_to_repeat and _is_worth_retrying(trial):
            session.save(discarded=[*session.summary.discarded, trial])
        else:
            session.save(trials=[*session.summary.trials, trial])
        session.progress.finished(trial, retry)
    return retry


def has_lost_a_worker(trials: Sequence[Trial]) -> bool:
    return any(worker.lost for trial in trials for worker in trial.workers)


def _is_worth_retrying(trial: Trial) -> bool:
    """Never for what the contender did, and not for a rate that the generator could not reach again."""
    is_behind = describe_status(NoStatus.generator_behind) in trial.failures
    hopeless = (is_behind and trial.sent_per_s < trial.offered_per_s / 2) or has_lost_a_worker([trial])
    return trial.verdict == "invalid" and trial.complete and not trial.unverified and not hopeless
