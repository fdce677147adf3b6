"""The open loop: sends each request when it is due, whatever the server does, and records every one.

`_send_due` or `_send_waiting`, and then `_finished`, run for each request. They index lists and make no coroutine.
"""

import asyncio
import resource
from collections import deque
from collections.abc import Callable, Iterator
from time import monotonic_ns
from typing import BinaryIO

import numpy as np

from fanbench.core.history import SHORTAGES, NoStatus
from fanbench.core.trace import UPLOAD_URL
from fanbench.core.units import NS_PER_MS, NS_PER_S
from fanbench.generator.batches import SEND_TICK_NS, Batch
from fanbench.generator.config import GeneratorConfig
from fanbench.generator.connection import Connection, Reply
from fanbench.generator.encoding import is_safe
from fanbench.generator.journeys import Journeys
from fanbench.generator.polling import ReplyPoller
from fanbench.generator.pool import Pool
from fanbench.generator.pool_growth import CHECK_NS, PoolGrowth
from fanbench.generator.saturation import USUAL_CONNECTIONS
from fanbench.generator.scheduled_uploads import ScheduledUploads
from fanbench.generator.shortages import room_for_connections
from fanbench.generator.specials import Specials
from fanbench.generator.spool import write_frame
from fanbench.generator.timer import new_timer
from fanbench.generator.uploads import is_upload
from fanbench.generator.waiting import Span, WaitingQueue

# After this many sends the loop reads replies, which would otherwise be timed late.
_SENDS_PER_ITERATION = 32
# While requests wait for connections, those that fall due can only join them, so they are taken in bulk.
_QUEUEING_GAP_NS = 2 * NS_PER_MS
# Meanwhile a free connection may stay unused for this share of the service time, if replies are read on a tick.
_QUEUEING_TICK_SHARE, _LONGEST_QUEUEING_TICK_NS = 1 / 32, NS_PER_MS
_MAX_WAITING = 250_000
# A generator that is still this far behind when the schedule has ended gives up the rest.
_GIVE_UP_NS = 250 * NS_PER_MS
_INTERRUPT_GRACE_NS = 2 * NS_PER_S
_THIS_THREAD = getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)


def _note_moments(connection: Connection, first_bytes_ns: int) -> None:
    opened_ns = (0, 0, 0) if connection.replied_ns else connection.opened_ns
    connection.batch.moments += (connection.index, *opened_ns, first_bytes_ns)


