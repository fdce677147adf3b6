from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from fanbench.advisor.advice import Advice
from fanbench.advisor.prices import Prices
from fanbench.advisor.search import AdviceSearch
from fanbench.analysis.capacity.passing import BREAKDOWNS
from fanbench.archive.folder import DASHBOARD, SUMMARY
from fanbench.cli import options
from fanbench.cli.advice_output import show_advice
from fanbench.cli.command_line import repeat_command
from fanbench.cli.exits import Exit
from fanbench.cli.pages import check_markdown
from fanbench.cli.progress import ProgressBars
from fanbench.cli.question_flags import Calibrate, QuestionFlags
from fanbench.cli.running import config_of, say_how_to_resume
from fanbench.cli.terminal import console, print_json
from fanbench.core.errors import FanbenchError, InputError
from fanbench.core.units import parse_count
from fanbench.core.workload import MAX_WARMUP_S, Contender, Workload
from fanbench.exports.kinds import ADVICE_MARKDOWN
from fanbench.runner.config import RunConfig

EXAMPLE = "fanbench advise --graph follows.csv --reads 1000 --posts 50 --latency 100ms --freshness 2s --memory 2GB"

_DURATION, _WARMUP = "5s", "1s"
_LEAST_REPEATS, _MOST_REPEATS = 2, 100
_PRICES, _MOST_PRICE = Prices(), 1_000_000


@dataclass(frozen=True)
class _Flags(QuestionFlags):
    store: Annotated[str | None, typer.Option(metavar="S", help="Default: both redis and memory-log.")] = None
    duration: Annotated[
        str | None, typer.Option(metavar="D", help=f"Of each trial. Default: WORKLOAD's, or {_DURATION}.")
    ] = None


def command(
    flags: _Flags,
    *,
    repeats: Annotated[
        str | None, typer.Option(metavar="N", help="Exactly this many trials of each finalist. Default: until decided.")
    ] = None,
    budget: Annotated[
        str | None, typer.Option(metavar="D", help="The most time for trials. Default: the workload's.")
    ] = None,
    core_price: Annotated[
        str | None, typer.Option(metavar="N", help=f"Dollars a month for a core. Default: {_PRICES.core:g}.")
    ] = None,
    gb_price: Annotated[
        str | None, typer.Option(metavar="N", help=f"Dollars a month for a GB of memory. Default: {_PRICES.gb:g}.")
    ] = None,
    calibrate: Calibrate = None,
    no_trials: Annotated[bool, typer.Option("--no-trials", help="Answer from the model alone.")] = False,
    out: options.ResumableOut = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the answer for a design document.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Recommend the fan-out strategy and the deployment that meet your limits at the least cost, and try them."""
    check_markdown(markdown, out, ADVICE_MARKDOWN)
    if not flags.workload:
        flags = replace(flags, duration=flags.duration or _DURATION)
        if flags.warmup is None:
            until_steady = [f"load.max_warmup={MAX_WARMUP_S}", *(flags.assignments or ())]
            flags = replace(flags, warmup=_WARMUP, assignments=until_steady)
    exactly, budget_s = options.whole("--repeats", repeats), options.budget(budget)
    if exactly and not _LEAST_REPEATS <= exactly <= _MOST_REPEATS:
        raise InputError(f"--repeats must be from {_LEAST_REPEATS} to {_MOST_REPEATS}; --no-trials makes none")
    prices = _prices(core_price, gb_price)

    def config_of_step(workload: Workload, contenders: Sequence[Contender], folder: Path) -> RunConfig:
        return config_of(workload, folder, resumable=True, contenders=contenders)

    with ProgressBars() as bars:
        bars.show("searching the model")
        search = AdviceSearch(
            flags.inputs(),
            calibrate or [],
            repeat_command(),
            prices=prices,
            with_trials=not no_trials,
            repeats=exactly,
            budget_s=budget_s,
        )
        out = search.open(out)
        try:
            advice = search.run(config_of_step, bars)
        except (KeyboardInterrupt, FanbenchError) as error:
            if isinstance(error, KeyboardInterrupt) or any(out.glob(f"*/{SUMMARY}")):
                say_how_to_resume(out)
            raise typer.Exit(Exit.INTERRUPTED) if isinstance(error, KeyboardInterrupt) else error from None
    if not advice.complete:
        say_how_to_resume(out)
    show_advice(advice, out / DASHBOARD, markdown, console(stderr=as_json))
    if as_json:
        print_json(advice)
    raise typer.Exit(_exit_for(advice))


def _prices(core_price: str | None, gb_price: str | None) -> Prices:
    core, gb = (
        options.amount("--core-price", core_price, _MOST_PRICE),
        options.parsed("--gb-price", gb_price, parse_count),
    )
    if gb is not None and not 0 <= gb <= _MOST_PRICE:
        raise InputError(f"--gb-price must be from 0 to {_MOST_PRICE:,}")
    return Prices(core or _PRICES.core, _PRICES.gb if gb is None else gb)


def _exit_for(advice: Advice) -> Exit:
    """Equivalent and undecided are successful answers, and so is the finding that nothing meets the limits."""
    trials = advice.trials
    if trials and any(each.wrong or BREAKDOWNS.keys() & each.causes for each in trials.tried):
        return Exit.FAILED
    is_unmeasured = trials and not (
        any(each.trials for each in trials.tried) if trials.stand_in else advice.basis == "measured"
    )
    return Exit.INVALID if is_unmeasured or not advice.complete else Exit.DONE
