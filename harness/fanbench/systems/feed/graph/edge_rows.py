"""The rows that every reader of a graph file gives, and how their ids are normalised."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from fanbench.inputs.text import excerpt
from fanbench.systems.feed.graph.edge_checks import NUMBER
from fanbench.systems.feed.graph.edge_columns import Columns
from fanbench.systems.feed.graph.edge_direction import EdgeKinds

FAILED_FORMULA = re.compile(r"\s*#(N/A|NAME\?|(REF|VALUE|NUM|NULL|DIV/0|SPILL)!)")

# Not 1.000, which may be a thousand, nor 1.2E+11 and up, where spreadsheets have dropped digits.
_WHOLE = re.compile(r"(?![+-]?\d{1,3}[.,]000$)[+-]?\d{1,99}([.,]\d*)?(e\+?(0?\d|10))?", re.I | re.A)
_ZERO_FRACTION = re.compile(r"(\d+)\.0")
_MISSING = {"NULL", "\\N", "NaN", "<NA>"}


@dataclass(frozen=True)
class Edges:
    rows: Iterator[tuple[int, str, str]]
    """The line number, the follower and the followee. A row that `kinds` makes mutual comes once each way."""
    user_id: Callable[[str], str]
    """Normalises an id, or raises ValueError."""
    columns: Columns
    names: Sequence[str] = ()
    says_undirected: bool = False
    kinds: EdgeKinds | None = None
    declared_users: int = 0
    is_by_default: bool = False
    """Neither a header nor the user said which columns hold the ids."""


def whole_number(cell: str) -> int | None:
    """Also reads 12.0 and 1.2e+01, as programs that keep ids in floats write them."""
    if cell.isdecimal() and len(cell) < 100:
        return int(cell)
    if not _WHOLE.fullmatch(cell):
        return None
    value = Decimal(cell.replace(",", "."))
    return int(value) if value == int(value) else None


def numeric_id(cell: str) -> str:
    cell = cell.strip()
    number = whole_number(cell)
    if number is not None:
        return str(number)
    if NUMBER.fullmatch(cell):
        raise ValueError(f"id {excerpt(cell)} is not a plain whole number; save ids as digits alone")
    raise ValueError(
        f"{excerpt(cell)} among numeric ids; correct the row or, if ids are text, begin each with a letter"
    )


def text_id(cell: str) -> str:
    cell = unicodedata.normalize("NFC", cell.strip())
    if FAILED_FORMULA.fullmatch(cell):
        raise ValueError(f"{cell} is a spreadsheet error, not an id; correct the row")
    if cell in _MISSING:
        raise ValueError(f"{cell} is a missing value, not an id; remove the row")
    return found[1] if (found := _ZERO_FRACTION.fullmatch(cell)) else cell
