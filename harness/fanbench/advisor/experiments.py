"""Which trials are worth making for a question, and on what workload."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from fanbench.advisor.forecast import Choice, Forecast
from fanbench.advisor.model.candidates import Candidates, costs_more
from fanbench.advisor.model.question import Question, about_dataset
from fanbench.advisor.model.scenario import RARE_BURST_AT
from fanbench.advisor.model.work import HYBRID
from fanbench.core.units import format_number
from fanbench.core.workload import Event, Workload
from fanbench.systems.feed.api.settings import Settings
from fanbench.systems.feed.dataset import views_and_posts
from fanbench.systems.feed.spec import DatasetSpec, Operation

LEAST_POSTS = 50
_LONGEST_TRIAL_S = 60
_MOST_FINALISTS = 4
# As multiples of the least CPU, or of a limit.
_WORTH_CALIBRATING, _WORTH_TRYING, _NEAR_MISS, _MOST_OVERLOAD = 3, 1.5, 1.5, 1.5
_MOST_BUSY_PERCENT = 60
_OTHER_STORES_SLOWER = 5
_STAND_IN_USERS, _STAND_IN_FOLLOWERS, _STAND_IN_WORKERS = 10_000, 200, 4


@dataclass(frozen=True)
class Experiment:
    """The contenders to try, and the workload to try them on."""

    workload: Workload
    choices: Sequence[Choice]


def calibration_experiment(question: Question, candidates: Candidates, cores: int) -> Experiment:
    """Runs only what the model covers, at a rate that overloads no contender."""
    runnable = _plain(question.workload) if question.can_be_run else _stand_in(question)
    own = candidates.at(about_dataset(runnable, {}, cores).scenario)
    by_cost = sorted(own.forecasts, key=lambda each: each.cpu_ms)
    cheapest = {each.choice.impl: each for each in reversed(by_cost)}
    chosen = [each for each in cheapest.values() if each.cpu_ms <= _WORTH_CALIBRATING * by_cost[0].cpu_ms]
    if HYBRID in cheapest:
        # Two thresholds far apart tell the price of a list from that of a delivery.
        chosen.append(max(own.curve, key=lambda each: _distance(each, cheapest[HYBRID])))
    choices = list({each.choice.label: each.choice for each in chosen}.values())
    return Experiment(_below_saturation(runnable, own, choices), choices)


def finalists(candidates: Candidates) -> list[Choice]:
    """The leaders that could win, and a cheaper one that the model rules out by little."""
    leaders = candidates.leaders
    if not leaders[0].meets_limits:
        return [each.choice for each in leaders[:2] if _busiest_percent(each) <= 100 * _MOST_OVERLOAD]
    meeting = [each for each in leaders if each.meets_limits]
    close = meeting[:2] + [each for each in meeting[2:] if each.cpu_ms <= _WORTH_TRYING * meeting[0].cpu_ms]
    cheaper = [each for each in candidates.forecasts if costs_more(meeting[0].cpu_ms, each.cpu_ms)]
    near = sorted((each for each in cheaper if each.tightest.use <= _NEAR_MISS), key=lambda each: each.cpu_ms)[:1]
    return [each.choice for each in close[: _MOST_FINALISTS - len(near)] + near]


def fallbacks(candidates: Candidates, tried: Sequence[Choice]) -> list[Choice]:
    """For when every finalist has failed: of each strategy, the one with the most room under the limits."""
    left = [each for each in candidates.forecasts if each.meets_limits and each.choice not in tried]
    left.sort(key=lambda each: each.tightest.use, reverse=True)
    return list({each.choice.impl: each.choice for each in left}.values())


def stand_in_experiment(question: Question, candidates: Candidates, cores: int) -> tuple[Experiment, Candidates, str]:
    """Puts the two best strategies on a small graph of the same shape. Also returns the forecasts and a description."""
    workload = _stand_in(question)
    small = candidates.at(about_dataset(workload, {}, cores).scenario)

    def counterpart(large: Forecast) -> Choice:
        if large.choice.impl != HYBRID:
            return large.choice
        return min(small.curve, key=lambda each: abs(each.pulled_share - large.pulled_share)).choice

    choices = [counterpart(each) for each in candidates.leaders[:2]]
    workload = _below_saturation(workload, small, choices)
    words = (
        f"a generated graph of {workload.dataset['users']:,} users, at {format_number(workload.load.rate)} operations "
        "a second in the same mix, with no cap on deliveries; a threshold is set to pull the same share of follows"
    )
    return Experiment(workload, choices), candidates.at(about_dataset(workload, {}, cores).scenario), words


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


def _distance(each: Forecast, best: Forecast) -> float:
    return abs(each.pulled_share - best.pulled_share) * (each.cpu_ms <= _WORTH_TRYING * best.cpu_ms)


def _plain(workload: Workload) -> Workload:
    per_second = {each.name: workload.load.per_second[each.name] for each in (Operation.read_feed, Operation.publish)}
    settings = workload.settings | dict.fromkeys(("page_cache", "skip_inactive_after", "replica_lag"), 0)
    load = replace(workload.load, per_second=per_second, total_per_s=None, ramp=None)
    return replace(workload, load=load, settings=settings, events=[], limits={})


def _stand_in(question: Question) -> Workload:
    workload, population, setup = _plain(question.workload), question.scenario.population, question.scenario.setup
    users = min(population.users, _STAND_IN_USERS)
    mean = max(1, min(population.total_follows / population.users, _STAND_IN_FOLLOWERS, users / 10))
    celebrity = min(users - 1, round(max(population.celebrity_followers * users / population.users, 4 * mean)))
    spec = msgspec.convert(workload.dataset, DatasetSpec)
    spec = replace(spec, users=users, mean_followers=mean, celebrities=[celebrity])
    spec = replace(spec, graph=None, undirected=False, columns=msgspec.UNSET)
    settings = replace(
        msgspec.convert(workload.settings, Settings),
        api_processes=1,
        workers=min(setup.workers, _STAND_IN_WORKERS),
        delivery_cap=0,
    )
    return replace(workload, dataset=msgspec.to_builtins(spec), settings=msgspec.to_builtins(settings))


def _below_saturation(workload: Workload, candidates: Candidates, choices: Sequence[Choice]) -> Workload:
    is_calibrated = candidates.costs.store == workload.store.name
    most_percent = _MOST_BUSY_PERCENT / (1 if is_calibrated else _OTHER_STORES_SLOWER)
    scenario, rate = candidates.scenario, workload.load.rate
    while (percent := max(_busiest_percent(candidates[each.label]) for each in choices)) > most_percent and rate > 1:
        # At least a tenth less each time; a busier resource slows the others, so the first guess is too low.
        rate = float(f"{rate * min(0.9, max(0.5, most_percent / percent)):.2g}")
        share = rate / workload.load.rate
        slower = scenario.at_rates(share * scenario.reads_per_s, share * scenario.posts_per_s)
        candidates = Candidates(slower, {each.impl for each in choices}, candidates.costs)
    return replace(workload, load=workload.load.at_rate(rate))


def _busiest_percent(each: Forecast) -> float:
    return max(demand.value or 0 for demand in each.demands if demand.is_resource)
