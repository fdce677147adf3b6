"""Adds a history up, chunk by chunk."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fanbench.analysis.operations import OperationTally, journeys_in, requests_in
from fanbench.analysis.percentiles import Histogram
from fanbench.analysis.recorded_statuses import StatusTally
from fanbench.analysis.recovery import Recovery
from fanbench.core.history import Chunk, NoStatus, Outcome, describe_status
from fanbench.core.script import Script
from fanbench.core.summary import InjectedFault, Timeline
from fanbench.core.trace import Probe
from fanbench.core.units import NS_PER_S

_MOST_STEPS = 100
_STEPS_S = (0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 300, 900)


class _LatencyByStep:
    def __init__(self, steps: int) -> None:
        self.p50_ms: list[float | None] = [None] * steps
        self.p99_ms: list[float | None] = [None] * steps
        self._open: defaultdict[int, Histogram] = defaultdict(Histogram)

    def add(self, due_in: NDArray[np.int64], latency_ns: NDArray[np.int64], first_open: int) -> None:
        """A request whose step is below 0 is left out. The steps before `first_open` get no more requests."""
        for step in np.unique(due_in[due_in >= 0]).tolist():
            (latency := self._open[step]).add(latency_ns[due_in == step])
            self.p50_ms[step], self.p99_ms[step] = latency.at_ms(50), latency.at_ms(99)
        for step in [step for step in self._open if step < first_open]:
            del self._open[step]


class TimelineTally:
    def __init__(self, duration_ns: int, operations: Sequence[str] = (), main_operation: str = "") -> None:
        duration_s = duration_ns / NS_PER_S
        step_s = next((s for s in _STEPS_S if duration_s / s <= _MOST_STEPS), duration_s / _MOST_STEPS)
        # The steps are equal and end with the duration, so that no short last step shows a false rate.
        self._duration_ns = duration_ns
        self._steps = max(1, round(duration_s / step_s))
        self._step_ns = math.ceil(duration_ns / self._steps)
        self._offered = np.zeros(self._steps, dtype=np.int64)
        self._finished = np.zeros(self._steps, dtype=np.int64)
        self._overall, self._main = _LatencyByStep(self._steps), _LatencyByStep(self._steps)
        self._main_name = main_operation
        self._main_number = operations.index(main_operation) if main_operation else None

    def add(self, chunk: Chunk, ok: NDArray[np.bool_]) -> None:
        finished_in = chunk.done_ns[ok] // self._step_ns
        finished_in = finished_in[(finished_in >= 0) & (finished_in < self._steps)]
        self._finished += np.bincount(finished_in, minlength=self._steps)
        due_in = np.minimum(chunk.due_ns // self._step_ns, self._steps - 1)
        # The last journeys go on beyond the end.
        due_in[chunk.due_ns > np.maximum(chunk.arrived_ns, self._duration_ns)] = -1
        self._offered += np.bincount(due_in[due_in >= 0], minlength=self._steps)
        due_in[chunk.status == NoStatus.earlier_step_not_ok] = -1
        latency_ns = chunk.done_ns - chunk.due_ns
        # Rows come in order of arrival, so the steps before the last arrival are complete.
        last = min(int(chunk.arrived_ns.max(initial=0)) // self._step_ns, self._steps - 1)
        self._overall.add(due_in, latency_ns, last)
        if self._main_number is not None:
            self._main.add(np.where(chunk.operations == self._main_number, due_in, -1), latency_ns, last)

    def timeline(self, backlog: list[tuple[float, int]]) -> Timeline:
        step_s = self._step_ns / NS_PER_S
        return Timeline(
            step_s=step_s,
            offered_per_s=np.round(self._offered / step_s, 1).tolist(),
            goodput_per_s=np.round(self._finished / step_s, 1).tolist(),
            p50_ms=self._overall.p50_ms,
            p99_ms=self._overall.p99_ms,
            operation=self._main_name,
            operation_p99_ms=self._main.p99_ms if self._main_name else [],
            backlog=backlog,
        )


@dataclass
class ProbedWrites:
    """What became of the writes of one kind that were to be probed."""

    operations: set[str] = field(default_factory=set)
    unacknowledged: int = 0
    """This counts the probe samples that those writes would have given."""


class Tally:
    def __init__(
        self,
        operations: Sequence[str],
        duration_ns: int,
        faults: Sequence[InjectedFault] = (),
        probes: Sequence[Probe] = (),
        script: Script | None = None,
        recorded_statuses: NDArray[np.int16] | None = None,
        main_operation: str = "",
    ) -> None:
        self.recorded = None if recorded_statuses is None else StatusTally(recorded_statuses, operations)
        self.duration_ns = duration_ns
        self.recovery = Recovery(faults, duration_ns)
        self.overall = OperationTally()
        self.operations = {name: OperationTally() for name in operations}
        for flow in script.flows if script else ():
            if flow.is_journey:
                self.operations[operations[flow.operation]].steps = [operations[each.operation] for each in flow.steps]
        self.timeline = TimelineTally(duration_ns, operations, main_operation)
        self.lag = Histogram()
        self.failures: Counter[str] = Counter()
        self.sent_in_time = self.carried_over = 0
        self.probed: dict[str, ProbedWrites] = {}
        self.probes = probes

    def add(self, chunk: Chunk) -> Chunk:
        requests, tallies = requests_in(chunk), list(self.operations.values())
        self.overall.add(requests, self.duration_ns)
        for rows in (requests, *journeys_in(chunk, requests)):
            for operation in np.unique(rows.operations).tolist():
                tallies[operation].add(rows.where(rows.operations == operation), self.duration_ns)
        ok = requests.outcomes == Outcome.ok
        self.timeline.add(chunk, ok)
        self.recovery.add(chunk)
        if self.recorded:
            self.recorded.add(chunk)
        self.lag.add(chunk.lag_ns[requests.measured & (chunk.status != NoStatus.earlier_step_not_ok)])
        think_ns = chunk.journeys.think_ns if chunk.journeys else 0
        self.sent_in_time += int(
            np.count_nonzero((chunk.sent_ns >= think_ns) & (chunk.sent_ns <= self.duration_ns + think_ns))
        )
        self.carried_over += int(np.count_nonzero(~requests.measured & (chunk.due_ns >= 0) & (chunk.sent_ns >= 0)))
        self._count_failures(chunk, requests.measured & ~ok)
        for probe in self.probes:
            if 0 <= (at := probe.row - chunk.first_row) < len(ok):
                probed = self.probed.setdefault(probe.kind, ProbedWrites())
                probed.operations.add(list(self.operations)[chunk.operations[at]])
                probed.unacknowledged += 0 if ok[at] else len(probe.polls)
        return chunk

    def _count_failures(self, chunk: Chunk, failed: NDArray[np.bool_]) -> None:
        self.failures.update(cause for at, cause in chunk.checks.items() if failed[at])
        failed[list(chunk.checks)] = False
        statuses, counts = np.unique(chunk.status[failed], return_counts=True)
        self.failures.update(dict(zip(map(describe_status, statuses.tolist()), counts.tolist(), strict=True)))
