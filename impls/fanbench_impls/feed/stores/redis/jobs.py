"""The job queue: a stream with one consumer group."""

import secrets
import time
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import msgspec

from fanbench_impls.feed.ports import Job
from fanbench_impls.feed.stores.redis import schema
from fanbench_impls.feed.stores.redis.schema import CONSUMER_GROUP, Keys
from fanbench_impls.serving.redis_client import RedisClient, ignored, unchanged
from fanbench_impls.serving.work import current_tab
from fanbench_impls.serving.worker import Claim

_decode = msgspec.msgpack.Decoder(tuple[str, Job]).decode
_LONGEST_WAIT_S = 1.0


def encode_job(job: Job | None) -> bytes:
    """A job carries the operation that caused it, to which its work is charged."""
    return b"" if job is None else msgspec.msgpack.encode((current_tab().operation, job))


def _claims(messages: list[Any], redelivered: bool) -> list[Claim[Job]]:
    claims = []
    for ticket, fields in filter(None, messages):
        operation, job = _decode(fields[1])
        claims.append(Claim(ticket, job, operation, redelivered))
    return claims


class RedisJobs:
    def __init__(self, redis: RedisClient, blocking: RedisClient, keys: Keys, lease_s: float) -> None:
        """`blocking` is a connection of its own, since a waiting read holds up whatever is behind it."""
        self._redis = redis
        self._blocking = blocking
        self._keys = keys
        self._lease_ms = round(lease_s * 1000)
        self._wait_s = min(_LONGEST_WAIT_S, lease_s / 2)
        self._consumer = secrets.token_hex(6).encode()
        self._reclaim_at = 0.0

    async def take(self, most: int) -> list[Claim[Job]]:
        stream = self._keys.jobs
        if time.monotonic() >= self._reclaim_at:
            reclaim = (b"XAUTOCLAIM", stream, CONSUMER_GROUP, self._consumer, self._lease_ms, b"0-0")
            # XAUTOCLAIM looks at ten times COUNT jobs, oldest first; one that it misses now is older later.
            abandoned = await self._blocking.send((*reclaim, b"COUNT", most), unchanged)
            if claims := _claims(abandoned[1], redelivered=True):
                return claims
            self._reclaim_at = time.monotonic() + self._wait_s
        read = (b"XREADGROUP", b"GROUP", CONSUMER_GROUP, self._consumer, b"COUNT", most)
        wait = (b"BLOCK", round(self._wait_s * 1000), b"STREAMS", stream, b">")
        fresh = await self._blocking.send(read + wait, unchanged)
        return _claims(fresh[0][1], redelivered=False) if fresh else []

    async def progress(self, claim: Claim[Job], deliveries: int) -> None:
        keys = (self._keys.jobs, self._keys.backlog)
        await self._redis.call(
            schema.JOB_PROGRESS(keys, CONSUMER_GROUP, self._consumer, claim.ticket, deliveries), ignored
        )

    async def finish(self, claim: Claim[Job], then: Sequence[tuple[Job, int]], counts: Mapping[str, int]) -> None:
        keys = (self._keys.jobs, self._keys.backlog, self._keys.counts)
        pairs: list[tuple[bytes, int]] = [(name.encode(), amount) for name, amount in counts.items()]
        pairs += [(encode_job(job), weight) for job, weight in then]
        arguments: chain[Any] = chain.from_iterable(pairs)
        await self._redis.send(schema.FINISH_JOB(keys, CONSUMER_GROUP, claim.ticket, len(counts), *arguments), ignored)

    async def backlog(self) -> int:
        return int(await self._redis.send((b"HGET", self._keys.backlog, b"total"), unchanged) or 0)
