import math
from typing import Annotated

import typer

from fanbench.analysis.regression.verdict import check_criteria
from fanbench.archive.folder import COMPARISON_PAGE
from fanbench.archive.outputs import RECORDS
from fanbench.cli import options
from fanbench.cli.comparing import EXIT_BY_VERDICT, ComparisonFlags
from fanbench.cli.connection_flags import ConnectionFlags
from fanbench.cli.exits import Exit
from fanbench.cli.progress import ProgressBars
from fanbench.cli.running import check_modes, config_of
from fanbench.cli.workload_flags import Counts, Name, Reset, Routes, WorkloadFlags, routes_of
from fanbench.core.errors import InputError
from fanbench.core.units import NS_PER_S
from fanbench.core.workload import Workload
from fanbench.runner.budget import Budget
from fanbench.runner.gate import DEFAULT_BUDGET_S, REPEATS_BEYOND_DEFAULT_BUDGET, run_gate
from fanbench.runner.gate_sides import SIDES, GateSides

EXAMPLE = "fanbench gate feed/gate --base origin/main --markdown comment.md"

_SLICE_S, _SHORTEST_SLICE_S, _LONGEST_SLICE_S = 0.05, 0.01, 60


def command(
    workload: Name,
    base: Annotated[str | None, typer.Option(metavar="GIT_REF", help="Compare the working tree with this.")] = None,
    serve: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="With --base: starts your service on $PORT, in each checkout.")
    ] = None,
    base_target: Annotated[str | None, typer.Option(metavar="URL", help="The base, already running.")] = None,
    target: Annotated[str | None, typer.Option(metavar="URL", help="The new code, already running.")] = None,
    budget: Annotated[
        str | None,
        typer.Option(metavar="D", help="The most time to reach a verdict. Default: 2m, or what six repeats take."),
    ] = None,
    turn: Annotated[
        str | None,
        typer.Option(metavar="D", help="The sides alternate in time slices this long. Default: 50ms. 0: none."),
    ] = None,
    *,
    comparison: ComparisonFlags,
    counts: Counts = False,
    flags: WorkloadFlags,
    reset: Reset = None,
    routes: Routes = None,
    connection: ConnectionFlags,
    out: options.Out = None,
) -> None:
    """Run the base and the new code side by side until it is clear whether the new one is worse. Exits as compare."""
    budget_s = options.budget(budget)
    allowed = Budget(budget_s) if budget_s else Budget(DEFAULT_BUDGET_S, REPEATS_BEYOND_DEFAULT_BUDGET)
    if [base_target, target].count(None) != (0 if base is None else 2):
        raise InputError("name the two sides: either --base GIT_REF, or both --base-target URL and --target URL")
    if serve is not None and base is None:
        raise InputError("--serve starts a service in the checkout of --base, and there is none")
    if reset is not None and not (serve or target):
        raise InputError("--reset empties a service of your own, and there is none")
    targets = connection.targets([url for url in (base_target, target) if url is not None])
    sides = GateSides(base, serve, targets, reset, routes_of(routes, has_service=bool(serve or targets)))
    resolved = flags.resolve(workload, sides.are_external)
    criteria = comparison.criteria()
    check_criteria(criteria, counts)
    check_modes(resolved, comparison.enforce, counts, sides.are_external)
    own_files = [out / name for name in (*RECORDS, *SIDES)] if out else []
    comparison.check_outputs(own_files, out and out / COMPARISON_PAGE)
    slice_s = 0 if counts else _slice_s(turn, comparison.enforce, resolved)
    config = config_of(resolved, out, counts_only=counts, slice_s=slice_s)
    with ProgressBars() as bars:
        result = run_gate(config, sides, criteria, allowed, bars)
    if isinstance(result.stopped_by, Exception):
        raise result.stopped_by
    comparison.write_outputs(result.comparison, result.runs, result.folder / COMPARISON_PAGE)
    raise typer.Exit(EXIT_BY_VERDICT[result.comparison.verdict] if result.stopped_by is None else Exit.INTERRUPTED)


def _slice_s(turn: str | None, enforce: bool, workload: Workload) -> float:
    seconds = options.duration("--turn", turn)
    if seconds and enforce:
        raise InputError("time slices give a service pauses, which help it to meet limits; --enforce needs --turn 0")
    if seconds and not _SHORTEST_SLICE_S <= seconds <= _LONGEST_SLICE_S:
        raise InputError("--turn must be 0, or from 10ms to 1m")
    return seconds if seconds is not None else 0 if enforce else _default_slice_s(workload)


def _default_slice_s(workload: Workload) -> float:
    """Each think time is to span whole pairs of slices, or the step after it would load the other side's slice."""
    common_ns = math.gcd(*(round(step.think_s * NS_PER_S) for each in workload.journeys for step in each.steps))
    if not common_ns:
        return _SLICE_S
    slice_s = common_ns / (2 * math.ceil(common_ns / (2 * _SLICE_S * NS_PER_S))) / NS_PER_S
    return slice_s if slice_s >= _SHORTEST_SLICE_S else 0
