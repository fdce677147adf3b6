"""Every strategy at every threshold worth a look, and which of them is best in one scenario."""

import itertools
from collections.abc import Collection

from threadpoolctl import ThreadpoolController

from fanbench.advisor.forecast import THRESHOLD, Choice, Forecast
from fanbench.advisor.model.costs import FREE, Calibration, Costs
from fanbench.advisor.model.forecasting import forecast
from fanbench.advisor.model.scenario import Scenario
from fanbench.advisor.model.work import GROUPED, HYBRID, STRATEGIES, WorkModel
from fanbench.analysis.outcome import MIN_EFFECT, is_worse

"""The model cannot tell apart costs that are closer than this."""

_WASTEFUL_MEMORY = 2
_THREAD_POOLS = ThreadpoolController()


def costs_more(one: float, other: float) -> bool:
    """A modelled figure has no interval, so only MIN_EFFECT keeps a small difference from counting."""
    return is_worse((one, one), (other, other), MIN_EFFECT)


def hybrid_at(threshold: int) -> Choice:
    return Choice(f"{HYBRID} at {threshold:,}", HYBRID, {THRESHOLD: threshold})


def choices_for(scenario: Scenario, impls: Collection[str]) -> list[Choice]:
    """Above the top account's size, hybrid would be push."""
    most = scenario.population.authors.followers.max()
    steps = (step * 10**power for power in itertools.count() for step in (1, 2, 5))
    choices = [Choice(impl, impl) for impl in STRATEGIES if impl != HYBRID]
    other = not scenario.setup.fair_scheduling
    label = f"{GROUPED} {'with' if other else 'without'} fair scheduling"
    choices.append(Choice(label, GROUPED, {"fair_scheduling": other}))
    choices += map(hybrid_at, itertools.takewhile(lambda threshold: threshold <= most, steps))
    return [choice for choice in choices if choice.impl in impls]


def rank_key(each: Forecast) -> tuple[bool, float, float]:
    """Those that meet the limits, the cheapest first; then those that keep up, the closest first; then the rest."""
    return each.falls_behind, 0 if each.meets_limits else each.tightest.use, each.cpu_ms


class Candidates:
    """Holds a forecast for each candidate."""

    def __init__(self, scenario: Scenario, impls: Collection[str], costs: Costs) -> None:
        self.scenario, self.impls, self.costs = scenario, impls, costs
        # The dot products are small and many. On a busy machine, waking BLAS threads for each takes most of the time.
        with _THREAD_POOLS.limit(limits=1, user_api="blas"):
            model, calibration = WorkModel(scenario), Calibration(costs, FREE.accuracy)
            self._forecasts = {each.label: forecast(model, each, calibration) for each in choices_for(scenario, impls)}

    def __getitem__(self, label: str) -> Forecast:
        return self._forecasts[label]

    def at(self, scenario: Scenario) -> "Candidates":
        return Candidates(scenario, self.impls, self.costs)

    @property
    def forecasts(self) -> list[Forecast]:
        return list(self._forecasts.values())

    @property
    def curve(self) -> list[Forecast]:
        """Hybrid, by threshold."""
        return [each for each in self.forecasts if each.choice.impl == HYBRID]

    def is_wasteful(self, each: Forecast) -> bool:
        """Another setting of the same strategy meets the limits, has equivalent CPU, and under half the memory."""
        return each.meets_limits and any(
            other.choice.impl == each.choice.impl
            and other.meets_limits
            and not costs_more(other.cpu_ms, each.cpu_ms)
            and other.memory_mb * _WASTEFUL_MEMORY < each.memory_mb
            for other in self._forecasts.values()
        )

    def _is_needless(self, each: Forecast) -> bool:
        """It changes a setting of grouped, which does as well with the given ones."""
        if each.choice.impl != GROUPED or not each.choice.settings:
            return False
        given = self[GROUPED]
        if each.meets_limits:
            return given.meets_limits and not costs_more(given.cpu_ms, each.cpu_ms)
        return not costs_more(given.tightest.use, each.tightest.use)

    @property
    def leaders(self) -> list[Forecast]:
        """The best of each strategy, the best first."""
        best: dict[str, Forecast] = {}
        for each in sorted(self.forecasts, key=rank_key):
            if each.choice.impl not in best and not self.is_wasteful(each) and not self._is_needless(each):
                best[each.choice.impl] = each
        return list(best.values())

    @property
    def winners(self) -> list[Forecast]:
        """The cheapest leader that meets the limits, and those that are equivalent to it."""
        meeting = [each for each in self.leaders if each.meets_limits]
        return [each for each in meeting if not costs_more(each.cpu_ms, meeting[0].cpu_ms)]
