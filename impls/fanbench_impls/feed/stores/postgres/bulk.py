"""Loads a dataset by COPY."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from fanbench_impls.clients.postgres import Database
from fanbench_impls.feed.seeding import Seeding


def _packed(*columns: ArrayLike) -> bytes:
    """Packs rows of bigints in COPY's binary form. A single number stands for a whole column."""
    arrays = np.broadcast_arrays(*map(np.atleast_1d, columns))
    cell = np.dtype([("length", ">i4"), ("value", ">i8")])
    rows = np.empty(len(arrays[0]), [("width", ">i2"), ("cells", cell, (len(arrays),))])
    rows["width"], rows["cells"]["length"], rows["cells"]["value"] = len(arrays), 8, np.stack(arrays, axis=1)
    return rows.tobytes()


async def load(database: Database, seeding: Seeding) -> None:
    entries = np.array(seeding.entries, dtype=np.int64).reshape(-1, 2)
    groups: list[tuple[int, int, int]] = []
    inboxes: list[Sequence[int]] = []

    def followers() -> Iterator[bytes]:
        for author, own in seeding.follower_groups():
            for group, members in own.items():
                groups.append((author, group, len(members)))
                yield _packed(author, group, np.sort(members))

    def inbox_entries() -> Iterator[bytes]:
        for reader, last_read_ms, floor, positions in seeding.inboxes():
            inboxes.append((reader, last_read_ms, floor, len(positions), 0))
            yield _packed(reader, *entries[positions].T)

    await database.load_packed("relations", (_packed(reader, np.sort(own), 1) for reader, own in seeding.sources()))
    await database.load_packed("followers", followers())
    await database.load_packed("entries", inbox_entries())
    await database.load("posts", ((*entry, body) for entry, body in seeding.bodies()))
    await database.load("groups", groups)
    await database.load("inboxes", inboxes)
    await database.load("authors", author_rows(seeding, groups))


def author_rows(seeding: Seeding, groups: Iterable[tuple[int, int, int]]) -> Iterator[tuple[int | None, ...]]:
    latest = {author: seeding.entries[positions[-1]][0] for author, positions in seeding.timelines()}
    is_counted = seeding.layout.grouping.capacity is not None
    current = {author: group if is_counted else 0 for author, group, _ in sorted(groups)}
    versions = dict.fromkeys(seeding.celebrities(), 0)
    return ((each, latest.get(each), versions.get(each), current.get(each, 0)) for each in sorted(latest | current))
