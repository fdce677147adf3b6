"""A history: what happened to each row of a trace."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum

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


SHORTAGES = (NoStatus.out_of_descriptors, NoStatus.out_of_ports, NoStatus.out_of_socket_memory)
"""The resources that the generator's machine can run out of."""
_DROPS = [
    *SHORTAGES,
    NoStatus.no_free_connection,
    NoStatus.reference_not_bound,
    NoStatus.generator_behind,
    NoStatus.interrupted,
    NoStatus.worker_lost,
]


def is_ok(status: int) -> bool:
    return 0 < status < 400


def describe_status(status: int) -> str:
    return NoStatus(status).name.replace("_", " ") if status < 0 else f"status {status}"


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows. Times are from the end of the warm-up."""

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

    def widened(self, slack_ns: int) -> "Chunk":
        """Allows for error between clocks, so that each request was surely in flight within its times."""
        sent_ns = np.where(self.sent_ns == NEVER, NEVER, self.sent_ns - slack_ns)
        return replace(self, sent_ns=sent_ns, done_ns=self.done_ns + slack_ns)

    def outcomes(self) -> NDArray[np.int8]:
        status = self.status
        ok = (status > 0) & (status < 400)
        for operation, answer in self.also_ok.items():
            ok |= (self.operations == operation) & (status == answer)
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
