"""The search that follows an overloaded run. That run says roughly where to look, so it takes few trials."""

import math
import statistics
from collections.abc import Sequence

from fanbench.analysis.capacity.passing import is_conclusive
from fanbench.analysis.capacity.rate_search import Bracket, RateSearch, rounded
from fanbench.analysis.comparison import trials_by_contender
from fanbench.analysis.journeys import requests_per_arrival
from fanbench.analysis.overload import is_overloaded, served_per_s
from fanbench.core.capacity import Scope
from fanbench.core.summary import Search, Summary, Trial

_STEP = 1.1
# Rates have three digits, so a step may come out a little wider.
_PRECISION = 0.115
# Queues grow, and limits are missed, somewhat below the rate at which a service saturates.
_SHARE_OF_SATURATION = 0.75
_LEAST_START, _LEAST_SHARE = 1 / 64, 1 / 256


class SeededSearch(RateSearch):
    """The run's own trials count as those at the full rate, which is the highest that is tried."""

    def __init__(self, search: Search, at_full_rate: Sequence[Trial]) -> None:
        full = search.full_per_s
        trials = {full: list(filter(is_conclusive, at_full_rate))}
        for each in search.trials:
            trials.setdefault(each.rate_per_s, []).extend([each.trial] * each.trial.complete)
        basis = next(filter(is_overloaded, at_full_rate), at_full_rate[0])
        least = rounded(full * _LEAST_SHARE)
        start = min(max(rounded(full * _LEAST_START), _first_rate(basis)), full) if trials[full] else full
        super().__init__(
            trials, Scope(start_per_s=start, least_per_s=least, most_per_s=full, precision=_PRECISION, repeats=1)
        )

    @property
    def meets_full_rate(self) -> bool:
        return self.low == self._scope.most_per_s

    def _step(self, found: Bracket) -> float | None:
        """Steps away from the start, twice as far each time, until it has a bracket to bisect."""
        scope, (low, _, ceiling) = self._scope, found
        earlier = [each.low or scope.least_per_s for each in self.brackets]
        start, step = (statistics.median_low(earlier), _STEP) if earlier else (scope.start_per_s, _STEP**2)
        if low >= scope.most_per_s or ceiling <= scope.least_per_s or found.width <= scope.precision:
            return None
        if low:
            higher = min(rounded(low * max(step, low / start, start / low)), scope.most_per_s)
            return min(higher, found.middle) if ceiling < math.inf else higher
        return start if start < ceiling else max(rounded(ceiling / max(step, start / ceiling)), scope.least_per_s)


def _first_rate(trial: Trial) -> float:
    """The lowest of three bounds: the goodput, the pace of the work with its drain, and what the cores could do.

    A request that timed out counts as work done, since a collapsed service answers every request too late.
    """
    handled = trial.requests.ok + trial.requests.timed_out
    rates = [served_per_s(trial) + trial.requests.timed_out / trial.duration_s]
    if is_overloaded(trial):
        if trial.drain is not None and not trial.self_paced:
            rates.append(handled / (trial.duration_s + max(0, trial.drain.seconds)))
        if trial.machine is not None and (cpu_s := sum(process.cpu_s for process in trial.processes)):
            rates.append(trial.machine.cores * handled / cpu_s)
    return rounded(_SHARE_OF_SATURATION * min(rates) / requests_per_arrival([trial]))


def seeded_searches(summary: Summary) -> dict[str, SeededSearch]:
    groups = trials_by_contender(summary)
    return {label: SeededSearch(each, groups[label]) for label, each in summary.searches.items() if label in groups}


def search_trials(summary: Summary) -> list[Trial]:
    return [each.trial for search in summary.searches.values() for each in search.trials]
