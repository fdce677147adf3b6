"""What was measured of the relays that add `store.rtt`."""

from msgspec import Struct


class RelayLoad(Struct, frozen=True, kw_only=True):
    """One relay during a trial. Its CPU time is charged to no contender."""

    server: str
    cpu_s: float = 0
    busiest_share: float = 0
    """The share of a core that it took in its busiest second."""
    late_p50_ms: float = 0
    late_p99_ms: float = 0
    """How much later than planned it passed data on, in one direction."""
    connections: int = 0
    """How many the services have opened since they started."""


class Network(Struct, frozen=True, kw_only=True):
    rtt_ms: float
    """As asked for."""
    measured_ms: float | None = None
    """The median round trip of echoes that were sent through the relays during the trial."""
    echoes: int = 0
    relays: list[RelayLoad] = []
