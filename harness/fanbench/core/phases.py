"""Where the time of a request went."""

from msgspec import Struct

PHASES = {
    "waiting": "waiting to be sent",
    "connect": "connecting",
    "tls": "TLS handshake",
    "first_byte": "first byte",
    "body": "rest of the reply",
}
"""The keys in a summary, in the order in which they happen, with their labels."""


class Phase(Struct, frozen=True, kw_only=True):
    requests: int
    """How many of the answered requests had this phase. The percentiles are of those."""
    p50_ms: float | None = None
    p99_ms: float | None = None
    mean_ms: float = 0.0
    """Over all answered requests, so that the phases add up to their mean latency."""
