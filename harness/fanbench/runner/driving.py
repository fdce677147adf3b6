"""Sends a trace from driver processes, and watches the server's backlog and costs meanwhile."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from fanbench.analysis.trials import Observations
from fanbench.load.client import Client
from fanbench.load.orders import DRIVEN, INTERRUPT, LAST_CALL, READY, START, DriverReport, Orders
from fanbench.load.spool import read_spools
from fanbench.model.history import Chunk
from fanbench.model.summary import Drain, ProcessCost
from fanbench.model.system import Checker, Exam
from fanbench.model.units import NS_PER_S
from fanbench.model.workload import Load
from fanbench.runner.hosting import Hosted
from fanbench.runner.interrupts import Interrupt
from fanbench.runner.resources import ResourceMeter
from fanbench.runner.settling import EmptyBacklog, Settling, StillAnswers, read_stats
from fanbench.services.placement import Placement
from fanbench.services.processes import Child, Nursery
from fanbench.services.wakefulness import kept_awake

_LEAD_S = 0.05
_SAMPLE_S = 0.1
_DRAIN_SAMPLE_S = 0.02
_MOST_BACKLOG_SAMPLES = 400
_REQUESTS_PER_SAMPLE = 50
_STATS_TIMEOUT_S = 5.0
_DRIVER_TIMEOUT_S = 60.0


@dataclass(frozen=True)
class Rig:
    """What stays the same from trial to trial."""

    driver: str
    load: Load
    has_backlog: bool
    nursery: Nursery
    placement: Placement


class Drive:
    """One trial's load, from the drivers' start to the end of the drain."""

    def __init__(
        self, rig: Rig, exam: Exam, hosted: Hosted, interrupt: Interrupt, show: Callable[[str, float], None]
    ) -> None:
        """`show` takes the phase and how far the trial has come, from 0 to 1."""
        self._rig = rig
        self._exam = exam
        self._duration_s = exam.trace.duration_ns / NS_PER_S
        self._hosted = hosted
        self._interrupt = interrupt
        self._show = show
        self._orders = [self._orders_for(share, rig.load.processes) for share in range(rig.load.processes)]
        self._reports: list[DriverReport] = []
        self._origin_ns = 0
        self.seen = Observations()

    def launch(self, stack: ExitStack) -> None:
        self._drivers = [stack.enter_context(self._start(orders)) for orders in self._orders]
        self._client = stack.enter_context(closing(Client(self._hosted.target, _STATS_TIMEOUT_S)))

    def wait_until_ready(self) -> None:
        for driver in self._drivers:
            driver.wait_until(partial(driver.said, READY), _DRIVER_TIMEOUT_S + self._rig.load.timeout_s)

    def watch(self, start_ns: int) -> None:
        """The warm-up begins at `start_ns`. This starts no process, so it may run in a thread."""
        drivers, client = self._drivers, self._client
        self._origin_ns = start_ns + self._exam.trace.warmup_ns
        for driver in drivers:
            driver.tell(f"{START} {self._origin_ns}")
        while (left_s := -self._now_s()) > 0 and not self._interrupt.asked:
            self._show("warming up", 0)
            time.sleep(min(left_s, _SAMPLE_S))
        servers, self._generators = ResourceMeter(self._hosted.children), ResourceMeter(drivers)
        self._watch_load(drivers, client, [servers, self._generators])
        if self._exam.checker is not None and self._rig.has_backlog:
            self._watch_drain(self._settling(self._exam.checker, client), servers)
        self.seen.processes = servers.costs()

    def finish(self) -> None:
        self.seen.stored_bytes = self._hosted.stored_bytes()
        self._pause(self._exam.settle_s)
        self.seen.interrupted = self._interrupt.asked
        for driver, orders in zip(self._drivers, self._orders, strict=True):
            driver.tell(INTERRUPT if self.seen.interrupted else LAST_CALL)
            self._reports.append(self._report_of(driver, orders))
        self.seen.sightings = [sighting for report in self._reports for sighting in report.sightings]
        peak_bytes = sum(cost.peak_memory_bytes for cost in self._generators.costs())
        self.seen.generator = ProcessCost("generator", round(sum(r.cpu_s for r in self._reports), 3), peak_bytes)

    @property
    def cut_at_ns(self) -> int | None:
        """When an interrupt ended the schedule early."""
        cuts = [report.interrupted_ns for report in self._reports if report.interrupted_ns is not None]
        return max(cuts) if cuts and max(cuts) < self._exam.trace.duration_ns else None

    def now_ns(self) -> int:
        return time.monotonic_ns() - self._origin_ns

    def history(self) -> Iterator[Chunk]:
        spools = [Path(orders.spool_path) for orders in self._orders]
        stopped_ns = max(report.stopped_ns for report in self._reports)
        for chunk in read_spools(Path(self._exam.trace.path), spools, self._origin_ns, stopped_ns, self.cut_at_ns):
            yield replace(chunk, also_ok=self._exam.trace.also_ok)
        for spool in spools:
            spool.unlink()

    def _orders_for(self, share: int, shares: int) -> Orders:
        rig = self._rig
        return Orders(
            trace=self._exam.trace,
            target=self._hosted.target,
            connections=max(1, (rig.load.connections + shares - 1 - share) // shares),
            timeout_s=rig.load.timeout_s,
            share=share,
            shares=shares,
            spool_path=str(rig.nursery.new_path("spool")),
            report_path=str(rig.nursery.new_path("report")),
        )

    def _start(self, orders: Orders) -> Child:
        path = self._rig.nursery.new_path("orders")
        path.write_bytes(msgspec.msgpack.encode(orders))
        command = [sys.executable, "-P", "-m", self._rig.driver, str(path)]
        return self._rig.nursery.start("generator", command, self._rig.placement.generator)

    def _report_of(self, driver: Child, orders: Orders) -> DriverReport:
        driver.wait_until(lambda: driver.exit_status == 0, _DRIVER_TIMEOUT_S + orders.timeout_s)
        return msgspec.msgpack.decode(Path(orders.report_path).read_bytes(), type=DriverReport)

    def _watch_load(self, drivers: list[Child], client: Client, meters: list[ResourceMeter]) -> None:
        duration_s = self._duration_s
        while not all(driver.said(DRIVEN) or driver.exit_status is not None for driver in drivers):
            if self._interrupt.asked:
                for driver in drivers:
                    driver.tell(INTERRUPT)
            self._show("stopping" if self._interrupt.asked else "driving", min(1, self._now_s() / duration_s))
            if self._rig.has_backlog and self._hosted.stats_before is not None and self._is_sample_due():
                self._sample_backlog(client)
            for meter in meters:
                meter.sample()
            time.sleep(_SAMPLE_S if self._now_s() < duration_s - _SAMPLE_S else _DRAIN_SAMPLE_S)

    def _settling(self, checker: Checker, client: Client) -> Settling:
        if self._hosted.stats_before is None:
            return StillAnswers(checker, client, self._rig.load.quiet_s + self._exam.settle_s)
        return EmptyBacklog(partial(self._sample_backlog, client))

    def _watch_drain(self, settling: Settling, servers: ResourceMeter) -> None:
        self._pause(self._duration_s - self._now_s())
        ended_at = self._origin_ns / NS_PER_S + self._duration_s
        deadline = time.monotonic() + self._rig.load.drain_s
        while not self._interrupt.asked:
            settled_at = settling.settled_at()
            gone = any(child.exit_status is not None and child.role != "worker" for child in self._hosted.children)
            if settled_at is not None or gone or time.monotonic() > deadline:
                self.seen.drain = Drain(settled_at is not None, round((settled_at or time.monotonic()) - ended_at, 3))
                return
            self._show("draining", 1)
            servers.sample()
            # A long drain is looked at less often, since each look is work for the server.
            time.sleep(max(settling.gap_s, min(_SAMPLE_S, (time.monotonic() - ended_at) / 10)))

    def _is_sample_due(self) -> bool:
        """Samples thin out in a long trial, to keep the summary small, and in a slow one, to stay out of its costs."""
        samples = self.seen.backlog
        gap_s = max(self._duration_s, self._now_s()) / _MOST_BACKLOG_SAMPLES
        if self._now_s() < self._duration_s:
            gap_s = max(gap_s, _REQUESTS_PER_SAMPLE * self._duration_s / max(1, self._exam.trace.rows))
        return not samples or self._now_s() - samples[-1][0] >= gap_s

    def _sample_backlog(self, client: Client) -> int | None:
        stats = read_stats(client)
        if stats is None:
            return None
        if self._is_sample_due() or not stats.backlog:
            self.seen.backlog.append((round(self._now_s(), 3), stats.backlog))
        return stats.backlog

    def _pause(self, seconds: float) -> None:
        until_s = self._now_s() + seconds
        while (left_s := until_s - self._now_s()) > 0 and not self._interrupt.asked:
            time.sleep(min(left_s, _SAMPLE_S))

    def _now_s(self) -> float:
        return self.now_ns() / NS_PER_S


def drive_together(drives: Sequence[Drive], rig: Rig, stagger_ns: int = 0) -> None:
    """Each starts `stagger_ns` after the one before it."""
    with ExitStack() as stack:
        for drive in drives:
            drive.launch(stack)
        for drive in drives:
            drive.wait_until_ready()
        stack.enter_context(kept_awake(rig.placement.awake_cores, rig.nursery))
        start_ns = time.monotonic_ns() + round(_LEAD_S * NS_PER_S)
        first, *others = drives
        threads = ThreadPoolExecutor()
        # After a second Ctrl-C nothing is waited for. The threads end when their drivers do.
        stack.callback(threads.shutdown, wait=False)
        watches = [threads.submit(drive.watch, start_ns + at * stagger_ns) for at, drive in enumerate(others, 1)]
        first.watch(start_ns)
        for watch in watches:
            watch.result()
        for drive in drives:
            drive.finish()