class Generator:
    def __init__(self, config: GeneratorConfig, answered: Callable[[int, bool], None]) -> None:
        """`answered` is called with each row whose reply is kept, and whether it was ok."""
        target, trace, timeout_s = config.target, config.trace, config.timeout_s
        has_uploads = UPLOAD_URL in trace.bound_fields
        room, errno_beyond_room = room_for_connections(config.processes)
        for_uploads = config.connections or max(USUAL_CONNECTIONS, room // 4)
        most = config.connections or max(USUAL_CONNECTIONS, room - for_uploads * has_uploads)
        self._poller = ReplyPoller(target.tls or target.is_unix_socket)
        self.pool = Pool(
            target,
            most,
            timeout_s,
            self._finished,
            self._catch_up,
            self._refused,
            self._grow,
            self._poller,
            _note_moments,
        )
        self._idle = self.pool.idle
        self._growth = PoolGrowth(self.pool, config, errno_beyond_room)
        self._service_times_ns = self._growth.service_times_ns
        self._has_set_size = bool(config.connections)
        # The connection that was used last is the warmest, but it leads to only one of the server's processes.
        self._put_back = self._idle.appendleft if config.least_connections else self._idle.append
        self._timeout_ns = round(timeout_s * NS_PER_S)
        self._origin_ns = self._earliest_due_ns = self._waited_for_pool = 0
        self._longest_wait_ns = self._timeout_ns * 9 // 10
        self._service_ns = 0.0
        """A moving average of the service time, kept while requests wait for connections."""
        self._references = Specials(trace, answered)
        self.journeys = trace.script and Journeys(trace.script, target, trace.own_hosts, self._send_step)
        self._specials = self.journeys or self._references
        self._uploads = ScheduledUploads(config, for_uploads)
        self._has_uploads = has_uploads
        self._timer = new_timer(self._wake)
        self._tick_offset_ns = SEND_TICK_NS * config.share // config.shares
        """Generators that share a trace take turns, so that their requests do not all arrive together."""
        self._waiting = WaitingQueue()
        self._unwritten: deque[Batch] = deque()
        self._batches: Iterator[Batch] = iter(())
        self._batch: Batch | None = None
        self._next = 0
        self._call_soon = asyncio.get_running_loop().call_soon
        self._next_check_ns = 0
        self._freed_ns = 0
        """When a connection came free for a waiting request, until that is sent."""
        self._busy_ns = 0
        """How long this process has run without sleeping."""
        self.interrupted_ns: int | None = None

    @property
    def shortages(self) -> set[int]:
        return self.pool.shortages | self._uploads.uploader.shortages

    @property
    def waited_for_pool(self) -> int:
        return self._waited_for_pool + self._uploads.waited

    async def run(self, batches: Iterator[Batch], origin_ns: int, end_ns: int, spool: BinaryIO) -> None:
        self._batches, self._origin_ns = batches, origin_ns
        self._load_next()
        self._send_due()
        sleeps, slept_ns = 0, monotonic_ns()
        while self._has_work():
            await asyncio.sleep(CHECK_NS / NS_PER_S)
            self._poller.poll()
            self._choose_polling()
            now = monotonic_ns()
            if (slept := resource.getrusage(_THIS_THREAD).ru_nvcsw) != sleeps:
                sleeps, slept_ns = slept, now
            self._busy_ns = now - slept_ns
            # Sent with less time left than the server takes, a request would only time out and take its
            # connection with it, and a saturated server would show no goodput at all.
            margin_ns = min(max(3 * self._service_ns, self._timeout_ns / 10), self._timeout_ns * 0.6)
            self._longest_wait_ns = self._timeout_ns - int(margin_ns)
            self._expire(now)
            self._size_pool(now)
            if self._batch is not None and now > end_ns + _GIVE_UP_NS:
                self._stop_sending(NoStatus.generator_behind, now)
            while self._unwritten and not self._unwritten[0].unfinished:
                write_frame(spool, self._unwritten.popleft().frame())
        for batch in self._unwritten:
            write_frame(spool, batch.frame())
        self._timer.close()
        if self.journeys:
            self.journeys.close()
        self.pool.close()
        self._poller.close()
        self._uploads.uploader.close()

    def interrupt(self) -> None:
        """Sends nothing more, and gives the requests in flight a moment to finish."""
        if self.interrupted_ns is None:
            self.interrupted_ns = monotonic_ns()
            self._stop_sending(NoStatus.interrupted, self.interrupted_ns)
            if self.journeys:
                self.journeys.stop()

    def _has_work(self) -> bool:
        in_flight = self._uploads.in_flight or len(self.pool.open) > len(self._idle)
        return bool(self._batch or self._waiting.count or in_flight or (self.journeys and self.journeys.thinking))

    def _choose_polling(self) -> None:
        """A small pool that requests wait for cannot leave a connection unused until the next tick."""
        is_short = self._waiting.count > 0 and len(self.pool.open) < USUAL_CONNECTIONS
        self._poller.defer(self._batch is not None and self._batch.tick_ns > 1 and not is_short, self.pool.open)

    def _wake(self) -> None:
        self._poller.poll()
        if self._waiting.count and self._batch and self._next and (now := monotonic_ns()) < self._next_check_ns:
            self._timer.at(now + self._queueing_tick_ns() if self._poller.is_deferring else self._next_check_ns)
        else:
            self._send_due()

    def _queueing_tick_ns(self) -> int:
        return min(max(SEND_TICK_NS, int(self._service_ns * _QUEUEING_TICK_SHARE)), _LONGEST_QUEUEING_TICK_NS)

    def _send_due(self) -> None:
        idle, batch, first = self._idle, self._batch, self._next
        if batch is None:
            return self._timer.cancel()
        if self._waiting.count:
            return self._queue_due(batch, first, monotonic_ns())
        batch.unpack()
        due_ns, special, longest_wait_ns = batch.due_ns, batch.special, self._longest_wait_ns
        requests, sent_ns = batch.requests, batch.sent_ns
        end = min(first + _SENDS_PER_ITERATION, len(batch.due_array))
        for index in range(first, end):
            now, due = monotonic_ns(), due_ns[index]
            if now < due:
                self._next = index
                return self._timer.at(due + (self._origin_ns + self._tick_offset_ns - due) % batch.tick_ns)
            if not idle or now - due > longest_wait_ns:
                return self._queue_due(batch, index, now)
            request = requests[index]
            if index in special and (
                is_upload(request) or not (request := self._specials.prepare(idle[-1], batch, index))
            ):
                return self._queue_due(batch, index, now)
            connection = idle.pop()
            connection.batch, connection.index = batch, index
            sent_ns[index] = now
            connection.write(request)
        self._next = end
        if end == len(batch.due_array):
            self._load_next()
        return self._timer.soon()

    def _send_step(self, batch: Batch, index: int) -> None:
        """Sends a later step of a journey, which has just fallen due. It waits its turn behind other requests."""
        idle, waiting = self._idle, self._waiting
        if idle and not waiting.count:
            request = self._specials.prepare(connection := idle.pop(), batch, index)
            connection.batch, connection.index = batch, index
            batch.sent_ns[index] = monotonic_ns()
            return connection.write(request)
        batch.noticed_ns[index] = monotonic_ns()
        waiting.add(batch, index, index + 1)
        if self._has_set_size and batch.due_ns[index] >= self._origin_ns:
            self._waited_for_pool += waiting.count > self.pool.most - len(self.pool.open) + len(idle)
        self._send_waiting()
        return self._grow()

    def _queue_due(self, batch: Batch, index: int, now: int) -> None:
        waiting, due_array = self._waiting, batch.due_array
        end = self._next = max(index, batch.count_due_by(now))
        # Until the planned time of the next check, these requests could only have queued, so that is not lag.
        late_ns = max(0, now - max(int(due_array[index]), self._next_check_ns))
        np.minimum(due_array[index:end] + late_ns, now, out=batch.noticed_ns[index:end])
        waited_before = waiting.count
        if self._has_uploads:
            self._queue_or_upload(batch, index, end)
        else:
            waiting.add(batch, index, end)
        queued = waiting.count - waited_before
        self._send_waiting()
        self._next_check_ns = now + _QUEUEING_GAP_NS if waiting.count else 0
        if waiting.count:
            self._grow()
            if self._has_set_size:
                beyond_bound = waiting.count - (self.pool.most - len(self.pool.open))
                measured = end - max(index, batch.count_due_by(self._origin_ns - 1))
                self._waited_for_pool += max(0, min(beyond_bound, measured, queued))
        if end == len(due_array):
            self._load_next()
            self._timer.soon()
        elif waiting.count and self._poller.is_deferring:
            self._timer.at(now + self._queueing_tick_ns())
        else:
            self._timer.at(max(int(due_array[end]), self._next_check_ns))

    def _queue_or_upload(self, batch: Batch, start: int, end: int) -> None:
        batch.unpack()
        for index in range(start, end):
            if is_upload(batch.requests[index]):
                counts_wait = self._has_set_size and batch.due_ns[index] >= self._origin_ns
                self._uploads.start(self._references.value_for(batch.special[index]), batch, index, counts_wait)
            else:
                self._waiting.add(batch, index, index + 1)

    def _finished(self, connection: Connection, status: int, now: int) -> None:
        batch, index = connection.batch, connection.index
        connection.batch = None
        if connection.reusable:
            self._service_times_ns.append(now - batch.sent_ns[index])
            self._put_back(connection)
        else:
            connection.close()
            if status > 0:
                self._service_times_ns.append(now - batch.sent_ns[index])
            elif status == NoStatus.connection_closed and self._send_again(connection, batch, index):
                return
        batch.done_ns[index] = now
        batch.status[index] = status = status if now - batch.due_ns[index] <= self._timeout_ns else NoStatus.timed_out
        batch.unfinished -= 1
        if index in batch.special:
            self._specials.note_reply(batch, index, connection.take_reply(status))
        if not self._freed_ns and self._waiting.count:
            # The other replies of this iteration are timed first, and the server then wakes once for all the sends.
            self._service_ns += (now - batch.sent_ns[index] - self._service_ns) / 16
            self._freed_ns = now
            self._call_soon(self._catch_up)

    def _send_again(self, connection: Connection, batch: Batch, index: int) -> bool:
        """Retries a read that crossed the server's closing of an idle connection. Its latency covers both attempts."""
        if not self.pool.met_idle_timeout(connection, batch.sent_ns[index]) or not is_safe(batch.requests[index]):
            return False
        sent_ns, noticed_ns = batch.sent_ns[index], batch.noticed_ns[index]
        batch.noticed_ns[index] = min(noticed_ns + batch.delay_ns[index], sent_ns) if noticed_ns else sent_ns
        batch.sent_ns[index] = batch.delay_ns[index] = self._earliest_due_ns = 0
        self._waiting.add_first(batch, index)
        self._send_waiting()
        self._grow()
        return True

    def _catch_up(self) -> None:
        self.pool.trim()
        self._send_waiting()
        if self._batch is not None and not self._waiting.count:
            if self._next_check_ns and self._batch.due_array[self._next] <= (now := monotonic_ns()):
                return self._queue_due(self._batch, self._next, now)
            self._next_check_ns = 0
            self._send_due()
        return None

    def _send_waiting(self) -> None:
        """Gives the free connections to the requests that have waited longest."""
        idle, waiting = self._idle, self._waiting
        # Waiting for a connection is the server's doing only until one is free, and only while this
        # process has time to spare: when it has none, connections are held by replies that it has not read.
        ready_ns, self._freed_ns = (self._freed_ns or monotonic_ns()) - self._busy_ns, 0
        while idle and waiting.count:
            now = monotonic_ns()
            if too_late := waiting.take_due_before(now - self._longest_wait_ns):
                self._end_unsent(too_late, NoStatus.no_free_connection, now)
                continue
            batch, start, end = waiting.take(len(idle))
            requests, special, sent_ns, delay_ns = batch.requests, batch.special, batch.sent_ns, batch.delay_ns
            for index in range(start, end):
                now, request = monotonic_ns(), requests[index]
                if index in special and not (request := self._specials.prepare(idle[-1], batch, index)):
                    self._end_unsent((batch, index, index + 1), NoStatus.reference_not_bound, now)
                    continue
                connection = idle.pop()
                connection.batch, connection.index = batch, index
                sent_ns[index], delay_ns[index] = now, now - ready_ns
                connection.write(request)

    def _end_unsent(self, span: Span, status: NoStatus, now: int) -> None:
        batch, start, end = span
        batch.noticed_ns[start:end] = np.minimum(batch.noticed_ns[start:end] + self._busy_ns, now)
        # Giving up on it early must not make a slow server look quicker.
        least_ns = self._timeout_ns if status is NoStatus.no_free_connection or status in SHORTAGES else 0
        batch.done_ns[start:end] = np.maximum(np.array(batch.due_ns[start:end]) + least_ns, now).tolist()
        batch.status[start:end] = [int(status)] * (end - start)
        batch.unfinished -= end - start
        for index in filter(batch.special.__contains__, range(start, end)):
            self._specials.note_reply(batch, index, Reply(status))

    def _drop_waiting(self, keep: int, status: NoStatus, now: int) -> None:
        """Drops those that have waited longest, until no more than `keep` are left."""
        while self._waiting.count > keep:
            self._end_unsent(self._waiting.take(self._waiting.count - keep), status, now)

    def _grow(self) -> None:
        self.pool.grow(self._waiting.count, most_new=1)

    def _size_pool(self, now: int) -> None:
        if (shortage := self._growth.update_limit(now, self._waiting.count)) is not None:
            self._drop_waiting(0, shortage, now)
        due_soon = self._batch.count_due_by(now + CHECK_NS) - self._next if self._batch else 0
        self._growth.grow(now, self._waiting.count, due_soon, is_busy=self._busy_ns >= CHECK_NS)

    def _refused(self, status: NoStatus) -> None:
        if self._waiting.count:
            self._end_unsent(self._waiting.take(1), status, monotonic_ns())
            self._grow()

    def _expire(self, now: int) -> None:
        self._drop_waiting(_MAX_WAITING, NoStatus.no_free_connection, now)
        while expired := self._waiting.take_due_before(now - self._timeout_ns):
            self._end_unsent(expired, NoStatus.no_free_connection, now)
        abandoned = self.interrupted_ns is not None and now > self.interrupted_ns + _INTERRUPT_GRACE_NS
        due_before = now if abandoned else now - self._timeout_ns
        if due_before <= self._earliest_due_ns:
            return
        in_flight = {each: each.batch.due_ns[each.index] for each in self.pool.open if each.batch is not None}
        for connection in [each for each, due_ns in in_flight.items() if due_ns < due_before]:
            self._growth.timeouts += 1
            connection.abandon()
            self._finished(connection, NoStatus.interrupted, now)
        # Requests are sent in the order in which they are due, so a large pool need not be searched at every tick.
        self._earliest_due_ns = min(in_flight.values(), default=0)

    def _stop_sending(self, status: NoStatus, now: int) -> None:
        self._batch = None
        self._drop_waiting(0, status, now)

    def _load_next(self) -> None:
        self._next = 0
        for batch in self._batches:
            self._unwritten.append(batch)
            if batch.unfinished:
                self._batch = batch
                return
        self._batch = None
