from pathlib import Path
from typing import Annotated

import typer

from fanbench.analysis.trend_wording import MOST_LISTED, as_document, conclusion, findings_of
from fanbench.analysis.trends import trends_of
from fanbench.archive.outputs import Output, check_outputs, write_output
from fanbench.cli import options
from fanbench.cli.saved import read_saved, runs_under
from fanbench.cli.terminal import console, print_conclusion, print_json, print_labelled
from fanbench.core.errors import InputError
from fanbench.exports.kinds import TREND_PAGE

EXAMPLE = "fanbench trend results --metric read_feed.p99 --out trend.html"

MOST_RUNS = 5_000


def command(
    paths: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Runs, pyperf files, or folders of runs.")],
    metrics: Annotated[
        list[str] | None, typer.Option("--metric", metavar="KEY", help="In place of the usual ones. Repeatable.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page.")] = Path("trend.html"),
    as_json: options.AsJson = False,
) -> None:
    """Draw many saved runs in the order of their commits, and find the change points."""
    page = Output(out, TREND_PAGE)
    check_outputs([page])
    found = {run.resolve(): run for path in paths for run in runs_under(path)}.values()
    if len(found) > MOST_RUNS:
        raise InputError(f"these are {len(found):,} runs, and a page takes up to {MOST_RUNS:,}; name fewer")
    trends = trends_of(((str(path), read_saved(path)) for path in found), metrics or ())
    # Plotly is slow to import.
    from fanbench_dashboards.trend_page import render_trends

    write_output(page, render_trends(trends).encode())
    terminal, changes = console(stderr=as_json), findings_of(trends)
    for each in changes[:MOST_LISTED]:
        print_labelled(each.topic, each.text, terminal, "bold red" if each.tone == "alarm" else "bold")
    if len(changes) > MOST_LISTED:
        terminal.print(f"The page has {len(changes) - MOST_LISTED:,} more.")
    for trend in trends:
        terminal.print(f"{trend.name}: {len(trend.points):,} run{'s' * (len(trend.points) > 1)}")
    terminal.print(f"Page: {out}", soft_wrap=True)
    print_conclusion(conclusion(trends), terminal)
    if as_json:
        print_json(as_document(trends))
