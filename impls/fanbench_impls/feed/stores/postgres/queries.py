"""The ports as SQL. Lists travel as one array each way, since a Python object for each row would cost the most."""

import secrets
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.clients.postgres import Row
from fanbench_impls.feed.ports import END_OF_TIME, Entry, Groups, Job, Page, PostId, Refill, Relation, UserId
from fanbench_impls.feed.stores.jobs import encode_job
from fanbench_impls.serving.eager import Overlapped

Query = Callable[..., Awaitable[list[Row]]]
"""Takes the SQL and its values."""

_BODIES = "SELECT id, body FROM {schema}.posts WHERE id = ANY (%s::bigint[])"
_LATEST = """
    SELECT array_agg(latest), array_agg(author) FROM {schema}.authors
    WHERE author = ANY (%s::bigint[]) AND latest IS NOT NULL"""
_TIMELINES = """
    SELECT array_agg(id), array_agg(asked) FROM unnest(%s::bigint[]) AS asked, LATERAL (
        SELECT id FROM {schema}.posts WHERE author = asked AND id <= %s::bigint AND id > %s::bigint
        ORDER BY id DESC LIMIT %s::bigint) AS page"""
_SOURCES = "SELECT array_agg(author) FROM {schema}.relations WHERE reader = %s::bigint AND bits = 1"
_GROUPS = """
    SELECT grp, size, current_group FROM {schema}.groups JOIN {schema}.authors USING (author)
    WHERE author = %s::bigint"""
_SCAN = """
    SELECT ARRAY(
        SELECT follower FROM {schema}.followers WHERE author = %s::bigint AND grp = %s::bigint
        AND follower >= %s::bigint ORDER BY follower LIMIT %s::bigint)"""
_INBOX = """
    SELECT last_read, floor, ids, authors FROM {schema}.inboxes, LATERAL (
        SELECT array_agg(id), array_agg(author) FROM (
            SELECT id, author FROM {schema}.entries WHERE reader = inboxes.reader AND id <= %s::bigint
            ORDER BY id DESC LIMIT %s::bigint) AS newest) AS page (ids, authors)
    WHERE reader = %s::bigint AND token = 0"""
_LAST_READS = "SELECT array_agg(reader), array_agg(last_read) FROM {schema}.inboxes WHERE reader = ANY (%s::bigint[])"
_NOTE_READ = "UPDATE {schema}.inboxes SET last_read = greatest(last_read, %s::bigint) WHERE reader = %s::bigint"
_FOLLOWED_CELEBRITIES = """
    SELECT array_agg(author), array_agg(version) FROM {schema}.authors JOIN {schema}.relations USING (author)
    WHERE version IS NOT NULL AND reader = %s::bigint AND bits = 1"""
_PUT_PAGE = "INSERT INTO {schema}.pages VALUES (%s, %s) ON CONFLICT (reader) DO UPDATE SET page = excluded.page"


def array(numbers: Iterable[int]) -> str:
    """Writes an array literal. psycopg's own adapter inspects each item, at several times the cost."""
    return f"{{{','.join(map(str, numbers))}}}"


def _columns(entries: Sequence[Entry]) -> tuple[str, str]:
    return array(post_id for post_id, _ in entries), array(author for _, author in entries)


def _pairs(firsts: list[int] | None, seconds: list[int] | None) -> list[tuple[int, int]]:
    return list(zip(firsts or (), seconds or (), strict=True))


class _Port:
    def __init__(self, primary: Query, lagging: Query) -> None:
        self._primary = primary
        self._lagging = lagging

    async def _value(self, query: str, *values: Any) -> Any:
        rows = await self._primary(query, *values)
        return rows[0][0] if rows else None

    async def _call(self, function: str, *values: Any) -> Any:
        return await self._value(f"SELECT {{schema}}.{function}({', '.join(['%s'] * len(values))})", *values)


class PostgresPosts(_Port):
    async def publish(self, entry: Entry, body: bytes, job: Job | None, listed: bool) -> None:
        await self._call("publish", *entry, body, encode_job(job), listed)

    async def delete(self, entry: Entry) -> bool:
        return bool(await self._call("delete_post", *entry))

    async def exists(self, post_id: PostId) -> bool:
        return bool(await self._value("SELECT true FROM {schema}.posts WHERE id = %s::bigint", post_id))

    def bodies(self, entries: Sequence[Entry]) -> Awaitable[list[bytes | None]]:
        async def fetch(ids: list[PostId]) -> list[bytes | None]:
            found: dict[PostId, bytes] = dict(await self._lagging(_BODIES, array(ids)))
            return [found.get(post_id) for post_id in ids]

        return Overlapped(fetch([post_id for post_id, _ in entries]))

    async def latest(self, authors: Sequence[UserId]) -> list[Entry]:
        return _pairs(*(await self._lagging(_LATEST, array(authors)))[0])

    async def by(self, authors: Sequence[UserId], page: Page, after: PostId = 0) -> list[Entry]:
        return _pairs(*(await self._lagging(_TIMELINES, array(authors), page.before - 1, after, page.limit))[0])


