"""Adds up the requests of one operation, or the whole journeys of one kind."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fanbench.analysis.percentiles import Histogram
from fanbench.analysis.phases import PhaseTally
from fanbench.core.history import NEVER, Chunk, NoStatus, Outcome
from fanbench.core.summary import OperationSummary, Requests


class Rows(NamedTuple):
    operations: NDArray[np.int16]
    measured: NDArray[np.bool_]
    outcomes: NDArray[np.int8]
    status: NDArray[np.int16]
    latency_ns: NDArray[np.int64]
    service_ns: NDArray[np.int64]
    """NEVER for what was not sent."""
    done_ns: NDArray[np.int64]
    """Less any think time, which would otherwise move a step out of the measured time and read as lost goodput."""
    phases_ns: NDArray[np.int64]
    """A row for each, with the columns of `PhaseColumns`."""

    def where(self, chosen: NDArray[np.bool_]) -> "Rows":
        return Rows._make(column[chosen] for column in self)


def requests_in(chunk: Chunk) -> Rows:
    was_sent = chunk.sent_ns != NEVER
    return Rows(
        operations=chunk.operations,
        measured=chunk.arrived_ns >= 0,
        outcomes=chunk.outcomes(),
        status=chunk.status,
        latency_ns=chunk.done_ns - chunk.due_ns,
        service_ns=np.subtract(chunk.done_ns, chunk.sent_ns, out=np.full(len(was_sent), NEVER), where=was_sent),
        done_ns=chunk.done_ns - (chunk.journeys.think_ns if chunk.journeys else 0),
        phases_ns=np.column_stack(chunk.phases) if chunk.phases else np.zeros((len(was_sent), 3), np.int64),
    )


def journeys_in(chunk: Chunk, requests: Rows) -> Iterator[Rows]:
    """A journey ends with its last step, or with the first that was not ok. Its service time is the sum of theirs."""
    if chunk.journeys is None or not len(firsts := np.flatnonzero(chunk.journeys.steps == 0)):
        return
    lasts = firsts + np.add.reduceat(chunk.status != NoStatus.earlier_step_not_ok, firsts, dtype=np.int64) - 1
    service_ns = np.add.reduceat(np.maximum(requests.service_ns, 0), firsts)
    yield Rows(
        operations=chunk.journeys.operations[firsts],
        measured=requests.measured[firsts],
        outcomes=requests.outcomes[lasts],
        status=np.zeros(len(firsts), np.int16),
        latency_ns=chunk.done_ns[lasts] - chunk.due_ns[firsts],
        service_ns=np.where(chunk.sent_ns[firsts] == NEVER, NEVER, service_ns),
        done_ns=requests.done_ns[lasts],
        phases_ns=np.zeros((len(firsts), 3), np.int64),
    ).where(chunk.journeys.operations[firsts] >= 0)


class OperationTally:
    def __init__(self) -> None:
        self.latency = Histogram()
        self.ok_latency = Histogram()
        self.service = Histogram()
        self.phases = PhaseTally()
        self.outcomes = np.zeros(len(Outcome), dtype=np.int64)
        self.statuses: Counter[int] = Counter()
        self.finished_in_time = 0
        self.steps: list[str] = []

    @property
    def scheduled(self) -> int:
        return int(self.outcomes.sum())

    def add(self, rows: Rows, duration_ns: int) -> None:
        measured, ok = rows.measured, rows.outcomes == Outcome.ok
        # A skipped step would count as the quickest of all.
        self.latency.add(rows.latency_ns[measured & (rows.status != NoStatus.earlier_step_not_ok)])
        self.ok_latency.add(rows.latency_ns[measured & ok])
        self.service.add(rows.service_ns[measured & (rows.service_ns != NEVER)])
        answered = measured & (rows.status > 0) & (rows.service_ns != NEVER)
        self.phases.add(rows.latency_ns[answered], rows.service_ns[answered], *rows.phases_ns[answered].T)
        self.outcomes += np.bincount(rows.outcomes[measured], minlength=len(Outcome))
        statuses, counts = np.unique(rows.status[measured], return_counts=True)
        self.statuses.update(dict(zip(statuses.tolist(), counts.tolist(), strict=True)))
        # Warm-up requests count here too: a saturated server spends the window on them.
        self.finished_in_time += int(np.count_nonzero(ok & (rows.done_ns >= 0) & (rows.done_ns <= duration_ns)))

    def requests(self) -> Requests:
        return Requests(self.scheduled, *self.outcomes.tolist())

    def against_limit_ms(self, percent: float) -> float | None:
        """A request that was not ok is infinitely slow."""
        return self.ok_latency.at_ms(percent, infinite=self.scheduled - self.ok_latency.samples)

    def summary(self, duration_s: float) -> OperationSummary:
        return OperationSummary(
            requests=self.requests(),
            goodput_per_s=round(self.finished_in_time / duration_s, 3),
            latency_ms=self.latency.percentiles(),
            service_ms=self.service.percentiles(),
            mean_latency_ms=self.latency.mean_ms(),
            tail_ms=self.latency.tail(),
            statuses={str(status): count for status, count in sorted(self.statuses.items()) if status > 0},
            phases=self.phases.summary(),
            skipped=self.statuses[NoStatus.earlier_step_not_ok],
            steps=self.steps,
        )
