"""Every strategy on every store, at every threshold worth a look, and which of them to use in one scenario."""

import copy
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial

from threadpoolctl import ThreadpoolController

from fanbench.advisor.forecast import CPU_RATIO, MEMORY_FIGURE, THRESHOLD, Choice, Forecast
from fanbench.advisor.model.costs import MEMORY_LOG, REDIS, Calibration
from fanbench.advisor.model.evidence import error_factor
from fanbench.advisor.model.forecasting import forecast
from fanbench.advisor.model.process_counts import BUSY, Sized, sized, smallest, worst_use
from fanbench.advisor.model.scenario import Scenario, Setup
from fanbench.advisor.model.work import ADAPTIVE, GROUPED, HYBRID, PULL, PUSH, STRATEGIES, WorkModel
from fanbench.advisor.prices import Prices
from fanbench.analysis.outcome import MIN_EFFECT, is_worse

_BEST_FIRST = ("meets", "too_close", "misses")
_SIMPLEST_FIRST = (PULL, PUSH, HYBRID, GROUPED, ADAPTIVE)
# Headroom is compared in quarters of a limit, and half of it is all that anybody needs.
_HEADROOM_STEPS, _AMPLE = 4, 0.5
_SAME_MEMORY = 1.1
_DEFAULT_PRICES = Prices()
_THREAD_POOLS = ThreadpoolController()


def costs_more(one: float, other: float) -> bool:
    """By enough to matter, if both figures were exact."""
    return is_worse((one, one), (other, other), MIN_EFFECT)


def choice_of(impl: str, store: str = REDIS, variant: str = "", **settings: object) -> Choice:
    return Choice(f"{impl}{variant}{f' on {store}' * (store != REDIS)}", impl, settings, store)


def hybrid_at(threshold: int, store: str = REDIS) -> Choice:
    return choice_of(HYBRID, store, f" at {threshold:,}", **{THRESHOLD: threshold})


def strategy_of(choice: Choice) -> tuple[str, str]:
    """What the variants of one strategy on one store have in common."""
    return choice.impl, choice.store


def _choices(scenario: Scenario, store: str, thresholds: Collection[int]) -> Iterator[Choice]:
    """Above the top account's size, hybrid would be push."""
    yield from (choice_of(impl, store) for impl in STRATEGIES if impl != HYBRID)
    other = not scenario.setup.fair_scheduling
    yield choice_of(GROUPED, store, f" {'with' if other else 'without'} fair scheduling", fair_scheduling=other)
    most = max(1, scenario.population.authors.followers.max())
    steps = sorted(thresholds) or (step * 10**power for power in itertools.count() for step in (1, 2, 5))
    yield from (hybrid_at(threshold, store) for threshold in itertools.takewhile(lambda each: each <= most, steps))


