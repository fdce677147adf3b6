"""Where a feed is too large to run, its top account's post can still be measured, with passive followers."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from fanbench.advisor.advice import TopPost
from fanbench.advisor.experiments import Experiment, at_most_busy, stand_in_for
from fanbench.advisor.forecast import Choice, Demand, Forecast
from fanbench.advisor.model.candidates import Candidates
from fanbench.advisor.model.question import Question
from fanbench.advisor.model.work import GROUPED, HYBRID, PULL
from fanbench.analysis.comparison import judged_on_limits
from fanbench.analysis.limits import FRESHNESS
from fanbench.analysis.wording import listed
from fanbench.core.summary import Trial
from fanbench.core.units import format_quantity
from fanbench.core.workload import Event

_MOST_CHOICES, _MOST_WORKERS = 2, 32
# Where the choice takes less of a limit than this share, the model's error does not matter.
_NEAR_LIMIT = 0.5
_USERS_PER_FOLLOWER = 4
_POSTS_AT_S, _LEAST_S, _LONGEST_S = 1.0, 5, 60
# To seed and to check, as benchmarks/celebrity.py measures it.
_S_PER_FOLLOWER = {"redis": 20e-6, "memory-log": 2e-6}


def worth_measuring(candidates: Candidates) -> list[Choice]:
    """Those that push the post and would win if they delivered it in time, and the choice if it only just does."""
    close = [each for each in candidates.close_calls if all(map(_is_freshness, _open_demands(each)))]
    first = candidates.leaders[0]
    is_near = first.meets_limits and any(_is_freshness(each) and each.use > _NEAR_LIMIT for each in first.demands)
    # Hybrid's thresholds end at the top account, so it always pulls this post.
    pushing = [each.choice for each in [*close, *[first] * is_near] if each.choice.impl not in (HYBRID, PULL)]
    return pushing[:_MOST_CHOICES]


def experiment_for(question: Question, candidates: Candidates, choice: Choice, cores: int) -> Experiment | None:
    """The stand-in's traffic goes on while the post is delivered. None if a trial would not be like the deployment."""
    setup, followers = candidates.setup_of(choice), question.scenario.population.celebrity_followers
    # Only grouped shares one post among workers and shards.
    is_spread = choice.impl == GROUPED and (setup.stores > 1 or setup.workers > _MOST_WORKERS)
    if is_spread or setup.write_latency_s or setup.link_gbit_per_s:
        return None
    workload = stand_in_for(question)
    own = {"workers": min(setup.workers, _MOST_WORKERS), "delivery_cap": setup.delivery_cap}
    workload = at_most_busy(replace(workload, settings=workload.settings | own), candidates, [choice], cores)
    limits_s = {name: limit_s for name, limit_s in question.scenario.limits_s.items() if name.startswith(FRESHNESS)}
    duration_s = min(_LONGEST_S, max(_LEAST_S, math.ceil(2 * _POSTS_AT_S + max(limits_s.values()))))
    passive = max(0, _USERS_PER_FOLLOWER * followers - workload.dataset["users"])
    workload = replace(
        workload,
        dataset=workload.dataset | {"passive_users": passive, "celebrities": [followers]},
        load=replace(workload.load, duration_s=float(duration_s)),
        events=[Event(_POSTS_AT_S, "celebrity_post")],
        limits=limits_s,
    )
    delivery_s = (candidates[choice.label].slowest_post_ms or 0) / 1000
    return Experiment(workload, [choice], delivery_s + followers * _S_PER_FOLLOWER.get(choice.store, 0))


def measured(experiment: Experiment, trials: Sequence[Trial]) -> TopPost | None:
    """None without a trial that a run would judge."""
    [choice], workload = experiment.choices, experiment.workload
    results = [result for trial in judged_on_limits(trials) for result in trial.limits if result.has_samples]
    if not results:
        return None
    return TopPost(
        choice=choice,
        followers=workload.dataset["celebrities"][0],
        limited_ms={result.name: result.measured_ms for result in results},
        missed=[result.name for result in results if not result.met],
    )


def settled(forecast: Forecast, posts: Sequence[TopPost]) -> Forecast:
    """A limit that was met here is met. Here the processes share their cores, so a miss only leaves it in doubt."""
    post = next((each for each in posts if each.choice == forecast.choice), None)

    def revised(demand: Demand) -> Demand:
        if post is None or demand.name not in post.limited_ms:
            return demand
        if demand.name not in post.missed:
            return replace(demand, verdict="meets", high=min(demand.high or math.inf, demand.limit))
        return replace(demand, verdict="too_close", high=None)

    demands = list(map(revised, forecast.demands))
    meets_limits = all(each.verdict == "meets" for each in demands)
    return replace(forecast, demands=demands, meets_limits=meets_limits) if post else forecast


def describe(posts: Sequence[TopPost]) -> str:
    def outcome(post: TopPost) -> str:
        delays_ms = [value for value in post.limited_ms.values() if value is not None]
        took = format_quantity(max(delays_ms), "ms") if len(delays_ms) == len(post.limited_ms) else "too long"
        return f"{took} with {post.choice.label} ({'over' if post.missed else 'within'} the limit)"

    return f"A real post to {posts[0].followers:,} followers took {listed(map(outcome, posts))}."


def _is_freshness(demand: Demand) -> bool:
    return demand.name.startswith(FRESHNESS)


def _open_demands(forecast: Forecast) -> list[Demand]:
    return [demand for demand in forecast.demands if demand.verdict != "meets"]
