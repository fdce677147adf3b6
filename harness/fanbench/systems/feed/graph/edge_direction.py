"""Reads what an edge list says of its own direction, in its comments or in a column."""

import re
from collections.abc import Iterable, Sequence

from fanbench.inputs.text import excerpt
from fanbench.systems.feed.graph.edge_columns import Columns, key

_KONECT = re.compile(r"\s*%\s*(sym|asym|bip)\b", re.I)
_STATEMENT = re.compile(r"\b(not (?:an? )?|non-?|is_)?(un-?)?directed\b(\W{0,2}[:=]\W{0,2}(?:false|no|0)\b)?", re.I)
_SYMMETRIC = re.compile(r"\bsymmetric (graph|network)|\b(graph|network) is symmetric", re.I)
_KIND_COLUMN = re.compile("(edge|rel|relation|relationship)?type|relation(ship)?|direction|(is)?(un)?directed")
# A bare "mutual" may count the friends in common.
_MUTUAL_COLUMN = re.compile("is(mutual|reciprocal)")
_TRUE, _FALSE = ("true", "t", "yes", "1"), ("false", "f", "no", "0")


def says_undirected(comments: Iterable[str]) -> bool:
    """The first statement of each comment counts. Raises ValueError if they disagree."""
    said = set()
    for comment in comments:
        if found := _KONECT.match(comment):
            if found[1].lower() == "bip":
                raise ValueError("it says that it is bipartite, so its columns number different things; give follows")
            return found[1].lower() == "sym"
        if found := _STATEMENT.search(_SYMMETRIC.sub("undirected", comment)):
            negations = (found[1] and found[1].lower() != "is_", found[2], found[3])
            said.add(sum(map(bool, negations)) % 2 == 1)
    if len(said) > 1:
        raise ValueError("its comments say both directed and undirected; remove the one that is wrong")
    return True in said


class EdgeKinds(dict[str, bool]):
    """Whether a row goes both ways, by its cell in a column such as Gephi's Type or Neo4j's :TYPE."""

    def __init__(self, column: int, name: str) -> None:
        self.column, self.name = column, name
        self._relations: set[str] = set()

    def __missing__(self, cell: str) -> bool:
        kind, name = cell.strip().lower(), key(self.name)
        if name.endswith("directed"):
            both_ways = kind in (_TRUE if name.endswith("undirected") else _FALSE)
        elif _MUTUAL_COLUMN.fullmatch(name):
            both_ways = kind in _TRUE
        else:
            both_ways = kind in ("undirected", "mutual")
            if kind and not both_ways and kind != "directed":
                self._add_relation(kind)
        self[cell] = both_ways
        return both_ways

    def _add_relation(self, kind: str) -> None:
        self._relations.add(kind)
        if len(self._relations) > 1 and (
            self.name.startswith(":") or not self._relations.isdisjoint(("follow", "follows", "following"))
        ):
            kinds = " and ".join(map(excerpt, sorted(self._relations)[:3]))
            raise ValueError(f"column {excerpt(self.name)} mixes {kinds}; keep only the rows that are follows")


def edge_kinds(names: Sequence[str], rows: Sequence[Sequence[str]], ids: Columns) -> EdgeKinds | None:
    """Finds the column by what the first row holds in it, or else by its name."""
    for column, cell in enumerate(rows[0] if rows else ()):
        if column not in ids and cell.lower() in ("directed", "undirected"):
            return EdgeKinds(column, names[column] if column < len(names) else str(column + 1))
    found = [column for column, name in enumerate(names) if column not in ids and _KIND_COLUMN.fullmatch(key(name))]
    found += [column for column, name in enumerate(names) if _MUTUAL_COLUMN.fullmatch(key(name))]
    best = min(found, key=lambda each: "direct" not in key(names[each]), default=None)
    return None if best is None else EdgeKinds(best, names[best])