class Candidates:
    """Holds a forecast for each candidate, on a deployment of its own where `to_size` leaves numbers open."""

    def __init__(
        self,
        scenario: Scenario,
        impls: Collection[str],
        calibrations: Mapping[str, Calibration],
        prices: Prices = _DEFAULT_PRICES,
        to_size: Collection[str] = (),
        only_winners_at: Collection[int] = (),
    ) -> None:
        """`only_winners_at` are thresholds for a quick search, which leaves out whatever is too dear to win."""
        self.scenario, self.impls, self.calibrations = scenario, impls, calibrations
        self.prices, self.to_size, self.stores = prices, to_size, list(calibrations)
        self._sized: dict[str, Sized] = {}
        # The dot products are small and many. On a busy machine, waking BLAS threads for each takes most of the time.
        with _THREAD_POOLS.limit(limits=1, user_api="blas"):
            self._work_model = WorkModel(scenario)
            self._search(only_winners_at)

    def _search(self, only_winners_at: Collection[int]) -> None:
        for store in self.stores:
            setup = smallest(self.scenario.on(store).setup, self.to_size)
            for choice in _choices(self.scenario, store, only_winners_at):
                if choice.impl in self.impls:
                    self._sized[choice.label] = Sized(self._forecast(choice, setup), setup)
        best = math.inf
        # More processes only add to the cost, so that of the smallest deployment is a lower bound.
        for least in sorted(self.forecasts, key=self.cost) if self.to_size else []:
            label = least.choice.label
            if only_winners_at and self._least_cost(least) > (1 + MIN_EFFECT) * best:
                del self._sized[label]
                continue
            self._sized[label] = sized(partial(self._forecast, least.choice), self._sized[label], self.to_size)
            best = min(best, self.cost(self[label])) if self[label].meets_limits else best

    def _forecast(self, choice: Choice, setup: Setup) -> Forecast:
        return forecast(self._work_model.with_setup(setup), choice, self.calibrations[choice.store])

    def __getitem__(self, label: str) -> Forecast:
        return self._sized[label].forecast

    def at(self, scenario: Scenario, only_winners_at: Collection[int] = ()) -> "Candidates":
        """A scenario on shared cores is this machine's, whose numbers of processes are fixed."""
        to_size = self.to_size if scenario.setup.cores == self.scenario.setup.cores else ()
        return Candidates(scenario, self.impls, self.calibrations, self.prices, to_size, only_winners_at)

    def name_of(self, choice: Choice) -> str:
        """A label leaves out Redis, which is unclear beside another store."""
        return choice.label + f" on {REDIS}" * (choice.store == REDIS and len(self.stores) > 1)

    def setup_of(self, choice: Choice) -> Setup:
        return self._sized[choice.label].setup.for_choice(choice)

    def cores(self, each: Forecast) -> float:
        """Those in use. A process that is kept for a limit counts as half busy, like those that are there for load."""
        return sum(each.cores.values()) + BUSY * self._sized[each.choice.label].reserve

    def cost(self, each: Forecast) -> float:
        return self.prices.cost(self.cores(each), 1e6 * each.memory_mb)

    def is_cheaper(self, one: Forecast, other: Forecast) -> bool:
        """By enough to matter, and by more than the model's error."""
        return costs_more(self.cost(other), self.cost(one)) and self._least_cost(other) > self.cost(one)

    def _least_cost(self, each: Forecast) -> float:
        """Beside another forecast, if the ratios of their CPU and of their memory are as wrong as any measured."""
        cpu_factor, memory_factor = self._ratio_errors
        return self.prices.cost(self.cores(each) / cpu_factor, 1e6 * each.memory_mb / memory_factor)

    @cached_property
    def _ratio_errors(self) -> tuple[float, float]:
        cpu, memory = (
            max(error_factor(each, figure, self.scenario) for each in self.calibrations.values())
            for figure in (CPU_RATIO, MEMORY_FIGURE)
        )
        # The two figures of memory may be off in opposite directions.
        return cpu, memory**2

    @property
    def forecasts(self) -> list[Forecast]:
        return [each.forecast for each in self._sized.values()]

    @property
    def curve(self) -> list[Forecast]:
        """Hybrid by threshold, on the store where it does best."""
        store = next((each.choice.store for each in self.leaders if each.choice.impl == HYBRID), None)
        return [each for each in self.forecasts if strategy_of(each.choice) == (HYBRID, store)]

    def rank_key(self, each: Forecast) -> tuple[int, bool, float, float]:
        """By verdict. Of those that miss, the ones that keep up come first, and the closest of them; else by cost."""
        missed_by = each.tightest.use if each.verdict == "misses" else 0
        return _BEST_FIRST.index(each.verdict), each.falls_behind, missed_by, self.cost(each)

    def best_of(self, forecasts: Sequence[Forecast]) -> Forecast:
        """Of those within MIN_EFFECT of the cheapest: the most headroom, then the least memory, then the simplest."""
        first = min(forecasts, key=self.rank_key)
        near = [each for each in forecasts if self._is_level_with(each, first)]
        most = min(map(_headroom_used, near))
        near = [each for each in near if _headroom_used(each) == most]
        least_mb = min(each.memory_mb for each in near)
        near = [each for each in near if each.memory_mb <= _SAME_MEMORY * least_mb]
        return min(near, key=lambda each: (_complexity(each.choice), self.cost(each)))

    def _is_level_with(self, each: Forecast, first: Forecast) -> bool:
        *standing, use, cost = self.rank_key(each)
        *best_standing, least_use, least_cost = self.rank_key(first)
        is_nearer = use != least_use and costs_more(use, least_use)
        return standing == best_standing and not is_nearer and not costs_more(cost, least_cost)

    @cached_property
    def leaders(self) -> list[Forecast]:
        """The best of each strategy on each store. The one to use comes first, if any meets the limits."""
        variants: dict[tuple[str, str], list[Forecast]] = {}
        for each in self.forecasts:
            variants.setdefault(strategy_of(each.choice), []).append(each)
        first = self.best_of(self.forecasts)
        del variants[strategy_of(first.choice)]
        return [first, *sorted(map(self.best_of, variants.values()), key=self.rank_key)]

    @property
    def winners(self) -> list[Forecast]:
        """The one to use, and then the leaders that meet the limits and may cost as little."""
        meeting = [each for each in self.leaders if each.meets_limits]
        return [each for each in meeting if not self.is_cheaper(meeting[0], each)]

    @property
    def close_calls(self) -> list[Forecast]:
        """The cheapest variant of each strategy that would win if it met a limit that is too close to call."""
        first, found = self.leaders[0], {}
        for each in sorted(self.forecasts, key=self.cost):
            would_win = not first.meets_limits or costs_more(self.cost(first), self.cost(each))
            if would_win and each.verdict == "too_close" and strategy_of(each.choice) not in found:
                found[strategy_of(each.choice)] = each
        return list(found.values())

    def revised(self, change: Callable[[Forecast], Forecast]) -> "Candidates":
        other = copy.copy(self)
        other._sized = {label: each._replace(forecast=change(each.forecast)) for label, each in self._sized.items()}
        vars(other).pop("leaders", None)
        return other


def _headroom_used(each: Forecast) -> float:
    used = max(_AMPLE, *(demand.use if demand.is_resource else worst_use(demand) for demand in each.demands))
    return math.ceil(used * _HEADROOM_STEPS) if each.meets_limits else 0


def _complexity(choice: Choice) -> tuple[int, bool, int]:
    return _SIMPLEST_FIRST.index(choice.impl), choice.store == MEMORY_LOG, len(choice.settings)
