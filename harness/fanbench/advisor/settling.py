"""The trial that would settle a limit that is too close to call."""

import math
import shlex

import msgspec

from fanbench.advisor.advice import CloseCall
from fanbench.advisor.forecast import Forecast
from fanbench.advisor.model.question import Question
from fanbench.advisor.model.scenario import Setup
from fanbench.advisor.model.work import GROUPED, HYBRID, PULL, PUSH
from fanbench.analysis.limits import FRESHNESS
from fanbench.core.command_line import SWITCHES
from fanbench.core.workload import MAX_SHARDS
from fanbench.systems.feed.api.settings import Settings

_ONE_POST = "feed/ten-million-followers"
# That workload's own size, and the most workers that a trial can start without crowding one machine.
_MOST_FOLLOWERS, _MOST_WORKERS = 10_000_000, 64
_MOST_PER_S = 3_500
"""What two cores can send and serve beside the delivery."""
_DELIVERY_SETTINGS = ("delivery_cap", "worker_concurrency", "fair_scheduling", "group_assignment", "hash_groups")


def close_call(question: Question, each: Forecast, setup: Setup, command: str) -> CloseCall:
    """`command` asked the question."""
    limit = each.tightest.name
    trial, settles = "Only a trial at your size would settle it", None
    if question.can_be_run:
        trial, settles = "Measuring the finalists would settle it", _with_trials(command)
    elif limit.startswith(FRESHNESS) and each.choice.impl != PULL:
        followers = _largest_pushed(question, setup, each.choice.impl)
        trial = f"Timing one post to {followers:,} followers on your hardware would settle it"
        if _share_of_load(question, setup, each.choice.impl)[1]:
            trial = f"Timing one post to {followers:,} followers, under less load than yours, would narrow it"
        settles = _one_post(question, setup, each.choice.impl, followers, limit)
    return CloseCall(choice=each.choice, limit=limit, trial=trial, command=settles)


def _with_trials(command: str) -> str:
    kept, words = [], iter(shlex.split(command))
    for word in words:
        own = [word] if word in SWITCHES or not word.startswith("--") else [word, next(words, "")]
        kept += own * (word not in ("--no-trials", "--markdown"))
    return shlex.join(kept)


def _largest_pushed(question: Question, setup: Setup, impl: str) -> int:
    authors = question.scenario.population.authors
    is_pushed = authors.followers < (setup.celebrity_threshold if impl == HYBRID else math.inf)
    return round(float(authors.most_followers[is_pushed].max(initial=1)))


def _shards_in_trial(setup: Setup, impl: str) -> int:
    """Only grouped writes to several shards at once. For the others, one shard stands for each in turn."""
    return setup.stores if impl == GROUPED else 1


def _share_of_load(question: Question, setup: Setup, impl: str) -> tuple[float, bool]:
    """The share that keeps the trial's shards as busy as the real ones, and whether it had to be cut."""
    scenario, share = question.scenario, _shards_in_trial(setup, impl) / setup.stores
    most = _MOST_PER_S / (scenario.reads_per_s + scenario.posts_per_s)
    return min(share, most), most < share


def _one_post(question: Question, setup: Setup, impl: str, followers: int, limit: str) -> str | None:
    """The followers are passive, so that they fit. Below its threshold, hybrid delivers as push does."""
    is_elsewhere = setup.write_latency_s or setup.link_gbit_per_s
    shards, (share, _) = _shards_in_trial(setup, impl), _share_of_load(question, setup, impl)
    if followers > _MOST_FOLLOWERS or setup.workers > _MOST_WORKERS or shards > MAX_SHARDS or is_elsewhere:
        return None
    usual, own = msgspec.to_builtins(Settings()), msgspec.to_builtins(setup)
    assignments = [
        f"dataset.celebrities=[{followers}]",
        "events.0.read_surge.factor=1",
        f"load.per_second.read_feed={math.ceil(share * question.scenario.reads_per_s)}",
        f"load.per_second.publish={math.ceil(share * question.scenario.posts_per_s)}",
        f"limits.{limit}={question.scenario.limits_s[limit]:g}s",
        f"workers={setup.workers}",
        *[f"store.rtt={1000 * setup.rtt_s:g}ms"] * bool(setup.rtt_s),
        *[f"store.shards={shards}"] * (shards > 1),
        *[f"group_size={setup.group_size}"] * (impl == GROUPED and setup.group_size != usual["group_size"]),
        *(f"{key}={str(own[key]).lower()}" for key in _DELIVERY_SETTINGS if own[key] != usual[key]),
    ]
    words = ["fanbench", "run", _ONE_POST, "--impl", PUSH if impl == HYBRID else impl, "--store", setup.store]
    return shlex.join([*words, *(word for each in assignments for word in ("--set", each))])
