"""A journey is one row of a trace, and one row of the history for each of its steps. This maps the one to the other."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fanbench.core.history import NEVER, Chunk, JourneyColumns, NoStatus, Outcome
from fanbench.core.script import Script
from fanbench.core.units import NS_PER_S

_STEP = "step"


def later_steps(script: Script, operations: NDArray[np.int16]) -> NDArray[np.int64]:
    """Returns how many steps follow the first, for each row of a trace. The flows are its first operations."""
    return np.array([len(flow.steps) - 1 for flow in script.flows], np.int64)[operations]


def _counting_up(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Turns 2, 3 into 0, 1, 0, 1, 2."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


class StepRows:
    """A batch of the trace with a row for each request."""

    def __init__(self, script: Script | None, batch: pa.RecordBatch) -> None:
        self.table = batch.drop_columns("request")
        self._later = None if script is None else later_steps(script, batch["operation"].to_numpy())
        if self._later is not None:
            rows = self.table.take(np.repeat(np.arange(batch.num_rows), self._later + 1))
            self.table = rows.append_column(_STEP, pa.array(_counting_up(self._later + 1)))

    def in_frame_order(self, mine: slice | NDArray[np.intp]) -> slice | NDArray[np.intp]:
        """Takes one generator's rows of the trace. Its frame has their first steps, and then the later ones."""
        if self._later is None:
            return mine
        firsts, later = (np.cumsum(self._later + 1) - self._later - 1)[mine], self._later[mine]
        return np.concatenate((firsts, np.repeat(firsts + 1, later) + _counting_up(later)))


def with_journeys(chunk: Chunk, script: Script | None) -> Chunk:
    """Takes rows that each still have their journey's operation and arrival, and gives them their own."""
    if script is None:
        return chunk
    flows, positions = chunk.operations, chunk.arguments[_STEP]
    steps = [step for flow in script.flows for step in flow.steps]
    numbers = np.cumsum([0, *(len(flow.steps) for flow in script.flows)])[flows] + positions
    think_ns = np.array([round(each.step.think_s * NS_PER_S) for each in steps], np.int64)[numbers]
    due_ns, lag_ns, done_ns = chunk.due_ns.copy(), chunk.lag_ns.copy(), chunk.done_ns.copy()
    status = chunk.status.copy()
    was_ok, think_so_far_ns = chunk.outcomes() == Outcome.ok, think_ns.copy()
    for position in range(1, int(positions.max(initial=0)) + 1):
        rows = np.flatnonzero(positions == position)
        think_so_far_ns[rows] += think_so_far_ns[rows - 1]
        due_ns[rows] = done_ns[rows - 1] + think_ns[rows]
        lag_ns[rows] = np.maximum(0, lag_ns[rows] + chunk.due_ns[rows] - due_ns[rows])
        done_ns[rows] = np.maximum(done_ns[rows], due_ns[rows])
        skipped = rows[~was_ok[rows - 1] & (chunk.sent_ns[rows] == NEVER)]
        status[skipped], lag_ns[skipped], done_ns[skipped] = NoStatus.earlier_step_not_ok, 0, due_ns[skipped]
    is_journey = np.array([flow.is_journey for flow in script.flows])[flows]
    return replace(
        chunk,
        operations=np.array([each.operation for each in steps], np.int16)[numbers],
        due_ns=due_ns,
        lag_ns=lag_ns,
        done_ns=done_ns,
        status=status,
        journeys=JourneyColumns(
            np.where(is_journey, flows, -1).astype(np.int16), positions, chunk.due_ns, think_so_far_ns
        ),
    )
