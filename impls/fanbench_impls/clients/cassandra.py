"""One keyspace in a Cassandra cluster, for asyncio. Every statement is prepared, and names the keyspace."""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from cassandra import ConsistencyLevel, DriverException
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile, NoHostAvailable
from cassandra.connection import ConnectionException
from cassandra.policies import (
    ConstantReconnectionPolicy,
    DCAwareRoundRobinPolicy,
    FallthroughRetryPolicy,
    TokenAwarePolicy,
)
from cassandra.protocol import ErrorMessage
from cassandra.query import BatchStatement, BatchType, Statement, tuple_factory

from fanbench_impls.clients.breaker import Breaker
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.work import count, count_call

Row = tuple[Any, ...]

TIMEOUT_S = 5.0
_BULK_TIMEOUT_S = 60.0
# Enough to keep a node busy. More would only wait there, and time out.
_IN_FLIGHT = 64
_LOADERS, _LOADING_TRIES = 8, 5
_ERRORS = (DriverException, NoHostAvailable, ConnectionException, ErrorMessage, OSError)


def _unavailable(error: BaseException) -> StoreUnavailable:
    if isinstance(error, NoHostAvailable):
        error = next(iter(error.errors.values()), ConnectionError("no node is up"))
    return StoreUnavailable(f"Cassandra: {error}")


