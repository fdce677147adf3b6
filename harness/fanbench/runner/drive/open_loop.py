"""Has generator processes send a trace on time, and samples the target's backlog, CPU and memory meanwhile."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from msgspec.structs import replace

from fanbench.analysis.disturbance import machine_load
from fanbench.analysis.trials import Observations
from fanbench.core.summary import EXTERNAL, Drain, ProcessCost
from fanbench.core.trace import Trace
from fanbench.core.units import NS_PER_MS, NS_PER_S
from fanbench.generator.config import FINISH_PROBES, INTERRUPT
from fanbench.generator.last_second import LastSecond
from fanbench.generator.mapped_client import client_for
from fanbench.generator.spool import read_spools
from fanbench.machine.affinity import Affinity
from fanbench.machine.attribution import listeners_at
from fanbench.machine.idle_spinning import idle_spinners
from fanbench.machine.monitor import MachineMonitor
from fanbench.machine.processes import Supervisor
from fanbench.machine.usage import ResourceMeter
from fanbench.runner.deploy.local import API
from fanbench.runner.drive.drain import BacklogSampler, DrainCheck, EmptyBacklog, UnchangedAnswers
from fanbench.runner.drive.faults import FaultInjector
from fanbench.runner.drive.generators import GeneratorPool, PoolConfig
from fanbench.runner.drive.time_slices import sliced
from fanbench.runner.interrupts import Interrupt
from fanbench.runner.protocols import Recording, RunningTarget, Sent, Show, TrialSpec

_SAMPLE_S = 0.1
_LIVE_EVERY_S = 0.5
_LAST_SAMPLES_S = 0.02
_STATS_TIMEOUT_S = 5.0
_SHORTEST_STALL_S = 1.0


@dataclass(frozen=True, kw_only=True)
class OpenLoopDriver:
    new_generators: Callable[[], GeneratorPool]
    has_backlog: bool
    slice_ns: int
    """If above 0, the requests go in time slices of this length, with a pause as long after each."""
    supervisor: Supervisor
    affinity: Affinity
    interrupt: Interrupt
    show: Show
    show_live: Callable[[LastSecond | None], None] = lambda figures: None

    @contextmanager
    def start(self, spec: TrialSpec, target: RunningTarget) -> Iterator["OpenLoop"]:
        load, trace, upstream = spec.workload.load, spec.prepared.trace, spec.prepared.upstream
        if self.slice_ns:
            trace = sliced(trace, self.slice_ns)
            self.affinity.pin_in_order(target.children)
        self.interrupt.deferred = True
        pool_config = PoolConfig(
            trace=trace,
            target=target.address,
            connections=load.connections,
            api_processes=sum(child.role == API for child in target.children),
            timeout_s=load.timeout_s,
            processes=load.processes,
            upstream=upstream.module if upstream else "",
            upstream_timeout_s=upstream.start_timeout_s if upstream else 0,
        )
        with ExitStack() as stack:
            (generators := self.new_generators()).launch(pool_config, stack)
            generators.wait_until_ready()
            stack.enter_context(idle_spinners(self.affinity.spinner_cores, self.supervisor))
            yield OpenLoop(self, spec, trace, target, generators, stack)


def _monitor_of(spec: TrialSpec, target: RunningTarget, generators: GeneratorPool) -> MachineMonitor:
    """A service or a store of the user's may have processes that we cannot find, such as a database behind it."""
    is_external = spec.contender.store == EXTERNAL
    urls = [] if is_external else list(map(urlsplit, spec.workload.store.urls))
    addresses = [(url.hostname, url.port) for url in urls if url.hostname and url.port]
    if is_external and not target.children:
        addresses.append(target.address.endpoint)
    listeners, generator_ids = listeners_at(addresses), generators.process_ids()
    return MachineMonitor(
        servers=lambda: {*listeners, *(child.pid for child in target.children)},
        generators=generator_ids or (),
        knows_every_process=not (is_external or urls or generator_ids is None),
    )


