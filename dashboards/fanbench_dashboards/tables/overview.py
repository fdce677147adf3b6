"""The few figures on which the conclusion rests."""

from collections.abc import Sequence

from fanbench.analysis.conclusion.overview import overview_of
from fanbench.core.summary import Run
from fanbench_dashboards.contenders import Contender
from fanbench_dashboards.tables.table import Cell, Table, headings
from fanbench_dashboards.terms import explained

_MOST_ROWS_UNFOLDED = 16


def overview_table(shown: Run, contenders: Sequence[Contender], leading_key: str) -> Table | None:
    overview = overview_of(shown, leading_key)
    if not overview.metrics:
        return None
    rows = [
        [
            Cell(row.contender, [row.problem] * bool(row.problem), "bad" if row.problem else "plain", colour=colour),
            *map(Cell, row.figures),
        ]
        for row, colour in zip(overview.rows, (each.style.colour for each in contenders), strict=True)
    ]
    head = [
        Cell(text, ["higher is better"] * (m.better == "higher"))
        for text, m in zip(overview.headings, overview.metrics, strict=True)
    ]
    reading = f"Each figure is a mean over the trials, which are separate measurements. {explained(overview.metrics)}"
    return Table("At a glance", [*headings("Design"), *head], rows, reading, folded=len(rows) > _MOST_ROWS_UNFOLDED)
