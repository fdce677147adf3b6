"""What the commands that make a run have in common."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import typer

from fanbench.analysis.capacity.seeded_search import search_trials
from fanbench.analysis.comparison import was_still_warming_up
from fanbench.analysis.conclusion.conclude import conclusion_of
from fanbench.analysis.failures import failure_of, is_mostly_not_ok
from fanbench.archive.folder import DASHBOARD, is_unfinished, refuse_if_used
from fanbench.cli.command_line import repeat_command
from fanbench.cli.exits import Exit
from fanbench.cli.pages import check_page, print_page_path, write_dashboard, write_markdown
from fanbench.cli.progress import ProgressBars
from fanbench.cli.strategies import system_for
from fanbench.cli.terminal import console, print_comparison, print_conclusion, print_json
from fanbench.core.errors import InputError
from fanbench.core.summary import EXTERNAL, Summary
from fanbench.core.workload import Workload
from fanbench.core.write_errors import WriteError
from fanbench.exports.conclusion_markdown import runs_as_markdown
from fanbench.inputs.machine_size import sized
from fanbench.runner.config import Result, RunConfig
from fanbench.runner.run import execute
from fanbench_impls.registry import PROVIDERS


class RunEnded(typer.Exit):
    """Ends a command that has saved a run. The Python interface learns the run's folder from it."""

    def __init__(self, folder: Path, status: Exit) -> None:
        super().__init__(status)
        self.folder = folder


def config_of(workload: Workload, out: Path | None, resumable: bool = False, **others: Any) -> RunConfig:
    """Checks that `out` can be used. `others` are further fields of the configuration."""
    if out is not None and resumable and is_unfinished(out):
        check_page(out / DASHBOARD)
    else:
        refuse_if_used(out)
    if others.get("counts_only"):
        # Counts must be the same on every machine, and the number of shards moves them.
        workload = sized(workload, cores=1, rate=0)
    return RunConfig(
        workload=workload,
        system=system_for(workload.system, workload.impls),
        provider=PROVIDERS.get(workload.system),
        command=repeat_command(),
        out=out,
        resumable=resumable,
        **others,
    )


def check_modes(workload: Workload, enforce: bool, counts: bool, has_targets: bool) -> None:
    if counts and (has_targets or workload.system not in PROVIDERS):
        raise InputError("--counts sets the service's clock, which it cannot do for a service of your own")
    if counts and enforce:
        raise InputError("--enforce judges timings, and --counts takes none; use `fanbench compare` on the counts")
    if enforce and not workload.limits:
        raise InputError(
            f"--enforce has nothing to assert: {workload.name} has no [limits]; "
            "add one, such as --set limits.latency.p99=50ms"
        )


def run_with_progress(config: RunConfig) -> Result:
    with ProgressBars() as bars:
        return execute(config, bars)


def has_trials_to_resume(summary: Summary) -> bool:
    return not summary.complete and bool([*summary.trials, *search_trials(summary)])


def say_how_to_resume(folder: Path) -> None:
    console(stderr=True).print(f"To go on, run the same command with --out {shlex.quote(str(folder))}", soft_wrap=True)


@contextmanager
def saving_after(stopped_by: BaseException | None) -> Iterator[None]:
    """A full disk that stopped a run fails the later writes too. The error to report is the first."""
    try:
        yield
    except WriteError:
        if isinstance(stopped_by, Exception):
            raise stopped_by from None
        raise


def conclude(result: Result, as_json: bool, enforce_limits: bool = False, markdown: Path | None = None) -> NoReturn:
    """Prints a run's results, writes its page and exits."""
    summary, page = result.run.summary, result.folder / DASHBOARD
    out = console(stderr=as_json)
    if summary.trials:
        print_comparison(summary, out, result.run.manifest.workload)
    with saving_after(result.stopped_by):
        write_dashboard([result.run], page)
        if markdown:
            write_markdown(markdown, runs_as_markdown([result.run]))
    if summary.trials:
        print_page_path(page, out)
        print_conclusion((summary.conclusion or conclusion_of(result.run)).text, out)
    finish(result, summary if as_json else None, exit_for(summary, enforce_limits))


def finish(result: Result, json_document: object | None, status: Exit) -> NoReturn:
    if isinstance(result.stopped_by, Exception):
        raise result.stopped_by
    if json_document is not None:
        print_json(json_document)
    raise RunEnded(result.folder, status if result.stopped_by is None else Exit.INTERRUPTED)


def exit_for(summary: Summary, enforce_limits: bool) -> Exit:
    """An invalid trial says nothing about limits, but a contender's failure stands whatever else happened."""
    # A reference implementation is overloaded on purpose at times, and that is a finding.
    down = any(trial.store == EXTERNAL and is_mostly_not_ok(trial) for trial in summary.trials)
    if down or failure_of([*summary.trials, *search_trials(summary)]):
        return Exit.FAILED
    valid = [trial for trial in summary.trials if trial.verdict == "valid"]
    if enforce_limits:
        valid = [trial for trial in valid if not was_still_warming_up(trial)]
    if enforce_limits and any(not limit.met for trial in valid for limit in trial.limits):
        return Exit.FAILED
    return Exit.DONE if len(valid) == len(summary.trials) else Exit.INVALID
