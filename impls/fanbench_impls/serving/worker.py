"""Takes jobs from a queue and performs them, at least once each."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from fanbench.core.deployment import CATCH_UP_S
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.work import REDELIVERY, UNCOUNTED, WorkCounters, count

J = TypeVar("J")

RETRY_S = 0.2
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Claim(Generic[J]):
    """A job that one worker holds until it finishes or its lease runs out."""

    ticket: bytes
    job: J
    operation: str
    redelivered: bool


class Queue(Protocol[J]):
    """A job's weight is its deliveries, and at least 1, so that the backlog is 0 only when no job is left."""

    async def take(self, most: int) -> list[Claim[J]]:
        """Waits a short while for jobs; those whose lease ran out come first."""

    def progress(self, claim: Claim[J], deliveries: int) -> Awaitable[None]:
        """Renews the lease, and takes these deliveries off the backlog."""

    async def finish(self, claim: Claim[J], then: Sequence[tuple[J, int]], counts: Mapping[str, int]) -> None:
        """Atomically drops the job, queues the weighted jobs that follow from it, and adds the work counts."""

    async def backlog(self) -> int: ...


class Pace:
    """Limits one worker to a number of deliveries a second."""

    def __init__(self, per_s: float) -> None:
        self.per_s = per_s
        self._busy_until = 0.0
        self._credit = 0

    def refund(self, deliveries: int) -> None:
        """Gives back deliveries that were waited for and turned out not to be needed."""
        self._credit += deliveries

    async def spend(self, deliveries: int) -> None:
        if self.per_s:
            deliveries, self._credit = max(0, deliveries - self._credit), max(0, self._credit - deliveries)
            now = time.monotonic()
            self._busy_until = max(self._busy_until, now - CATCH_UP_S) + deliveries / self.per_s
            if self._busy_until > now:
                await asyncio.sleep(self._busy_until - now)


class Worker(Generic[J]):
    def __init__(
        self,
        queue: Queue[J],
        perform: Callable[[Claim[J]], Awaitable[Sequence[tuple[J, int]]]],
        concurrency: int = 1,
    ) -> None:
        self._queue = queue
        self._perform = perform
        self._concurrency = concurrency
        self._work_counters = WorkCounters()

    async def run(self) -> None:
        running: set[asyncio.Task[None]] = set()
        async with asyncio.TaskGroup() as tasks:
            while True:
                running = {task for task in running if not task.done()}
                if len(running) == self._concurrency:
                    await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                    continue
                try:
                    # Only as many as can start now: a job held back here could go to an idle worker.
                    claims = await self._queue.take(self._concurrency - len(running))
                except StoreUnavailable:
                    await asyncio.sleep(RETRY_S)
                    continue
                running.update(tasks.create_task(self.complete(claim)) for claim in claims)

    async def drain(self) -> None:
        """Performs every job, and those that follow from them, one after another."""
        self._work_counters.charge_to(UNCOUNTED)
        while await self._queue.backlog():
            for claim in await self._queue.take(1):
                # As a task, so that it has a work context of its own.
                await asyncio.create_task(self.complete(claim))

    async def complete(self, claim: Claim[J]) -> None:
        again = claim.redelivered and claim.operation != UNCOUNTED
        self._work_counters.charge_to(REDELIVERY if again else claim.operation)
        try:
            then = await self._perform(claim)
            # Taking and finishing are counted here, since the counts travel with the finishing.
            count("store_calls", 2)
            count("round_trips", 2)
            count("jobs")
            await self._queue.finish(claim, then, self._work_counters.take())
        except StoreUnavailable as error:
            _log.warning("a job will be tried again when its lease runs out: %s", error)
