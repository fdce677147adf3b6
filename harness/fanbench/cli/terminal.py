"""Results on the terminal. Users' text is never read as markup."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from fanbench.analysis.comparison import Rank, trials_by_contender, verdict_of
from fanbench.analysis.findings import findings
from fanbench.analysis.network import measured_round_trip_ms
from fanbench.analysis.notes import notes_of
from fanbench.analysis.ranks import ranks_of
from fanbench.analysis.sweeps import rankings
from fanbench.archive.folder import as_json
from fanbench.core.printable import printable
from fanbench.core.summary import Summary, Trial
from fanbench.core.units import format_number

VERDICT_STYLES = {"valid": "green", "invalid": "yellow", "wrong": "bold red"}
_WIDEST_INTERVAL = 100
_WIDTH_WHEN_PIPED = 140


class _PrintableConsole(Console):
    def render(self, renderable: RenderableType, options: ConsoleOptions | None = None) -> Iterable[Segment]:
        """Styles and cursor movements travel beside the text, so every escape within it is a user's."""
        for segment in super().render(renderable, options):
            yield segment if segment.control else Segment(printable(segment.text, lines=True), segment.style)


def console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _WIDTH_WHEN_PIPED
    return _PrintableConsole(file=stream, markup=False, emoji=False, highlight=False, width=width)


def print_json(document: object) -> None:
    sys.stdout.buffer.write(as_json(document))
    sys.stdout.flush()


def figures_table(labels: Sequence[str], figures: Iterable[str], title: str = "") -> Table:
    """The arguments are the headings of the columns: first those of text, then those of numbers."""
    table = Table(*labels, box=box.SIMPLE_HEAD, title=Text(title) or None, title_justify="left", title_style="bold")
    for heading in figures:
        table.add_column(Text(heading), justify="right", overflow="fold")
    return table


def print_labelled(label: str, text: str, out: Console, style: str = "bold") -> None:
    out.print(Text.assemble((f"{label}: ", style), text))


def print_comparison(summary: Summary, out: Console) -> None:
    for place, part in rankings(summary).items():
        if part.trials:
            out.print(_contenders_table(part, " at ".join(filter(None, [summary.name, place]))))
    if len(summary.trials) == 1 and len(summary.trials[0].operations) > 1 and not summary.counts_only:
        out.print(_operations_table(summary.trials[0]))
    for finding in findings(summary):
        print_labelled(finding.topic, finding.text, out, "bold red" if finding.tone == "alarm" else "bold")
    print_warnings([note.text for note in notes_of(summary) if note.level == "warning"], out)


def print_warnings(warnings: Sequence[str], out: Console) -> None:
    for text in warnings:
        print_labelled("Warning", text, out, "yellow")


def _contenders_table(summary: Summary, title: str) -> Table:
    groups = trials_by_contender(summary)
    table = figures_table([""], groups, title)
    verdicts = [verdict_of(trials) for trials in groups.values()]
    table.add_row("verdict", *(Text(verdict, VERDICT_STYLES[verdict]) for verdict in verdicts))
    for outcome in ("scheduled", "ok", "failed", "timed_out", "dropped"):
        counts = [sum(getattr(trial.requests, outcome) for trial in trials) for trials in groups.values()]
        if any(counts) or outcome == "ok":
            table.add_row(f"requests {outcome.replace('_', ' ')}", *(f"{count:,}" for count in counts))
    for metric in summary.metrics:
        row = ranks_of(summary, metric)
        if any(ranked.estimate for ranked in row):
            table.add_row(Text(metric.label + (f" ({metric.unit})" if metric.unit else "")), *map(_cell, row))
    if any(round_trips := list(map(measured_round_trip_ms, groups.values()))):
        table.add_row("store round trip (ms)", *(format_number(each) if each else "-" for each in round_trips))
    lags = [max(trial.lag_ms.p99 or 0 for trial in trials) for trials in groups.values()]
    if not summary.counts_only:
        table.add_row("generator lag p99, worst (ms)", *map(format_number, lags))
    return table


def _operations_table(trial: Trial) -> Table:
    table = figures_table(["operation"], ["scheduled", "ok", "p50 (ms)", "p99 (ms)"])
    for name, each in trial.operations.items():
        latencies = (format_number(value or 0) for value in (each.latency_ms.p50, each.latency_ms.p99))
        table.add_row(Text(name), f"{each.requests.scheduled:,}", f"{each.requests.ok:,}", *latencies)
    return table


def _cell(ranked: Rank) -> Text:
    found = ranked.estimate
    if found is None:
        return Text("-")
    cell = Text("≥" * ranked.lower_bound + format_number(found.value), "bold" if ranked.rank == 1 else "")
    if found.low is not None and found.high is not None and format_number(found.low) != format_number(found.high):
        is_too_wide = found.high > _WIDEST_INTERVAL * found.value > 0
        interval = "too scattered" if is_too_wide else f"{format_number(found.low)} to {format_number(found.high)}"
        cell.append(f" ({interval})", "dim not bold")
    return cell
