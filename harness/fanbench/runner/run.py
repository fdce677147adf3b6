"""A run: rounds of one trial for each contender, until their comparison is decided or the budget ends."""

import itertools

from msgspec import UNSET

from fanbench.analysis.conclusion.conclude import conclusion_of
from fanbench.analysis.failures import ends_the_run
from fanbench.analysis.questions import Undecided, headline_pairs, to_repeat
from fanbench.analysis.sustained import sustained_of
from fanbench.core.errors import FanbenchError
from fanbench.core.summary import Stopping
from fanbench.core.units import NS_PER_S
from fanbench.runner.attempts import alternating, run_and_save
from fanbench.runner.budget import Budget, budget_of
from fanbench.runner.config import Progress, Result, RunConfig
from fanbench.runner.session import RunSession, run_session
from fanbench.runner.sustained import find_sustained, is_search_due, leaves_time_to_search


def execute(config: RunConfig, progress: Progress) -> Result:
    """Raises what goes wrong before there is a run folder. A later error is in the result."""
    budget = budget_of(config.workload, config.budget_s)
    with run_session(config, progress) as session:
        session.open(config.out)
        stopped_by: KeyboardInterrupt | FanbenchError | None = None
        try:
            try:
                run_rounds(session, budget)
            except KeyboardInterrupt as interrupt:
                stopped_by = interrupt
            session.save(pairs=headline_pairs(session.summary), sustained=sustained_of(session.summary) or UNSET)
            session.save(conclusion=conclusion_of(session.run))
        except (KeyboardInterrupt, FanbenchError) as error:
            stopped_by = error
    return Result(session.folder.path, session.run, stopped_by)


def run_rounds(session: RunSession, budget: Budget, undecided: Undecided | None = None) -> None:
    """The run is left incomplete if a trial ends it."""
    workload = session.config.workload
    trial_s = session.prepared.of(session.contenders[0].point).trace.duration_ns / NS_PER_S
    done = {(trial.repeat, trial.contender) for trial in session.summary.trials}
    if workload.repeats is None and len(session.contenders) > 1:
        session.save(stopping=Stopping(budget.seconds))
        session.progress.planned(None, trial_s, budget)
    else:
        session.progress.planned(workload.least_repeats * len(session.contenders) - len(done), trial_s)
    took_s = dict.fromkeys((each.label for each in session.contenders), trial_s)
    for repeat in itertools.count():
        labels = to_repeat(session.summary, list(took_s), repeat, workload.repeats, undecided)
        if not (wanted := [each for each in session.contenders if each.label in labels]):
            break
        left = [each for each in alternating(wanted, repeat) if (repeat, each.label) not in done]
        was_begun = len(left) < len(wanted)
        round_s = sum(took_s[each.label] for each in left)
        yields_to_search = is_search_due(session) and not leaves_time_to_search(session, budget, round_s)
        if not was_begun and (yields_to_search or not budget.allows(repeat, round_s)):
            if session.summary.stopping is not None:
                session.save(stopping=Stopping(budget.seconds, labels))
            break
        for each in left:
            took_s[each.label] = run_and_save(session, each, repeat, may_retry=True)
            if ends_the_run(session.summary.trials[-1]):
                return
    session.save(complete=not is_search_due(session) or find_sustained(session, budget))
