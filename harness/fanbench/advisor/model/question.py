"""What a user asks of the model, and how much of it this machine could run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from fanbench.advisor.model.population import of_dataset, of_histogram
from fanbench.advisor.model.process_counts import MOST_MB_PER_PROCESS
from fanbench.advisor.model.scenario import SETUP_KEYS, Scenario, left_out, scenario_of, setup_of
from fanbench.advisor.prices import Prices
from fanbench.analysis.wording import listed
from fanbench.core.units import SECONDS_PER_DAY, format_duration, format_number, format_size
from fanbench.core.workload import Workload
from fanbench.inputs.tables import keys_of
from fanbench.systems.feed.api.settings import Settings
from fanbench.systems.feed.dataset import dataset_of, views_and_posts
from fanbench.systems.feed.graph.graph import Histogram
from fanbench.systems.feed.spec import DatasetSpec

PROCESSES = ("api_processes", "workers", "stores")
ELSEWHERE = tuple(key for key in SETUP_KEYS if key not in keys_of(Settings))
"""Settings that describe a deployment other than this machine."""
MOST_FOLLOWS_TO_TRY = 6_000_000

_MOST_PROCESSES_HERE = 64
# Long enough for caches to be as warm as in production.
_STEADY_STATE_S, _STEADY_STATE_WARMUP_S = 600.0, 3600.0


@dataclass(frozen=True, kw_only=True)
class Question:
    name: str
    source: str
    """Where the users come from, in words."""
    workload: Workload
    scenario: Scenario
    can_be_run: bool
    """Whether the workload on this machine is the very scenario."""
    to_size: tuple[str, ...] = ()
    """Numbers of processes that the user left open."""
    sized: tuple[str, ...] = ()
    """Those that have since been chosen, for all strategies alike."""
    other_stores: tuple[str, ...] = ()
    """Candidates beside the workload's store."""
    prices: Prices = field(default_factory=Prices)
    stated: frozenset[str] = frozenset()
    """The keys of the workload that the user gave, by a flag or by `--set`, or that follow from a file of theirs."""

    @property
    def stores(self) -> tuple[str, ...]:
        return self.workload.store.name, *self.other_stores

    @property
    def inputs(self) -> dict[str, str]:
        scenario, setup, population = self.scenario, self.scenario.setup, self.scenario.population
        limits = [f"{name} {format_duration(limit_s)}" for name, limit_s in scenario.limits_s.items()]
        if scenario.memory_limit_bytes is not None:
            limits.append(f"memory {format_size(scenario.memory_limit_bytes)}")
        cap = f", each capped at {setup.delivery_cap:,.0f} deliveries a second" if setup.delivery_cap else ""
        cores = f"sharing {setup.cores:,} cores" if setup.cores else "each with a core of its own"
        sized = f"; fanbench chose {listed(self.sized)}, which --set changes" if self.sized else ""
        counts = {key: "as needed" if key in self.to_size else f"{getattr(setup, key):,}" for key in PROCESSES}
        inputs = {
            "Users": f"{population.users:,} with {population.total_follows:,.0f} follows ({self.source}); "
            f"the top account has {population.celebrity_followers:,} followers",
            "Load": f"{format_number(scenario.reads_per_s)} reads and {format_number(scenario.posts_per_s)} posts "
            f"a second{'; and, seldom, a post by the top account' * any(burst.is_rare for burst in scenario.bursts)}",
            "Deployment": f"API processes: {counts['api_processes']}; workers: {counts['workers']}{cap}; "
            f"{' or '.join(self.stores)} servers: {counts['stores']}; {cores}{sized}",
            "Limits": ", ".join(limits) or "none",
            "Settings": f"group_size {setup.group_size:,}; push_cost {format_number(setup.push_cost)}",
        }
        if scenario.reads_per_s:
            posts, days = population.authors.many @ population.authors.history, self.workload.dataset["history_days"]
            inputs["History"] = f"{posts:,.0f} posts are kept, of {format_number(days)} days (dataset.history_days)"
        if setup.rtt_s:
            inputs["Round trip"] = f"{format_duration(setup.rtt_s)} to the store"
        if setup.link_gbit_per_s:
            link = f"{format_number(setup.link_gbit_per_s)} Gbit/s"
            inputs["Links"] = f"{setup.group_zones} of {link}, and {format_size(setup.message_bytes)} to a follower"
        if setup.write_latency_s:
            inputs["Writes"] = f"a worker waits {format_duration(setup.write_latency_s)} for each"
        return inputs

    @property
    def warnings(self) -> list[str]:
        missing = left_out(self.workload, self.scenario.setup)
        return [f"The model leaves out the workload's {listed(missing)}."] if missing else []

    def with_rare_burst(self) -> "Question":
        return replace(self, scenario=self.scenario.with_rare_burst())

    def for_advice(self, prices: Prices) -> "Question":
        """The defaults of memory-log's two limits suit a trial. A real replica may hold as much as a shard."""
        scenario, limits = self.scenario.with_rare_burst(), ("post_memory_bytes", "graph_memory_bytes")
        usual = [key for key in limits if self.to_size and getattr(scenario.setup, key) == getattr(Settings(), key)]
        setup = msgspec.structs.replace(scenario.setup, **dict.fromkeys(usual, 1_000_000 * MOST_MB_PER_PROCESS))
        return replace(self, scenario=replace(scenario, setup=setup), prices=prices)


def about_dataset(workload: Workload, deployment: Mapping[str, Any], cores: int) -> Question:
    """Unless `deployment` says otherwise, all runs on `cores` shared cores, as in a trial."""
    population = of_dataset(dataset_of(workload))
    setup = setup_of({**workload.settings, **deployment}, workload.store.name)
    is_here = not deployment.keys() & ELSEWHERE and setup.api_processes + setup.workers <= _MOST_PROCESSES_HERE
    if is_here:
        setup = msgspec.structs.replace(setup, cores=cores)
        counts = {"api_processes": setup.api_processes, "workers": setup.workers}
        workload = msgspec.structs.replace(workload, settings=workload.settings | counts)
    graph = workload.dataset["graph"]
    return Question(
        name=Path(graph).name if graph else workload.name,
        source=Path(graph).name if graph else "generated",
        workload=workload,
        scenario=scenario_of(workload, population, setup),
        can_be_run=is_here and population.total_follows <= MOST_FOLLOWS_TO_TRY,
    )


def about_histogram(
    name: str, source: str, histogram: Histogram, workload: Workload, deployment: Mapping[str, Any]
) -> Question:
    """The workload gives the rates, the limits and the users' habits. Their history was posted at the same rate."""
    posts_per_day = views_and_posts(workload.load)[1] * SECONDS_PER_DAY / histogram.users
    spec = msgspec.structs.replace(msgspec.convert(workload.dataset, DatasetSpec), posts_per_day=posts_per_day)
    population = of_histogram(histogram, spec, workload.seed)
    scenario = scenario_of(workload, population, setup_of({**workload.settings, **deployment}, workload.store.name))
    shards = workload.store.shards
    stretch = _STEADY_STATE_S / scenario.duration_s
    scenario = replace(
        scenario,
        duration_s=_STEADY_STATE_S,
        warmup_s=_STEADY_STATE_WARMUP_S,
        bursts=tuple(burst._replace(is_rare=True) for burst in scenario.bursts),
        surge_reads=scenario.surge_reads * stretch,
    )
    return Question(
        name=name,
        source=source,
        workload=workload,
        scenario=scenario.with_rare_burst(),
        can_be_run=False,
        to_size=tuple(key for key in PROCESSES if key not in deployment and not (key == "stores" and shards)),
    )
