"""Keeps one process's state in step with the log.

A write is acknowledged when every replica that holds a lease has applied it, and a replica serves only while it
holds one. So a read needs no round trip, and still sees every acknowledged write.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.clients.redis import RedisClient, ignored, unchanged
from fanbench_impls.clients.redis_namespace import COUNTS
from fanbench_impls.feed.stores.memory_log.records import Batch, Record, decode_batch, encode_batch
from fanbench_impls.feed.stores.memory_log.schema import SYNC, Keys
from fanbench_impls.feed.stores.memory_log.snapshots import Mark, Snapshots, new_name
from fanbench_impls.feed.stores.memory_log.state import State
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.work import count_call, current_context

# A replica that dies or freezes holds up writes for this long.
LEASE_S = 1.0
# The margin covers clocks that run at different rates.
_TRUSTED_SHARE = 0.9
_HEARTBEAT_S = 0.1
_MOST_ENTRIES = 500
# An entry begins with these, which tell it from any other.
_NAME_AND_SERIAL_BYTES = 28
_RECOVERING = "this process is catching up with the log"
_log = logging.getLogger(__name__)

Entries = Sequence[tuple[bytes, tuple[bytes, bytes]]]
"""What Redis returns of a stream: each id, with a field and its value."""


@dataclass(slots=True)
class _Writes:
    records: list[tuple[str, Record]] = field(default_factory=list)
    futures: list[asyncio.Future[bool]] = field(default_factory=list)
    results: list[bool] = field(default_factory=list)
    position: int = 0


class Replica:
    def __init__(self, redis: RedisClient, blocking: RedisClient, keys: Keys, settings: Settings) -> None:
        self.state = State(settings)
        self.peers_backlog = 0
        self._redis, self._blocking, self._keys = redis, blocking, keys
        self._sync_keys = (keys.head, keys.log, keys.replicas, keys.settled)
        self._snapshots, self._snapshot_every = Snapshots(redis, keys), settings.snapshot_every
        self._loop, self._name = asyncio.get_running_loop(), new_name()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._wanted = asyncio.Event()
        self._epoch = self._last_entry = b""
        self._position = self._records = self._settled = self._serial = self._snapshot_at = 0
        self._joined = self._peers = self._size_bytes = 0
        self._trusted_until = 0.0
        self._unsent, self._barriers = _Writes(), list[asyncio.Future[bool]]()
        self._sent: dict[int, _Writes] = {}
        self._applied: deque[_Writes] = deque()

    async def open(self) -> None:
        while not self._joined:
            await self._step()
        self._start("follow", self._follow())
        self._start("beat", self._beat())

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        self._trusted_until = 0.0
        with suppress(StoreUnavailable, TimeoutError):
            leaving = self._redis.send((b"HDEL", self._keys.replicas, self._name), ignored)
            await asyncio.wait_for(leaving, _HEARTBEAT_S)

    def is_current(self) -> bool:
        """Says whether the state holds every acknowledged write, and all that an empty backlog has promised."""
        return monotonic() < self._trusted_until and not self.state.jobs.overdue

    async def catch_up(self) -> None:
        """Returns when the state is current as of this call, or refuses if that takes long."""
        deadline = monotonic() + LEASE_S
        await self.barrier()
        while self.state.jobs.overdue:
            if monotonic() > deadline:
                raise StoreUnavailable(_RECOVERING)
            await asyncio.sleep(_HEARTBEAT_S / 10)
            # A load of the snapshot would have emptied the jobs too, with all the rest.
            await self.barrier()

    def barrier(self) -> asyncio.Future[bool]:
        """Is done when all that the log held at this call is applied."""
        self._barriers.append(future := self._ask())
        return future

    def write(self, record: Record) -> asyncio.Future[bool]:
        """The result says whether the record changed anything."""
        count_call()
        self._unsent.futures.append(future := self._ask())
        self._unsent.records.append((current_context().operation, record))
        return future

    def _ask(self) -> asyncio.Future[bool]:
        if not self._epoch:
            raise StoreUnavailable(_RECOVERING)
        self._wanted.set()
        return self._loop.create_future()

    def _start(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        self._tasks[name] = self._loop.create_task(work)
        self._tasks[name].add_done_callback(_exit_if_failed)

    def _is_running(self, name: str) -> bool:
        return name in self._tasks and not self._tasks[name].done()

    async def _beat(self) -> None:
        while True:
            self._size_bytes = self.state.size_bytes()
            self.send_counts()
            self._wanted.set()
            await asyncio.sleep(_HEARTBEAT_S)

    async def _follow(self) -> None:
        while True:
            await self._wanted.wait()
            self._wanted.clear()
            try:
                await self._step()
            except StoreUnavailable as error:
                self._refuse_all(str(error))

    async def _step(self) -> None:
        if not self._epoch:
            await self._load()
        await self._sync()
        if self._peers and self._joined and not self._is_running("listen"):
            self._start("listen", self._listen())
        if self._joined and self._records >= self._snapshot_at and not self._is_running("snapshot"):
            self._start("snapshot", self._save())

    async def _load(self) -> None:
        self.state.inboxes.is_loading = True
        self._epoch, self._position, self._records = await self._snapshots.load(self.state.load)
        self.state.inboxes.is_loading = False
        self._last_entry, self._settled, self._size_bytes = b"", 0, self.state.size_bytes()
        self._snapshot_at = self._records + self._snapshot_every

    def _start_over(self) -> None:
        self._epoch, self._joined, self._trusted_until = b"", 0, 0.0
        for name in self._tasks.keys() & {"listen", "snapshot"}:
            self._tasks[name].cancel()
        self._refuse_all(_RECOVERING)
        self._wanted.set()

    async def _sync(self) -> None:
        """Sends the waiting writes as one entry, and applies what the log has that is new."""
        jobs, barriers, batch, encoded = self.state.jobs, len(self._barriers), None, b""
        if self._unsent.records:
            self._serial += 1
            encoded = encode_batch(batch := Batch(self._name, self._serial, self._unsent.records))
            self._sent[self._serial], self._unsent = self._unsent, _Writes()
        if self._peers and not jobs.deliveries:
            # Whoever is told that the backlog is empty must find its work in the counts.
            self.send_counts()
        place = (self._epoch, self._name, self._position, self._last_entry)
        report = (jobs.deliveries, self._size_bytes, round(LEASE_S * 1000), _MOST_ENTRIES)
        asked_at = monotonic()
        reply = await self._redis.send(SYNC(self._sync_keys, *place, encoded, *report), unchanged)
        if reply is None:
            return self._start_over()
        last, joined, self._peers, settled, self.peers_backlog, entries = reply
        self._apply_all(entries)
        if batch is not None and not entries and self._position == last - 1:
            self._apply(batch, encoded)
        if not joined or joined != self._joined:
            jobs.mark_overdue()
        self._joined = joined
        self._settle(settled)
        if not joined:
            return self._wanted.set()
        if self._position < last:
            raise StoreUnavailable("a part of its log is gone")
        self._trusted_until = asked_at + _TRUSTED_SHARE * LEASE_S
        for future in self._barriers[:barriers]:
            if not future.done():
                future.set_result(True)
        del self._barriers[:barriers]
        return None

    async def _listen(self) -> None:
        """Hears of the others' writes, and of their progress. A replica that is alone needs neither."""
        keys = self._keys
        with suppress(StoreUnavailable):
            while self._peers and self._joined:
                streams = (keys.log, keys.settled, self._position, self._settled)
                command = (b"XREAD", b"COUNT", _MOST_ENTRIES, b"BLOCK", 500, b"STREAMS", *streams)
                for key, entries in await self._blocking.send(command, unchanged) or ():
                    if key == keys.log:
                        self._apply_all(entries)
                    else:
                        self._settle(int(entries[-1][0][:-2]))

    def _apply_all(self, entries: Entries) -> None:
        for entry_id, (_, encoded) in entries:
            if int(entry_id[:-2]) == self._position + 1:
                self._apply(decode_batch(encoded), encoded)

    def _apply(self, batch: Batch, encoded: bytes) -> None:
        is_own = batch.replica == self._name
        writes = self._sent.pop(batch.serial, None) if is_own else None
        results = [self.state.apply(record, operation, writes is not None) for operation, record in batch.records]
        self._position += 1
        self._records += len(results)
        self._last_entry = encoded[:_NAME_AND_SERIAL_BYTES]
        if writes is not None:
            writes.results, writes.position = results, self._position
            self._applied.append(writes)
        if self._peers:
            # They wait to be told.
            self._wanted.set()

    def _settle(self, position: int) -> None:
        """Acknowledges the writes that every other replica has applied."""
        self._settled = max(self._settled, position)
        while self._applied and self._applied[0].position <= self._settled:
            writes = self._applied.popleft()
            for future, result in zip(writes.futures, writes.results, strict=True):
                if not future.done():
                    future.set_result(result)

    def _refuse_all(self, reason: str) -> None:
        waiting = [self._unsent, *self._sent.values(), *self._applied]
        for future in (*self._barriers, *(future for writes in waiting for future in writes.futures)):
            if not future.done():
                future.set_exception(StoreUnavailable(reason))
        self._unsent, self._barriers, self._sent, self._applied = _Writes(), [], {}, deque()

    def send_counts(self) -> None:
        counts = self.state.jobs.counts
        for name, amount in counts.items():
            self._redis.send((b"HINCRBY", self._keys.prefix + COUNTS, name, amount), ignored)
        counts.clear()

    async def _save(self) -> None:
        every = self._snapshot_every
        # If another replica is writing one, or this one fails, the next try comes soon.
        self._snapshot_at = self._records + max(1, every // 10)
        try:
            name, saved_records = await self._snapshots.begin(self._records - every)
            if name is not None:
                mark = Mark(self._epoch, self._position, saved_records := self._records)
                await self._snapshots.write(name, mark, self.state.saved())
            self._snapshot_at = max(self._snapshot_at, saved_records + every)
        except StoreUnavailable as error:
            _log.warning("a snapshot will be tried again: %s", error)


def _exit_if_failed(task: asyncio.Task[None]) -> None:
    """A replica that has stopped following must not go on as if it were alive."""
    if not task.cancelled() and (error := task.exception()) is not None:
        _log.error("the replica failed", exc_info=error)
        raise SystemExit(1)
