"""Latency and goodput of each operation."""

from collections.abc import Sequence

from fanbench.analysis.journeys import journey_note, outline
from fanbench.analysis.replies import describe_statuses, statuses_of
from fanbench.core.summary import PERCENTILES, OperationSummary
from fanbench_dashboards.contenders import Contender, distinct, shown_trials
from fanbench_dashboards.tables.table import EMPTY, Cell, Table, headings, name_cell, operation_cell, repeats_cell


def operations_of(contenders: Sequence[Contender]) -> list[str]:
    return distinct(name for trial in shown_trials(contenders) for name in trial.operations)


def operations_table(contenders: Sequence[Contender]) -> Table | None:
    trials = shown_trials(contenders)
    has_statuses, note = any(trial.statuses for trial in trials), journey_note(trials)
    rows = [
        [operation_cell(line), name_cell(contender), *_figures(repeats, has_statuses)]
        for line in outline(trials)
        for contender in contenders
        if (repeats := [trial.operations[line.name] for trial in contender.shown if line.name in trial.operations])
    ]
    if not rows:
        return None
    head = headings(
        "Operation",
        "Contender",
        "Scheduled" if note else "Requests",
        "Not ok",
        *["Statuses"] * has_statuses,
        "Goodput (/s)",
    )
    head += headings(*("max" if name == "max" else f"p{percent:g}" for name, percent in PERCENTILES.items()))
    reading = (
        "Requests are summed over the repeats; the other figures are geometric means, with the range of the repeats "
        "below. Latency runs from when a request was due. Service time runs from when it was sent, and hides queues. "
        "Goodput is the rate of ok replies. A request is not ok if it failed, timed out or was dropped."
    )
    if note:
        reading += f" {note} After a step that is not ok, the rest are skipped, and have no latency."
    folded = len(contenders) > 1 and not (note or any(trial.requests.failed for trial in trials))
    return Table("Every operation", [*head, Cell("Service p99")], rows, reading, 2, folded=folded)


def _figures(repeats: Sequence[OperationSummary], with_statuses: bool) -> list[Cell]:
    skipped, statuses = sum(each.skipped for each in repeats), describe_statuses(statuses_of(repeats))
    scheduled = sum(each.requests.scheduled for each in repeats)
    not_ok = scheduled - sum(each.requests.ok for each in repeats)
    return [
        Cell(f"{scheduled:,}"),
        Cell(f"{not_ok:,}", [f"{skipped:,} skipped"] * bool(skipped), "bad" if not_ok else "quiet"),
        *[Cell("\n".join(statuses), tone="lines") if statuses else EMPTY] * with_statuses,
        repeats_cell([each.goodput_per_s for each in repeats], ""),
        *(repeats_cell([getattr(each.latency_ms, name) for each in repeats], "ms") for name in PERCENTILES),
        repeats_cell([each.service_ms.p99 for each in repeats], "ms"),
    ]
