"""Turns what a user says about a feed into a question for the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from fanbench.advisor.model.costs import MEMORY_LOG, REDIS
from fanbench.advisor.model.presets import FeedPreset, heavy_tailed, preset_named
from fanbench.advisor.model.question import (
    ELSEWHERE,
    MOST_FOLLOWS_TO_TRY,
    PROCESSES,
    Question,
    about_dataset,
    about_histogram,
)
from fanbench.advisor.model.scenario import SETUP_KEYS
from fanbench.advisor.model.work import STRATEGIES
from fanbench.core.errors import InputError, unknown
from fanbench.core.lazy import LazyMapping
from fanbench.core.workload import Workload
from fanbench.inputs.overrides import parse_assignments
from fanbench.inputs.tables import keys_of
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.runner.provenance import this_machine
from fanbench.systems.feed.graph.graph import Histogram
from fanbench.systems.feed.graph.histograms import read_histogram
from fanbench.systems.feed.graph.synthetic import TOP_ACCOUNT_SHARE
from fanbench.systems.feed.system import Feed
from fanbench.systems.registry import SYSTEMS

DEFAULT_WORKLOAD = "feed/steady"

_MOST_USERS_TO_GENERATE = 1_100_000


@dataclass(frozen=True, kw_only=True)
class FeedInputs:
    workload: str | None
    adjustments: Adjustments
    impl_names: Sequence[str]
    histogram: Path | None
    preset_name: str | None
    users: int | None
    celebrity: int | None
    reads_per_s: float | None
    posts_per_s: float | None
    latency_s: float | None
    freshness_s: float | None
    memory_bytes: int | None
    store_rtt_s: float | None
    stores: Sequence[str]
    """The stores that have a server, which are those that the model covers."""
    announce: Callable[[str], None]
    """Shows how a file was read."""

    @property
    def preset(self) -> FeedPreset | None:
        return None if self.preset_name is None else preset_named(self.preset_name)

    @property
    def is_one_post(self) -> bool:
        return self.preset is not None and self.preset.is_one_post

    @property
    def impls(self) -> list[str]:
        if any(".py" in name.lower() for name in self.impl_names):
            raise InputError(
                "the model knows only the built-in strategies' costs; measure one of your own with `fanbench run` or "
                "`fanbench capacity`"
            )
        names = [name.strip().lower() for name in self.impl_names]
        for name in set(names) - set(STRATEGIES):
            raise unknown("modelled strategy", name, STRATEGIES)
        return list(dict.fromkeys(names or (self.preset.impls if self.preset else STRATEGIES)))


def question_from(given: FeedInputs) -> Question:
    if sum(map(bool, (given.adjustments.flags.get("dataset.graph"), given.histogram, given.preset_name))) > 1:
        raise InputError("--graph, --histogram and --preset each say who the users are; give one of them")
    if given.is_one_post and (given.reads_per_s or given.posts_per_s or given.adjustments.rate or given.memory_bytes):
        raise InputError(
            f"--preset {given.preset_name} is one post and nothing else; it takes no rates and no --memory"
        )
    preset, users, celebrity = given.preset, given.users, given.celebrity
    assignments, deployment = _assignments(given)
    workload = _resolved(given, assignments, None)
    if workload.dataset["graph"] and not (preset or given.histogram):
        workload = _resolved(given, assignments, users)
        question = about_dataset(_with_celebrities(workload, None), deployment, this_machine().cores)
    elif given.histogram is not None:
        file = read_histogram(given.histogram, users)
        given.announce(file.reading)
        question = about_histogram(given.histogram.name, given.histogram.name, file.histogram, workload, deployment)
    elif preset or _is_large(users, workload):
        histogram = _pareto_histogram(preset or _preset_of(workload), users, celebrity)
        name = (given.preset_name or workload.name).lower()
        question = about_histogram(name, "by a Pareto law", histogram, workload, deployment)
    else:
        workload = _with_celebrities(_resolved(given, assignments, users), celebrity)
        question, celebrity = about_dataset(workload, deployment, this_machine().cores), None
    scenario = replace(question.scenario, memory_limit_bytes=given.memory_bytes)
    if celebrity is not None and celebrity != scenario.population.celebrity_followers:
        _check_celebrity(celebrity, scenario.population.users)
        scenario = replace(scenario, population=scenario.population.with_celebrity(celebrity))
        question = replace(question, can_be_run=False)
    if given.is_one_post:
        limits_s = scenario.limits_s if given.workload or given.freshness_s is not None else {}
        scenario = replace(scenario.at_rates(0, 0), limits_s=limits_s)
        question = replace(question, to_size=())
    stated = _stated(given)
    is_one_server = scenario.setup.stores == 1 and not workload.store.url
    is_open = workload.store.name == REDIS and is_one_server and not stated & {"store", "store.name"}
    return replace(question, scenario=scenario, stated=stated, other_stores=(MEMORY_LOG,) * is_open)


def _stated(given: FeedInputs) -> frozenset[str]:
    has_file = given.histogram or given.adjustments.flags.get("dataset.graph")
    implied = {
        "dataset.users": has_file or given.users,
        "dataset.mean_followers": has_file,
        "dataset.celebrities": has_file or given.celebrity,
        "load.per_second.read_feed": given.adjustments.rate,
    }
    assigned = parse_assignments([*given.adjustments.assignments, *_flags(given)], SETUP_KEYS, keys_of(Workload))
    return frozenset([*assigned, *given.adjustments.flags, *(key for key, value in implied.items() if value)])


def _flags(given: FeedInputs) -> list[str]:
    flags = {
        "load.per_second.read_feed": given.reads_per_s,
        "load.per_second.publish": given.posts_per_s,
        "limits.read_feed.p99": given.latency_s,
        "limits.freshness.p99": given.freshness_s,
        "store.rtt": given.store_rtt_s,
    }
    return [f"{key}={value}" for key, value in flags.items() if value is not None]


def _assignments(given: FeedInputs) -> tuple[list[str], dict[str, Any]]:
    """Separates the workload's assignments from the deployment's, which may be larger than a workload allows."""
    preset = given.preset
    assignments = [f"{key}={value}" for key, value in (preset.settings if preset else {}).items()]
    if preset and not preset.is_one_post:
        scale = (given.users or preset.users) / preset.users
        assignments += [
            f"load.per_second.read_feed={preset.reads_per_s * scale:.12f}",
            f"load.per_second.publish={preset.posts_per_s * scale:.12f}",
        ]
    assignments += [*given.adjustments.assignments, *_flags(given)]
    for_workload, deployment = [], {}
    for assignment in assignments:
        [(key, value)] = parse_assignments([assignment], SETUP_KEYS, keys_of(Workload)).items()
        if (name := key.removeprefix("settings.")) in (*PROCESSES, *ELSEWHERE):
            deployment[name] = value
        else:
            for_workload.append(assignment)
    return for_workload, deployment


class _ModelledFeed(Feed):
    def validate(self, workload: Workload) -> None:
        """The generator's limits do not hold for a load that is only modelled."""
        load = workload.load
        super().validate(msgspec.structs.replace(workload, load=load.at_rate(1) if load.rate else load))


