"""Sends a trace one operation at a time, telling the server what time it is. Nothing is timed."""

from collections import OrderedDict
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass

import uvloop
from msgspec.structs import replace

from fanbench.analysis.trials import Observations
from fanbench.core.deployment import CLOCK_HEADER, CLOCK_PATH
from fanbench.core.errors import ServiceError
from fanbench.core.history import NoStatus, describe_status, is_ok
from fanbench.core.summary import Drain
from fanbench.core.trace import PLACEHOLDER
from fanbench.core.units import NS_PER_MS, NS_PER_S
from fanbench.core.write_errors import writing_to
from fanbench.generator.batches import Batch, load_batches
from fanbench.generator.encoding import encode_request, value_in
from fanbench.generator.fetcher import Fetcher
from fanbench.generator.spool import Spool, read_spools, write_frame
from fanbench.generator.uploads import Uploader, is_upload
from fanbench.machine.processes import Supervisor
from fanbench.runner.interrupts import Interrupt
from fanbench.runner.protocols import Recording, RunningTarget, Sent, Show, TrialSpec


@dataclass(frozen=True)
class LockstepDriver:
    supervisor: Supervisor
    interrupt: Interrupt
    show: Show

    def start(self, spec: TrialSpec, target: RunningTarget) -> AbstractContextManager["Lockstep"]:
        self.interrupt.deferred = True
        return nullcontext(Lockstep(self, spec, target))


class Lockstep:
    """In its history each request is sent when it is due, and takes a nanosecond."""

    def __init__(self, driver: LockstepDriver, spec: TrialSpec, target: RunningTarget) -> None:
        self._load, self._prepared, self._target = spec.workload.load, spec.prepared, target.address
        self._interrupt, self._show = driver.interrupt, driver.show
        self._spool = driver.supervisor.new_path("spool")
        # A spool's times are above 0.
        self._origin_ns = spec.prepared.trace.warmup_ns + NS_PER_S
        self._now_ns = -spec.prepared.trace.warmup_ns
        self._bound: OrderedDict[int, bytes] = OrderedDict()
        self._crashes: list[str] = []
        self._cut_at_ns: int | None = None
        self._drain: Drain | None = None

    def send_trace(self, start_ns: int | None = None) -> Sent:
        uvloop.run(self._send_all())
        return Sent(crashes=self._crashes)

    def wait_for_drain(self) -> Drain | None:
        """Each reply has waited for the work that its request caused."""
        return self._drain

    def stop(self, sent: Sent, drain: Drain | None) -> Recording:
        trace, cut_at_ns = self._prepared.trace, self._cut_at_ns
        duration_ns = trace.duration_ns if cut_at_ns is None else max(cut_at_ns, NS_PER_MS)
        interrupted = cut_at_ns is not None and self._interrupt.asked
        return Recording(
            # Nothing is probed on a virtual clock.
            trace=replace(trace, duration_ns=duration_ns, probes=[]),
            history=read_spools(trace, [Spool(self._spool)], self._origin_ns, self._now_ns, cut_at_ns),
            observed=Observations(interrupted=interrupted, drain=drain, crashes=sent.crashes),
            now_ns=lambda: self._now_ns,
        )

    async def _send_all(self) -> None:
        trace, load = self._prepared.trace, self._load
        # A reply waits for all the work that its request caused.
        self._fetcher = Fetcher(self._target, 1, load.timeout_s + load.drain_s)
        self._uploader = Uploader(self._target, trace, 1, load.timeout_s)
        with (
            closing(self._fetcher.pool),
            closing(self._uploader),
            writing_to(self._spool),
            self._spool.open("wb") as spool,
        ):
            if not await self._set_clock():
                raise ServiceError("this implementation has no virtual clock, which --counts needs")
            for batch in load_batches(trace, self._target, self._origin_ns, 0, 1):
                self._show("counting", max(0, self._now_ns / trace.duration_ns))
                batch.unpack()
                for index in range(len(batch.due_ns)):
                    if self._interrupt.asked or self._crashes:
                        self._cut_at_ns = self._now_ns
                        break
                    await self._step(batch, index)
                write_frame(spool, batch.frame())
                if self._cut_at_ns is not None:
                    return
            self._now_ns = trace.duration_ns + round(self._prepared.settle_s * NS_PER_S) + NS_PER_MS
            self._drain = Drain(await self._set_clock(), 0)

    async def _step(self, batch: Batch, index: int) -> None:
        due_ns, request, special = batch.due_ns[index], batch.requests[index], batch.special.get(index)
        self._now_ns = due_ns - self._origin_ns
        batch.noticed_ns[index], batch.done_ns[index] = due_ns, due_ns + 1
        if special is not None and special.needs >= 0:
            if (value := self._bound.get(special.needs)) is None:
                batch.status[index] = NoStatus.reference_not_bound
                return
            if is_upload(request):
                batch.sent_ns[index], (_, batch.status[index]) = due_ns, await self._uploader.send(value, request)
                return
            request = request.replace(PLACEHOLDER, value)
        status, body = await self._send(request)
        batch.sent_ns[index], batch.status[index] = due_ns, status
        if status < 0:
            # Its work may still be going on, and would run into the next step's.
            self._crashes.append(f"a request got no reply ({describe_status(status)})")
        elif special is not None:
            if special.keep:
                batch.replies[special.row] = body
            if special.binds and is_ok(status):
                try:
                    self._bound[special.row] = value_in(body, self._prepared.trace.bound_fields[special.binds - 1])
                except ValueError:
                    batch.replies[special.row] = body
            while self._bound and next(iter(self._bound)) < special.row - self._prepared.trace.reach:
                self._bound.popitem(last=False)

    async def _set_clock(self) -> bool:
        status, _ = await self._send(self._target.addressed([encode_request("GET", CLOCK_PATH)])[0])
        return status == 204

    async def _send(self, request: bytes) -> tuple[int, bytes]:
        # As in a timed trial, the warm-up begins at the dataset's present.
        now_ms = self._prepared.present_ms + (self._now_ns + self._prepared.trace.warmup_ns) // NS_PER_MS
        header = b"\r\n%b: %d\r\n" % (CLOCK_HEADER.encode(), now_ms)
        _, status, body = await self._fetcher.fetch(request.replace(b"\r\n", header, 1))
        return status, body
