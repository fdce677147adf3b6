"""Progress and results on the terminal. Users' text is never read as markup."""

import sys
from collections.abc import Sequence
from typing import Self

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from fanbench.analysis.comparison import Standing, standings, trials_by_contender, verdict_of
from fanbench.analysis.findings import cautions, findings
from fanbench.analysis.sweeps import fields
from fanbench.archive.folder import as_json
from fanbench.model.summary import Summary, Trial
from fanbench.model.units import format_duration, format_number, format_quantity

_VERDICT_STYLES = {"valid": "green", "invalid": "yellow", "wrong": "bold red"}
_VAGUE = 100
_WIDTH_WHEN_PIPED = 140


def console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _WIDTH_WHEN_PIPED
    return Console(file=stream, markup=False, emoji=False, highlight=False, width=width)


def print_json(document: object) -> None:
    sys.stdout.buffer.write(as_json(document))
    sys.stdout.flush()


class Bars:
    """Drawn only when told of progress: a thread of its own would take time from what is measured."""

    def __init__(self) -> None:
        self._console = console(stderr=True)
        columns = (BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
        self._bars = Progress(
            *columns,
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )
        self._run = self._bars.add_task("", total=None)
        self._step = self._bars.add_task("", total=1)
        self._done = 0
        self._planned: int | None = None
        self._shown = ("", 0)

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def announce(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def planned(self, trials: int | None, each_s: float) -> None:
        """None where it is not known how many there will be."""
        counted = "Trials" if trials is None else f"{trials} {'trial' if trials == 1 else 'trials'}"
        self.announce(f"{counted} of {format_duration(each_s)}")
        self._done, self._planned = 0, trials
        self._count_trials()

    def show(self, what: str, fraction: float = 0) -> None:
        if self._shown != (shown := (what, int(fraction * 24))):
            self._shown = shown
            self._bars.update(self._step, description=what, completed=fraction, refresh=True)

    def finished(self, trial: Trial, to_be_repeated: bool) -> None:
        self._done += not to_be_repeated
        self._count_trials()
        self._bars.reset(self._step)
        p99 = "" if trial.latency_ms.p99 is None else f", p99 {format_quantity(trial.latency_ms.p99, 'ms')}"
        line = Text.assemble(
            f"[{self._done}/{self._planned or '?'}] {trial.contender}, repeat {trial.repeat + 1}: ",
            (trial.verdict, _VERDICT_STYLES[trial.verdict]),
            f"; {trial.requests.ok:,} of {trial.requests.scheduled:,} ok{p99}",
            f"; {trial.reasons[0]}" if trial.reasons else "",
            "; trying once more" if to_be_repeated else "",
        )
        self._console.print(line, soft_wrap=True)

    def paired(self, trials: Sequence[Trial]) -> None:
        sides = []
        for trial in trials:
            figures = {"p50": trial.latency_ms.p50, "CPU": trial.metrics.get("cpu")}
            known = [f"{name} {format_quantity(value, 'ms')}" for name, value in figures.items() if value is not None]
            sides.append(", ".join([trial.verdict, *known, *trial.reasons[:1]]))
        self.announce(f"{trials[1].contender}, repeat {trials[1].repeat + 1}: base {sides[0]}; new {sides[1]}")

    def _count_trials(self) -> None:
        description = f"{self._done} of {self._planned or '?'} trials"
        self._bars.update(self._run, total=self._planned, completed=self._done, description=description)


def print_comparison(summary: Summary, out: Console) -> None:
    for place, part in fields(summary).items():
        if part.trials:
            out.print(_standings_table(part, " at ".join(filter(None, [summary.name, place]))))
    if len(summary.trials) == 1 and len(summary.trials[0].operations) > 1 and not summary.counts_only:
        out.print(_operations_table(summary.trials[0]))
    for finding in findings(summary):
        out.print(
            Text.assemble((f"{finding.topic}: ", "bold red" if finding.tone == "alarm" else "bold"), finding.text)
        )
    print_warnings([note.text for note in cautions(summary) if note.level == "warning"], out)


def print_warnings(warnings: Sequence[str], out: Console) -> None:
    for text in warnings:
        out.print(Text.assemble(("Warning: ", "yellow"), text))


def _standings_table(summary: Summary, title: str) -> Table:
    groups = trials_by_contender(summary)
    table = Table(box=box.SIMPLE_HEAD, title=Text(title), title_justify="left", title_style="bold")
    table.add_column("")
    for label in groups:
        table.add_column(Text(label), justify="right", overflow="fold")
    verdicts = [verdict_of(trials) for trials in groups.values()]
    table.add_row("verdict", *(Text(verdict, _VERDICT_STYLES[verdict]) for verdict in verdicts))
    for outcome in ("scheduled", "ok", "failed", "timed_out", "dropped"):
        counts = [sum(getattr(trial.requests, outcome) for trial in trials) for trials in groups.values()]
        if any(counts) or outcome == "ok":
            table.add_row(f"requests {outcome.replace('_', ' ')}", *(f"{count:,}" for count in counts))
    for metric in summary.metrics:
        row = standings(summary, metric)
        if any(standing.estimate for standing in row):
            table.add_row(Text(metric.label + (f" ({metric.unit})" if metric.unit else "")), *map(_cell, row))
    lags = [max(trial.lag_ms.p99 or 0 for trial in trials) for trials in groups.values()]
    if not summary.counts_only:
        table.add_row("generator lag p99, worst (ms)", *map(format_number, lags))
    return table


def _operations_table(trial: Trial) -> Table:
    table = Table("operation", box=box.SIMPLE_HEAD)
    for title in ("scheduled", "ok", "p50 (ms)", "p99 (ms)"):
        table.add_column(title, justify="right")
    for name, each in trial.operations.items():
        latencies = (format_number(value or 0) for value in (each.latency_ms.p50, each.latency_ms.p99))
        table.add_row(Text(name), f"{each.requests.scheduled:,}", f"{each.requests.ok:,}", *latencies)
    return table


def _cell(standing: Standing) -> Text:
    found = standing.estimate
    if found is None:
        return Text("-")
    cell = Text("≥" * standing.lower_bound + format_number(found.value), "bold" if standing.rank == 1 else "")
    if found.low is not None and found.high is not None and format_number(found.low) != format_number(found.high):
        vague = found.high > _VAGUE * found.value > 0
        interval = "too scattered" if vague else f"{format_number(found.low)} to {format_number(found.high)}"
        cell.append(f" ({interval})", "dim not bold")
    return cell
