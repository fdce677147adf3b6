"""Reads edge lists. The first rows decide the separator, the header and the kind of id for the whole file."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from fanbench.inputs.text import excerpt, file_error
from fanbench.systems.feed.graph.edge_checks import NUMBER, RAGGED, choose_columns, may_be_id, mostly_numbers
from fanbench.systems.feed.graph.edge_columns import Asked, Columns, named_columns
from fanbench.systems.feed.graph.edge_direction import EdgeKinds, edge_kinds, says_undirected
from fanbench.systems.feed.graph.edge_headers import Row, find_header
from fanbench.systems.feed.graph.edge_rows import FAILED_FORMULA, Edges, numeric_id, text_id
from fanbench.systems.feed.graph.edge_states import EdgeState, edge_states

SAMPLE_ROWS = 100

_Line = tuple[int, str]
_MOST_COMMENTS_KEPT = 200
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "vertical bars", " ": "spaces"}
_SEP_LINE = re.compile(r'\s*"?sep=([^\w"])"?[\s,;]*', re.I)
_QUOTED_COMMENT = re.compile(r'"[#%]([^"]|"")*+"[\s,;"]*')
# What psql and mysql print around a table.
_TABLE_RULE = re.compile(r"\s*([-+|]{3,}|\(\d+ rows?\))")


@dataclass(frozen=True)
class _Layout:
    separator: str
    columns: Columns
    names: tuple[str, ...]
    """Those of the two id columns, if there is a header."""
    kinds: EdgeKinds | None
    states: list[EdgeState]
    numeric: bool
    width: int
    is_by_default: bool
    """Neither a header nor the user said which columns hold the ids."""


def read_edge_list(path: Path, lines: Iterator[_Line], asked: Asked | None, undirected: bool) -> Edges:
    declared, last_comment = "", ""
    comments: list[str] = []
    for line, text in lines:
        if found := _SEP_LINE.fullmatch(text):
            declared = found[1]
        elif any(_content(iter([(line, text)]))):
            break
        elif (comment := text.strip().lstrip('"')).startswith(("#", "%")):
            last_comment = text.strip().strip("#%") or last_comment
            comments += [comment] * (len(comments) < _MOST_COMMENTS_KEPT)
    else:
        raise file_error(path, None, "no follows; write one a row: follower, followee")
    opening = [(line, text), *islice(lines, SAMPLE_ROWS)]
    comments += [text for _, text in opening if text.lstrip().startswith(("#", "%"))]
    content = _content(chain(opening, lines))
    sample = list(islice(content, SAMPLE_ROWS))
    separator = declared or _separator(path, sample)
    rows = _rows(sample, separator)
    header = find_header(path, rows, _commented_names(last_comment, separator), asked, spaced=separator == " ")
    body = [row.cells for row in rows[header.rows :]]
    titles = [text for _, text in sample[: max(0, header.rows - bool(header.names))]]
    try:
        is_said = says_undirected(comments + titles)
        # A row whose quote stays open has no cells, and gets a message of its own.
        is_open = not header.names and not any(body)
        columns = (0, 1) if is_open else choose_columns(header.names, body, asked, undirected or is_said)
    except ValueError as error:
        raise file_error(path, None, str(error)) from None
    numeric, kinds = mostly_numbers(body, columns), edge_kinds(header.names, body, columns)
    names = tuple(header.names[column] for column in columns if column < len(header.names))
    is_by_default = not (header.names or asked)
    states = [] if asked else edge_states(header.names, body, columns)
    layout = _Layout(separator, columns, names, kinds, states, numeric, len(body[0]) if body else 0, is_by_default)
    return Edges(
        _follows(path, chain(sample[header.rows :], content), layout),
        numeric_id if numeric else text_id,
        columns,
        header.names,
        is_said,
        kinds,
        is_by_default=is_by_default,
    )


def _content(lines: Iterator[_Line]) -> Iterator[_Line]:
    for line, text in lines:
        text = text.rstrip(" \t,;")
        start = text.lstrip()[:1]
        if start in '#%"-+|(':  # An empty line too.
            if not start or (start in "#%" and not FAILED_FORMULA.match(text)) or _TABLE_RULE.fullmatch(text):
                continue
            if start == '"' and (not text.strip(' \t,;"') or _QUOTED_COMMENT.fullmatch(text)):
                continue
        yield line, text


def _split(text: str, separator: str) -> list[str]:
    """Returns no cells if a quote stays open, since one stray quote must not swallow the rows below it."""
    if '"' not in text:
        return text.split(None if separator == " " else separator)
    if separator != "\t":
        text = text.replace("\t", " ").strip()
    cells = next(csv.reader([text + "\n"], delimiter=separator, skipinitialspace=True))
    return [] if cells and cells[-1].endswith("\n") else cells


def _rows(lines: list[_Line], separator: str) -> list[Row]:
    return [Row(line, [cell.strip() for cell in _split(text, separator)]) for line, text in lines]


def _commented_names(comment: str, separator: str) -> list[str]:
    """SNAP and NumPy put the header in the last comment. Prose has punctuation, and is passed over."""
    names = _split(comment.rstrip(" \t,;"), separator)
    if len(names) < 2:
        names = comment.replace(",", " ").split()
    return [name.strip() for name in names] if all(re.fullmatch(r"[\w ]+", name) for name in names) else []


def _separator(path: Path, sample: list[_Line]) -> str:
    """Returns the separator that gives a known header, or else numeric ids, or else ids free of other separators."""
    tables = {separator: _rows(sample, separator) for separator in _SEPARATORS}
    pairs = {
        separator: [ids for row in rows if len(ids := [cell for cell in row.cells if cell][:2]) == 2]
        for separator, rows in tables.items()
    }
    usable = [separator for separator in _SEPARATORS if 2 * len(pairs[separator]) >= len(sample)]
    for separator in usable:
        # A title such as "from ant to bee" must not make spaces the separator of a CSV file.
        if separator != " " and any(named_columns(row.cells) for row in tables[separator]):
            return separator
    for separator in _SEPARATORS:
        if 2 * sum(all(map(NUMBER.fullmatch, ids)) for ids in pairs[separator]) >= len(sample):
            return separator
    if " " in usable and all(row.cells[2:3] and row.cells[2][:1] == "{" for row in tables[" "]):
        return " "  # NetworkX writes attributes as a dict, commas included.
    if usable == ["|"]:
        return "|"
    marks = [separator for separator in usable if separator not in " |"]  # An id may hold a bar, as auth0|12 does.
    if not marks:  # Spaces, or so few rows that the titles outnumber them.
        return next((separator for separator in "\t;, " if separator in sample[-1][1].strip()), " ")
    clean = [mark for mark in marks if not any(re.search("[\t;,]", "".join(ids)) for ids in pairs[mark])]
    if len(clean or marks) > 1 and "\t" not in (clean or marks):
        remedy = "add a first line 'sep=;' or 'sep=,'"
        raise file_error(path, sample[0][0], f"both semicolons and commas could separate the ids; {remedy}")
    return (clean or marks)[0]


def _follows(path: Path, lines: Iterator[_Line], layout: _Layout) -> Iterator[tuple[int, str, str]]:
    separator, names, kinds, usual_width = layout.separator, layout.names, layout.kinds, layout.width
    (first, second), states = layout.columns, layout.states
    width = max(first, second) + 1
    plain_separator = None if separator == " " else separator
    for line, text in lines:
        cells = _split(text, separator) if '"' in text else text.split(plain_separator)
        if len(cells) == 1 and separator == "\t" and layout.numeric:
            cells = text.split()  # Tabs and spaces look alike in an editor.
        if len(cells) < width or not (follower := cells[first].strip()) or not (followee := cells[second].strip()):
            between = _SEPARATORS.get(separator, repr(separator))
            cause = "lacks a follower or a followee" if cells else "leaves a quote open"
            raise file_error(path, line, f"{excerpt(text)} {cause}; write two ids a row, separated by {between}")
        if len(cells) != usual_width and len(cells) > width and may_be_id(cells[width], layout.numeric):
            if layout.is_by_default:
                raise file_error(path, line, RAGGED)
            if separator == " " and not layout.numeric and names:
                raise file_error(path, line, f"{excerpt(text)} has an extra word; quote ids that hold spaces")
        if (follower, followee) == names:  # Joined files repeat their header.
            continue
        yield line, follower, followee
        if kinds is not None or states:
            try:
                is_mutual = kinds is not None and kinds.column < len(cells) and kinds[cells[kinds.column]]
                if is_mutual and follower != followee:
                    yield line, followee, follower
                for state in states:
                    state.check(cells[state.column] if state.column < len(cells) else "")
            except ValueError as error:
                raise file_error(path, line, str(error)) from None
