from dataclasses import dataclass
from typing import Annotated

import typer
from msgspec.structs import replace

from fanbench.analysis.capacity.findings import capacities_of
from fanbench.analysis.capacity.passing import BREAKDOWNS, TOO_RARE
from fanbench.archive.folder import CAPACITY, DASHBOARD, write_whole
from fanbench.archive.folder import as_json as encoded
from fanbench.cli import options
from fanbench.cli.capacity_output import show_capacities
from fanbench.cli.exits import Exit
from fanbench.cli.pages import check_markdown
from fanbench.cli.progress import ProgressBars
from fanbench.cli.running import config_of, finish, saving_after, say_how_to_resume
from fanbench.cli.terminal import console
from fanbench.cli.worker_flags import WorkerFlags
from fanbench.cli.workload_flags import Name, TargetFlags, WorkloadFlags
from fanbench.core.capacity import WRONG, Capacities
from fanbench.runner.capacity import find_capacity
from fanbench.runner.capacity_scope import scope_of, with_starting_rate
from fanbench.systems.registry import SYSTEMS

EXAMPLE = "fanbench capacity feed/steady --impl push,pull --duration 10s"


@dataclass(frozen=True)
class _Flags(WorkloadFlags):
    rate: Annotated[str | None, typer.Option(metavar="N", help="Where to start. Default: the workload's.")] = None


def command(
    workload: Name,
    *,
    flags: _Flags,
    min_rate: Annotated[str | None, typer.Option(metavar="N", help="Default: a 16th of the start.")] = None,
    max_rate: Annotated[str | None, typer.Option(metavar="N", help="Default: 256 times the start.")] = None,
    precision: Annotated[str, typer.Option(metavar="P", help="The step between rates near the capacity.")] = "10%",
    repeats: Annotated[
        str | None, typer.Option(metavar="N", help="Exactly this many searches for each. Default: until decided.")
    ] = None,
    budget: Annotated[
        str | None, typer.Option(metavar="D", help="The most time to take. Default: the workload's.")
    ] = None,
    targets: TargetFlags,
    workers: WorkerFlags,
    out: options.ResumableOut = None,
    markdown: options.Markdown = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the highest rate at which each contender meets the workload's limits with a steady backlog."""
    check_markdown(markdown, out)
    external = targets.external()
    resolved = flags.resolve(workload, bool(external.services()), repeats)
    if (budget_s := options.budget(budget)) and not repeats:
        resolved = replace(resolved, repeats=None)
    least, most = options.amount("--min-rate", min_rate), options.amount("--max-rate", max_rate)
    scope = scope_of(resolved, SYSTEMS[resolved.system], least, most, options.share("--precision", precision))
    resolved = with_starting_rate(resolved, scope)
    config = config_of(
        resolved, out, resumable=True, external=external, worker_config=workers.config(), budget_s=budget_s
    )
    with ProgressBars() as bars:
        result = find_capacity(config, scope, bars)
    found = capacities_of(result.run, scope)
    if not found.complete and result.run.summary.trials:
        say_how_to_resume(result.folder)
    with saving_after(result.stopped_by):
        write_whole(result.folder / CAPACITY, encoded(found))
        show_capacities(found, result.run, result.folder / DASHBOARD, markdown, console(stderr=as_json))
    finish(result, found if as_json else None, _exit_for(found))


def _exit_for(found: Capacities) -> Exit:
    causes = {cause for each in found.contenders for step in each.curve for cause in step.causes}
    if causes & {WRONG, *BREAKDOWNS} or any(each.always_fails_checks for each in found.contenders):
        return Exit.FAILED
    unmeasured = any(
        all(step.invalid == step.trials for step in each.curve) or (each.binds == TOO_RARE and not each.capacity_per_s)
        for each in found.contenders
    )
    return Exit.INVALID if unmeasured or not found.complete else Exit.DONE