class OpenLoop:
    def __init__(
        self,
        driver: OpenLoopDriver,
        spec: TrialSpec,
        trace: Trace,
        target: RunningTarget,
        generators: GeneratorPool,
        stack: ExitStack,
    ) -> None:
        self._has_backlog, self._interrupt, self._show = driver.has_backlog, driver.interrupt, driver.show
        self._show_live, self._live_at_s = driver.show_live, 0.0
        self._load, self._faults, self._prepared = spec.workload.load, spec.workload.faults, spec.prepared
        self._trace, self._target, self._generators = trace, target, generators
        self._duration_s = trace.duration_ns / NS_PER_S
        self._client = stack.enter_context(closing(client_for(target.address, trace, _STATS_TIMEOUT_S)))
        self._backlog = BacklogSampler(self._client, self._now_s, trace, self._faults)
        self._injector = FaultInjector(self._faults, target, self._now_s)
        stack.callback(self._injector.end)
        self._monitor = _monitor_of(spec, target, generators)
        stack.callback(self._monitor.end)

    def send_trace(self, start_ns: int | None = None) -> Sent:
        start_ns = start_ns or time.monotonic_ns() + round(self._generators.lead_s * NS_PER_S)
        self._origin_ns = start_ns + self._trace.warmup_ns
        self._generators.start(self._origin_ns)
        self._show("warming up")
        # Asking the workers takes time, which must not delay the start of the measurement.
        while self._now_s() < -_LIVE_EVERY_S and not self._interrupt.asked:
            self._update_live()
            time.sleep(_SAMPLE_S)
        self._sleep_until(0)
        if self._target.relays:
            self._target.relays.begin_measuring()
        self._meter = ResourceMeter(self._target.children)
        self._monitor.begin(self._now_s)
        self._injector.begin(before_kill=self._meter.costs)
        while not self._generators.has_driven():
            if self._interrupt.asked:
                self._generators.tell(INTERRUPT)
                self._injector.end()
            self._show("stopping" if self._interrupt.asked else "sending", min(1, self._now_s() / self._duration_s))
            if self._has_backlog and self._target.stats_before is not None and self._backlog.is_due():
                self._backlog.sample()
            self._meter.sample()
            self._update_live()
            time.sleep(_SAMPLE_S if self._now_s() < self._duration_s - _SAMPLE_S else _LAST_SAMPLES_S)
        self._show_live(None)
        if not self._faults:
            return Sent()
        self._sleep_until(self._duration_s)
        faults = self._injector.end()
        crashes = [] if self._interrupt.asked else self._injector.wait_until_restored(self._load.drain_s)
        return Sent(faults, self._injector.errors, crashes)

    def wait_for_drain(self) -> Drain | None:
        checker, drain = self._prepared.checker, None
        if checker is not None and self._has_backlog:
            quiet_s = self._load.quiet_s + self._prepared.settle_s
            reports_backlog = self._target.stats_before is not None
            drain = self._poll(
                EmptyBacklog(self._backlog.sample)
                if reports_backlog
                else UnchangedAnswers(checker, self._client, quiet_s)
            )
        # Now, since the other side of a gate may drain for longer.
        self._machine = machine_load(*self._monitor.end())
        self._costs = self._meter.costs()
        self._network = self._target.relays.end_measuring() if self._target.relays else None
        return drain

    def stop(self, sent: Sent, drain: Drain | None) -> Recording:
        stored_bytes = self._target.stored_bytes()
        self._sleep_until(self._now_s() + self._prepared.settle_s)
        interrupted = self._interrupt.asked
        self._generators.tell(INTERRUPT if interrupted else FINISH_PROBES)
        results = self._generators.results()
        reports, trace = results.reports, self._trace
        observed = Observations(
            interrupted=interrupted,
            probe_results=[result for report in reports for result in report.probe_results],
            backlog=self._backlog.samples,
            drain=drain,
            stored_bytes=stored_bytes,
            processes=self._costs,
            machine=self._machine,
            network=self._network,
            generator=ProcessCost(
                "generator", round(sum(each.cpu_s for each in reports), 3), results.peak_memory_bytes
            ),
            workers=list(results.workers),
            faults=sent.faults,
            harness_errors=[*sent.harness_errors, *dict.fromkeys(text for each in reports for text in each.shortages)],
            crashes=sent.crashes,
            connections=sum(report.most_connections for report in reports),
            waited_for_pool=sum(report.waited_for_pool for report in reports),
            failure_examples={cause: text for each in reports for cause, text in each.failure_examples.items()},
        )
        cuts = [report.interrupted_ns for report in reports if report.interrupted_ns is not None]
        cut_at_ns = max(cuts) if cuts and max(cuts) < trace.duration_ns else None
        stopped_ns = max((report.stopped_ns for report in reports), default=trace.duration_ns)
        return Recording(
            trace=trace if cut_at_ns is None else replace(trace, duration_ns=max(cut_at_ns, NS_PER_MS)),
            history=read_spools(trace, results.spools, self._origin_ns, stopped_ns, cut_at_ns),
            observed=observed,
            now_ns=self._now_ns,
            upstream_log=results.upstream_log,
        )

    def _update_live(self) -> None:
        if time.monotonic() >= self._live_at_s:
            self._live_at_s = time.monotonic() + _LIVE_EVERY_S
            self._show_live(None if self._interrupt.asked else self._generators.last_second())

    def _poll(self, check: DrainCheck) -> Drain | None:
        self._sleep_until(self._duration_s)
        ended_at = self._origin_ns / NS_PER_S + self._duration_s
        deadline = time.monotonic() + self._load.drain_s
        while not self._interrupt.asked:
            if (drained_at := check.drained_at()) is not None:
                return Drain(True, round(drained_at - ended_at, 3))
            # The other fan-out workers can finish the jobs of one that has died.
            gone = any(child.exit_status is not None and child.role != "worker" for child in self._target.children)
            stalled = self._now_s() - self._backlog.progressed_at_s >= max(_SHORTEST_STALL_S, self._load.drain_s / 2)
            if gone or time.monotonic() > deadline + (0 if stalled else self._prepared.further_drain_s):
                return Drain(False, round(time.monotonic() - ended_at, 3), stalled and isinstance(check, EmptyBacklog))
            self._show("draining", 1)
            self._meter.sample()
            # A long drain is polled less often, since each poll is work for the server.
            time.sleep(max(check.gap_s, min(_SAMPLE_S, (time.monotonic() - ended_at) / 10)))
        return None

    def _sleep_until(self, at_s: float) -> None:
        while (left_s := at_s - self._now_s()) > 0 and not self._interrupt.asked:
            time.sleep(min(left_s, _SAMPLE_S))

    def _now_ns(self) -> int:
        return time.monotonic_ns() - self._origin_ns

    def _now_s(self) -> float:
        return self._now_ns() / NS_PER_S