class PostgresRelations(_Port):
    async def change(self, reader: UserId, author: UserId, relation: Relation, on: bool, job: Job | None) -> None:
        await self._call("change_relation", reader, author, relation.value, on, encode_job(job))

    async def follows(self, reader: UserId, author: UserId) -> bool:
        query = "SELECT bits & 1 FROM {schema}.relations WHERE reader = %s::bigint AND author = %s::bigint"
        return bool(await self._value(query, reader, author))

    async def sources(self, reader: UserId) -> list[UserId]:
        return (await self._lagging(_SOURCES, reader))[0][0] or []

    async def are_sources(self, reader: UserId, authors: Sequence[UserId]) -> Sequence[int]:
        [(found,)] = await self._lagging(_SOURCES + " AND author = ANY (%s::bigint[])", reader, array(authors))
        return list(map(set(found or ()).__contains__, authors))


class PostgresFollowers(_Port):
    async def count(self, author: UserId) -> int:
        return int(await self._value("SELECT sum(size) FROM {schema}.groups WHERE author = %s::bigint", author) or 0)

    async def groups(self, author: UserId) -> Groups:
        rows = await self._primary(_GROUPS, author)
        return Groups({group: size for group, size, _ in rows}, rows[0][2] if rows else 0)

    async def add(self, author: UserId, follower: UserId, group: int, capacity: int | None) -> bool:
        return bool(await self._call("add_follower", author, follower, group, capacity))

    async def remove(self, author: UserId, follower: UserId, group: int | None) -> None:
        await self._call("remove_follower", author, follower)

    async def move(self, refill: Refill, source: int, target: int, capacity: int) -> None:
        moved = array(refill.readers)
        await self._call("move_followers", refill.author, moved, source, target, capacity, encode_job(refill))

    async def scan(self, author: UserId, group: int, cursor: int, about: int) -> tuple[int, list[UserId]]:
        followers = await self._value(_SCAN, author, group, cursor, about + 1)
        return followers.pop() if len(followers) > about else 0, followers


class PostgresInboxes(_Port):
    def __init__(self, primary: Query, lagging: Query, settings: Settings) -> None:
        super().__init__(primary, lagging)
        self._size, self._kept, self._grain_ms = settings.inbox_size, settings.inbox_kept, settings.read_grain_ms

    async def read(
        self, reader: UserId, page: Page, now_ms: int, alive_since_ms: int
    ) -> tuple[list[Entry], PostId] | None:
        rows = await self._lagging(_INBOX, page.before - 1, page.limit, reader)
        if not rows or rows[0][0] < alive_since_ms:
            return None
        last_read_ms, floor, ids, authors = rows[0]
        if now_ms - last_read_ms > self._grain_ms:
            await self._primary(_NOTE_READ, now_ms, reader)
        entries = _pairs(ids, authors)
        return entries, floor if len(entries) < page.limit else 0

    async def add(self, readers: Sequence[UserId], entries: Sequence[Entry], active_since_ms: int) -> int:
        values = (array(readers), *_columns(entries), active_since_ms, self._size, self._kept)
        return int(await self._call("add_to_inboxes", *values))

    async def last_reads(self, readers: Sequence[UserId]) -> dict[UserId, int]:
        return dict(_pairs(*(await self._primary(_LAST_READS, array(readers)))[0]))

    async def drop(self, readers: Sequence[UserId]) -> None:
        # A write drops the inboxes that were not read since a given time, and takes their locks in the right order.
        await self.add(readers, [], END_OF_TIME - 1)

    async def begin(self, reader: UserId, now_ms: int, alive_since_ms: int) -> int:
        return int(await self._call("begin_inbox", reader, now_ms, alive_since_ms, 1 + secrets.randbits(62)))

    async def complete(self, reader: UserId, token: int, entries: Sequence[Entry]) -> None:
        await self._call("complete_inbox", reader, token, *_columns(entries), self._kept)


class PostgresCelebrities(_Port):
    async def includes(self, author: UserId) -> bool:
        return await self._value("SELECT version FROM {schema}.authors WHERE author = %s::bigint", author) is not None

    def among_sources(self, reader: UserId) -> Awaitable[list[tuple[UserId, int]]]:
        async def fetch() -> list[tuple[UserId, int]]:
            return _pairs(*(await self._lagging(_FOLLOWED_CELEBRITIES, reader))[0])

        return Overlapped(fetch())


class PostgresPages(_Port):
    """A reader has one row at most, so nothing needs reclaiming."""

    async def get(self, reader: UserId) -> bytes | None:
        page: bytes | None = await self._value("SELECT page FROM {schema}.pages WHERE reader = %s::bigint", reader)
        return page

    async def put(self, reader: UserId, page: bytes, reclaim_after_ms: int) -> None:
        await self._primary(_PUT_PAGE, reader, page)

    async def drop(self, reader: UserId) -> None:
        await self._primary("DELETE FROM {schema}.pages WHERE reader = %s::bigint", reader)
