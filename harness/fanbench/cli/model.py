from pathlib import Path
from typing import Annotated

import typer

from fanbench.advisor.modelling import forecasts_for
from fanbench.cli import options
from fanbench.cli.advice_output import print_model
from fanbench.cli.question_flags import Calibrate, QuestionFlags
from fanbench.cli.terminal import console, print_json, print_warnings

EXAMPLE = "fanbench model --preset news-feed --celebrity 100M"


def command(
    flags: QuestionFlags,
    calibrate: Calibrate = None,
    check: Annotated[
        list[Path] | None, typer.Option(metavar="RUN", help="Give the model's error on this run. Repeatable.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Work out what each strategy would do in a feed of any size. Nothing is run."""
    found = forecasts_for(flags.inputs(), calibrate or [], check or [])
    out = console(stderr=as_json)
    out.print(f"{found.name}: every figure is modelled, none measured", style="bold")
    print_model(found.inputs, found.forecasts, found.accuracy, out)
    print_warnings(found.warnings, out)
    if as_json:
        print_json(found)
