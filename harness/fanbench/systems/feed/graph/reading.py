"""Reads a user's follow graph from an edge list, as text or Parquet, or from a Matrix Market file."""

import re
from array import array
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fanbench.inputs.text import excerpt, file_error, numbered_lines
from fanbench.systems.feed.graph.edge_checks import ONE_A_ROW
from fanbench.systems.feed.graph.edge_columns import parse_columns
from fanbench.systems.feed.graph.edge_lists import read_edge_list
from fanbench.systems.feed.graph.edge_rows import Edges, text_id
from fanbench.systems.feed.graph.graph import MAX_FOLLOWS, MAX_USERS, Graph, Reading
from fanbench.systems.feed.graph.matrix_market import BANNER, read_matrix

TOP_ACCOUNTS = 5

# These would otherwise pass for edge lists with text ids.
_OTHER_FORMATS = {
    "one account's list from a Twitter archive": r"window\.YTD",
    "XML or HTML": r"<\?xml|<graphml|<gexf|<!doctype|<html",
    "JSON": r'[\[{]\s*([\[{"]|$)',
    "Pajek": r"\*vertices|\*network",
    "GML or DOT": r'(strict )?(di)?graph\b(.*[\[{]|\s*$)|creator "',
    "GDF": "nodedef>",
    "DIMACS": r"p (edge|sp) \d",
    "SQL": r"--(\s|$)|/\*|(insert into|create table|drop table|begin transaction)\b|pragma \w+=|copy \S+ \(",
}


def read_graph(path: Path, *, undirected: bool = False, columns: str | None = None) -> Graph:
    """Follows keep file order, and users are numbered by first appearance. Bad input raises InputError."""
    asked = None if columns is None else parse_columns(columns)
    if _is_parquet(path):
        # Importing pyarrow takes longer than reading a small text file.
        from fanbench.systems.feed.graph.edge_parquet import read_parquet

        return _graph(path, read_parquet(path, asked, undirected), undirected)
    with closing(numbered_lines(path)) as lines:
        first = next((line for line in lines if line[1].strip()), None)
        if first is None:
            raise file_error(path, None, "the file is empty; write one follow a row: follower, followee")
        if BANNER.match(first[1]):
            return _graph(path, read_matrix(path, first, lines, asked), undirected)
        name = path.name.lower().removesuffix(".gz")
        if name.endswith(".mtx"):
            remedy = "add '%%MatrixMarket matrix coordinate pattern general', or name an edge list .txt"
            raise file_error(path, first[0], f"no Matrix Market banner; {remedy}")
        if name.endswith((".adjlist", ".adj", ".metis")):
            raise file_error(path, None, f"its name says that it is an adjacency list; {ONE_A_ROW}")
        for other, opening in _OTHER_FORMATS.items():
            if re.match(opening, first[1].lstrip(), re.I):
                message = f"neither an edge list nor Matrix Market, but {other}; {ONE_A_ROW}"
                raise file_error(path, first[0], message)
        return _graph(path, read_edge_list(path, chain([first], lines), asked, undirected), undirected)


def _is_parquet(path: Path) -> bool:
    with suppress(OSError, ValueError):  # The reader of text reports these.
        if path.is_file():  # A pipe can be read only once.
            with path.open("rb") as file:
                return file.read(5) == b"PAR1\x15"
    return False


class _Numbers(dict[str, int]):
    """User numbers by id as it was written, so that each id is normalised once and not once a row."""

    def __init__(self, user_id: Callable[[str], str]) -> None:
        self.user_id = user_id
        self.ids: list[str] = []

    def __missing__(self, cell: str) -> int:
        name = self.user_id(cell)
        number = self[cell] = self.setdefault(name, len(self.ids))
        if number == len(self.ids):
            self.ids.append(name)
        if number >= MAX_USERS:
            raise ValueError(f"more than {MAX_USERS:,} users; use a smaller graph")
        return number


