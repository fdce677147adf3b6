"""The flags with which commands adjust a workload, or name a service of the user's own."""

from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Annotated

import typer

from fanbench.cli import options
from fanbench.cli.connection_flags import ConnectionFlags
from fanbench.cli.strategies import declarations
from fanbench.core.errors import InputError
from fanbench.core.routes import RoutesFile
from fanbench.core.workload import Workload
from fanbench.inputs.routes_file import read_routes
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.machine.watched import WatchedProcess
from fanbench.runner.deploy.command import ServeCommand
from fanbench.runner.deploy.external import ExternalTargets
from fanbench.systems.registry import SYSTEMS

Name = Annotated[str, typer.Argument(help="A TOML file, or a bundled name such as feed/steady.")]
Reset = Annotated[str | None, typer.Option(metavar="COMMAND", help="Empties the target before each trial.")]
Routes = Annotated[Path | None, typer.Option(metavar="FILE", help="Maps the contract onto your service's own routes.")]
Columns = Annotated[
    str | None, typer.Option(metavar="FOLLOWER,FOLLOWEE", help="The graph's two id columns, by name or position.")
]
Counts = Annotated[bool, typer.Option("--counts", help="Time nothing; count the work exactly, an operation at a time.")]


@dataclass(frozen=True)
class WorkloadFlags:
    impl: Annotated[
        str | None, typer.Option(metavar="A,B", help="Names, or FILE.py:CLASS for your own. Default: the workload's.")
    ] = None
    store: Annotated[str | None, typer.Option(metavar="S", help="The store, or several with commas.")] = None
    graph: Annotated[Path | None, typer.Option(metavar="FILE", help="Your own follow graph.")] = None
    undirected: Annotated[bool, typer.Option("--undirected", help="Each row of --graph goes both ways.")] = False
    columns: Columns = None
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
            "dataset.columns": self.columns,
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
            declarations=declarations,
        )


@dataclass(frozen=True)
class TargetFlags(ConnectionFlags):
    urls: Annotated[
        list[str] | None, typer.Option("--target", metavar="URL", help="Your own service as a contender. Repeatable.")
    ] = None
    serve: Annotated[
        list[str] | None,
        typer.Option(metavar="COMMAND", help="Starts your service on $PORT for each trial, and measures its cost."),
    ] = None
    pids: Annotated[
        list[int] | None,
        typer.Option("--pid", metavar="N", help="The process behind each --target, to measure its cost."),
    ] = None
    reset: Reset = None
    routes: Routes = None

    def external(self) -> ExternalTargets:
        urls, commands, pids = self.urls or [], self.serve or [], self.pids or []
        if self.reset is not None and not (urls or commands):
            raise InputError("--reset empties a --target, and there is none")
        routes = routes_of(self.routes, has_service=bool(urls or commands))
        if commands and pids:
            raise InputError("--serve starts a service and --pid names a running one; use one of the two")
        if not all(map(str.strip, commands)):
            raise InputError("--serve needs a command")
        if commands and urls and len(commands) != len(urls):
            raise InputError("give one --target for each --serve, in the same order, or none")
        if pids and len(pids) != len(urls):
            raise InputError("give one --pid for each --target, in the same order")
        targets, watched = self.targets(urls), list(map(WatchedProcess, pids))
        for one, other in permutations(watched, 2):
            if one.is_above(other.pid):
                raise InputError(f"--pid {other.pid} runs under --pid {one.pid}, whose cost would include it")
        serve = [
            ServeCommand(commands[at], Path.cwd(), target=targets[at] if targets else None)
            for at in range(len(commands))
        ]
        return ExternalTargets(targets, self.reset, serve, watched, routes)


def routes_of(path: Path | None, has_service: bool) -> RoutesFile | None:
    if path is not None and not has_service:
        raise InputError("--routes maps a service of your own; name one with --target or --serve")
    return None if path is None else read_routes(path)
