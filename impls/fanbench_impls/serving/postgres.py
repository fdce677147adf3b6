"""One schema in a PostgreSQL server, behind a pool. Every query names the schema, so nothing else is touched."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

import psycopg
from psycopg import AsyncConnection, sql
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import AsyncConnectionPool

from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.work import count_query

Row = tuple[Any, ...]

_TIMEOUT_S = 5
_OPTIONS: dict[str, Any] = {"autocommit": True, "connect_timeout": _TIMEOUT_S, "application_name": "fanbench"}
_HOUSEKEEPING = """
    CREATE SCHEMA {schema};
    CREATE SEQUENCE {schema}.machines;
    CREATE TABLE {schema}.counts (name text PRIMARY KEY, amount bigint NOT NULL)"""
_ADD_COUNTS = """
    INSERT INTO {schema}.counts SELECT * FROM unnest(%s::text[], %s::bigint[]) ORDER BY 1
    ON CONFLICT (name) DO UPDATE SET amount = counts.amount + excluded.amount"""
_TABLES = """
    SELECT relname, pg_total_relation_size(pg_class.oid) FROM pg_class
    JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = %s AND relkind = 'r' AND relname <> 'counts'"""


class Clash(Exception):
    """A unique index refused the row."""


@cache
def _in_schema(query: str, schema: str) -> bytes:
    return query.replace("{schema}", sql.Identifier(schema).as_string()).encode()


def _unavailable(error: Exception) -> StoreUnavailable:
    return StoreUnavailable(f"PostgreSQL: {str(error).strip().splitlines()[0] if str(error) else 'no answer in time'}")


class Database:
    def __init__(self, url: str, namespace: str) -> None:
        try:
            conninfo_to_dict(url)
        except psycopg.Error:
            # Its own message may quote the password.
            raise StoreUnavailable("PostgreSQL cannot read its URL; percent-encode any password") from None
        self._url = url
        self._schema = f"fanbench_{namespace}"
        self._pool: AsyncConnectionPool | None = None

    async def open(self, connections: int) -> None:
        """For `query` and `send`."""
        # Connecting once by hand gives the server's reason, where the pool would only time out.
        async with self._alone():
            self._pool = AsyncConnectionPool(self._url, min_size=connections, kwargs=_OPTIONS, open=False)
            await self._pool.open(wait=True)

    async def close(self) -> None:
        if self._pool is not None:
            await self._pool.close()

    async def query(self, query: str, *values: Any) -> list[Row]:
        """Counted as work of the current operation."""
        count_query()
        return await self.send(query, *values)

    async def send(self, query: str, *values: Any) -> list[Row]:
        """Never sent twice: a write whose reply was lost may have happened."""
        assert self._pool is not None
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                connection = await self._pool.getconn()
                try:
                    cursor = await connection.execute(
                        _in_schema(query, self._schema), values, prepare=True, binary=True
                    )
                    return await cursor.fetchall() if cursor.rownumber is not None else []
                finally:
                    await self._pool.putconn(connection)
        except psycopg.errors.UniqueViolation:
            raise Clash from None
        except (psycopg.Error, TimeoutError) as error:
            raise _unavailable(error) from None

    async def create(self, tables: str) -> None:
        await self.script(f"{_HOUSEKEEPING}; {tables}")

    async def script(self, statements: str) -> None:
        async with self._alone() as connection:
            await connection.execute(_in_schema(statements, self._schema))

    async def load(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        async with self._alone() as connection:
            async with connection.cursor().copy(
                _in_schema(f"COPY {{schema}}.{table} FROM STDIN", self._schema)
            ) as copy:
                for row in rows:
                    await copy.write_row(row)
            # Otherwise autovacuum would do this in the middle of the trial.
            await connection.execute(_in_schema(f"VACUUM (FREEZE, ANALYZE) {{schema}}.{table}", self._schema))

    async def stored_bytes(self) -> int:
        async with self._alone() as connection:
            return sum(size for _, size in await (await connection.execute(_TABLES, [self._schema])).fetchall())

    async def remove(self) -> None:
        await self.script("DROP SCHEMA IF EXISTS {schema} CASCADE")

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[AsyncConnection[Row]]:
        try:
            async with await AsyncConnection.connect(self._url, **_OPTIONS) as connection:
                yield connection
        except psycopg.Error as error:
            raise _unavailable(error) from None


class PostgresHousekeeping:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def claim_machine_id(self) -> int:
        return int((await self._database.send("SELECT nextval('{schema}.machines')"))[0][0])

    async def add_counts(self, counts: Mapping[str, int]) -> None:
        await self._database.send(_ADD_COUNTS, list(counts), list(counts.values()))

    async def counts(self) -> dict[str, int]:
        return dict(await self._database.send("SELECT name, amount FROM {schema}.counts"))

    async def ping(self) -> None:
        await self._database.send("SELECT 1")