def _graph(path: Path, edges: Edges, undirected: bool) -> Graph:
    numbers, both_ways = _Numbers(edges.user_id), undirected or edges.says_undirected
    ends = array("i")
    max_ends = MAX_FOLLOWS if both_ways else 2 * MAX_FOLLOWS
    for line, follower, followee in edges.rows:
        try:
            ends.append(numbers[follower])
            ends.append(numbers[followee])
        except ValueError as error:
            raise file_error(path, line, str(error)) from None
        if len(ends) > max_ends:
            raise file_error(path, line, f"more than {MAX_FOLLOWS:,} follows; use a smaller graph")
    users = max(len(numbers.ids), edges.declared_users)
    # As objects the ids can outweigh the arrays, and sorting needs the room.
    numbers.clear()
    ids = np.array(numbers.ids, dtype=np.dtypes.StringDType())
    del numbers

    pairs = np.frombuffer(ends, dtype=np.int32).reshape(-1, 2)
    loops = pairs[:, 0] == pairs[:, 1]
    if loops.all():
        raise file_error(path, None, "no follows; write at least one row with two different users")
    if edges.is_by_default and len(pairs) > 2:
        _check_whole_file(path, pairs, ids, is_text=edges.user_id is text_id)
    if both_ways:
        pairs = np.hstack([pairs, pairs[:, ::-1]]).reshape(-1, 2)
    # A pair of int32, seen as one int64, is its own key.
    kept = np.zeros(len(pairs), dtype=bool)
    kept[np.unique(pairs.ravel().view(np.int64), return_index=True)[1]] = True
    kept &= pairs[:, 0] != pairs[:, 1]
    graph = Graph(users, pairs[:, 0][kept], pairs[:, 1][kept], self_loops=int(loops.sum()))
    del pairs, kept, ends
    return replace(graph, reading=_reading(graph, edges, undirected, lambda user: str(ids[user])))


def _check_whole_file(path: Path, pairs: NDArray[np.int32], ids: NDArray[Any], is_text: bool) -> None:
    """Refuses a file without a header if all its rows together show that the first, or each, may be no follow."""
    row, otherwise = excerpt(f"{ids[pairs[0, 0]]},{ids[pairs[0, 1]]}"), "otherwise give --columns 1,2"
    if is_text and len(ids) == 2 * len(pairs):
        message = f"no id is in two rows, as in a table of accounts; if it is one, give follows, and {otherwise}"
        raise file_error(path, None, message)
    if is_text and pairs[1:].min() > 1:
        remedy = f"if it is a header, give its names to --columns FOLLOWER,FOLLOWEE, and {otherwise}"
        raise file_error(path, None, f"{row} may be a header or a follow, as neither is in another row; {remedy}")
    if not is_text and ids[pairs[0, 1]] == str(len(pairs) - 1):
        highest = max(map(int, ids[np.unique(pairs[1:])].tolist()))
        if int(ids[0]) - highest in (0, 1):
            message = f"the first row, {row}, may count the users and the follows; if so remove it, and {otherwise}"
            raise file_error(path, None, message)


def _reading(graph: Graph, edges: Edges, undirected: bool, id_of: Callable[[int], str]) -> Reading:
    counts = graph.follower_counts()
    top = [user for user in np.argsort(-counts, kind="stable")[:TOP_ACCOUNTS].tolist() if counts[user]]
    names = dict(enumerate(edges.names))
    follower, followee = (names.pop(column, "") or str(column + 1) for column in edges.columns)
    if edges.says_undirected or undirected:
        direction = f"both ways, as {'the file' if edges.says_undirected else '--undirected'} says"
    elif edges.kinds is not None and any(edges.kinds.values()):
        rows = "as" if all(edges.kinds.values()) else "where"
        direction = f"both ways, {rows} column {excerpt(edges.kinds.name)} says so"
        names.pop(edges.kinds.column, None)
    else:
        direction = "one way"
    return Reading(
        columns=(follower, followee),
        ignored=list(filter(None, names.values())),
        direction=direction,
        top_accounts=[(id_of(user), int(counts[user])) for user in top],
        sample=(id_of(int(graph.followers[np.argmax(graph.followees == top[0])])), id_of(top[0])),
    )
