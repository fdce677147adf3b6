"""Tells an edge list's titles and header from its first follow."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fanbench.inputs.text import file_error
from fanbench.systems.feed.graph.edge_checks import NUMBER, cells_of, mostly_numbers
from fanbench.systems.feed.graph.edge_columns import (
    Asked,
    Columns,
    has_role,
    key,
    named_columns,
    position,
    seem_reversed,
)

MAX_TITLE_ROWS = 10

_HEADER_WORDS = re.compile(
    "(user|node|vertex|account|person|profile|member|actor|author|screen|display|name|label|handle|address|email|uu?id"
    "|id|key|index|edge|follow(er|ee|ed|ing)?s?|friends?|fan|subscriber|channel|creator|who|whom|sender|receiver|head"
    "|tail|parent|child|subject|object|start|end|ego|alter|weight|rating|count|value|type|time|timestamp|date|since"
    "|created(at)?|column|col|field){1,3}[12ab]?"
)
_LETTER_PAIRS = (["u", "v"], ["i", "j"], ["v1", "v2"])
_ONE_HEADER = "keep one header at the top, and name the id columns 'follower' and 'followee'"


class Row(NamedTuple):
    line: int
    cells: list[str]


class Header(NamedTuple):
    rows: int
    """How many rows come before the first follow, titles included."""
    names: Sequence[str] = ()


def find_header(path: Path, rows: list[Row], commented: list[str], asked: Asked | None, *, spaced: bool) -> Header:
    """`commented` holds the cells of the comment just above `rows`; `spaced` rows were split at spaces."""
    table = [row.cells for row in rows]
    wanted = {key(word) for word in asked or () if position(word) is None}
    for index, cells in enumerate(table[: MAX_TITLE_ROWS + 1]):
        if wanted and wanted <= set(map(key, cells)):
            return _header(path, rows, index, (0, 1))
        columns, body = None if any(map(NUMBER.fullmatch, cells[:2])) else named_columns(cells), table[index + 1 :]
        if columns and not (spaced and body and _is_prose(cells, columns, body)):
            return _header(path, rows, index, columns)
    if (wanted and wanted <= set(map(key, commented))) or _is_commented_header(commented, table):
        return Header(0, commented)

    start = min(next((at for at, cell in enumerate(cells) if cell), 0) for cells in table)
    first, second = map(position, asked) if asked else (None, None)
    columns = (start, start + 1) if first is None or second is None else (first, second)
    if table[0] == ["", *map(str, range(len(table[0]) - 1))] and not start:
        return Header(1, table[0])  # pandas numbers the columns that have no names.
    index = next((at for at, cells in enumerate(table) if any(map(NUMBER.fullmatch, _ids([cells], columns)))), 0)
    if 0 < index <= MAX_TITLE_ROWS + 1 and mostly_numbers(table[index:], columns):
        return _above_numbers(path, rows, index - 1, columns, spaced)
    return _header(path, rows, 0, columns) if _stands_apart(table[0], table[1:], columns) else Header(0)


def _is_prose(cells: list[str], columns: Columns, body: list[list[str]]) -> bool:
    """Split at spaces, the title "Follows from May to June" names both roles too."""
    too_wide = max(columns) >= max(map(len, body))
    return (too_wide and len(cells) > 2) or (cells != body[0] and bool(named_columns(body[0])))


def _is_commented_header(cells: list[str], table: list[list[str]]) -> bool:
    if columns := named_columns(cells):
        return not _is_prose(cells, columns, table) and all(map(_is_column_name, cells[:2]))
    return len(cells) == len(table[0]) > 1 and seem_reversed(cells) and not any(map(_is_column_name, table[0]))


def _is_column_name(cell: str) -> bool:
    return has_role(cell) or bool(_HEADER_WORDS.fullmatch(key(cell)) or re.search("[_. ](id|ID|Id)$|[a-z]I[dD]$", cell))


def _header(path: Path, rows: list[Row], index: int, columns: Columns) -> Header:
    row, body = rows[index], [below.cells for below in rows[index + 1 :]]
    ids = set(_ids(body, columns))
    for title in rows[:index]:
        cells = _ids([title.cells], columns)
        if len(cells) == 2 and (all(map(NUMBER.fullmatch, cells)) or ids.intersection(cells)):
            raise file_error(path, row.line, f"a header below what seems a follow; {_ONE_HEADER}")
    # R writes row names, but no name above them.
    unnamed = all(len(cells) == len(row.cells) + 1 for cells in body)
    if len(body) > 1 and unnamed and all(cells[0] == str(number) for number, cells in enumerate(body, 1)):
        raise file_error(path, row.line, "the first column may be row numbers; give every column a name")
    return Header(index + 1, row.cells)


def _above_numbers(path: Path, rows: list[Row], index: int, columns: Columns, spaced: bool) -> Header:
    """Text above numeric ids is no follow, whatever its words."""
    cells = rows[index].cells
    for title in rows[:index]:
        if len(title.cells) == len(cells) > 1 and " " not in "".join(title.cells):
            raise file_error(path, title.line, f"several rows of text above numeric ids; {_ONE_HEADER}")
    too_wide = len(cells) > max(len(below.cells) for below in rows[index + 1 :])
    if sum(map(bool, cells)) < 2 or (spaced and too_wide):
        return Header(index + 1)
    return _header(path, rows, index, columns)


def _stands_apart(cells: list[str], body: list[list[str]], columns: Columns) -> bool:
    """With text ids the first row is a follow, unless something sets it apart from the rest."""
    names, ids = _ids([cells], columns), _ids(body, columns)
    if len(names) < 2 or set(names) & set(ids) or any(map(NUMBER.fullmatch, names)):
        return False
    for column, cell in enumerate(cells):
        below = cells_of(body, column)
        if cell[:1].isalpha() and below and all(each[0].isdigit() for each in below):
            return True
    # Above user3 and user4, the names user1 and user2 are users too.
    stems = {cell.rstrip("0123456789") for cell in ids}
    if any(_is_column_name(name) and name.rstrip("0123456789") not in stems for name in names):
        return True
    are_marked = len(ids) > 4 and all(re.search(r"[\d@]", each) for each in ids)
    are_letters = list(map(key, names)) in _LETTER_PAIRS and names[0].rstrip("1") not in stems
    return are_letters or (are_marked and not re.search(r"[\d@]", "".join(names)))


def _ids(table: list[list[str]], columns: Columns) -> list[str]:
    return [cell for column in columns for cell in cells_of(table, column)]
