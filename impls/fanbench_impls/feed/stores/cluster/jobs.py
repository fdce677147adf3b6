"""Presents the shards' queues as one queue, and their metadata as one store."""

import asyncio
from collections import Counter, deque
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace

from fanbench_impls.feed.ports import Job
from fanbench_impls.feed.stores.redis.jobs import RedisJobs
from fanbench_impls.serving.eager import started
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.metadata import Metadata
from fanbench_impls.serving.worker import RETRY_S, Claim


class ShardedJobs:
    """No command waits on several nodes, and one waiting claim for each could take more than a worker can start.

    So an empty shard is only watched, and claimed from when something has arrived.
    """

    def __init__(self, queues: Sequence[RedisJobs[Job]]) -> None:
        self._queues = queues
        self._turns = deque(range(len(queues)))
        self._watchers: dict[int, asyncio.Task[None]] = {}

    async def take(self, most: int) -> list[Claim[Job]]:
        claims = await self._take_now(most)
        if not claims:
            await asyncio.wait(self._watchers.values(), return_when=asyncio.FIRST_COMPLETED)
        return claims or await self._take_now(most)

    def progress(self, claim: Claim[Job], deliveries: int) -> Awaitable[None]:
        queue, own = self._home_of(claim)
        return queue.progress(own, deliveries)

    async def finish(self, claim: Claim[Job], then: Sequence[tuple[Job, int]], counts: Mapping[str, int]) -> None:
        queue, own = self._home_of(claim)
        await queue.finish(own, then, counts)

    async def backlog(self) -> int:
        # A job may queue another on a shard that has been counted, and end.
        return await self._count() or await self._count()

    async def _count(self) -> int:
        return sum([await queue.backlog() for queue in self._queues])

    async def _take_now(self, most: int) -> list[Claim[Job]]:
        claims: list[Claim[Job]] = []
        # No shard always comes first.
        self._turns.rotate()
        for number in self._turns:
            if len(claims) < most and (number not in self._watchers or self._watchers[number].done()):
                found = await self._take_from(number, most - len(claims))
                claims += [replace(each, ticket=b"%d %b" % (number, each.ticket)) for each in found]
        return claims

    async def _take_from(self, number: int, most: int) -> list[Claim[Job]]:
        queue = self._queues[number]
        try:
            # Asked first: if there is then nothing to claim, whatever comes after this one is new.
            newest = await queue.newest_ticket()
            if claims := await queue.take(most, wait=False):
                return claims
            self._watchers[number] = started(queue.wait_for_one_after(newest))
        except StoreUnavailable:
            self._watchers[number] = started(asyncio.sleep(RETRY_S))
        return []

    def _home_of(self, claim: Claim[Job]) -> tuple[RedisJobs[Job], Claim[Job]]:
        number, ticket = claim.ticket.split()
        return self._queues[int(number)], replace(claim, ticket=ticket)


class ShardedMetadata:
    """A job's counts are added where the job was; all else is on the first shard."""

    def __init__(self, shards: Sequence[Metadata]) -> None:
        self._shards = shards

    async def claim_machine_id(self) -> int:
        return await self._shards[0].claim_machine_id()

    async def record_config(self, config: str) -> str:
        return await self._shards[0].record_config(config)

    async def add_counts(self, counts: Mapping[str, int]) -> None:
        await self._shards[0].add_counts(counts)

    async def counts(self) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for shard in self._shards:
            totals.update(await shard.counts())
        return dict(totals)

    async def ping(self) -> None:
        for shard in self._shards:
            await shard.ping()
