"""What else the machine was doing during a trial, as the summary saves it."""

from typing import NamedTuple

from msgspec import Struct

STARVATION_KINDS = frozenset({"lost page"})
"""Kinds of counterexample that a correct contender earns when it is kept from a core until its own timeouts pass."""


class LoadWindow(NamedTuple):
    """The time between two samples. The other figures are seconds, added up over cores or threads."""

    at_s: float
    length_s: float
    others_cpu_s: float = 0
    stolen_s: float = 0
    spare_s: float = 0
    """The cores were idle, or ran only what has idle priority."""
    servers_wait_s: float = 0
    generator_wait_s: float = 0


class MachineLoad(Struct, frozen=True, kw_only=True):
    """It covers the measured load and the drain, on the cores that fanbench may use."""

    cores: int = 0
    watched_s: float = 0
    others_cpu_s: float = 0
    """CPU time of programs that are no part of fanbench, the contender or the kernel."""
    others_peak_cores: float = 0
    """How many cores they took in the busiest window."""
    stolen_s: float = 0
    pressure: float | None = None
    """The share of the time in which some task waited for a core. Our own processes and spinners count too."""
    servers_wait_s: float = 0
    """How long their threads waited for a core, whatever the cause."""
    generator_wait_s: float = 0
    delay_s: float = 0
    """The delay that is put down to other programs and to stolen time."""
    worst_delay_s: float = 0
    """The most of that delay within one second."""
    worst_at_s: float = 0
    """When that second began."""
