"""How much accepted work waited, and for how long."""

from collections.abc import Sequence

from fanbench_dashboards.contenders import Contender, shown_trials
from fanbench_dashboards.tables.table import Table, headings, name_cell, repeats_cell


def backlog_table(contenders: Sequence[Contender], unit: str) -> Table | None:
    if not any(size for trial in shown_trials(contenders) for _, size in trial.timeline.backlog):
        return None
    rows = [
        [
            name_cell(each),
            repeats_cell([max((size for _, size in trial.timeline.backlog), default=None) for trial in each.shown], ""),
            repeats_cell([1000 * trial.drain.seconds for trial in each.shown if trial.drain], "ms", each.undrained),
        ]
        for each in contenders
    ]
    reading = (
        "The backlog is work that was accepted and is not yet done. It is sampled, so a short peak can be missed. "
        "The drain is how long it took to empty after the load ended. A range is over the repeats."
    )
    return Table("Backlog", headings("Contender", f"Peak backlog ({unit})", "Drain"), rows, reading)
