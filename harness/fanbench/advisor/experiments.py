"""Which trials are worth making for a question, and on what workload."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from fanbench.advisor.forecast import Choice, Forecast
from fanbench.advisor.model.candidates import Candidates, strategy_of
from fanbench.advisor.model.question import Question, about_dataset
from fanbench.advisor.model.scenario import RARE_BURST_AT, Scenario
from fanbench.advisor.model.work import HYBRID
from fanbench.core.units import format_number
from fanbench.core.workload import Contender, Event, Workload
from fanbench.systems.feed.api.settings import Settings
from fanbench.systems.feed.dataset import views_and_posts
from fanbench.systems.feed.spec import DatasetSpec, Operation

LEAST_POSTS = 50
_LONGEST_TRIAL_S = 60
_MOST_FINALISTS, _MOST_CLOSE_CALLS, _MOST_TO_CALIBRATE = 4, 2, 3
# As multiples of the least cost, or of what a resource can do.
_WORTH_CALIBRATING, _WORTH_TRYING, _MOST_OVERLOAD = 3, 1.5, 1.5
_MOST_BUSY_PERCENT = 60
_OTHER_STORES_SLOWER = 5
_STAND_IN_USERS, _STAND_IN_FOLLOWERS, _STAND_IN_WORKERS = 10_000, 200, 4


@dataclass(frozen=True)
class Experiment:
    """The choices to try, and the workload to try them on."""

    workload: Workload
    choices: Sequence[Choice]
    extra_s: float = 0
    """What each trial is expected to take beyond its load and the usual start."""

    @property
    def contenders(self) -> list[Contender]:
        settings = self.workload.settings
        return [Contender(each.label, each.impl, each.store, settings | each.settings) for each in self.choices]

    def repeated(self, repeats: int | None) -> Workload:
        """Returns the workload of the run, which names the choices' strategies and stores."""
        impls = list(dict.fromkeys(each.impl for each in self.choices))
        store = replace(self.workload.store, name=",".join(dict.fromkeys(each.store for each in self.choices)))
        return replace(self.workload, repeats=repeats, impls=impls, store=store, find_sustained=False)


def calibration_experiment(question: Question, candidates: Candidates, store: str, cores: int) -> Experiment:
    """Runs only what the model covers, at a rate that overloads no contender."""
    runnable = _plain(question.workload) if question.can_be_run else stand_in_for(question)
    own = _forecast_here(_scenario_here(runnable, cores), candidates, [store])
    by_cost = sorted(own.forecasts, key=own.cost)
    cheapest: dict[str, Forecast] = {}
    for each in by_cost:
        if own.cost(each) <= _WORTH_CALIBRATING * own.cost(by_cost[0]) or len(cheapest) < 2:
            cheapest.setdefault(each.choice.impl, each)
    chosen = list(cheapest.values())[:_MOST_TO_CALIBRATE]
    # Two that pull very different shares tell the price of a list from that of a delivery.
    affordable = [each for each in by_cost if own.cost(each) <= _WORTH_CALIBRATING * own.cost(by_cost[0])]
    chosen.append(max(affordable, key=lambda each: min(abs(each.pulled_share - it.pulled_share) for it in chosen)))
    choices = list({each.choice.label: each.choice for each in chosen}.values())
    return Experiment(at_most_busy(runnable, candidates, choices, cores), choices)


def finalists(candidates: Candidates) -> list[Choice]:
    """First those that would win if they met a limit that is too close to call, then the leaders that could win."""
    leaders, chosen = candidates.leaders, candidates.close_calls[:_MOST_CLOSE_CALLS]
    if meeting := [each for each in leaders if each.meets_limits]:
        most = _WORTH_TRYING * candidates.cost(meeting[0])
        chosen += meeting[:2] + [each for each in meeting[2:] if candidates.cost(each) <= most]
    else:
        chosen += [each for each in leaders[:2] if _busiest_percent(each) <= 100 * _MOST_OVERLOAD]
    return list({each.choice.label: each.choice for each in chosen}.values())[:_MOST_FINALISTS]


def fallbacks(candidates: Candidates, tried: Sequence[Choice]) -> list[Choice]:
    """For when every finalist has failed: of each strategy, the one with the most room under the limits."""
    left = [each for each in candidates.forecasts if each.verdict != "misses" and each.choice not in tried]
    found: dict[tuple[str, str], Choice] = {}
    for each in sorted(left, key=lambda each: (not each.meets_limits, each.tightest.use)):
        found.setdefault(strategy_of(each.choice), each.choice)
    return list(found.values())[:_MOST_FINALISTS]


