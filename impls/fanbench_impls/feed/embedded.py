"""Runs the fan-out workers inside an API process, for a store whose inboxes no other process can reach."""

from collections.abc import Awaitable, Coroutine, Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from fanbench_impls.feed.choosing import PushesTo
from fanbench_impls.feed.delivery import Delivery
from fanbench_impls.feed.ports import Job, Replica
from fanbench_impls.feed.strategy import Layout, Parts
from fanbench_impls.serving.http import Reply, Request, Routes
from fanbench_impls.serving.worker import Claim, Queue, Worker


def embedded_workers(
    parts: Parts, layout: Layout, pushes_to: PushesTo | None = None
) -> Iterator[Coroutine[Any, Any, None]]:
    """Yields a loop for each job that may be under way at once, which spares each job a task of its own."""
    for _ in range(parts.settings.workers):
        worker = _worker(parts, layout, pushes_to)
        for _ in range(parts.settings.worker_concurrency):
            yield _take_jobs(parts.store.jobs, worker)


def _worker(parts: Parts, layout: Layout, pushes_to: PushesTo | None) -> Worker[Job]:
    paced = Delivery(parts, layout, pushes_to)
    # A replica serves nothing while it replays the log, so a cap on its deliveries would only keep it down.
    uncapped = replace(parts, settings=msgspec.structs.replace(parts.settings, delivery_cap=0))
    unpaced = Delivery(uncapped, layout, pushes_to)

    def perform(claim: Claim[Job]) -> Awaitable[Sequence[tuple[Job, int]]]:
        return (unpaced if claim.redelivered else paced).perform(claim)

    return Worker(parts.store.jobs, perform)


async def _take_jobs(jobs: Queue[Job], worker: Worker[Job]) -> None:
    while True:
        for claim in await jobs.take(1):
            await worker.complete(claim)


def while_current(routes: Routes, replica: Replica) -> Routes:
    """Holds a request back while the replica may lack an acknowledged write."""

    async def after_catching_up(request: Request) -> Reply:
        await replica.catch_up()
        return await routes(request)

    return lambda request: routes(request) if replica.is_current() else after_catching_up(request)