class Keyspace:
    """Reads and writes are at LOCAL_QUORUM. None is sent twice: one whose reply was lost may have happened."""

    def __init__(self, url: str, namespace: str) -> None:
        # The driver logs a traceback for each try at a node that is down, which a request's 503 tells already.
        logging.getLogger("cassandra").setLevel(logging.CRITICAL)
        parts = urlsplit(url)
        self._replication = parse_qs(parts.query).get("replication", ["1"])[0]
        if not self._replication.isdecimal() or not parts.hostname:
            raise StoreUnavailable("Cassandra's URL must read cassandra://USER:PASSWORD@HOST:PORT?replication=NUMBER")
        self._parts = parts
        self._name = f"fanbench_{namespace}"
        self._prepared: dict[str, Any] = {}
        self._pending: set[asyncio.Future[list[Row]]] = set()
        self._in_flight = asyncio.Semaphore(_IN_FLIGHT)

    async def __aenter__(self) -> "Keyspace":
        parts = self._parts
        profile = ExecutionProfile(
            TokenAwarePolicy(DCAwareRoundRobinPolicy()),
            FallthroughRetryPolicy(),
            ConsistencyLevel.LOCAL_QUORUM,
            ConsistencyLevel.LOCAL_SERIAL,
            TIMEOUT_S,
            tuple_factory,
        )
        login = parts.username and PlainTextAuthProvider(unquote(parts.username), unquote(parts.password or ""))
        try:
            self._cluster = Cluster(
                [parts.hostname],
                parts.port or 9042,
                compression=False,
                auth_provider=login or None,
                reconnection_policy=ConstantReconnectionPolicy(0.2, max_attempts=None),
                # Version 5 wraps each frame in checksums, which the driver computes in Python.
                protocol_version=4,
                execution_profiles={EXEC_PROFILE_DEFAULT: profile},
            )
            self._session = await asyncio.to_thread(self._cluster.connect)
        except _ERRORS as error:
            raise _unavailable(error) from None
        if parts.fragment == "relayed" and len(self._cluster.metadata.all_hosts()) > 1:
            await asyncio.to_thread(self._cluster.shutdown)
            raise StoreUnavailable("store.rtt can delay one Cassandra node, and this cluster has several")
        # A callback is given the first page alone, so a reply must be one page. Each query bounds its own rows.
        self._session.default_fetch_size = None
        self._breaker = Breaker(self.ping, self._abort_calls, self.ping)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._breaker.close()
        await asyncio.to_thread(self._cluster.shutdown)

    async def create(self, tables: Iterable[str]) -> None:
        replication = f"{{'class': 'NetworkTopologyStrategy', 'replication_factor': {int(self._replication)}}}"
        await self._change(f"CREATE KEYSPACE IF NOT EXISTS {{keyspace}} WITH replication = {replication}")
        for table in tables:
            # Otherwise dropping the keyspace leaves a snapshot on every node, which CQL cannot remove.
            option = f"{'AND' if ' WITH ' in table else 'WITH'} allow_auto_snapshot = false"
            await self._change(f"CREATE TABLE IF NOT EXISTS {{keyspace}}.{table} {option}")

    async def remove(self) -> None:
        await self._change("DROP KEYSPACE IF EXISTS {keyspace}")

    async def prepare(self, queries: Iterable[str]) -> None:
        try:
            for query in queries:
                self._prepared[query] = await asyncio.to_thread(self._session.prepare, self._named(query))
        except _ERRORS as error:
            raise _unavailable(error) from None

    def bound(self, query: str, *values: Any) -> Statement:
        return self._prepared[query].bind(values)

    def batch(self, statements: Iterable[Statement]) -> Statement:
        """Takes statements of one partition, so that the batch is atomic without the batch log."""
        batch = BatchStatement(BatchType.UNLOGGED)
        for statement in statements:
            batch.add(statement)
        return batch

    async def query(self, query: str, *values: Any) -> list[Row]:
        """Sends a query, and counts it as work of the current operation."""
        count_call()
        return await self.send(self.bound(query, *values))

    async def side_by_side(self, statements: Sequence[Statement]) -> list[list[Row]]:
        """Sends the statements concurrently, and counts them as one round trip."""
        if statements:
            count_call()
            count("store_calls", len(statements) - 1)
        return [await reply for reply in [await self._begin(statement) for statement in statements]]

    async def send(self, statement: Statement) -> list[Row]:
        return await (await self._begin(statement))

    async def load(self, statements: Iterable[Statement]) -> None:
        """These must do no harm when sent twice: a node that is flushing times some of them out."""
        left = iter(statements)

        async def keep_sending() -> None:
            for statement in left:
                for tries_left in reversed(range(_LOADING_TRIES)):
                    try:
                        await self._start(statement, _BULK_TIMEOUT_S)
                        break
                    except StoreUnavailable:
                        if not tries_left:
                            raise

        await asyncio.gather(*(keep_sending() for _ in range(_LOADERS)))

    async def ping(self) -> None:
        await self._start("SELECT release_version FROM system.local WHERE key = 'local'")

    async def _begin(self, statement: Statement) -> asyncio.Future[list[Row]]:
        await self._in_flight.acquire()
        try:
            self._breaker.begin()
        except StoreUnavailable:
            self._in_flight.release()
            raise
        reply = self._start(statement)
        self._pending.add(reply)
        reply.add_done_callback(self._ended)
        return reply

    def _ended(self, reply: asyncio.Future[list[Row]]) -> None:
        self._pending.remove(reply)
        self._in_flight.release()
        self._breaker.end(answered=not reply.cancelled() and reply.exception() is None)

    def _start(self, statement: Statement | str, timeout_s: float = TIMEOUT_S) -> asyncio.Future[list[Row]]:
        loop = asyncio.get_running_loop()
        reply: asyncio.Future[list[Row]] = loop.create_future()

        def resolve(outcome: Any) -> None:
            if reply.done():
                return
            if isinstance(outcome, BaseException):
                reply.set_exception(_unavailable(outcome))
            else:
                reply.set_result(outcome or [])

        def from_the_driver(outcome: Any) -> None:
            loop.call_soon_threadsafe(resolve, outcome)

        self._session.execute_async(statement, timeout=timeout_s).add_callbacks(from_the_driver, from_the_driver)
        return reply

    def _abort_calls(self) -> None:
        for reply in self._pending:
            if not reply.done():
                reply.set_exception(StoreUnavailable("Cassandra has gone silent"))

    async def _change(self, statement: str) -> None:
        await self._start(self._named(statement), _BULK_TIMEOUT_S)

    def _named(self, query: str) -> str:
        return query.replace("{keyspace}", self._name)
