"""Inboxes, one partition for each reader, kept right by plain writes alone.

An inbox is whole while `completed` equals `opened`. A drop clears both, and a value that was overwritten never
comes back, so a rebuild that a drop has crossed cannot mark it whole. The size is a guess that racing writers
can put off; a trim counts for itself.
"""

import secrets
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cassandra.query import Statement

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.clients.cassandra import Keyspace
from fanbench_impls.feed.ports import END_OF_TIME, Entry, Page, PostId, UserId
from fanbench_impls.feed.stores.cassandra import cql
from fanbench_impls.feed.stores.cassandra.content import in_partitions

ROWS_PER_BATCH = 500


class _Head(NamedTuple):
    reader: UserId
    opened: int | None
    completed: int | None
    last_read_ms: int | None
    size: int | None
    floor: PostId | None

    def is_open(self, since_ms: int) -> bool:
        return self.opened is not None and (self.last_read_ms or 0) >= since_ms


class CassandraInboxes:
    def __init__(self, keyspace: Keyspace, settings: Settings) -> None:
        self._keyspace = keyspace
        self._size, self._kept, self._grain_ms = settings.inbox_size, settings.inbox_kept, settings.read_grain_ms

    async def read(
        self, reader: UserId, page: Page, now_ms: int, alive_since_ms: int
    ) -> tuple[list[Entry], PostId] | None:
        query = self._keyspace.query
        if page.before == END_OF_TIME:
            rows = await query(cql.HEAD_AND_NEWEST, reader, page.limit)
        else:
            # Static columns come only with a row.
            rows = await query(cql.HEAD_AND_OLDER, reader, page.before, page.limit)
            rows = rows or [(None, None, *head) for head in await self._heads([reader])]
        if not rows or not (head := _Head(*rows[0][2:])).is_open(alive_since_ms) or head.completed != head.opened:
            return None
        if now_ms - (head.last_read_ms or 0) > self._grain_ms:
            await query(cql.NOTE_READ, now_ms, reader)
        floor = head.floor or 0
        entries = [row[:2] for row in rows if (row[0] or 0) > floor]
        return entries, floor if len(entries) < page.limit else 0

    async def add(self, readers: Sequence[UserId], entries: Sequence[Entry], active_since_ms: int) -> int:
        heads = [head for head in await self._heads(readers) if head.opened is not None]
        active = [head for head in heads if head.is_open(active_since_ms)]
        drops = [self._keyspace.bound(cql.DROP_INBOX, h.reader) for h in heads if not h.is_open(active_since_ms)]
        await self._keyspace.side_by_side(drops + [each for head in active for each in self._writing(head, entries)])
        for head in active:
            if (head.size or 0) + len(entries) > self._size:
                await self._trim(head, self._size)
        return len(active)

    async def last_reads(self, readers: Sequence[UserId]) -> dict[UserId, int]:
        return {head.reader: head.last_read_ms or 0 for head in await self._heads(readers) if head.opened is not None}

    async def drop(self, readers: Sequence[UserId]) -> None:
        await self._keyspace.side_by_side([self._keyspace.bound(cql.DROP_INBOX, reader) for reader in readers])

    async def begin(self, reader: UserId, now_ms: int, alive_since_ms: int) -> int:
        for head in await self._heads([reader]):
            if head.is_open(alive_since_ms):
                return 0 if head.completed == head.opened else head.opened or 0
        token = 1 + secrets.randbits(62)
        await self._keyspace.query(cql.OPEN_INBOX, token, now_ms, reader)
        return token

    async def complete(self, reader: UserId, token: int, entries: Sequence[Entry]) -> None:
        for head in await self._heads([reader]):
            if head.opened == token != head.completed:
                await self._keyspace.side_by_side(list(self._writing(head, entries)))
                await self._trim(head, self._kept)
                await self._keyspace.query(cql.COMPLETE_INBOX, token, reader)

    async def _heads(self, readers: Sequence[UserId]) -> list[_Head]:
        return list(map(_Head._make, await in_partitions(self._keyspace, cql.HEADS, readers)))

    def _writing(self, head: _Head, entries: Sequence[Entry]) -> Iterator[Statement]:
        bound, reader = self._keyspace.bound, head.reader
        entries = [entry for entry in entries if entry[0] > (head.floor or 0)]
        for start in range(0, len(entries), ROWS_PER_BATCH):
            (post_id, author), *more = entries[start : start + ROWS_PER_BATCH]
            first = bound(cql.DELIVER, (head.size or 0) + len(entries), author, reader, post_id)
            rest = (bound(cql.ADD_ENTRY, author, reader, post_id) for post_id, author in more)
            yield self._keyspace.batch([first, *rest]) if more else first

    async def _trim(self, head: _Head, most: int) -> None:
        bound, reader = self._keyspace.bound, head.reader
        entries = await self._keyspace.query(cql.ENTRIES, reader, head.floor or 0, most + 1)
        changes = [bound(cql.SET_SIZE, len(entries) if len(entries) <= most else self._kept, reader)]
        if len(entries) > most:
            floor = entries[self._kept][0]
            changes += [bound(cql.RAISE_FLOOR, floor, floor, reader), bound(cql.CUT_INBOX, reader, floor)]
        await self._keyspace.side_by_side([self._keyspace.batch(changes)])
