from pathlib import Path
from typing import Annotated

import typer

from fanbench.advisor.advice import Advice
from fanbench.advisor.spreadsheet import advice_as_csv
from fanbench.archive.folder import ADVICE, SUMMARY, folder_of, read_document, slug
from fanbench.archive.outputs import Output, check_outputs, write_output
from fanbench.cli.exits import Exit
from fanbench.cli.saved import read_saved
from fanbench.cli.terminal import console
from fanbench.core.errors import InputError
from fanbench.exports.formats import KINDS, SUFFIXES, Format, exported, logged_trials
from fanbench.exports.hlog import tags_of

EXAMPLE = "fanbench export results/after --format csv --out after.csv"


def command(
    saved: Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a run or of advice, or a pyperf file.")],
    kind: Annotated[Format, typer.Option("--format", case_sensitive=False)],
    out: Annotated[Path, typer.Option(metavar="PATH", help="A file, or a folder to put one in.")],
) -> None:
    """Write a saved run for another tool. What cannot be trusted is marked in CSV, and left out of the others."""
    if (folder := folder_of(saved)).is_dir() and (folder / ADVICE).exists():
        if kind is Format.csv:
            _export_advice(read_document(folder / ADVICE, Advice), out)
            return
        # The reserve is tried only if no finalist passed. Release 0.1 had a folder for each repeat.
        steps = [folder / step for step in ("reserve", "final", "final-1") if (folder / step / SUMMARY).exists()]
        if not steps:
            raise InputError(f"{saved} is advice without trials, so it has no measurements for {kind}; use csv")
        saved = steps[0]
    run = read_saved(saved)
    if run.summary.counts_only and kind in (Format.pyperf, Format.hlog):
        raise InputError(f"{saved} was made with --counts, so it has no timings for {kind}; use csv or bencher")
    if out.is_dir():
        out /= f"{slug(run.summary.name)}.{SUFFIXES.get(kind, kind)}"
    output = Output(out, KINDS[kind])
    check_outputs([output], filter(Path.is_file, [saved]))
    content, left_out = exported(run, folder_of(saved), kind)
    terminal = console(stderr=True)
    for what in dict.fromkeys(left_out):
        terminal.print(f"Left out: {what}", soft_wrap=True)
    if content is None:
        terminal.print(f"{saved} has nothing valid to write as {kind}.", soft_wrap=True)
        raise typer.Exit(Exit.INVALID)
    write_output(output, content)
    terminal.print(f"Written: {out}", soft_wrap=True)
    if kind is Format.hlog and (tags := tags_of(logged_trials(run))):
        terminal.print(f"Tags, one for each trial: {' '.join(tags)}", soft_wrap=True)
        terminal.print(f"Java's HistogramLogProcessor reads one at a time, as with -tag {tags[0]}", soft_wrap=True)


def _export_advice(advice: Advice, out: Path) -> None:
    path = out / f"advice-{slug(advice.name)}.csv" if out.is_dir() else out
    write_output(Output(path, KINDS[Format.csv]), advice_as_csv(advice))
    console(stderr=True).print(f"Written: {path}", soft_wrap=True)
