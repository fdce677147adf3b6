"""Times, from outside, how long a write takes to become visible."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic_ns

from fanbench.core.history import ProbeResult, is_ok
from fanbench.core.trace import Probe
from fanbench.core.units import NS_PER_S
from fanbench.generator.fetcher import Fetcher
from fanbench.generator.target import Target

# Each kind of probe has this budget, so that many polls of one kind do not blur the figures of another.
_REPEAT_POLLS_PER_S = 200
_POLL_BURST = 8
_CONNECTIONS = 32
_LEAST_GAP_S = 0.002
_GAP_SHARE = 0.15
_LONGEST_GAP_S = 2.0
_LIMIT_MARGIN = 0.01
# A poll just before the write fills any cache, which is the worst case for freshness.
_POLL_BEFORE_S = 0.05


class Prober:
    def __init__(self, target: Target, probes: list[Probe], timeout_s: float, limits_s: Sequence[float] = ()) -> None:
        self._limits_s = sorted(limits_s)
        self._target = target
        self._probes = probes
        # Connections of their own, so that a poll never queues behind the workload in this process.
        self._client = Fetcher(target, _CONNECTIONS, timeout_s)
        loop = asyncio.get_running_loop()
        self._acknowledged: dict[int, asyncio.Future[bool]] = {probe.row: loop.create_future() for probe in probes}
        self._finishing = asyncio.Event()
        self._budget_spent_until_s = dict.fromkeys((probe.kind for probe in probes), 0.0)
        self.probe_results: list[ProbeResult] = []

    async def prepare(self) -> None:
        if self._probes:
            await self._client.pool.prepare()

    @property
    def shortages(self) -> set[int]:
        return self._client.pool.shortages

    def answered(self, row: int, ok: bool) -> None:
        if row in self._acknowledged:
            self._acknowledged[row].set_result(ok)

    def finish(self) -> None:
        """Makes each probe that is still waiting poll once more and stop."""
        self._finishing.set()
        for acknowledged in self._acknowledged.values():
            if not acknowledged.done():
                acknowledged.set_result(False)

    async def run(self, origin_ns: int) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for probe in self._probes:
                    await self._pause((origin_ns + probe.due_ns - monotonic_ns()) / NS_PER_S - _POLL_BEFORE_S)
                    if self._finishing.is_set():
                        break
                    for number, poll in enumerate(self._target.addressed(probe.polls)):
                        stagger_s = _POLL_BEFORE_S * 0.8 * number / len(probe.polls)
                        tasks.create_task(self._wait_for(probe, poll, origin_ns + probe.due_ns, stagger_s))
        finally:
            self._client.pool.close()

    async def _wait_for(self, probe: Probe, poll: bytes, due_ns: int, stagger_s: float) -> None:
        await asyncio.sleep(stagger_s)
        await self._client.fetch(poll)
        # A write that was never acknowledged may never appear, and says nothing of freshness.
        if not await asyncio.shield(self._acknowledged[probe.row]):
            return
        polls, missed_ns, seen_ns = 1, 0, None
        try:
            while True:
                final = self._finishing.is_set()
                sent_ns, status, body = await self._client.fetch(poll)
                polls += 1
                if is_ok(status) and probe.needle in body:
                    seen_ns = monotonic_ns() - due_ns
                    return
                if is_ok(status):
                    missed_ns = sent_ns - due_ns
                if final:
                    return
                answered_ns = monotonic_ns()
                waited_s = (answered_ns - due_ns) / NS_PER_S
                await self._wait_to_poll(probe.kind, waited_s, (answered_ns - sent_ns) / NS_PER_S)
        finally:
            # Also when the wait is cut short: leaving the slowest out would flatter the rest.
            seen = seen_ns is not None
            bound_ns = seen_ns or missed_ns or monotonic_ns() - due_ns
            self.probe_results.append(ProbeResult(probe.row, probe.kind, seen, missed_ns, bound_ns, polls))

    async def _wait_to_poll(self, kind: str, waited_s: float, last_poll_s: float) -> None:
        """One poll goes just in time for each limit, so that no limit is missed by the probe's own pause."""
        last_chances_s = (limit_s * (1 - _LIMIT_MARGIN) - 2 * last_poll_s - _LEAST_GAP_S for limit_s in self._limits_s)
        left_s = next((at_s - waited_s for at_s in last_chances_s if at_s > waited_s + _LEAST_GAP_S), None)
        with suppress(TimeoutError):
            async with asyncio.timeout(left_s):
                await self._pause(min(max(_LEAST_GAP_S, waited_s * _GAP_SHARE), _LONGEST_GAP_S))
                await self._wait_for_budget(kind)

    async def _wait_for_budget(self, kind: str) -> None:
        now_s = monotonic_ns() / NS_PER_S
        earliest_s = now_s - _POLL_BURST / _REPEAT_POLLS_PER_S
        slot_s = max(self._budget_spent_until_s[kind], earliest_s) + 1 / _REPEAT_POLLS_PER_S
        self._budget_spent_until_s[kind] = slot_s
        if slot_s > now_s:
            await self._pause(slot_s - now_s)

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._finishing.wait()
