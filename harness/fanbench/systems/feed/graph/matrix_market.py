"""Reads Matrix Market coordinate files. An entry in row i and column j means that i follows j."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from fanbench.inputs.text import excerpt, file_error
from fanbench.systems.feed.graph.edge_columns import Asked
from fanbench.systems.feed.graph.edge_rows import Edges, whole_number
from fanbench.systems.feed.graph.graph import MAX_FOLLOWS, MAX_USERS

# Network Repository ships banners with a single %.
BANNER = re.compile(r"\s*%%?\s*MatrixMarket\s+(?=matrix|vector)", re.I)
_KIND = re.compile(r"matrix coordinate (pattern|integer|real) (general|symmetric)")


def read_matrix(path: Path, banner: tuple[int, str], lines: Iterator[tuple[int, str]], asked: Asked | None) -> Edges:
    if asked not in (None, ("1", "2"), ("2", "1")):
        raise file_error(path, None, "a matrix has no names; --columns may be 1,2, or 2,1 if j follows i")
    declared = " ".join(BANNER.sub("", banner[1]).lower().split())
    kind = _KIND.fullmatch(declared)
    if not kind:
        remedy = "save a coordinate matrix: pattern, integer or real; general or symmetric"
        raise file_error(path, banner[0], f"cannot read a {excerpt(declared)}; {remedy}")
    symmetric = kind[2] == "symmetric"
    rows = ((line, cells) for line, text in lines if (cells := text.split()) and cells[0][0] not in "%#")
    line, cells = next(rows, (banner[0], []))
    counts = [whole_number(cell) for cell in cells]
    match counts:
        case [int(size), int(columns), int(entries)] if min(size, columns, entries) >= 0:
            pass
        case _:
            raise file_error(path, line, "no size line; write 'rows columns entries' below the banner")
    if size != columns:
        raise file_error(path, line, f"the matrix is {size} by {columns}; a follow graph needs a square one")
    if size > MAX_USERS:
        raise file_error(path, line, f"declares more than {MAX_USERS:,} users; use a smaller graph")
    if entries * (2 if symmetric else 1) > MAX_FOLLOWS:
        raise file_error(path, line, f"declares more than {MAX_FOLLOWS:,} follows; use a smaller graph")
    follows = _entries(path, rows, entries, 2 if kind[1] == "pattern" else 3)
    is_reversed = asked == ("2", "1")
    if is_reversed:
        follows = ((line, column, row) for line, row, column in follows)
    ids = (1, 0) if is_reversed else (0, 1)
    return Edges(follows, partial(_index, size), ids, says_undirected=symmetric, declared_users=size)


def _index(size: int, cell: str) -> str:
    index = whole_number(cell)
    if index is None or not 1 <= index <= size:
        raise ValueError(f"{excerpt(cell)} is not an index from 1 to {size}; correct the entry")
    return str(index)


def _entries(
    path: Path, rows: Iterator[tuple[int, list[str]]], declared: int, width: int
) -> Iterator[tuple[int, str, str]]:
    found, line = 0, None
    for found, (line, cells) in enumerate(rows, 1):
        if found > declared:
            raise file_error(path, line, f"more entries than the {declared:,} declared; correct the size line")
        if len(cells) < width:
            raise file_error(path, line, f"an entry needs {width} fields; complete it or copy the file again")
        yield line, cells[0], cells[1]
    if found < declared:
        raise file_error(path, line, f"ends after {found:,} of {declared:,} entries; copy the file again")
