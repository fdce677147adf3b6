"""Reads named columns from a user's CSV file."""

import csv
import re
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from fanbench.inputs.text import file_error, numbered_lines

MAX_ROWS = 5_000_000

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "vertical bars"}
_NO_SEPARATOR = "\x01"
"""No line of text holds it."""
_MOST_LINES_ABOVE_HEADER = 30
_MAX_LINE_CHARS = 131_072
# In a file of one column, a comma in a path or in JSON does not begin another cell.
_ONE_CELL_STARTS = ('"', "/", "{", "[")
_DECORATION = re.compile(r"-{2,}(\+-{2,})+|\(\d+ rows?( affected)?\)|```")


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    names: list[str]
    positions: dict[str, int]
    """Of the wanted columns."""

    def describe(self) -> str:
        if len(self.names) == 1:
            return "1 column"
        return f"{len(self.names):,} columns separated by {_SEPARATORS[self.separator]}"


@dataclass(frozen=True)
class Table:
    header: Header
    columns: dict[str, list[str]]
    lines: Sequence[int]
    """The line on which each row ends."""
    skipped: int
    """Blank rows, repeats of the header, and what SQL clients and Markdown put around rows."""
    last_row: Sequence[str]
    """All its cells, wanted or not."""


def _normalised(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def read_table(path: Path, wanted: Collection[str], aliases: Mapping[str, str] | None = None) -> Table:
    """The header is the first row that has all the wanted names, which also settles the separator.

    `aliases` has a regex for a wanted column's other names. The cells that a short row lacks are empty.
    """
    with closing(numbered_lines(path, max_line_chars=_MAX_LINE_CHARS)) as lines:
        table = _read_rows(path, _find_header(path, lines, wanted, aliases or {}), lines)
    if not table.lines:
        raise file_error(path, None, "no rows below the header")
    return table


def _read_rows(path: Path, header: Header, lines: Iterator[tuple[int, str]]) -> Table:
    number, line = header.line, ""

    def texts() -> Iterator[str]:
        nonlocal number, line
        for number, line in lines:  # noqa: B007
            yield f"{line}\n"

    width, first_name = len(header.names), header.names[0]
    columns: dict[str, list[str]] = {name: [] for name in header.positions}
    places = [(columns[name], position) for name, position in header.positions.items()]
    numbers, skipped, last_blank = array("L"), 0, 0
    last_row: list[str] = []
    try:
        for row in csv.reader(texts(), delimiter=header.separator, skipinitialspace=True, strict=True):
            cells = [cell.strip() for cell in row]
            # A lone "" is how a CSV writer tells an empty cell from a blank line.
            if not any(cells) and (width > 1 or not line.strip()):
                skipped, last_blank = skipped + 1, number
                continue
            is_header = _normalised(cells[0]) == first_name and list(map(_normalised, cells)) == header.names
            if is_header or (len(cells) == 1 and _DECORATION.fullmatch(line)):
                skipped += 1
                continue
            if width == 1 and "," in line and not line.lstrip().startswith(_ONE_CELL_STARTS) and "\n" not in row[0]:
                raise file_error(path, number, "a comma, where the header has one column; put the cell in quotes")
            if len(cells) != width:
                cells = _fitted(path, number, cells, header, after_blank=last_blank == number - 1)
            for column, position in places:
                column.append(cells[position])
            numbers.append(number)
            last_row = cells
            if len(numbers) > MAX_ROWS:
                raise file_error(path, None, f"over {MAX_ROWS:,} rows, which is the limit")
    except csv.Error as error:
        fix = "put the cell in quotes, and double each quote within it"
        raise file_error(path, number, f"bad quoting ({error}); {fix}".replace(f"'{_NO_SEPARATOR}'", "end")) from None
    return Table(header, columns, numbers, skipped, last_row)


def _fitted(path: Path, line: int, cells: list[str], header: Header, *, after_blank: bool) -> list[str]:
    """Spreadsheets may leave out the empty cells at the end of a row."""
    width = len(header.names)
    if any(cells[width:]):
        counts = f"{len(cells)} cells where the header has {width}"
        raise file_error(path, line, f"{counts}; quote any that hold {header.separator!r}")
    if len(cells) == 1 and after_blank and any(header.positions.values()):
        fix = f"remove it, or end it with {header.separator!r} if it is a row"
        raise file_error(path, line, f"one cell below a blank row may be a note; {fix}")
    return cells + [""] * (width - len(cells))


def _find_header(
    path: Path, lines: Iterator[tuple[int, str]], wanted: Collection[str], aliases: Mapping[str, str]
) -> Header:
    def positions(names: list[str], column: str) -> list[int]:
        exact = [at for at, name in enumerate(names) if name == _normalised(column)]
        return exact or [at for at, name in enumerate(names) if re.fullmatch(aliases.get(column, "(?!)"), name)]

    for number, line in islice(lines, _MOST_LINES_ABOVE_HEADER):
        splits = {
            separator: list(map(_normalised, next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])))
            for separator in _SEPARATORS
        }
        if fitting := [each for each, names in splits.items() if all(positions(names, column) for column in wanted)]:
            separator = max(fitting, key=lambda each: len(splits[each]))
            names = splits[separator]
            for column in wanted:
                if len(positions(names, column)) > 1:
                    raise file_error(path, number, f"two columns are named {column}, or mean it; rename one")
            found = {column: positions(names, column)[0] for column in wanted}
            return Header(number, separator if len(names) > 1 else _NO_SEPARATOR, names, found)
    raise file_error(path, None, f"no header row names the columns that are needed: {', '.join(sorted(wanted))}")
