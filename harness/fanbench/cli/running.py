"""What the commands that make a run have in common."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import typer

from fanbench.archive.folder import DASHBOARD, write_whole
from fanbench.cli.exits import Exit, exit_for
from fanbench.cli.terminal import Bars, console, print_comparison, print_json
from fanbench.model.secrets import redact_url
from fanbench.model.summary import Note, Run
from fanbench.model.workload import Workload
from fanbench.runner.run import Plan, Result, execute
from fanbench.systems.registry import SYSTEMS
from fanbench_impls.registry import PROVIDERS


def repeat_command() -> str:
    """This command, less its run folder, which cannot be used twice, and less any password."""
    words = []
    arguments = iter(sys.argv[1:])
    for argument in arguments:
        if argument == "--out":
            next(arguments, None)
        elif not argument.startswith("--out="):
            words.append(redact_url(argument))
    return shlex.join(["fanbench", *words])


def run_workload(workload: Workload, out: Path | None, notes: Sequence[Note] = ()) -> Result:
    system, provider = SYSTEMS[workload.system], PROVIDERS[workload.system]
    plan = Plan(workload=workload, system=system, provider=provider, command=repeat_command(), out=out, notes=notes)
    with Bars() as bars:
        return execute(plan, bars)


def write_dashboard(runs: Sequence[Run], path: Path) -> None:
    # Plotly is slow to import, and most commands draw nothing.
    from fanbench_dashboards.page import render_page

    write_whole(path, render_page(runs).encode())


def conclude(result: Result, as_json: bool, enforce_limits: bool = False) -> NoReturn:
    summary = result.run.summary
    write_dashboard([result.run], result.folder / DASHBOARD)
    out = console(stderr=as_json)
    if summary.trials:
        print_comparison(summary, out)
        out.print(f"\nDashboard: {result.folder / DASHBOARD}", soft_wrap=True)
    if isinstance(result.stopped_by, Exception):
        raise result.stopped_by
    if as_json:
        print_json(summary)
    raise typer.Exit(exit_for(summary, enforce_limits) if result.stopped_by is None else Exit.INTERRUPTED)
