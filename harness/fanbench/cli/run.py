from typing import Annotated

import typer
from msgspec.structs import replace

from fanbench.cli import options
from fanbench.cli.pages import check_markdown
from fanbench.cli.running import (
    check_modes,
    conclude,
    config_of,
    has_trials_to_resume,
    run_with_progress,
    say_how_to_resume,
)
from fanbench.cli.worker_flags import WorkerFlags
from fanbench.cli.workload_flags import Counts, Name, TargetFlags, WorkloadFlags

EXAMPLE = "fanbench run feed/celebrity-burst --impl push,hybrid --users 20k --set workers=2"


def command(
    workload: Name,
    *,
    flags: WorkloadFlags,
    repeats: Annotated[
        str | None, typer.Option(metavar="N", help="Exactly this many trials of each. Default: until decided.")
    ] = None,
    budget: Annotated[
        str | None, typer.Option(metavar="D", help="Add repeats for at most this long. Default: 20m, 3 to 10 repeats.")
    ] = None,
    targets: TargetFlags,
    counts: Counts = False,
    enforce: options.Enforce = False,
    workers: WorkerFlags,
    out: options.ResumableOut = None,
    markdown: options.Markdown = None,
    as_json: options.AsJson = False,
) -> None:
    """Run a workload on each contender, check the answers and compare them."""
    check_markdown(markdown, out)
    external = targets.external()
    resolved = flags.resolve(workload, bool(external.services()), repeats or ("1" if counts else None))
    if (budget_s := options.budget(budget)) and not (repeats or counts):
        resolved = replace(resolved, repeats=None)
    check_modes(resolved, enforce, counts, bool(external.services()))
    others = {"external": external, "counts_only": counts, "worker_config": workers.config(), "budget_s": budget_s}
    result = run_with_progress(config_of(resolved, out, True, **others))
    if has_trials_to_resume(result.run.summary):
        say_how_to_resume(result.folder)
    conclude(result, as_json, enforce, markdown)
