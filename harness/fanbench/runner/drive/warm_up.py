"""Warms a contender up before its trace, until it has stopped getting faster.

It repeats the reads of the trace's own warm-up. The trace is about to send those anyway, so however long a contender
takes, it is measured with the same data, and with the same keys in its caches, as the others. Seeding has already run
the store's write path. The loop is closed, so that a slow contender gets all that it can take and builds no queue.
"""

import asyncio
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import uvloop

from fanbench.analysis.steady_state import SteadyState, Window
from fanbench.core.deployment import UNCOUNTED_HEADER
from fanbench.core.history import NoStatus
from fanbench.core.summary import EXTERNAL
from fanbench.core.system import PreparedWorkload
from fanbench.core.units import NS_PER_S
from fanbench.core.warm_up import WarmUp
from fanbench.generator.encoding import is_safe, uncounted
from fanbench.generator.fetcher import Fetcher
from fanbench.generator.steps import Flows
from fanbench.generator.target import Target
from fanbench.generator.trace_file import read_schedules
from fanbench.machine.usage import ResourceMeter
from fanbench.runner.protocols import FixedWarmUp, RunningTarget, Show, TrialSpec

_CONNECTIONS = 4
_MOST_READS = 20_000
# A window ends when it has lasted the shorter time and has the requests, or has lasted the longer and has any.
_SHORTEST_WINDOW_S, _WINDOW_REQUESTS, _LONGEST_WINDOW_S = 0.1, 20, 1.0


@dataclass(frozen=True)
class WarmUpUntilSteady:
    never_cold: set[str]
    """The contenders of this run that an earlier trial found to need no more than the trace's own warm-up."""
    show: Show

    def is_needed(self, spec: TrialSpec) -> bool:
        return spec.label not in self.never_cold

    def run(self, spec: TrialSpec, target: RunningTarget, always: bool = False) -> WarmUp:
        load, fixed = spec.workload.load, FixedWarmUp().run(spec, target)
        longest_s = (load.max_warmup_s or 0) - fixed.seconds
        # A contender with an upstream has nothing to read until the generator has started that.
        if longest_s <= 0 or spec.prepared.upstream is not None:
            return fixed
        if not (always or self.is_needed(spec)):
            return WarmUp(seconds=fixed.seconds, steady=True)
        if not (reads := list(itertools.islice(_warm_up_reads(spec.prepared, target.address), _MOST_READS))):
            return fixed
        # A service of the user's gets no more requests a second than it was promised.
        gap_s = fixed.seconds / len(reads) if spec.contender.store == EXTERNAL else 0
        fetchers = min(_CONNECTIONS, load.connections or _CONNECTIONS)
        loop = _ClosedLoop(target, reads, gap_s, fetchers, load.timeout_s)
        began_s = time.monotonic()
        state = uvloop.run(loop.run(longest_s, lambda share: self.show("warming up until steady", share)))
        if state.was_cold():
            self.never_cold.discard(spec.label)
        else:
            self.never_cold.add(spec.label)
        steady = None if loop.is_broken else state.verdict()
        return WarmUp(seconds=round(fixed.seconds + time.monotonic() - began_s, 1), steady=steady)


def _warm_up_reads(prepared: PreparedWorkload, target: Target) -> Iterator[bytes]:
    """Yields the requests of the trace's warm-up that change nothing and need no earlier reply."""
    trace = prepared.trace
    flows = trace.script and Flows(trace.script, target, trace.own_hosts)
    for rows in read_schedules(Path(trace.path)):
        assert rows.needs is not None
        requests = (
            [flows.begin(drawn).request() for drawn in rows.requests]
            if flows
            else target.addressed(rows.requests, trace.own_hosts)
        )
        for due_ns, number, needs, request in zip(rows.due_ns, rows.operations, rows.needs, requests, strict=True):
            if due_ns >= 0:
                return
            # A mapped service may read by POST. Its writes are all named.
            is_read = is_safe(request) or trace.mapping is not None
            if needs < 0 and is_read and trace.operations[number] not in prepared.reads_that_store:
                yield request if UNCOUNTED_HEADER.encode() in request else uncounted(request)


class _ClosedLoop:
    def __init__(
        self, target: RunningTarget, requests: list[bytes], gap_s: float, connections: int, timeout_s: float
    ) -> None:
        self._target, self._requests = target, itertools.cycle(requests)
        self._gap_s, self._connections, self._timeout_s = gap_s, connections, timeout_s
        self._next_send_s = 0.0
        self._latencies_s: list[float] = []
        """Those of the current window."""
        self._answers = 0
        self._is_over = False
        self.is_broken = False
        """Whether a process has ended, or a whole window got no reply. The trial will show what is wrong."""

    async def run(self, longest_s: float, show: Callable[[float], None]) -> SteadyState:
        fetcher = Fetcher(self._target.address, self._connections, self._timeout_s)
        senders = [asyncio.create_task(self._send(fetcher)) for _ in range(self._connections)]
        try:
            state = await self._watch(longest_s, show)
            # The requests in flight are waited for, so that none is still in the server when the trace begins.
            self._is_over = True
            await asyncio.gather(*senders)
            return state
        finally:
            fetcher.pool.close()

    async def _send(self, fetcher: Fetcher) -> None:
        while not self._is_over:
            if (wait_s := self._next_send_s - time.monotonic()) > 0:
                await asyncio.sleep(min(wait_s, _SHORTEST_WINDOW_S))
                continue
            self._next_send_s = time.monotonic() + self._gap_s
            sent_ns, status, _ = await fetcher.fetch(next(self._requests))
            self._latencies_s.append((time.monotonic_ns() - sent_ns) / NS_PER_S)
            # A cold server may well time out, and go on to be quick.
            self._answers += status > 0 or status == NoStatus.timed_out

    async def _watch(self, longest_s: float, show: Callable[[float], None]) -> SteadyState:
        state, meter = SteadyState(), ResourceMeter(self._target.children)
        began_s, now_s, opened_s, cpu_before_s = time.monotonic(), 0.0, 0.0, 0.0
        while not (state.is_steady or self.is_broken or now_s >= longest_s):
            show(now_s / longest_s)
            await asyncio.sleep(_SHORTEST_WINDOW_S)
            now_s, count = time.monotonic() - began_s, len(self._latencies_s)
            self.is_broken = any(child.exit_status is not None for child in self._target.children)
            if count >= _WINDOW_REQUESTS or (count and now_s - opened_s >= _LONGEST_WINDOW_S):
                cpu_s = sum(cost.cpu_s for cost in meter.costs())
                state.add(Window(now_s, count, median(self._latencies_s), (cpu_s - cpu_before_s) / count))
                self.is_broken |= not self._answers
                self._latencies_s, self._answers, opened_s, cpu_before_s = [], 0, now_s, cpu_s
        return state
