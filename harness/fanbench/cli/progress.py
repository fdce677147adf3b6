"""A run's progress on the terminal."""

import time
from collections.abc import Iterable, Sequence
from typing import Self

from rich.console import RenderableType
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from fanbench.analysis.cut_offs import as_shown, is_cut_off
from fanbench.analysis.overload import OVERLOADED, describe_overload, is_overloaded
from fanbench.cli.terminal import VERDICT_STYLES, console
from fanbench.core.summary import Trial
from fanbench.core.units import format_duration, format_quantity
from fanbench.generator.last_second import LastSecond
from fanbench.runner.budget import Budget

_LOG_EVERY_S = 10


def describe_last_second(figures: LastSecond) -> Text:
    latencies = {percent: figures.latency_ms(percent) for percent in (50, 99)}
    known = [f"p{percent} {format_quantity(ms, 'ms')}" for percent, ms in latencies.items() if ms is not None]
    return Text.assemble(
        f"{figures.ok_per_s:,.0f} ok/s, {', '.join(known) or 'no replies'}, ",
        (f"{figures.errors:,} {'error' if figures.errors == 1 else 'errors'}", "red" if figures.errors else ""),
        f", {figures.in_flight:,} in flight",
    )


class _BarsAndLines(Progress):
    lines: Sequence[Text] = ()

    def get_renderables(self) -> Iterable[RenderableType]:
        yield from super().get_renderables()
        yield from self.lines


class ProgressBars:
    """Redraws only when told of progress, since a thread of its own would take CPU from what is measured."""

    def __init__(self) -> None:
        self._console = console(stderr=True)
        columns = (BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
        self._bars = _BarsAndLines(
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
        self._live: dict[str, Text] = {}
        self._logged_at_s: dict[str, float] = {}

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def announce(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def planned(self, trials: int | None, each_s: float, budget: Budget | None = None) -> None:
        """`trials` is None where it is not known how many there will be."""
        counted = "Trials" if trials is None else f"{trials} {'trial' if trials == 1 else 'trials'}"
        until = f". Repeats are added until decided, {budget.describe()}." if budget else ""
        self.announce(f"{counted} of {format_duration(each_s)}{until}")
        self._done, self._planned = 0, trials
        self._count_trials()

    def show(self, what: str, fraction: float = 0) -> None:
        if self._shown != (shown := (what, int(fraction * 24))):
            self._shown = shown
            self._bars.update(self._step, description=what, completed=fraction, refresh=True)

    def live(self, side: str, figures: LastSecond | None) -> None:
        """The two sides of a gate call this from a thread each."""
        if figures is None:
            self._live.pop(side, None)
            self._logged_at_s.pop(side, None)
        else:
            self._live[side] = line = Text.assemble(f"{side or 'now'}: ", describe_last_second(figures))
            now_s = time.monotonic()
            if self._bars.disable and now_s - self._logged_at_s.setdefault(side, now_s) >= _LOG_EVERY_S:
                self._logged_at_s[side] = now_s
                self.announce(line.plain)
        self._bars.lines = [line for _, line in sorted(self._live.copy().items())]
        self._bars.refresh()

    def finished(self, trial: Trial, to_be_repeated: bool) -> None:
        self._done += not to_be_repeated
        self._count_trials()
        self._bars.reset(self._step)
        p99_ms, at_least = as_shown(trial).latency_ms.p99, "at least " * is_cut_off(trial, "latency.p99")
        p99 = "" if p99_ms is None else f", p99 {at_least}{format_quantity(p99_ms, 'ms')}"
        wrong = sum(trial.failures.get(cause, 0) for cause in trial.failure_examples)
        checks = f", {wrong:,} failed {'check' if wrong == 1 else 'checks'}" if wrong else ""
        line = Text.assemble(
            f"[{self._counted()}] {trial.contender}, repeat {trial.repeat + 1}: ",
            (f"overloaded, {describe_overload([trial])}; " if is_overloaded(trial) else "", "yellow"),
            (trial.verdict, VERDICT_STYLES[trial.verdict]),
            f"; {trial.requests.ok:,} of {trial.requests.scheduled:,} ok{checks}{p99}",
            f"; {trial.reasons[0]}" if trial.reasons else "",
            "; trying again" if to_be_repeated else "",
        )
        self._console.print(line, soft_wrap=True)

    def paired(self, trials: Sequence[Trial]) -> None:
        sides = []
        for trial in map(as_shown, trials):
            figures = {"p50": trial.latency_ms.p50, "CPU": trial.metrics.get("cpu")}
            known = [f"{name} {format_quantity(value, 'ms')}" for name, value in figures.items() if value is not None]
            sides.append(", ".join([*[OVERLOADED] * is_overloaded(trial), trial.verdict, *known, *trial.reasons[:1]]))
        self.announce(f"{trials[1].contender}, repeat {trials[1].repeat + 1}: base {sides[0]}; new {sides[1]}")

    def _count_trials(self) -> None:
        self._bars.update(self._run, total=self._planned, completed=self._done, description=f"{self._counted()} trials")

    def _counted(self) -> str:
        return f"{self._done}/{self._planned}" if self._planned else str(self._done)
