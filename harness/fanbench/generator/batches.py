"""Loads one generator's share of a trace, a batch at a time, as plain lists that the hot loop can index."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fanbench.core.script import Script
from fanbench.core.trace import Trace
from fanbench.generator.encoding import CONNECTION_HEADER, asks_to_close
from fanbench.generator.journey_rows import later_steps
from fanbench.generator.spool import Frame, share_of
from fanbench.generator.target import Target
from fanbench.generator.trace_file import read_trace

# Waking costs more than sending, so requests that fall due within one tick are sent together at its end.
SEND_TICK_NS = 250_000
# With fewer in a tick there is little to save, and each request is sent on time.
_LEAST_PER_TICK = 2
# Fewer rows may lie close together by chance.
_LEAST_ROWS_FOR_RATE = 100


class Special(NamedTuple):
    """A request that needs more than sending and timing."""

    row: int
    keep: bool
    binds: int
    needs: int
    is_head: bool
    closes: bool


class Requests(NamedTuple):
    encoded: list[bytes]
    special: dict[int, Any]
    """By index: a `Special`, or with a script the state of the journey, once that has begun."""
    second_steps: Sequence[int] = ()
    """The index of each journey's second step. The later steps come after all the first ones."""


class Batch:
    """Its lists are empty until `unpack`, so that a batch at the back of a long queue takes little time or memory."""

    __slots__ = (
        "_read_requests",
        "checks",
        "delay_ns",
        "done_ns",
        "due_array",
        "due_ns",
        "moments",
        "noticed_ns",
        "replies",
        "requests",
        "second_steps",
        "sent_ns",
        "special",
        "status",
        "tick_ns",
        "unfinished",
    )

    def __init__(self, due_array: NDArray[np.int64], tick_ns: int, read_requests: Callable[[], Requests]) -> None:
        self.due_array = due_array
        self.tick_ns = tick_ns
        """1 if each request is sent on time."""
        self._read_requests = read_requests
        self.unfinished = len(due_array)
        self.noticed_ns = np.zeros(len(due_array), np.int64)
        self.due_ns: list[int] = []
        self.requests: list[bytes] = []
        self.special: dict[int, Any] = {}
        self.second_steps: Sequence[int] = ()
        self.delay_ns: list[int] = []
        self.sent_ns: list[int] = []
        self.done_ns: list[int] = []
        self.status: list[int] = []
        self.replies: dict[int, bytes] = {}
        self.checks: dict[int, str] = {}
        self.moments: list[int] = []

    def unpack(self) -> None:
        if not self.due_ns:
            self.due_ns = self.due_array.tolist()
            self.requests, self.special, self.second_steps = self._read_requests()
            if later := len(self.requests) - len(self.due_ns):
                self.due_ns += [0] * later
                self.noticed_ns = np.concatenate((self.noticed_ns, np.zeros(later, np.int64)))
            self.delay_ns, self.sent_ns, self.done_ns, self.status = ([0] * len(self.due_ns) for _ in range(4))

    def count_due_by(self, moment_ns: int) -> int:
        return int(self.due_array.searchsorted(moment_ns, "right"))

    def frame(self) -> Frame:
        self.unpack()
        times = self.noticed_ns.tobytes(), self.delay_ns, self.sent_ns, self.done_ns
        return Frame(*times, self.status, self.replies, self.checks, self.moments)


def send_tick_ns(due_ns: NDArray[np.int64], shares: int) -> int:
    """Depends on the trace alone, so it is the same for every contender."""
    if len(due_ns) < _LEAST_ROWS_FOR_RATE:
        return 1
    is_dense = len(due_ns) * SEND_TICK_NS >= _LEAST_PER_TICK * shares * int(due_ns[-1] - due_ns[0])
    return SEND_TICK_NS if is_dense else 1


def load_batches(trace: Trace, target: Target, origin_ns: int, share: int, shares: int) -> Iterator[Batch]:
    first_row = 0
    for rows in read_trace(Path(trace.path)):
        mine, due_ns = share_of(first_row, rows, share, shares), rows["due_ns"].to_numpy()
        read_requests = partial(_read_requests, rows, first_row, mine, target, trace.own_hosts)
        if trace.script:
            read_requests = partial(_read_journeys, rows, mine, trace.script)
        # A reply that is read on a tick would hold up the next step.
        tick_ns = 1 if trace.later_steps else send_tick_ns(due_ns, shares)
        yield Batch(due_ns[mine] + origin_ns, tick_ns, read_requests)
        first_row += rows.num_rows


def _read_journeys(rows: pa.RecordBatch, mine: slice | NDArray[np.intp], script: Script) -> Requests:
    drawn = rows["request"].to_numpy(zero_copy_only=False)[mine].tolist()
    later = later_steps(script, rows["operation"].to_numpy()[mine])
    second_steps = len(drawn) + np.cumsum(later) - later
    return Requests(drawn + [b""] * int(later.sum()), dict.fromkeys(range(len(drawn))), second_steps.tolist())


def _read_requests(
    rows: pa.RecordBatch, first_row: int, mine: slice | NDArray[np.intp], target: Target, own_hosts: bool
) -> Requests:
    column = rows["request"]
    # Going through numpy is several times quicker than asking Arrow for each value.
    requests, keep, binds, needs = (
        each.to_numpy(zero_copy_only=False)[mine] for each in (column, rows["keep"], rows["binds"], rows["needs"])
    )
    requests, text = requests.tolist(), column.buffers()[2].to_pybytes()
    is_head = np.zeros(len(requests), dtype=np.bool_)
    if b"HEAD /" in text:
        is_head[:] = [request.startswith(b"HEAD ") for request in requests]
    closes = np.zeros(len(requests), dtype=np.bool_)
    if CONNECTION_HEADER in text:
        closes[:] = list(map(asks_to_close, requests))
    special = {}
    if len(at := (keep | (binds > 0) | (needs >= 0) | is_head | closes).nonzero()[0]):
        row_numbers = first_row + (at if isinstance(mine, slice) else mine[at])
        columns = (row_numbers, keep[at], binds[at], needs[at], is_head[at], closes[at])
        special = dict(zip(at.tolist(), map(Special, *(each.tolist() for each in columns)), strict=True))
    return Requests(target.addressed(requests, own_hosts), special)
