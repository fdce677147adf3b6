"""The flags with which commands adjust a workload, or name a service of the user's own."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from fanbench.cli import options
from fanbench.cli.connection_flags import ConnectionFlags
from fanbench.core.errors import InputError
from fanbench.core.workload import Workload
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.runner.deploy.external import ExternalTargets
from fanbench.systems.registry import SYSTEMS

Name = Annotated[str, typer.Argument(help="A TOML file, or a bundled name such as feed/steady.")]
Reset = Annotated[str | None, typer.Option(metavar="COMMAND", help="Empties the target before each trial.")]
Counts = Annotated[bool, typer.Option("--counts", help="Time nothing; count the work exactly, an operation at a time.")]


@dataclass(frozen=True)
class WorkloadFlags:
    impl: Annotated[str | None, typer.Option(metavar="A,B", help="Implementations. Default: the workload's.")] = None
    store: Annotated[str | None, typer.Option(metavar="S", help="The store, or several with commas.")] = None
    graph: Annotated[Path | None, typer.Option(metavar="FILE", help="Your own follow graph.")] = None
    undirected: Annotated[bool, typer.Option("--undirected", help="Each row of --graph goes both ways.")] = False
    users: Annotated[str | None, typer.Option(metavar="N", help="Scale the dataset, celebrities included.")] = None
    rate: Annotated[str | None, typer.Option(metavar="N", help="Operations a second in all; scales the mix.")] = None
    duration: Annotated[str | None, typer.Option(metavar="D", help="Of each trial; events keep their place.")] = None
    warmup: Annotated[str | None, typer.Option(metavar="D", help="Exactly this. Default: until steady.")] = None
    seed: Annotated[int | None, typer.Option(metavar="N", help="Fixes the dataset and the trace.")] = None
    assignments: options.Assignments = None

    def resolve(self, name: str, has_targets: bool, repeats: str | None = None) -> Workload:
        return resolve_workload(name, SYSTEMS, self.adjustments(has_targets, repeats))

    def adjustments(self, has_targets: bool = False, repeats: str | None = None) -> Adjustments:
        flags = {
            "impls": self.impl,
            "store.name": self.store,
            "dataset.graph": self.graph and str(self.graph),
            "dataset.undirected": self.undirected or None,
            "load.duration": options.duration("--duration", self.duration),
            "load.warmup": options.duration("--warmup", self.warmup),
            "repeats": options.whole("--repeats", repeats),
            "seed": self.seed,
        }
        return Adjustments(
            for_outside=has_targets,
            assignments=self.assignments or (),
            flags={key: value for key, value in flags.items() if value is not None},
            users=options.whole("--users", self.users),
            rate=options.amount("--rate", self.rate),
        )


@dataclass(frozen=True)
class TargetFlags(ConnectionFlags):
    urls: Annotated[
        list[str] | None, typer.Option("--target", metavar="URL", help="Your own service as a contender. Repeatable.")
    ] = None
    reset: Reset = None

    def external(self) -> ExternalTargets:
        if self.reset is not None and not self.urls:
            raise InputError("--reset empties a --target, and there is none")
        return ExternalTargets([self.target(url) for url in self.urls or ()], self.reset)
