"""The flags with which `model` and `advise` describe a feed."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from fanbench.advisor.inputs import DEFAULT_WORKLOAD, FeedInputs
from fanbench.advisor.model.presets import PRESETS
from fanbench.advisor.model.work import STRATEGIES
from fanbench.cli import options
from fanbench.cli.terminal import console
from fanbench.cli.workload_flags import WorkloadFlags
from fanbench.core.errors import InputError
from fanbench.core.units import parse_size
from fanbench.systems.feed.graph.histograms import MAX_ACCOUNTS
from fanbench_impls.registry import PROVIDERS

Calibrate = Annotated[
    list[Path] | None, typer.Option(metavar="RUN", help="Fit the costs to this run of the feed. Repeatable.")
]


@dataclass(frozen=True)
class QuestionFlags(WorkloadFlags):
    workload: Annotated[
        str | None,
        typer.Argument(metavar="[WORKLOAD]", help=f"Gives whatever the flags do not. Default: {DEFAULT_WORKLOAD}."),
    ] = None
    impl: Annotated[str | None, typer.Option(metavar="A,B", help=f"Default: {', '.join(STRATEGIES)}.")] = None
    store: Annotated[str | None, typer.Option(metavar="S", help="Default: the workload's.")] = None
    users: Annotated[
        str | None, typer.Option(metavar="N", help="Of any size; celebrities and a preset's rates scale with it.")
    ] = None
    histogram: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV file with the columns followers and accounts.")
    ] = None
    preset: Annotated[str | None, typer.Option(metavar="NAME", help=f"{', '.join(PRESETS)}.")] = None
    celebrity: Annotated[str | None, typer.Option(metavar="N", help="Followers of the top account.")] = None
    reads: Annotated[str | None, typer.Option(metavar="N", help="Feed reads a second.")] = None
    posts: Annotated[str | None, typer.Option(metavar="N", help="Posts a second.")] = None
    latency: Annotated[str | None, typer.Option(metavar="D", help="The limit on the p99 of feed reads.")] = None
    freshness: Annotated[str | None, typer.Option(metavar="D", help="The limit on the p99 from post to feed.")] = None
    memory: Annotated[str | None, typer.Option(metavar="SIZE", help="The limit on all processes, such as 8GB.")] = None
    store_rtt: Annotated[
        str | None, typer.Option(metavar="D", help="What the network adds to a round trip to the store.")
    ] = None

    def inputs(self) -> FeedInputs:
        memory_bytes = options.parsed("--memory", self.memory, parse_size)
        if memory_bytes is not None and not 1e6 <= memory_bytes <= 1e18:
            raise InputError("--memory needs its unit, such as 500MB or 8GB")
        return FeedInputs(
            workload=self.workload,
            adjustments=replace(self, impl=None, users=None).adjustments(),
            impl_names=[] if self.impl is None else self.impl.split(","),
            histogram=self.histogram,
            preset_name=self.preset,
            users=options.whole("--users", self.users, MAX_ACCOUNTS),
            celebrity=options.whole("--celebrity", self.celebrity, MAX_ACCOUNTS),
            reads_per_s=options.amount("--reads", self.reads),
            posts_per_s=options.amount("--posts", self.posts),
            latency_s=options.duration("--latency", self.latency),
            freshness_s=options.duration("--freshness", self.freshness),
            memory_bytes=memory_bytes,
            store_rtt_s=options.duration("--store-rtt", self.store_rtt),
            stores=[name for name, servers in PROVIDERS["feed"].stores().items() if servers],
            announce=lambda text: console(stderr=True).print(text, soft_wrap=True),
        )
