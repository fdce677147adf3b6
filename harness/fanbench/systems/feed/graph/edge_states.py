"""Refuses a table in which a further column marks some rows as pending, deleted or otherwise no follow."""

import re
from collections.abc import Sequence

from fanbench.inputs.text import excerpt
from fanbench.systems.feed.graph.edge_checks import Table, cells_of
from fanbench.systems.feed.graph.edge_columns import Columns, key

_GRANTED = "accepted|approved|confirmed"
_WITHHELD = "pending|requested|rejected|declined|blocked|deleted|removed|discarded|unfollowed|cancell?ed|inactive"
_STATE_COLUMN = re.compile(
    "(follow|following|request|approval|friendship|relationship)?(status|state)(id|code)?|(action|event)(type)?"
    f"|(is|soft)?(active|{_GRANTED}|{_WITHHELD})(at|on|date|time|flag)?|(delete|deletion)(date|time)|endedat|validto"
    "|(target|followable|followee|followed)type"
)
_TIME_GRANTED = re.compile(f"({_GRANTED}|requested)(at|on|date|time)")
_NO_FOLLOW = re.compile(f"{_WITHHELD}|block|unfollow", re.I)
_STATE = re.compile(f"active|follow|following|{_GRANTED}|{_NO_FOLLOW.pattern}", re.I)
_UNSET = ("", "null", "\\n", "nan", "nat", "none", "<na>")


class EdgeState:
    """A column that must say the same of every row. Which of its values mean a follow is the user's to know."""

    def __init__(self, column: int, name: str, ids: Columns) -> None:
        self.column, self._ids = column, ids
        self._name = excerpt(name) if name else str(column + 1)
        self._is_time = bool(_TIME_GRANTED.fullmatch(key(name)))
        self._first: str | None = None

    def check(self, cell: str) -> None:
        if cell == self._first:
            return
        if _NO_FOLLOW.fullmatch(cell.strip()):
            raise self._refusal(f"says {excerpt(cell.strip())}")
        if self._first is None:
            self._first = cell
        elif self._meaning(cell) != self._meaning(self._first):
            raise self._refusal(f"holds both {_shown(self._first)} and {_shown(cell)}")

    def _meaning(self, cell: str) -> str:
        cell = cell.strip().lower()
        return "" if cell in _UNSET else "a time" if self._is_time else cell

    def _refusal(self, cause: str) -> ValueError:
        return ValueError(
            f"column {self._name} {cause}, so some rows may not be follows; keep only those that are, "
            f"or give --columns {self._ids[0] + 1},{self._ids[1] + 1} to count every row"
        )


def edge_states(names: Sequence[str], rows: Table, ids: Columns) -> list[EdgeState]:
    """Finds the columns by their names, or by what the first rows hold in them."""
    states = []
    for column in range(max(map(len, [names, *rows]))):
        name, cells = names[column] if column < len(names) else "", cells_of(rows, column)
        holds_states = bool(cells) and all(map(_STATE.fullmatch, cells))
        is_mixed_kind = key(name).endswith(("type", "kind")) and any(map(_NO_FOLLOW.fullmatch, cells))
        if column not in ids and (_STATE_COLUMN.fullmatch(key(name)) or holds_states or is_mixed_kind):
            states.append(EdgeState(column, name, ids))
    return states


def _shown(cell: str) -> str:
    return excerpt(cell.strip()) if cell.strip() else "an empty cell"
