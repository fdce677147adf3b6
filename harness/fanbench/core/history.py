"""A history: what happened to each row of a trace."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

NEVER = np.iinfo(np.int64).min


class Outcome(IntEnum):
    ok = 0
    failed = 1
    timed_out = 2
    dropped = 3


class NoStatus(IntEnum):
    """Stands in place of the HTTP status of a request that got none."""

    timed_out = -1
    could_not_connect = -2
    connection_closed = -3
    malformed_reply = -4
    no_free_connection = -5
    reference_not_bound = -6
    generator_behind = -7
    interrupted = -8
    worker_lost = -9
    out_of_descriptors = -10
    out_of_ports = -11
    out_of_socket_memory = -12
    earlier_step_not_ok = -13


SHORTAGES = (NoStatus.out_of_descriptors, NoStatus.out_of_ports, NoStatus.out_of_socket_memory)
"""The resources that the generator's machine can run out of."""
_DROPS = [
    *SHORTAGES,
    NoStatus.no_free_connection,
    NoStatus.reference_not_bound,
    NoStatus.earlier_step_not_ok,
    NoStatus.generator_behind,
    NoStatus.interrupted,
    NoStatus.worker_lost,
]


def is_ok(status: int) -> bool:
    return 0 < status < 400


def describe_status(status: int) -> str:
    return NoStatus(status).name.replace("_", " ") if status < 0 else f"status {status}"


PASSED = ""
"""In place of the cause of a failed check: the status is one of an error, and was expected."""


@dataclass(frozen=True)
class JourneyColumns:
    """Says which journey each row is a step of. A journey's rows are consecutive, and in one chunk."""

    operations: NDArray[np.int16]
    """The journey's own operation, or -1 for a request that stands alone."""
    steps: NDArray[np.int64]
    """The row's position in its journey, from 0."""
    arrived_ns: NDArray[np.int64]
    think_ns: NDArray[np.int64]
    """The think time of the journey up to this step."""


class PhaseColumns(NamedTuple):
    """Parts of an answered request's latency. The first two lie before it was sent."""

    connect_ns: NDArray[np.int64]
    tls_ns: NDArray[np.int64]
    body_ns: NDArray[np.int64]
    """From the first bytes of the reply to the last."""


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows, one for each request. Times are from the end of the warm-up."""

    first_row: int
    operations: NDArray[np.int16]
    due_ns: NDArray[np.int64]
    lag_ns: NDArray[np.int64]
    sent_ns: NDArray[np.int64]
    """NEVER for a request that was not sent."""
    done_ns: NDArray[np.int64]
    status: NDArray[np.int16]
    replies: Mapping[int, bytes]
    """The bodies of replies, by row. For a redirect it is the Location header."""
    arguments: Mapping[str, NDArray[np.int64]]
    also_ok: Mapping[int, int] = field(default_factory=dict)
    """By operation: an error status that can be the right answer, as 404 is for an unknown link."""
    checks: Mapping[int, str] = field(default_factory=dict)
    """By position in this chunk: why a reply failed its check, or PASSED."""
    journeys: JourneyColumns | None = None
    phases: PhaseColumns | None = None

    @property
    def arrived_ns(self) -> NDArray[np.int64]:
        """When each request's journey was due. These are in order, and say what belongs to the warm-up."""
        return self.due_ns if self.journeys is None else self.journeys.arrived_ns

    def widened(self, slack_ns: int) -> "Chunk":
        """Allows for error between clocks, so that each request was surely in flight within its times."""
        sent_ns = np.where(self.sent_ns == NEVER, NEVER, self.sent_ns - slack_ns)
        return replace(self, sent_ns=sent_ns, done_ns=self.done_ns + slack_ns)

    def outcomes(self) -> NDArray[np.int8]:
        status = self.status
        ok = (status > 0) & (status < 400)
        for operation, answer in self.also_ok.items():
            ok |= (self.operations == operation) & (status == answer)
        if self.checks:
            ok[list(self.checks)] = [cause == PASSED for cause in self.checks.values()]
        return np.select(
            [ok, status == NoStatus.timed_out, np.isin(status, _DROPS)],
            [Outcome.ok, Outcome.timed_out, Outcome.dropped],
            Outcome.failed,
        ).astype(np.int8)


class ProbeResult(Struct, frozen=True):
    """How long one probe waited to see one write, timed from when the write was due."""

    row: int
    kind: str
    seen: bool
    missed_ns: int
    """When the last poll that missed was sent; 0 if none did."""
    seen_ns: int
    """When the reply that held it came; `missed_ns` if none did."""
    polls: int


class FinalRead(Struct, frozen=True):
    """One request that reads the final state, after the drain."""

    user: int
    """The user, or whatever else the system asks about."""
    target: str
    status: int
    body: bytes
    sent_ns: int = 0
    done_ns: int = 0
    users: int = 1
    """How many users got this reply, of whom `user` was the first."""
