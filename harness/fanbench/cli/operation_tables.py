"""The terminal's tables of operations, statuses and where the time went."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from fanbench.analysis.comparison import trials_by_contender, usable
from fanbench.analysis.cut_offs import is_cut_off
from fanbench.analysis.journeys import Line, journey_note, outline
from fanbench.analysis.replies import describe_statuses, statuses_of
from fanbench.analysis.time_spent import phases_of, typical
from fanbench.cli.tables import figures_table
from fanbench.core.phases import PHASES, Phase
from fanbench.core.summary import EXTERNAL, Summary, Trial
from fanbench.core.units import format_number

_FIRST_BYTE = "First byte runs from sending a request until its reply begins."


def operation_tables(summary: Summary) -> Iterator[RenderableType]:
    """A built-in system shows its statuses only if a request failed."""
    groups = {label: usable(trials) for label, trials in trials_by_contender(summary).items()}
    for label, trials in groups.items():
        statuses = statuses_of(trials)
        with_statuses = bool(statuses) and any(trial.store == EXTERNAL or trial.requests.failed for trial in trials)
        lines = list(outline(trials))
        if len(lines) > 1 and (with_statuses or len(summary.trials) == 1 or journey_note(trials)):
            yield _operations_table(trials, lines, with_statuses, label * (len(groups) > 1))
        elif with_statuses:
            of = f" of {label}" * (len(groups) > 1)
            yield Text.assemble((f"Statuses{of}: ", "bold"), ", ".join(describe_statuses(statuses)))
    if note := journey_note(summary.trials):
        yield Text(note.replace(". ", ".\n") + "\n", "dim")
    own = {label: phases_of(trials) for label, trials in groups.items() if trials[0].store == EXTERNAL}
    if timed := {label: phases for label, phases in own.items() if phases}:
        yield _phases_table(timed)
        yield Text(f"{_FIRST_BYTE}\nThe means are over all replies, and add up to their mean latency.\n", "dim")


def _operations_table(trials: Sequence[Trial], lines: Sequence[Line], with_statuses: bool, title: str) -> Table:
    table = figures_table(["operation"], ["scheduled", "ok", "p50 (ms)", "p99 (ms)"], title)
    if with_statuses:
        table.add_column("statuses", justify="right")
    for line in lines:
        repeats = [trial.operations[line.name] for trial in trials if line.name in trial.operations]
        scheduled, ok = (sum(getattr(each.requests, name) for each in repeats) for name in ("scheduled", "ok"))
        cells = [Text("  " * line.is_step + line.name + " (journey)" * line.is_journey), Text(f"{scheduled:,}")]
        cells.append(Text(f"{ok:,}", "red" if ok < scheduled else ""))
        for part in ("p50", "p99"):
            ms = typical([getattr(each.latency_ms, part) for each in repeats])
            cells.append(Text("≥" * (ms is not None and _is_bound(trials, f"{line.name}.{part}")) + _figure(ms)))
        skipped = [f"{count:,} skipped"] if (count := sum(each.skipped for each in repeats)) else []
        table.add_row(*cells, *[Text("\n".join(describe_statuses(statuses_of(repeats)) + skipped))] * with_statuses)
    return table


def _is_bound(trials: Sequence[Trial], key: str) -> bool:
    return any(is_cut_off(trial, key) for trial in trials)


def _phases_table(timed: Mapping[str, Mapping[str, Phase]]) -> Table:
    if len(timed) == 1:
        table = figures_table(["where the time went"], ["requests", "mean (ms)", "p50 (ms)", "p99 (ms)"])
        for key, phase in next(iter(timed.values())).items():
            table.add_row(
                PHASES[key], f"{phase.requests:,}", *map(_figure, (phase.mean_ms, phase.p50_ms, phase.p99_ms))
            )
        return table
    table = figures_table(["where the time went, mean (ms)"], timed)
    for key, label in PHASES.items():
        if any(key in phases for phases in timed.values()):
            table.add_row(label, *(_figure(own[key].mean_ms if key in own else None) for own in timed.values()))
    return table


def _figure(ms: float | None) -> str:
    return "-" if ms is None else format_number(ms)