def _resolved(given: FeedInputs, assignments: list[str], users: int | None) -> Workload:
    systems = LazyMapping(SYSTEMS, lambda name: _ModelledFeed() if name == "feed" else SYSTEMS[name])
    adjustments = replace(given.adjustments, assignments=assignments, users=users)
    workload = resolve_workload(given.workload or DEFAULT_WORKLOAD, systems, adjustments)
    if workload.system != "feed":
        raise InputError(f"{workload.name} is not a workload of the feed, which is all that the model knows")
    if workload.dataset["passive_users"] and not workload.dataset["graph"]:
        raise InputError(
            f"{workload.name} has passive followers, whom the model does not know; leave the workload out, and "
            "give its size with --users and --celebrity"
        )
    if not all(workload.load.per_second.get(name) for name in ("read_feed", "publish")):
        raise InputError(f"{workload.name} lacks reads or posts; give --reads and --posts")
    if (store := workload.store.name.strip().lower()) not in given.stores:
        raise unknown("store for the model, which takes one with a server:", store, given.stores)
    return msgspec.structs.replace(workload, sweep={}, store=msgspec.structs.replace(workload.store, name=store))


def _is_large(users: int | None, workload: Workload) -> bool:
    most = min(_MOST_USERS_TO_GENERATE, MOST_FOLLOWS_TO_TRY / max(1, workload.dataset["mean_followers"]))
    return users is not None and users > most


def _top_account(workload: Workload) -> int:
    spec = workload.dataset
    return int(max(spec["celebrities"], default=max(1, round(spec["users"] * TOP_ACCOUNT_SHARE))))


def _preset_of(workload: Workload) -> FeedPreset:
    users, mean = workload.dataset["users"], workload.dataset["mean_followers"]
    return FeedPreset(users=users, celebrity=_top_account(workload), mean_followers=mean, settings={})


def _pareto_histogram(preset: FeedPreset, users: int | None, celebrity: int | None) -> Histogram:
    if preset.mean_followers == 0 and celebrity and not users:
        users = celebrity + 1
    users = users or preset.users
    celebrity = celebrity or max(1, min(users - 1, round(preset.celebrity * users / preset.users)))
    _check_celebrity(celebrity, users)
    return heavy_tailed(users, preset.mean_followers, celebrity)


def _check_celebrity(celebrity: int, users: int) -> None:
    if celebrity >= users:
        raise InputError(f"the top account's {celebrity:,} followers need more than {users:,} users; give --users")


def _with_celebrities(workload: Workload, top: int | None) -> Workload:
    """The top account is always a named one, so that a trial can make it post."""
    sizes = workload.dataset["celebrities"] or [_top_account(workload)]
    if top is not None:
        _check_celebrity(top, workload.dataset["users"])
        sizes = [top if size == max(sizes) else min(size, top) for size in sizes]
    workload = msgspec.structs.replace(workload, dataset=workload.dataset | {"celebrities": sizes})
    SYSTEMS["feed"].validate(workload)
    return workload
