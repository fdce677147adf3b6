"""Results on the terminal. Users' text is never read as markup."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console, ConsoleOptions, RenderableType
from rich.padding import Padding
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from fanbench.analysis.comparison import Rank, trials_by_contender, verdict_of
from fanbench.analysis.cut_offs import without_cut_offs
from fanbench.analysis.findings import findings
from fanbench.analysis.names import with_plain_names
from fanbench.analysis.network import measured_round_trip_ms
from fanbench.analysis.notes import warnings_of
from fanbench.analysis.overload import OVERLOADED, any_overloaded
from fanbench.analysis.overload_wording import HEADINGS, describe_ranking, how_found, overload_headline, sustained_row
from fanbench.analysis.ranks import ranks_of
from fanbench.analysis.replies import FAILED_CHECKS, failed_checks
from fanbench.analysis.reply_alarms import reply_alarms
from fanbench.analysis.sustained import sustained_of
from fanbench.analysis.sweeps import rankings
from fanbench.archive.folder import as_json
from fanbench.cli.operation_tables import operation_tables
from fanbench.cli.tables import figures_table
from fanbench.core.printable import printable
from fanbench.core.summary import EXTERNAL, Summary, Sustained
from fanbench.core.units import format_number

VERDICT_STYLES = {"valid": "", "invalid": "yellow", "wrong": "bold red"}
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


def print_labelled(label: str, text: str, out: Console, style: str = "bold") -> None:
    out.print(Text.assemble((f"{label}: ", style), text))


def print_conclusion(text: str, out: Console, label: str = "Conclusion") -> None:
    """It is one line when piped, so that `tail -1` gets all of it."""
    out.print()
    out.print(Text(f"{label}: {text}", "bold"), soft_wrap=not out.is_terminal)


def print_comparison(summary: Summary, out: Console, workload: Mapping[str, Any]) -> None:
    """`workload` is the manifest's, which says what statuses were expected."""
    summary = with_plain_names(summary)
    for alarm in reply_alarms(summary, workload):
        print_labelled(alarm.topic, alarm.text, out, "bold red")
        for detail in alarm.details:
            out.print(Padding(Text(detail), (0, 0, 0, 2), expand=False))
        out.print()
    sustained = sustained_of(summary)
    if any_overloaded(summary.trials):
        print_labelled("Overloaded", overload_headline(summary, sustained), out, "bold red")
    shown = without_cut_offs(summary)
    for place, part in rankings(shown).items():
        if part.trials:
            out.print(_contenders_table(part, " at ".join(filter(None, [summary.name, place]))))
    print_targets(summary, out)
    for each in () if summary.counts_only else operation_tables(shown):
        out.print(each)
    for finding in findings(summary):
        print_labelled(finding.topic, finding.text, out, "bold red" if finding.tone == "alarm" else "bold")
    print_warnings(warnings_of(summary), out)
    if sustained:
        _print_sustained(summary, sustained, out)


def print_targets(summary: Summary, out: Console) -> None:
    """The one target of a run is in its command line, but "target 1" and "target 2" need telling apart."""
    urls: dict[str, str] = {}
    for part in rankings(summary).values():
        own = [trial for trial in part.trials if trial.store == EXTERNAL and "url" in trial.settings]
        urls |= {trial.contender: trial.settings["url"] for trial in own if len(part.contenders) > 1}
    if urls:
        out.print("".join(f"{label} is {url}\n" for label, url in urls.items()))


def _print_sustained(summary: Summary, sustained: Sequence[Sustained], out: Console) -> None:
    table = figures_table([""], HEADINGS, "Sustained rates")
    for each in sustained:
        table.add_row(Text(each.contender), *map(Text, sustained_row(each)))
    out.print()
    out.print(table)
    out.print(how_found(summary, sustained))
    for each in sustained:
        if each.text:
            print_labelled(each.contender, each.text, out)
    if ranking := describe_ranking(sustained):
        print_labelled("Ranking", ranking, out)


def print_warnings(warnings: Sequence[str], out: Console) -> None:
    for text in warnings:
        print_labelled("Warning", text, out, "yellow")


def _contenders_table(summary: Summary, title: str) -> Table:
    groups = trials_by_contender(summary)
    table = figures_table([""], groups, title)
    verdicts = [verdict_of(trials) for trials in groups.values()]
    table.add_row("verdict", *(Text(verdict, VERDICT_STYLES[verdict]) for verdict in verdicts))
    if any(failed := [sum(each.count_failed for each in failed_checks(own)) for own in groups.values()]):
        table.add_row(FAILED_CHECKS, *(Text(f"{count:,}", "bold red" if count else "") for count in failed))
    if any_overloaded(summary.trials):
        table.add_row("load", *(Text(OVERLOADED, "yellow") if any_overloaded(own) else "-" for own in groups.values()))
    for outcome in ("scheduled", "ok", "failed", "timed_out", "dropped"):
        counts = [sum(getattr(trial.requests, outcome) for trial in trials) for trials in groups.values()]
        if any(counts) or outcome == "ok":
            table.add_row(f"requests {outcome.replace('_', ' ')}", *(f"{count:,}" for count in counts))
    if any(skipped := [sum(trial.skipped for trial in trials) for trials in groups.values()]):
        table.add_row("  after a step that was not ok", *(f"{count:,}" for count in skipped))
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


def _cell(ranked: Rank) -> Text:
    found = ranked.estimate
    if found is None:
        return Text(OVERLOADED if ranked.unranked_because == OVERLOADED else "-")
    cell = Text("≥" * ranked.lower_bound + format_number(found.value), "bold" if ranked.rank == 1 else "")
    if found.low is not None and found.high is not None and format_number(found.low) != format_number(found.high):
        is_too_wide = found.high > _WIDEST_INTERVAL * found.value > 0
        interval = "too scattered" if is_too_wide else f"{format_number(found.low)} to {format_number(found.high)}"
        cell.append(f" ({interval})", "dim not bold")
    return cell
