"""Turns the rows of one seeding into those of another, and touches only the rows that differ."""

from collections.abc import Collection, Iterator

from fanbench_impls.clients.postgres import Database
from fanbench_impls.feed.seeding import Seeding
from fanbench_impls.feed.stores.postgres.bulk import author_rows

Row = tuple[int | None, ...]

# The columns that name a row, which come first in it.
_KEYS = {
    "relations": ("reader", "author"),
    "followers": ("author", "grp", "follower"),
    "groups": ("author", "grp"),
    "entries": ("reader", "id"),
    "inboxes": ("reader",),
    "authors": ("author",),
}
_ROWS_AT_ONCE = 10_000


async def amend(database: Database, before: Seeding, after: Seeding) -> None:
    old, new, statements = _rows(before), _rows(after), []
    for table, key in _KEYS.items():
        for values in _values([row[: len(key)] for row in old[table] - new[table]]):
            statements.append(f"DELETE FROM {{schema}}.{table} WHERE ({', '.join(key)}) IN ({values})")
        statements += [f"INSERT INTO {{schema}}.{table} {values}" for values in _values(new[table] - old[table])]
    if statements:
        await database.script("; ".join(statements))


def _rows(seeding: Seeding) -> dict[str, set[Row]]:
    rows: dict[str, set[Row]] = {table: set() for table in _KEYS}
    for reader, authors in seeding.sources():
        rows["relations"].update((reader, author, 1) for author in authors.tolist())
    groups = []
    for author, own in seeding.follower_groups():
        for group, members in own.items():
            groups.append((author, group, len(members)))
            rows["followers"].update((author, group, member) for member in members.tolist())
    for reader, last_read_ms, floor, positions in seeding.inboxes():
        rows["inboxes"].add((reader, last_read_ms, floor, len(positions), 0))
        rows["entries"].update((reader, *seeding.entries[at]) for at in positions.tolist())
    return rows | {"groups": set(groups), "authors": set(author_rows(seeding, groups))}


def _values(rows: Collection[Row]) -> Iterator[str]:
    written = sorted(f"({', '.join('NULL' if cell is None else f'{cell:d}' for cell in row)})" for row in rows)
    for start in range(0, len(written), _ROWS_AT_ONCE):
        yield f"VALUES {', '.join(written[start : start + _ROWS_AT_ONCE])}"
