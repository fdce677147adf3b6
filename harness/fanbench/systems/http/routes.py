"""Groups requests into a few routes, such as `GET /users/{id}`, in bounded memory."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from fanbench.core.route_segments import ID, MORE, NAME, extension, masked_segments

MAX_ROUTES = 50
OTHER = "other"

METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "QUERY", "PURGE"}
METHODS |= {"PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT"}
_MAX_PATH_CHARS = 1000
_MAX_CHILDREN = 10_000
_MAX_NODES = 100_000
# A level with more distinct children is collapsed. Each limit is tried until little is left for `other`.
_CHILD_LIMITS = (40, 20, 10)
_OTHER_SHARE = 0.05
_NUMBER = re.compile(r"/[0-9]+(?![^/])")

_Tree: TypeAlias = dict[str, "_Tree"]


class _Shape(NamedTuple):
    number: int
    requests: int
    method: str
    segments: tuple[str, ...]


class Routes:
    """Gives each request the number of its shape as it is read, and names the shapes once all are known."""

    def __init__(self) -> None:
        self._tree: _Tree = {}
        self._nodes = 0
        # Shape 0 is for what has no room or no name.
        self._shapes: dict[tuple[str, tuple[str, ...]], int] = {}
        self._remembered = lru_cache(maxsize=8192)(self._place)

    def shape(self, method: str, target: str) -> int:
        path = target.partition("?")[0]
        if len(path) > _MAX_PATH_CHARS:
            path = f"{path[:_MAX_PATH_CHARS].rpartition('/')[0]}/{MORE}"
        # Paths that differ only in a number have one shape, which is then worked out once.
        return self._remembered(method, _NUMBER.sub("/0", path)) if method in METHODS else 0

    def named(self, requests: Sequence[int]) -> tuple[list[str], list[int]]:
        """Takes each shape's count. Returns the routes, most frequent first, and each shape's index among them."""
        shapes = [_Shape(number, requests[number], *shape) for shape, number in self._shapes.items()]
        for child_limit in _CHILD_LIMITS:
            names = dict(_names(shapes, (), child_limit))
            totals: Counter[str] = Counter()
            for number, name in names.items():
                totals[name] += requests[number]
            kept = Counter(dict(totals.most_common(MAX_ROUTES - 1)))
            if kept.total() >= (1 - _OTHER_SHARE) * totals.total():
                break
        if left := sum(requests) - kept.total():
            kept[OTHER] = left
        places = {name: place for place, (name, _) in enumerate(kept.most_common())}
        other = places.get(OTHER, 0)
        return list(places), [places.get(names.get(number, OTHER), other) for number in range(len(requests))]

    def _place(self, method: str, path: str) -> int:
        node, segments = self._tree, []
        # As room runs out, it is saved for levels that have few children.
        room = _MAX_CHILDREN if self._nodes < _MAX_NODES // 2 else _CHILD_LIMITS[0] + 1
        for segment in masked_segments(path):
            if segment not in node and len(node) >= room:
                segment = _collapsed(segment)
            if segment not in node:
                if self._nodes >= _MAX_NODES:
                    return 0
                node[segment] = {}
                self._nodes += 1
            node = node[segment]
            segments.append(segment)
        return self._shapes.setdefault((method, tuple(segments)), len(self._shapes) + 1)


def _collapsed(segment: str) -> str:
    return segment if not segment or segment.startswith(ID) else NAME + extension(segment).lower()


def _names(shapes: list[_Shape], prefix: tuple[str, ...], child_limit: int) -> Iterator[tuple[int, str]]:
    if len(shapes) == 1:
        # With nothing to merge, the levels below need no visit.
        yield shapes[0].number, f"{shapes[0].method} /{'/'.join(prefix + shapes[0].segments[len(prefix) :])}"
        return
    children: defaultdict[str, list[_Shape]] = defaultdict(list)
    for shape in shapes:
        if len(shape.segments) == len(prefix):
            yield shape.number, f"{shape.method} /{'/'.join(prefix)}"
        else:
            children[shape.segments[len(prefix)]].append(shape)
    if len(children) > (child_limit if prefix else _CHILD_LIMITS[0]):
        children = _merged_rare(children, share=0.1 if prefix else 0.005)
    for segment, group in children.items():
        yield from _names(group, (*prefix, segment), child_limit)


def _merged_rare(children: dict[str, list[_Shape]], share: float) -> defaultdict[str, list[_Shape]]:
    """Collapses rare children. Busy ones keep their names, so that a scanner's guesses do not hide real routes."""
    counts = {segment: sum(shape.requests for shape in group) for segment, group in children.items()}
    busy = max(share * sum(counts.values()), 3 * sorted(counts.values())[len(counts) // 2])
    merged: defaultdict[str, list[_Shape]] = defaultdict(list)
    for segment, group in children.items():
        merged[segment if counts[segment] >= busy else _collapsed(segment)] += group
    return merged
