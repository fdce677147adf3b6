"""The parts of a snapshot. Each is small enough to be made and sent between two requests.

They are loaded in order, and a later row or inbox replaces an earlier one. Bytes hold arrays of native integers.
"""

from collections.abc import Iterable, Iterator, Sized
from itertools import accumulate
from typing import TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fanbench_impls.feed.ports import Job, PostId, UserId

T = TypeVar("T")
PART_BYTES = 500_000
MOST_ITEMS = 2_000


class _Part(Struct, tag=True, array_like=True):
    pass


class Start(_Part):
    """User ids below `dense` are their own slots."""

    dense: int


class OtherUsers(_Part):
    users: list[UserId]


class SavedPosts(_Part):
    """Posts in the order of their numbers. A deleted one has no body."""

    entries: list[tuple[PostId, UserId]]
    bodies: list[bytes | None]


class Listed(_Part):
    authors: list[UserId]


class Rows(_Part):
    """A part without users holds the first cells of the next part."""

    users: list[UserId]
    ends: list[int]
    cells: bytes


class SourceRows(Rows):
    pass


class FollowerRows(Rows):
    pass


class SameSources(_Part):
    """The users from `first` up to `end` have these sources, unless they have a row."""

    first: UserId
    end: UserId
    cells: bytes


class Hidden(_Part):
    """Each reader's relations to the authors whom the reader mutes or blocks."""

    readers: list[tuple[UserId, dict[UserId, int]]]


class SavedInboxes(_Part):
    """`table` has four 64-bit columns: slot, time of the last read, floor and length."""

    table: bytes
    cells: bytes


class SameInboxes(_Part):
    first: UserId
    end: UserId
    last_read_ms: int
    floor: PostId
    cells: bytes


class SavedJobs(_Part):
    """Each has its operation and its deliveries."""

    jobs: list[tuple[Job, str, int]]


Part = (
    Start
    | OtherUsers
    | SavedPosts
    | Listed
    | SourceRows
    | FollowerRows
    | SameSources
    | Hidden
    | SavedInboxes
    | SameInboxes
    | SavedJobs
)
S = TypeVar("S", bound=Sized)


def slices(items: list[T]) -> Iterator[list[T]]:
    return (items[start : start + MOST_ITEMS] for start in range(0, len(items), MOST_ITEMS))


def batches(items: Iterable[tuple[T, S]], bytes_each: int) -> Iterator[tuple[list[T], list[S]]]:
    """Gathers keys and their values into lists of about the size of a part."""
    keys: list[T] = []
    values: list[S] = []
    size_bytes = 0
    for key, value in items:
        keys.append(key)
        values.append(value)
        size_bytes += bytes_each * len(value)
        if size_bytes >= PART_BYTES or len(keys) == MOST_ITEMS:
            yield keys, values
            keys, values, size_bytes = [], [], 0
    if keys:
        yield keys, values


def rows_parts(kind: type[Rows], rows: Iterable[tuple[UserId, NDArray[np.int32]]]) -> Iterator[Rows]:
    for users, values in batches(rows, 4):
        ends, step = list(accumulate(map(len, values))), PART_BYTES // 4
        # Only the last row of a batch can be long.
        while len(last := values[-1]) > step:
            yield kind([], [], np.concatenate([*values[:-1], last[:step]], dtype=np.int32).tobytes())
            values = [last[step:]]
        yield kind(users, ends, np.concatenate(values, dtype=np.int32).tobytes())


def posts_parts(posts: Iterable[tuple[tuple[PostId, UserId], bytes]]) -> Iterator[SavedPosts]:
    """An empty body stands for a deleted post."""
    for entries, bodies in batches(posts, 1):
        yield SavedPosts(entries, [body or None for body in bodies])
