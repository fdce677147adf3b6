from pathlib import Path
from typing import Annotated

import typer

from fanbench.cli import options
from fanbench.cli.running import conclude, run_workload
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.load.target import Target
from fanbench.model.errors import InputError
from fanbench.runner.outside import Outside
from fanbench.systems.registry import SYSTEMS

EXAMPLE = "fanbench run feed/celebrity-burst --impl push,hybrid --users 20k --set workers=2"


def command(
    workload: Annotated[str, typer.Argument(help="A TOML file, or a bundled name such as feed/steady.")],
    impl: Annotated[str | None, typer.Option(metavar="A,B", help="Implementations. Default: the workload's.")] = None,
    store: Annotated[str | None, typer.Option(metavar="S", help="The store, or several with commas.")] = None,
    graph: Annotated[Path | None, typer.Option(metavar="FILE", help="Your own follow graph.")] = None,
    undirected: Annotated[bool, typer.Option("--undirected", help="Each row of --graph goes both ways.")] = False,
    users: Annotated[str | None, typer.Option(metavar="N", help="Scale the dataset, celebrities included.")] = None,
    rate: Annotated[str | None, typer.Option(metavar="N", help="Operations a second in all; scales the mix.")] = None,
    duration: Annotated[str | None, typer.Option(metavar="D", help="Of each trial; events keep their place.")] = None,
    warmup: Annotated[str | None, typer.Option(metavar="D", help="Unmeasured load before each trial.")] = None,
    repeats: Annotated[str | None, typer.Option(metavar="N", help="Trials of each contender.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Fixes the dataset and the trace.")] = None,
    assignments: options.Assignments = None,
    targets: Annotated[
        list[str] | None, typer.Option("--target", metavar="URL", help="Your own service as a contender. Repeatable.")
    ] = None,
    reset: Annotated[str | None, typer.Option(metavar="COMMAND", help="Empties the target before each trial.")] = None,
    insecure: options.Insecure = False,
    enforce: options.Enforce = False,
    out: options.Out = None,
    as_json: options.AsJson = False,
) -> None:
    """Run a workload on each contender, check the answers and compare them."""
    flags = {
        "impls": impl,
        "store.name": store,
        "dataset.graph": graph and str(graph),
        "dataset.undirected": undirected or None,
        "load.duration": options.duration("--duration", duration),
        "load.warmup": options.duration("--warmup", warmup),
        "repeats": options.whole("--repeats", repeats),
        "seed": seed,
    }
    if reset is not None and not targets:
        raise InputError("--reset empties a --target, and there is none")
    outside = Outside([Target.parse(url, verify=not insecure) for url in targets or ()], reset)
    adjustments = Adjustments(
        for_outside=bool(targets),
        assignments=assignments or (),
        flags={key: value for key, value in flags.items() if value is not None},
        users=options.whole("--users", users),
        rate=options.amount("--rate", rate),
    )
    resolved = resolve_workload(workload, SYSTEMS, adjustments)
    conclude(run_workload(resolved, out, outside=outside), as_json, enforce)
