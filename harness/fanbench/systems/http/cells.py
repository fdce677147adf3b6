"""The cells of a CSV file as the values of templates. No message or fact holds a cell, since it may be a secret."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import msgspec

from fanbench.core.script import Typed, Value
from fanbench.inputs.rows import Table, read_table
from fanbench.inputs.text import file_error

_PATH = re.compile(r"/(?!/)[^\x00-\x1f\x7f]*")
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?", re.I)
_FIGURE = re.compile(r"[-+(]?[$€£]?[\d., \xa0']*[%$€£)]?")
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


class CsvFile:
    def __init__(self, path: Path, columns: Collection[str]) -> None:
        table = read_table(path, sorted(columns))
        self._total_line = table.lines[-1] if _ends_in_total(table) else None
        if self._total_line:
            kept = {name: cells[:-1] for name, cells in table.columns.items()}
            table = replace(table, columns=kept, lines=table.lines[:-1])
        self._path, self._table = path, table
        self.values = {
            name: [_json_or_text(cell) if cell.startswith(("{", "[")) else cell for cell in cells]
            for name, cells in self._table.columns.items()
        }

    def check_paths(self, column: str) -> None:
        for line, cell in zip(self._table.lines, self._table.columns[column], strict=True):
            if not _PATH.fullmatch(cell):
                fix = "write it on one line like /items/7?colour=red, with no scheme or host"
                raise file_error(self._path, line, f"{column} is a request's whole path, and this is not a path; {fix}")

    def describe(self) -> str:
        table = self._table
        parts = [f"{self._path.name} has {_counted(len(table.lines), 'row')} of {table.header.describe()}"]
        for name, cells in table.columns.items():
            valid = sum(isinstance(value, Typed) for value in self.values[name])
            looks_so = sum(cell.startswith(("{", "[")) for cell in cells)
            counts = {"empty": cells.count(""), "JSON": valid, "not valid JSON, so text": looks_so - valid}
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
            parts.append(f"{name} is column {table.header.positions[name] + 1}" + f" ({kinds})" * bool(kinds))
        if table.skipped:
            parts.append(f"skipped {_counted(table.skipped, 'line')} with no data")
        if self._total_line:
            parts.append(f"skipped the total on line {self._total_line:,}")
        return "; ".join(parts)


def _ends_in_total(table: Table) -> bool:
    """A spreadsheet's total has a label and otherwise only figures. In a list of words, "total" is one more."""
    words = [cell for cell in table.last_row if not _FIGURE.fullmatch(cell)]
    if len(table.lines) < 2 or len(words) != 1 or not (label := _TOTAL.fullmatch(words[0])):
        return False
    if len(table.last_row) > 1 or label[1]:
        return True
    return all(_FIGURE.fullmatch(cell) for cells in table.columns.values() for cell in cells[:-1])


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _json_or_text(cell: str) -> Value:
    try:
        _check_json(cell)
    except (msgspec.DecodeError, RecursionError):
        return cell
    # In a body of JSON lines, a line break would begin another record.
    return Typed(cell, cell.replace("\n", " "))
