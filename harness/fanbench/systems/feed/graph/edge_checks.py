"""Chooses a table's two id columns, and refuses a table whose first rows show that it is no edge list."""

import re
from collections.abc import Sequence
from itertools import pairwise

from fanbench.inputs.text import excerpt
from fanbench.systems.feed.graph.edge_columns import (
    NAME_THEM,
    Asked,
    Columns,
    asked_columns,
    key,
    listed,
    named_columns,
)

Table = Sequence[Sequence[str]]

NUMBER = re.compile(r"[+-]?\d+([.,]\d+)*\.?(e[+-]?\d+)?", re.I | re.A)
ONE_A_ROW = "an edge list has one follow a row: follower, followee"
RAGGED = (
    f"rows differ in length, as in an adjacency list; {ONE_A_ROW}. Quote ids that hold spaces, "
    "or give --columns 1,2 if the further cells are not accounts"
)

_NOT_IDS = {
    "true or false": re.compile("true|false|yes|no", re.I),
    "dates or times": re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)([ T].*)?"),
    "the kind of each edge": re.compile("->|--|<-|=>|follows|(un)?directed", re.I),
    "the parts of an adjacency list": re.compile(r".*:|[\[{].*"),
}
_UUID = re.compile("[0-9a-f-]{24,36}|c[0-9a-z]{24}", re.I)
_UNIX_TIME = re.compile(r"([89]|1\d)\d{8}(\d{3})?")
_ACCOUNT_DETAIL = re.compile("label|(display|full|screen)?name|bio|email|(followers?|following|friends)count|followers")
_WIDEST_EDGE = 4
"""A follower, a followee, a weight and a time."""


def choose_columns(names: Sequence[str], rows: Table, asked: Asked | None, undirected: bool) -> Columns:
    """`names` is empty if there is no header, and `rows` are the first rows. Raises ValueError with the cause."""
    width = max(map(len, [names, *rows]))
    if width < 2:
        raise ValueError(f"it has one column, as one account's list of follows has; {ONE_A_ROW}")
    indent = min((next((at for at, cell in enumerate(row) if cell), 0) for row in [names, *rows] if row), default=0)
    named = asked_columns(asked, names, width) if asked else named_columns(names)
    columns = named or (indent, indent + 1)
    cause = _not_ids(names, rows, columns) or (None if asked else _unlike(rows, columns))
    if names and not named:
        if any(key(name) in ("accountaddress", "userlink") for name in names):
            cause = "it is one account's list, which does not say who follows"
        elif "followers" in map(key, names) and {"accounts", "users", "count"}.intersection(map(key, names)):
            cause = "it seems to be a histogram, which advise and model take with --histogram"
        elif any(_ACCOUNT_DETAIL.fullmatch(key(name)) for name in names[1:]):
            cause = "it seems to be a table of accounts, one a row"
    remedy = f"{listed(names)}; {NAME_THEM}" if names else NAME_THEM
    if cause:
        raise ValueError(f"{cause}; {ONE_A_ROW}. If other columns hold those, {remedy}")
    if names and not named and not (undirected and width == indent + 2):
        raise ValueError(f"the names do not say which column follows which; {remedy}")
    if not asked and names and any(_overflows(row, names, columns) for row in rows):
        raise ValueError(RAGGED)
    if not names and not asked:
        _check_further_columns([row[indent:] for row in rows])
    return columns


def cells_of(rows: Table, column: int) -> list[str]:
    return [row[column] for row in rows if column < len(row) and row[column]]


def mostly_numbers(rows: Table, columns: Columns) -> bool:
    ids = [cell for column in columns for cell in cells_of(rows, column)]
    return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in ids) > len(ids)


def may_be_id(cell: str, numeric: bool) -> bool:
    """Tells a further account in a row from a weight, a time or a dict of attributes."""
    cell = cell.strip()
    return cell.isdecimal() if numeric else cell[:1].isalpha() or cell.startswith("@")


def _overflows(row: Sequence[str], names: Sequence[str], columns: Columns) -> bool:
    """Under the header "user,follows", a row may list several accounts."""
    is_list = key(names[-1]) in ("follows", "following") and len(names) - 1 in columns
    return is_list and len(row) > len(names)


def _not_ids(names: Sequence[str], rows: Table, columns: Columns) -> str | None:
    for column in columns:
        cells = cells_of(rows, column)
        for what, pattern in _NOT_IDS.items():
            if cells and all(map(pattern.fullmatch, cells)):
                name = excerpt(names[column]) if column < len(names) else column + 1
                return f"column {name} holds {what}, and not accounts"
    return None


def _unlike(rows: Table, columns: Columns) -> str | None:
    """Both ends of a follow are accounts, so their ids look alike."""
    first, second = (cells_of(rows, column) for column in columns)
    if min(len(first), len(second)) < 2:
        return None
    shares = {sum(bool(NUMBER.fullmatch(cell)) for cell in cells) / len(cells) for cells in (first, second)}
    if shares == {0, 1}:
        return "one column holds numbers and the other text, as in a table of accounts"
    phrases = [sum(bool(re.search("[ ,;|]", cell)) for cell in cells) for cells in (first, second)]
    is_one_each = len(set(first + second)) == len(first + second)
    if len(set(first)) == len(first) and not phrases[0] and not all(map(NUMBER.fullmatch, second)):
        parts = {part for cell in second for part in re.split("[ ,;|]+", cell) if part != cell}
        if parts & set(first) or (is_one_each and 2 * phrases[1] > len(second)):
            return "each account has one row with a name or a list, as in a table of accounts or an adjacency list"
    return None


def _check_further_columns(rows: Table) -> None:
    """Without a header the ids come first, unless the third column could as well hold accounts."""
    numeric = mostly_numbers(rows, (0, 1))
    wide = [row for row in rows if len(row) > 2 and may_be_id(row[2], numeric)]
    if wide and any(len(row) != len(rows[0]) and all(may_be_id(cell, numeric) for cell in row) for row in rows):
        raise ValueError(RAGGED)
    first, second, third = (cells_of(rows, column) for column in range(3))
    if min(len(second), len(third)) < max(2, len(rows)):
        return
    are_bits = len(rows) == len(rows[0]) and all(cell in ("0", "1") for row in rows for cell in row)
    if are_bits or all(len(row) > _WIDEST_EDGE and all(map(NUMBER.fullmatch, row)) for row in rows):
        raise ValueError(f"the rows are those of a matrix or an adjacency list; {ONE_A_ROW}. If they are, {NAME_THEM}")
    if len(set(first)) < len(first):
        return
    is_time = all(map(_UNIX_TIME.fullmatch, third)) and not all(map(_UNIX_TIME.fullmatch, second))
    are_ids = all(map(str.isdecimal, third)) and not is_time and not set(third) <= {"0", "1"}
    are_shared = not numeric and all(may_be_id(cell, False) for cell in third) and set(third) & set(first + second)
    is_keyed = are_ids and len(first) > 2 and (_counts(first) or max(map(len, third)) >= max(2, *map(len, second)))
    if is_keyed or are_shared or all(map(_UUID.fullmatch, first + third)):
        raise ValueError(
            "there is no header, and the first column may be a key, or the rows an adjacency list; "
            f"if each row is one follow, {NAME_THEM}"
        )


def _counts(cells: Sequence[str]) -> bool:
    """A table's keys are in order, but for a few rows that were updated."""
    if not all(cell.isdecimal() and len(cell) < 20 for cell in cells):
        return False
    rises = [int(one) < int(other) for one, other in pairwise(cells)]
    return not 0.1 < sum(rises) / len(rises) < 0.9
