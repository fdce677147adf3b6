"""A trace: every request of a trial with its due time, fixed by the seed before any server runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fanbench.core.routes import RouteMap
from fanbench.core.script import Script
from fanbench.core.units import NS_PER_S

# Stands in a request for a value that the server makes, until the trial binds it.
PLACEHOLDER = b"\x00"
# A request that needs this field of a reply is a PUT of its body to that URL, which may be another server's.
UPLOAD_URL = "upload_url"


@dataclass(frozen=True)
class Schedule:
    """Consecutive rows of a trace, in order of due time."""

    due_ns: NDArray[np.int64]
    """From the end of the warm-up, so the warm-up's are negative."""
    operations: NDArray[np.int16]
    requests: list[bytes]
    """Whole HTTP requests, but for the Host header. In a trace with a script, the values that were drawn for each."""
    keep: NDArray[np.bool_] | None = None
    """The rows whose replies the checker needs."""
    binds: NDArray[np.int8] | None = None
    """Which of the trace's `bound_fields`, counted from 1, a later row needs from this reply."""
    needs: NDArray[np.int64] | None = None
    """The row whose value fills the placeholder, or -1."""
    arguments: Mapping[str, NDArray[np.int64]] = field(default_factory=dict)
    """The system's own columns, which the history repeats for the checker."""


class Probe(Struct, frozen=True):
    """A write whose visibility is timed from outside. Each poll is repeated until its reply holds `needle`."""

    row: int
    due_ns: int
    kind: str
    needle: bytes
    polls: list[bytes]


class Trace(Struct, frozen=True, kw_only=True):
    path: str
    sha256: str
    rows: int
    duration_ns: int
    warmup_ns: int = 0
    operations: list[str]
    own_hosts: bool = False
    """Whether some requests bring a Host header."""
    bound_fields: list[str] = []
    reach: int = 0
    """The most rows between the reply that makes a value and the last request that uses it."""
    also_ok: dict[int, int] = {}
    """As in a history's chunk."""
    probes: list[Probe] = []
    freshness_limits_s: list[float] = []
    """The probes poll just before each. Like the limits, these are not part of the hash."""
    upload_hosts: list[str] = []
    """Where an upload may go, beside the target's host and loopback."""
    script: Script | None = None
    mapping: RouteMap | None = None
    """Set if the requests are those of a service with routes of its own, whose replies are to be translated."""
    later_steps: int = 0
    """A journey is one row. This counts the requests that follow the first of each."""

    @property
    def requests_per_s(self) -> float:
        return (self.rows + self.later_steps) * NS_PER_S / (self.warmup_ns + self.duration_ns)
