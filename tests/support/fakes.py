"""A deployer, a driver and a checker that start nothing, for testing the runner's logic.

They make a trial's history from its trace, at once. Everything else in the run is real.
"""

import signal
from collections.abc import Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from fanbench.analysis.trials import Observations
from fanbench.core.history import NEVER, Chunk, NoStatus, ProbeResult
from fanbench.core.summary import Counterexample, Drain
from fanbench.core.system import CheckResult
from fanbench.core.units import NS_PER_MS
from fanbench.generator.target import Target
from fanbench.generator.trace_file import read_schedules
from fanbench.runner.protocols import Environment, Recording, RunningTarget, Sent
from fanbench.runner.session import RunSession


@dataclass(frozen=True, kw_only=True)
class Behaviour:
    """What happens in one trial."""

    latency_ms: float = 1
    lag_ms: float = 0
    status: int | Mapping[str, int] = 200
    """Of every request, or by operation."""
    crash: str = ""
    wrong_answer: str = ""
    drain: Drain = field(default_factory=lambda: Drain(True, 0))
    """For a system that has background work."""
    observed: Mapping[str, object] = field(default_factory=dict)
    """More fields of `Observations`."""
    interrupts: int = 0
    """How often Ctrl-C is pressed during the load."""
    start_error: Exception | None = None


class FakeTrials:
    """Within its block, every trial behaves as `script(spec)` says."""

    def __init__(self):
        self.script = lambda spec: Behaviour()
        self.specs = []
        """Of each trial that was begun."""
        self.steps = []
        """The name of each call that the runner made, in order."""

    def play(self, *behaviours):
        """The next trials behave so, and later ones behave well."""
        left = iter(behaviours)
        self.script = lambda spec: next(left, Behaviour())

    def environment(self, interrupt, has_backlog):
        deployer = FakeDeployer(self)
        return Environment(deployer, FakeDriver(deployer, interrupt, has_backlog), lambda *_: None)

    def __enter__(self):
        def environment(session, each, repeat, interrupt, **_):
            return self.environment(interrupt, bool(session.config.system.backlog_unit))

        self._patch = patch.object(RunSession, "environment", environment)
        self._patch.start()
        return self

    def __exit__(self, *_):
        self._patch.stop()


class FakeDeployer:
    def __init__(self, trials):
        self.trials, self.steps = trials, trials.steps

    @contextmanager
    def start(self, spec, show):
        self.trials.specs.append(spec)
        self.behaviour = self.trials.script(spec)
        if self.behaviour.start_error:
            raise self.behaviour.start_error
        self.steps.append("start servers")
        try:
            # Nothing is sent to this address.
            target = RunningTarget(Target("127.0.0.1", 0))
            yield target, replace(spec.prepared, checker=FakeChecker(self.steps, self.behaviour), upstream=None)
        finally:
            self.steps.append("stop servers")


class FakeChecker:
    def __init__(self, steps, behaviour):
        self._steps, self._wrong_answer = steps, behaviour.wrong_answer

    def final_reads(self, fetch, history, now_ns):
        self._steps.append("final reads")
        return []

    def check(self, history, final_reads, drained, backlog=()):
        self._steps.append("check")
        found = [Counterexample("order", self._wrong_answer)] if self._wrong_answer else []
        return CheckResult(found, {"requests": sum(len(chunk.status) for chunk in history)})


class FakeDriver:
    def __init__(self, deployer, interrupt, has_backlog):
        self._deployer, self._steps = deployer, deployer.steps
        self._interrupt, self._has_backlog = interrupt, has_backlog

    @contextmanager
    def start(self, spec, target):
        self._trace, self._behaviour = spec.prepared.trace, self._deployer.behaviour
        self._interrupt.deferred = True
        self._steps.append("start generators")
        try:
            yield self
        finally:
            self._steps.append("stop generators")

    def send_trace(self, start_ns=None):
        self._steps.append("send")
        for _ in range(self._behaviour.interrupts):
            signal.raise_signal(signal.SIGINT)
        return Sent(crashes=[self._behaviour.crash] if self._behaviour.crash else [])

    def wait_for_drain(self):
        self._steps.append("drain")
        return self._behaviour.drain if self._has_backlog and not self._interrupt.asked else None

    def stop(self, sent, drain):
        self._steps.append("record")
        trace, latency_ns = self._trace, round(self._behaviour.latency_ms * NS_PER_MS)
        observed = Observations(
            interrupted=self._interrupt.asked,
            probe_results=[ProbeResult(probe.row, probe.kind, True, 0, latency_ns, 1) for probe in trace.probes],
            drain=drain,
            crashes=sent.crashes,
            **self._behaviour.observed,
        )
        history = history_of(trace, self._behaviour)
        return Recording(trace=trace, history=history, observed=observed, now_ns=lambda: trace.duration_ns)


def history_of(trace, behaviour):
    given, first_row = behaviour.status, 0
    statuses = np.int16([given.get(name, 200) if isinstance(given, Mapping) else given for name in trace.operations])
    for rows in read_schedules(Path(trace.path)):
        status, lag_ns = statuses[rows.operations], np.full(len(rows.due_ns), round(behaviour.lag_ms * NS_PER_MS))
        yield Chunk(
            first_row=first_row,
            operations=rows.operations,
            due_ns=rows.due_ns,
            lag_ns=lag_ns,
            sent_ns=np.where(status <= NoStatus.no_free_connection, NEVER, rows.due_ns + lag_ns),
            done_ns=rows.due_ns + lag_ns + round(behaviour.latency_ms * NS_PER_MS),
            status=status,
            replies={},
            arguments=rows.arguments,
            also_ok=trace.also_ok,
        )
        first_row += len(status)
