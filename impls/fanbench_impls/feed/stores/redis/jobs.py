"""The job queue: a stream with one consumer group."""

import secrets
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import chain
from typing import Any, Generic, TypeVar

from fanbench_impls.clients.redis import Command, RedisClient, ignored, unchanged
from fanbench_impls.feed.stores.jobs import encode_job, wait_s
from fanbench_impls.feed.stores.redis import schema
from fanbench_impls.feed.stores.redis.schema import CONSUMER_GROUP, Keys
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.worker import Claim

J = TypeVar("J")


async def create_queue(redis: RedisClient, keys: Keys) -> None:
    try:
        await redis.send((b"XGROUP", b"CREATE", keys.jobs, CONSUMER_GROUP, b"0", b"MKSTREAM"), ignored)
    except StoreUnavailable as error:
        if not str(error).startswith("BUSYGROUP"):
            raise


class RedisJobs(Generic[J]):
    def __init__(
        self,
        redis: RedisClient,
        blocking: RedisClient,
        keys: Keys,
        lease_s: float,
        claim_of: Callable[[bytes, bytes, bool], Claim[J]],
    ) -> None:
        """`blocking` is a connection of its own, since a waiting read holds up whatever is behind it."""
        self._redis = redis
        self._blocking = blocking
        self._keys = keys
        self._claim_of = claim_of
        self._lease_ms = round(lease_s * 1000)
        self._wait_s = wait_s(lease_s)
        self._wait: Command = (b"BLOCK", round(self._wait_s * 1000))
        self._consumer = secrets.token_hex(6).encode()
        self._reclaim_at = 0.0

    async def take(self, most: int, wait: bool = True) -> list[Claim[J]]:
        try:
            return await self._abandoned(most) or await self._fresh(most, wait)
        except StoreUnavailable as error:
            # A server without persistence comes back empty.
            if str(error).startswith("NOGROUP"):
                await create_queue(self._redis, self._keys)
            raise

    async def newest_ticket(self) -> bytes:
        newest = await self._redis.send((b"XREVRANGE", self._keys.jobs, b"+", b"-", b"COUNT", 1), unchanged)
        return bytes(newest[0][0]) if newest else b"0"

    async def wait_for_one_after(self, ticket: bytes) -> None:
        """Waits a short while at most for a newer job, and does not claim it."""
        await self._blocking.send((b"XREAD", b"COUNT", 1, *self._wait, b"STREAMS", self._keys.jobs, ticket), ignored)

    async def put(self, encoded: bytes, weight: int) -> None:
        await self._redis.call(schema.ENQUEUE((self._keys.jobs, self._keys.backlog), encoded, weight), ignored)

    def progress(self, claim: Claim[J], deliveries: int) -> Awaitable[None]:
        keys = (self._keys.jobs, self._keys.backlog)
        command = schema.JOB_PROGRESS(keys, CONSUMER_GROUP, self._consumer, claim.ticket, deliveries)
        return self._redis.call(command, ignored)

    async def finish(self, claim: Claim[J], then: Sequence[tuple[J, int]], counts: Mapping[str, int]) -> None:
        keys = (self._keys.jobs, self._keys.backlog, self._keys.counts)
        pairs: list[tuple[bytes, int]] = [(name.encode(), amount) for name, amount in counts.items()]
        pairs += [(encode_job(job), weight) for job, weight in then]
        arguments: chain[Any] = chain.from_iterable(pairs)
        await self._redis.send(schema.FINISH_JOB(keys, CONSUMER_GROUP, claim.ticket, len(counts), *arguments), ignored)

    async def backlog(self) -> int:
        return int(await self._redis.send((b"HGET", self._keys.backlog, b"total"), unchanged) or 0)

    async def _abandoned(self, most: int) -> list[Claim[J]]:
        if time.monotonic() < self._reclaim_at:
            return []
        # XAUTOCLAIM looks at ten times COUNT jobs, oldest first; one that it misses now is older later.
        reclaim = (b"XAUTOCLAIM", self._keys.jobs, CONSUMER_GROUP, self._consumer, self._lease_ms, b"0-0")
        claims = self._claims((await self._blocking.send((*reclaim, b"COUNT", most), unchanged))[1], redelivered=True)
        if not claims:
            self._reclaim_at = time.monotonic() + self._wait_s
        return claims

    async def _fresh(self, most: int, wait: bool) -> list[Claim[J]]:
        read = (b"XREADGROUP", b"GROUP", CONSUMER_GROUP, self._consumer, b"COUNT", most, *(self._wait if wait else ()))
        fresh = await self._blocking.send((*read, b"STREAMS", self._keys.jobs, b">"), unchanged)
        return self._claims(fresh[0][1], redelivered=False) if fresh else []

    def _claims(self, messages: list[Any], redelivered: bool) -> list[Claim[J]]:
        return [self._claim_of(ticket, fields[1], redelivered) for ticket, fields in filter(None, messages)]
