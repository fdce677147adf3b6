from typing import Annotated

import typer
from msgspec.structs import replace

from fanbench.cli import options
from fanbench.cli.running import conclude, config_of, run_with_progress
from fanbench.cli.terminal import console
from fanbench.core.errors import ServiceMissing
from fanbench.core.summary import Note
from fanbench.core.workload import Store
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.systems.registry import SYSTEMS

EXAMPLE = "fanbench demo --out my-first-run"


def command(
    budget: Annotated[str | None, typer.Option(metavar="D", help="Add repeats for this long. Default: 3m.")] = None,
    assignments: options.Assignments = None,
    out: options.Out = None,
    as_json: options.AsJson = False,
) -> None:
    """Compare push, pull, hybrid and grouped fan-out as celebrities post. Takes about three minutes."""
    workload = resolve_workload("feed/demo", SYSTEMS, Adjustments(assignments or ()))
    budget_s = options.budget(budget)
    try:
        result = run_with_progress(config_of(workload, out, budget_s=budget_s))
    except ServiceMissing as error:
        text = "No Redis could be had, so the demo runs on the memory store."
        console(stderr=True).print(f"{text} The cause: {error}.", style="yellow", soft_wrap=True)
        workload = replace(workload, store=Store("memory"))
        result = run_with_progress(config_of(workload, out, budget_s=budget_s, notes=[Note(text, "warning")]))
    conclude(result, as_json)
