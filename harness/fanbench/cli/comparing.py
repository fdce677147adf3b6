"""What `compare` and `gate` have in common: the criteria, and where the verdict is written."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from fanbench.analysis.profile_wording import describe_growth, profile_summary
from fanbench.analysis.regression.wording import describe_side, headline, row_of, worth_showing
from fanbench.archive.outputs import Output, check_outputs, write_output
from fanbench.cli import options
from fanbench.cli.exits import Exit
from fanbench.cli.tables import figures_table
from fanbench.cli.terminal import console, print_json
from fanbench.core.comparison import CheckVerdict, Comparison, Criteria
from fanbench.core.errors import InputError
from fanbench.core.printable import all_printable
from fanbench.core.summary import Run
from fanbench.exports import kinds
from fanbench.exports.junit import as_junit
from fanbench.exports.markdown import as_markdown

_STYLES = {"pass": "green", "improved": "green", "regressed": "bold red", "inconclusive": "yellow", "invalid": "yellow"}

EXIT_BY_VERDICT: dict[CheckVerdict, Exit] = {
    "pass": Exit.DONE,
    "regressed": Exit.FAILED,
    "invalid": Exit.INVALID,
    "inconclusive": Exit.INCONCLUSIVE,
}


@dataclass(frozen=True)
class ComparisonFlags:
    metrics: Annotated[
        list[str] | None,
        typer.Option(
            "--metric", metavar="KEY", help="In place of the default timings, such as publish.p99. Repeatable."
        ),
    ] = None
    tails: Annotated[bool, typer.Option("--tails", help="Also compare latency.p90 and latency.p99.")] = False
    noise: Annotated[
        str | None,
        typer.Option(
            metavar="N%",
            help="Ignore a change up to this. Default: 5%, or up to 10% if repeats scatter; for counts, 0.",
        ),
    ] = None
    enforce: options.Enforce = False
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a comment for a pull request.")] = None
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the before-and-after page.")] = None
    as_json: options.AsJson = False

    def criteria(self, matches: Sequence[str] = ()) -> Criteria:
        if any("=" not in match for match in matches):
            raise InputError("--match takes BASE=NEW, the names of two contenders")
        # A point of a sweep has an = in its name, inside brackets.
        pairs = [re.split(r"=(?![^(]*\))", match, maxsplit=1) for match in matches]
        return Criteria(
            metrics=self.metrics or [],
            tails=self.tails,
            noise=None if self.noise is None else options.share("--noise", self.noise),
            enforce_limits=self.enforce,
            matches={pair[0].strip(): pair[-1].strip() for pair in pairs},
        )

    def check_outputs(self, in_use: Iterable[Path], gate_page: Path | None = None) -> None:
        named = [(self.markdown, kinds.MARKDOWN), (self.junit, kinds.JUNIT)]
        named += [(page, kinds.COMPARISON_PAGE) for page in dict.fromkeys([self.html, gate_page])]
        check_outputs([Output(path, kind) for path, kind in named if path], in_use)

    def write_outputs(self, comparison: Comparison, runs: Sequence[Run], gate_page: Path | None = None) -> None:
        # The sides are named by folders and git refs.
        comparison = all_printable(comparison)
        out = console(stderr=self.as_json)
        _print(comparison, out)
        if self.markdown:
            write_output(Output(self.markdown, kinds.MARKDOWN), as_markdown(comparison).encode())
        if self.junit:
            write_output(Output(self.junit, kinds.JUNIT), as_junit(comparison))
        for page in filter(None, dict.fromkeys([gate_page, self.html])):
            # Plotly is slow to import.
            from fanbench_dashboards.before_and_after import render_comparison

            write_output(Output(page, kinds.COMPARISON_PAGE), render_comparison(comparison, *runs).encode())
            out.print(f"Page: {page}", soft_wrap=True)
        style = "bold" if comparison.verdict == "pass" and comparison.warnings else _STYLES[comparison.verdict]
        out.print(Text.assemble((comparison.verdict, style), f": {headline(comparison)}"), soft_wrap=True)
        if self.as_json:
            print_json(comparison)


def _print(comparison: Comparison, out: Console) -> None:
    title = f"{comparison.name}: {describe_side(comparison.new)} against {describe_side(comparison.base)}"
    out.print(title, style="bold", soft_wrap=True)
    checks, others = worth_showing(comparison)
    if checks:
        table = figures_table(["contender", "metric"], ["base", "new", "change", "interval"])
        table.add_column("verdict")
        plain = ("pass", "improved") if comparison.warnings else ()
        for row in map(row_of, checks):
            table.add_row(*map(Text, row[:6]), Text(row.verdict, "" if row.verdict in plain else _STYLES[row.verdict]))
        out.print(table)
    for line in filter(None, [others, comparison.method]):
        out.print(line, soft_wrap=True)
    if profile := comparison.profile:
        for line in [profile_summary(profile), *(f"  {describe_growth(each)}" for each in profile.functions)]:
            out.print(Text(line), soft_wrap=True)
    for warning in comparison.warnings:
        out.print(Text.assemble(("Warning: ", "yellow"), warning), soft_wrap=True)
