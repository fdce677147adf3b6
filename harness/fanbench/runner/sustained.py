"""After an overloaded run, searches for the rate that each contender sustains within the limits."""

import itertools
import statistics
from collections.abc import Mapping

from msgspec.structs import replace

from fanbench.analysis.capacity.seeded_search import SeededSearch, search_trials, seeded_searches
from fanbench.analysis.comparison import trials_by_contender, verdict_of
from fanbench.analysis.failures import ends_the_run
from fanbench.analysis.limits import FRESHNESS
from fanbench.analysis.overload import any_overloaded
from fanbench.core.summary import Note, Search, SearchTrial, Trial
from fanbench.core.workload import Workload
from fanbench.inputs.sweeps import Point
from fanbench.inputs.workloads import rescaled
from fanbench.runner.attempts import alternating, run_and_save
from fanbench.runner.budget import Budget
from fanbench.runner.lengthening import durations_to_try, limits_without_samples
from fanbench.runner.points import ContenderAtPoint
from fanbench.runner.session import RunSession

_TRIAL_S = 8.0
# The ranking rests on the first search. Repeats at the full rate, and of the search, get these shares of the budget.
_SHARE_FOR_ROUNDS, _SHARE_FOR_REPEATS = 1 / 3, 0.7
_OUT_OF_BUDGET = Note("The budget ended during the search for the sustained rates. Raise --budget.", "warning")


def is_search_due(session: RunSession) -> bool:
    return session.config.workload.searches_when_overloaded and any_overloaded(session.summary.trials)


def leaves_time_to_search(session: RunSession, budget: Budget, round_s: float) -> bool:
    """Says whether another round at the full rate would leave most of the budget to the search."""
    return session.config.workload.repeats is not None or budget.has_time_for(round_s, _SHARE_FOR_ROUNDS)


def find_sustained(session: RunSession, budget: Budget) -> bool:
    """Returns False if the machine or a lost load worker stopped the search, which can then be resumed."""
    workload, groups = session.config.workload, trials_by_contender(session.summary)
    searched = {each.label: each for each in session.contenders if verdict_of(groups[each.label]) != "wrong"}
    session.save(searches=dict.fromkeys(searched, Search(round(workload.load.rate, 6))) | session.summary.searches)
    trial_s = min(_TRIAL_S, workload.load.duration_s)
    session.progress.announce("Overloaded. Searching for the rate that each contender sustains within the limits.")
    session.progress.planned(None, trial_s)
    took_s: list[float] = []

    def fits(trials: int, share: float) -> bool:
        expected_s = trials * (statistics.fmean(took_s) if took_s else trial_s)
        return workload.repeats is not None or budget.has_time_for(expected_s, share)

    for round_number in itertools.count():
        if not (wanted := _next_searches(seeded_searches(session.summary), workload.least_repeats)):
            break
        repeat = len(next(iter(wanted.values())).brackets)
        is_new_repeat = all(trial.repeat < repeat for trial in search_trials(session.summary))
        only_confirms = is_new_repeat and all(search.low for search in wanted.values())
        if only_confirms and not fits(2 * len(wanted), _SHARE_FOR_REPEATS):
            break
        for label in alternating(list(wanted), round_number):
            # Only a budget that the user gave may cut the first search short, and so leave the run without a ranking.
            if (repeat or session.config.budget_s) and not fits(1, 1):
                session.save(notes=[*session.summary.notes, _OUT_OF_BUDGET])
                return True
            rate = wanted[label].next_rate()
            each = _at_rate(session, searched[label], rate, trial_s, repeat)
            keeper = _Keeper(session, label, rate)
            took_s.append(run_and_save(session, each, repeat, may_retry=True, keep=keeper))
            if keeper.was_stopped:
                return False
    return True


def _next_searches(searches: Mapping[str, SeededSearch], repeats: int) -> dict[str, SeededSearch]:
    """Contenders keep in step, so that the two sides of a pair are measured at about the same time.

    One that first missed the full rate in a repeat beyond `repeats` is searched in that repeat.
    """
    left = {
        label: search
        for label, search in searches.items()
        if not (search.is_wrong or search.meets_full_rate)
        and (len(search.brackets) < repeats or not search.is_between_repeats)
    }
    first = min((len(search.brackets) for search in left.values()), default=0)
    return {label: search for label, search in left.items() if len(search.brackets) == first}


def _at_rate(session: RunSession, each: ContenderAtPoint, rate: float, trial_s: float, repeat: int) -> ContenderAtPoint:
    """The deployer is the run's own, so the trial starts from the same snapshot."""
    given = each.point.workload
    short = replace(
        given,
        load=replace(given.load.at_rate(rate), duration_s=trial_s),
        events=[rescaled(event, trial_s / given.load.duration_s) for event in given.events],
        audit=replace(given.audit, lag_s=_tolerated_lag_s(given)),
    )
    for workload in durations_to_try(short, session.config.system):
        point = Point(workload, {"rate": f"{rate:,.12g}"}, rate)
        if not limits_without_samples(workload.limits, session.prepared.of(point, repeat).trace):
            break
    return ContenderAtPoint(point, each.contender, each.deployer)


def _tolerated_lag_s(workload: Workload) -> float:
    """Near saturation the generator waits for a core. Only the limits are judged, so its lag is held against them."""
    limits_s = [limit_s for name, limit_s in workload.limits.items() if not name.startswith(FRESHNESS)]
    return max(workload.audit.lag_s, workload.audit.lag_share * min(limits_s, default=0))


class _Keeper:
    """Saves a search's trials apart from the run's own. One that must be made again on resuming is set aside."""

    def __init__(self, session: RunSession, label: str, rate: float) -> None:
        self._session, self._label, self._rate = session, label, rate
        self.was_stopped = False

    def __call__(self, trial: Trial, to_be_repeated: bool) -> None:
        searches = self._session.summary.searches
        search, made = searches[self._label], SearchTrial(self._rate, trial)
        self.was_stopped = not to_be_repeated and (ends_the_run(trial) or not trial.complete)
        if to_be_repeated or self.was_stopped:
            search = replace(search, discarded=[*search.discarded, made])
        else:
            search = replace(search, trials=[*search.trials, made])
        self._session.save(searches=searches | {self._label: search})
