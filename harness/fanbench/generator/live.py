"""Works out a generator's last second while it runs. It reads the batches on a timer, so the hot loop does no more."""

import asyncio
from collections import deque
from collections.abc import Iterator, Sized
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from time import monotonic_ns

import numpy as np
from numpy.typing import NDArray

from fanbench.core.history import PASSED
from fanbench.core.trace import Trace
from fanbench.core.units import NS_PER_S
from fanbench.generator.batches import Batch
from fanbench.generator.last_second import LastSecond, buckets_of, publish
from fanbench.generator.spool import share_of
from fanbench.generator.trace_file import read_trace

_SWEEPS_PER_S = 4
_SWEEP_NS = NS_PER_S // _SWEEPS_PER_S
# Enough for any latency that an int64 holds.
_BUCKETS = 4_400


@dataclass
class _Sweep:
    """The requests that ended between two moments."""

    since_ns: int
    until_ns: int
    ok: int = 0
    errors: int = 0
    latencies: NDArray[np.int64] = field(default_factory=lambda: np.zeros(_BUCKETS, np.int64))


async def _as_array(values: list[int]) -> NDArray[np.int64]:
    array = np.fromiter(values, np.int64, len(values))
    await asyncio.sleep(0)
    return array


class _BatchReader:
    """Counts each of a batch's requests once, when it has ended."""

    def __init__(self, batch: Batch, also_ok: NDArray[np.int16] | None) -> None:
        self.batch, self._also_ok = batch, also_ok
        self._was_counted: NDArray[np.bool_] | np.bool_ = np.False_
        self._counted = 0

    @property
    def has_news(self) -> bool:
        batch = self.batch
        if len(batch.status) > len(batch.due_array):
            # `unfinished` stays the same when one step of a journey leads to the next.
            return len(batch.status) - batch.status.count(0) > self._counted
        return len(batch.due_array) - batch.unfinished > self._counted

    async def add_to(self, sweep: _Sweep) -> None:
        batch = self.batch
        # The statuses come first, since the times of a request that has one no longer change.
        status, due_ns, done_ns = [await _as_array(each) for each in (batch.status, batch.due_ns, batch.done_ns)]
        # A dropped request is given the time at which it would have timed out, which may be still to come.
        has_ended = (status < 0) | ((status > 0) & (done_ns <= sweep.until_ns))
        is_new, self._was_counted = has_ended & ~self._was_counted, has_ended
        is_ok = (status > 0) & (status < 400)
        if self._also_ok is not None:
            is_ok |= status == self._also_ok
        if batch.checks:
            is_ok[list(batch.checks)] = [cause == PASSED for cause in batch.checks.values()]
        latencies_ns, failed = (done_ns - due_ns)[is_new], np.flatnonzero(is_new & ~is_ok)
        self._counted += len(latencies_ns)
        sweep.ok += len(latencies_ns) - len(failed)
        sweep.errors += len(failed) + self._steps_after(failed)
        sweep.latencies += np.bincount(buckets_of(latencies_ns), minlength=_BUCKETS)

    def _steps_after(self, failed: NDArray[np.intp]) -> int:
        """Counts the steps that are dropped because these were not ok."""
        if not (len(failed) and self.batch.second_steps):
            return 0
        bounds = np.array([*self.batch.second_steps, len(self.batch.status)])
        is_first = failed < len(self.batch.due_array)
        later = failed[~is_first]
        after_later = bounds[bounds.searchsorted(later, "right")] - later - 1
        return int(np.diff(bounds)[failed[is_first]].sum() + after_later.sum())


def also_ok_by_batch(trace: Trace, share: int, shares: int) -> Iterator[NDArray[np.int16] | None]:
    """Yields the error status that is a right answer to each request of a batch, or 0."""
    if not trace.also_ok:
        yield from repeat(None)
    statuses = np.array([trace.also_ok.get(number, 0) for number in range(len(trace.operations))], np.int16)
    first_row = 0
    for rows in read_trace(Path(trace.path)):
        yield statuses[rows["operation"].to_numpy()[share_of(first_row, rows, share, shares)]]
        first_row += rows.num_rows


class LiveFigures:
    def __init__(self, also_ok: Iterator[NDArray[np.int16] | None], thinking: Sized, start_ns: int) -> None:
        """`thinking` holds the steps of journeys that are not yet due."""
        self._also_ok, self._thinking = also_ok, thinking
        self._swept_ns = self._start_ns = start_ns
        self._loaded: deque[Batch] = deque()
        self._readers: deque[_BatchReader] = deque()
        self._sweeps: deque[_Sweep] = deque(maxlen=_SWEEPS_PER_S)

    def watching(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._loaded.append(batch)
            yield batch

    async def keep_publishing(self, descriptor: int) -> None:
        while True:
            now_ns = max(monotonic_ns(), self._swept_ns + _SWEEP_NS // 2)
            next_ns = now_ns + (self._start_ns - now_ns) % _SWEEP_NS
            await asyncio.sleep((next_ns - monotonic_ns()) / NS_PER_S)
            figures = await self.sweep(monotonic_ns())
            await asyncio.sleep(0)
            # A full disk is reported when the spool is written.
            with suppress(OSError):
                publish(descriptor, figures)

    async def sweep(self, now_ns: int) -> LastSecond:
        """Lets the loop run between small pieces of work, so that no request waits for all of it."""
        sweep, self._swept_ns = _Sweep(self._swept_ns, now_ns), now_ns
        in_flight = self._in_flight(now_ns)
        for _ in range(len(self._loaded)):
            self._readers.append(_BatchReader(self._loaded.popleft(), next(self._also_ok)))
            await asyncio.sleep(0)
        for _ in range(len(self._readers)):
            if (reader := self._readers.popleft()).has_news:
                await reader.add_to(sweep)
            if reader.batch.unfinished or reader.has_news:
                self._readers.append(reader)
            await asyncio.sleep(0)
        (sweeps := self._sweeps).append(sweep)
        latencies = np.sum([each.latencies for each in sweeps], axis=0)
        buckets = np.flatnonzero(latencies)
        return LastSecond(
            ok_per_s=sum(each.ok for each in sweeps) * NS_PER_S / (now_ns - sweeps[0].since_ns),
            errors=sum(each.errors for each in sweeps),
            in_flight=in_flight,
            latencies=dict(zip(buckets.tolist(), latencies[buckets].tolist(), strict=True)),
        )

    def _in_flight(self, now_ns: int) -> int:
        batches = [*(reader.batch for reader in self._readers), *self._loaded]
        # A batch is loaded when all of the one before it is due.
        not_due = sum(len(batch.due_array) - batch.count_due_by(now_ns) for batch in batches[-1:])
        return sum(batch.unfinished for batch in batches) - not_due - len(self._thinking)
