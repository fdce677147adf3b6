"""Counted work: for each operation, and what is kept out of those figures."""

from collections.abc import Callable, Mapping, Sequence

from fanbench.analysis.wording import without_underscores
from fanbench.core.summary import Trial
from fanbench_dashboards.contenders import Contender, shown_trials
from fanbench_dashboards.tables.table import Cell, Table, headings, name_cell, repeats_cell

Counters = Callable[[Trial], Mapping[str, Mapping[str, int]]]


def work_table(contenders: Sequence[Contender]) -> Table | None:
    def served(trial: Trial, operation: str) -> int:
        return trial.operations[operation].requests.sent if operation in trial.operations else 0

    rows = _rows(contenders, lambda trial: trial.work_by_operation, served)
    reading = "Counts for each request sent of that operation, with the background jobs that it caused."
    if any(contender.undrained for contender in contenders):
        reading += " ≥ marks a contender whose backlog never drained."
    if not any(trial.work_apart for trial in shown_trials(contenders)):
        reading += " No rebuilds, redeliveries or other work counted separately were reported."
    head = [*headings("Operation", "Counter"), *map(name_cell, contenders)]
    return Table("Work per operation", head, rows, reading, labels=2) if rows else None


def work_apart_table(contenders: Sequence[Contender]) -> Table | None:
    rows = _rows(contenders, lambda trial: trial.work_apart, lambda trial, cause: 1)
    reading = "Totals for one trial, not per operation. None of this is in the counts above."
    head = [*headings("Cause", "Counter"), *map(name_cell, contenders)]
    return Table("Work counted separately", head, rows, reading, labels=2) if rows else None


def _rows(
    contenders: Sequence[Contender], counters: Counters, divisor: Callable[[Trial, str], int]
) -> list[list[Cell]]:
    def value(trial: Trial, group: str, counter: str) -> float | None:
        # A target that reports no counters has not done no work.
        if not (trial.work or counters(trial)) or not (per := divisor(trial, group)):
            return None
        return counters(trial).get(group, {}).get(counter, 0) / per

    keys = {
        (group, counter)
        for trial in shown_trials(contenders)
        for group, counts in counters(trial).items()
        for counter in counts
        if value(trial, group, counter)
    }
    return [
        [
            Cell(group),
            Cell(without_underscores(counter)),
            *(repeats_cell([value(t, group, counter) for t in each.shown], "", each.undrained) for each in contenders),
        ]
        for group, counter in sorted(keys)
    ]