def stand_in_experiment(question: Question, candidates: Candidates, cores: int) -> tuple[Experiment, Candidates, str]:
    """Puts the two best strategies on a small graph of the same shape. Also returns the forecasts and a description."""
    workload, best = stand_in_for(question), candidates.leaders[:2]
    stores = [each.choice.store for each in best]
    small = _forecast_here(_scenario_here(workload, cores), candidates, stores)

    def counterpart(large: Forecast) -> Choice:
        if large.choice.impl != HYBRID:
            return large.choice
        variants = [each for each in small.forecasts if strategy_of(each.choice) == strategy_of(large.choice)]
        return min(variants, key=lambda each: abs(each.pulled_share - large.pulled_share)).choice

    choices = list(map(counterpart, best))
    workload = at_most_busy(workload, candidates, choices, cores)
    words = (
        f"a generated graph of {workload.dataset['users']:,} users, at {format_number(workload.load.rate)} operations "
        "a second in the same mix, with no cap on deliveries; a threshold is set to pull the same share of follows"
    )
    return Experiment(workload, choices), _forecast_here(_scenario_here(workload, cores), candidates, stores), words


def posts_in(workload: Workload) -> float:
    load = workload.load
    return views_and_posts(load)[1] * load.duration_s * ((load.ramp.start + load.ramp.end) / 2 if load.ramp else 1)


def with_enough_posts(workload: Workload, repeats: int) -> Workload:
    """Long enough to show what posts cost. One with events keeps its length, which says how often they happen."""
    load, posts = workload.load, posts_in(workload) * repeats
    if workload.events or not 0 < posts < LEAST_POSTS:
        return workload
    needed_s = min(math.ceil(load.duration_s * LEAST_POSTS / posts), _LONGEST_TRIAL_S)
    return replace(workload, load=replace(load, duration_s=max(load.duration_s, float(needed_s))))


def with_rare_burst(workload: Workload) -> Workload:
    sizes = workload.dataset["celebrities"]
    top = 1 if workload.dataset["graph"] else 1 + sizes.index(max(sizes))
    burst = Event(round(workload.load.duration_s * RARE_BURST_AT, 9), "celebrity_post", [top])
    return replace(workload, events=[*workload.events, burst])


def _plain(workload: Workload) -> Workload:
    per_second = {each.name: workload.load.per_second[each.name] for each in (Operation.read_feed, Operation.publish)}
    settings = workload.settings | dict.fromkeys(("page_cache", "skip_inactive_after", "replica_lag"), 0)
    load = replace(workload.load, per_second=per_second, total_per_s=None, ramp=None)
    return replace(workload, load=load, settings=settings, events=[], limits={})


def stand_in_for(question: Question) -> Workload:
    """A small feed of the same shape, on one server that is as far away as the store that was asked about."""
    workload, population, setup = _plain(question.workload), question.scenario.population, question.scenario.setup
    users = min(population.users, _STAND_IN_USERS)
    mean = max(1, min(population.total_follows / population.users, _STAND_IN_FOLLOWERS, users / 10))
    celebrity = min(users - 1, round(max(population.celebrity_followers * users / population.users, 4 * mean)))
    spec = msgspec.convert(workload.dataset, DatasetSpec)
    spec = replace(spec, users=users, mean_followers=mean, celebrities=[celebrity])
    spec = replace(spec, passive_users=0, graph=None, undirected=False, columns=msgspec.UNSET)
    settings = replace(
        msgspec.convert(workload.settings, Settings),
        api_processes=1,
        workers=min(setup.workers, _STAND_IN_WORKERS),
        delivery_cap=0,
    )
    dataset, store = msgspec.to_builtins(spec), replace(workload.store, shards=None)
    return replace(workload, dataset=dataset, settings=msgspec.to_builtins(settings), store=store, auto=[])


def at_most_busy(workload: Workload, candidates: Candidates, choices: Sequence[Choice], cores: int) -> Workload:
    """Lowers the rate until none of the choices is near saturation on this machine."""
    stores = [each.store for each in choices]
    is_calibrated = all(candidates.calibrations[store].costs.store == store for store in stores)
    most_percent = _MOST_BUSY_PERCENT / (1 if is_calibrated else _OTHER_STORES_SLOWER)
    scenario, rate = _scenario_here(workload, cores), workload.load.rate
    while rate > 1:
        share = rate / workload.load.rate
        slower = scenario.at_rates(share * scenario.reads_per_s, share * scenario.posts_per_s)
        here = _forecast_here(slower, candidates, stores)
        if (percent := max(_busiest_percent(here[each.label]) for each in choices)) <= most_percent:
            break
        # At least a tenth less each time; a busier resource slows the others, so the first guess is too low.
        rate = float(f"{rate * min(0.9, max(0.5, most_percent / percent)):.2g}")
    return replace(workload, load=workload.load.at_rate(rate))


def _scenario_here(workload: Workload, cores: int) -> Scenario:
    return about_dataset(workload, {}, cores).scenario


def _forecast_here(scenario: Scenario, like: Candidates, stores: Sequence[str]) -> Candidates:
    """With the scenario's own numbers of processes, as a trial has."""
    return Candidates(scenario, like.impls, {store: like.calibrations[store] for store in stores}, like.prices)


def _busiest_percent(each: Forecast) -> float:
    return max(demand.value or 0 for demand in each.demands if demand.is_resource)
