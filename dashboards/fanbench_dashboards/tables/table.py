"""What every table is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from fanbench.analysis.comparison import estimate
from fanbench.analysis.journeys import Line
from fanbench.core.units import format_range
from fanbench_dashboards.contenders import Contender
from fanbench_dashboards.wording import MISSES_A_LIMIT, NOTHING, figure

Tone = Literal["plain", "good", "close", "bad", "quiet", "step", "lines"]


@dataclass(frozen=True)
class Cell:
    text: str
    details: Sequence[str] = ()
    """Smaller lines under the text."""
    tone: Tone = "plain"
    tag: str = ""
    colour: str = ""
    link: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    head: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]
    how_to_read: str = ""
    labels: int = 1
    """How many columns name the row; the rest hold figures."""
    folded: bool = False

    def without_green(self) -> "Table":
        rows = [[replace(cell, tone="plain") if cell.tone == "good" else cell for cell in row] for row in self.rows]
        return replace(self, rows=rows)


EMPTY = Cell(NOTHING, tone="quiet")


def headings(*texts: str) -> list[Cell]:
    return [Cell(text) for text in texts]


def operation_cell(line: Line) -> Cell:
    return Cell(line.name, tone="step" if line.is_step else "plain", tag="journey" * line.is_journey)


def name_cell(contender: Contender) -> Cell:
    flag = contender.flag or MISSES_A_LIMIT * bool(contender.missed)
    return Cell(contender.label, [flag] if flag else [], "bad" if flag else "plain", colour=contender.style.colour)


def repeats_cell(values: Sequence[float | None], unit: str, lower_bound: bool = False) -> Cell:
    """The mean that ranks use, with the range of the repeats where they differ."""
    known = [value for value in values if value is not None]
    if not known:
        return EMPTY
    varies = figure(min(known), unit) != figure(max(known), unit)
    spread = [format_range(min(known), max(known), unit)] if varies else []
    return Cell(figure(estimate(known).value, unit, lower_bound), spread)
