"""Sends a trace's uploads as they fall due. They have connections of their own, and do not wait for the target's."""

import asyncio
from contextlib import suppress
from time import monotonic_ns

from fanbench.core.history import NoStatus
from fanbench.core.units import NS_PER_S
from fanbench.generator.batches import Batch
from fanbench.generator.config import GeneratorConfig
from fanbench.generator.uploads import Uploader


class ScheduledUploads:
    def __init__(self, config: GeneratorConfig, connections: int) -> None:
        self.uploader = Uploader(config.target, config.trace, connections, config.timeout_s)
        self._timeout_ns = round(config.timeout_s * NS_PER_S)
        self.in_flight: set[asyncio.Task[None]] = set()
        self.waited = 0
        """How many of those that were started with `counts_wait` found no free connection."""

    def start(self, url: bytes, batch: Batch, index: int, counts_wait: bool) -> None:
        self.in_flight.add(task := asyncio.create_task(self._upload(url, batch, index, counts_wait)))
        task.add_done_callback(self.in_flight.discard)

    async def _upload(self, url: bytes, batch: Batch, index: int, counts_wait: bool) -> None:
        def must_wait() -> None:
            self.waited += counts_wait

        # One that is given up on may have been sent.
        sent_ns, status = monotonic_ns(), int(NoStatus.timed_out)
        with suppress(TimeoutError):
            async with asyncio.timeout((batch.due_ns[index] + self._timeout_ns - sent_ns) / NS_PER_S):
                sent_ns, status = await self.uploader.send(url, batch.requests[index], must_wait)
        batch.sent_ns[index], batch.done_ns[index], batch.status[index] = sent_ns, monotonic_ns(), status
        batch.unfinished -= 1
