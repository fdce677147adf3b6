"""Detects and describes what the generator's machine runs out of. None of it counts against the target."""

import errno
import resource
from collections.abc import Iterable
from contextlib import suppress

from fanbench.core.history import NoStatus
from fanbench.machine.kernel import local_port_range, sysctl

# IANA's dynamic range, which other systems than Linux use.
_USUAL_PORTS = 49_152, 65_535
# For the probes' connections, the trace, the spool and the event loop.
_SPARE_DESCRIPTORS = 128
SHORTAGE_STATUSES = {
    errno.EMFILE: NoStatus.out_of_descriptors,
    errno.ENFILE: NoStatus.out_of_descriptors,
    errno.EADDRNOTAVAIL: NoStatus.out_of_ports,
    errno.ENOBUFS: NoStatus.out_of_socket_memory,
    errno.ENOMEM: NoStatus.out_of_socket_memory,
}


def status_of(error: OSError) -> NoStatus:
    """Returns the status that a failure to connect is recorded with."""
    return SHORTAGE_STATUSES.get(error.errno or 0, NoStatus.could_not_connect)


def raise_descriptor_limit() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS reports no hard limit, and refuses a soft one that high.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def room_for_connections(processes: int) -> tuple[int, int]:
    """Returns how many connections each generator process can safely hold, and the errno that more would cause."""
    low, high = _port_range()
    # Linux searches ever longer for a port once half of them are taken.
    by_ports = (high - low + 1) // 2 // processes
    return min((_descriptor_limit() - _SPARE_DESCRIPTORS, errno.EMFILE), (by_ports, errno.EADDRNOTAVAIL))


def describe_shortages(errnos: Iterable[int]) -> list[str]:
    """Returns a sentence for each. It reads files, so the connections must have been closed."""
    return list(dict.fromkeys(map(_describe, sorted(errnos))))


def _describe(number: int) -> str:
    if number == errno.EMFILE:
        return (
            f"the generator ran out of file descriptors: the limit on open files is {_descriptor_limit():,}; "
            "raise the hard limit (ulimit -n), or add generator processes"
        )
    if number == errno.ENFILE:
        return (
            "the generator's machine ran out of file descriptors: "
            f"fs.file-max is {sysctl('fs.file-max') or 'reached'}; raise it with sysctl"
        )
    if number == errno.EADDRNOTAVAIL:
        low, high = _port_range()
        return (
            f"the generator ran out of local ports: net.ipv4.ip_local_port_range is {low} to {high}; "
            "widen it with sysctl, let the target keep connections open, or send from more machines with --workers"
        )
    return (
        "the generator's machine ran out of memory for sockets: "
        f"net.ipv4.tcp_mem is {sysctl('net.ipv4.tcp_mem') or 'reached'}; "
        "free some memory, raise it with sysctl, or send from more machines with --workers"
    )


def _descriptor_limit() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def _port_range() -> tuple[int, int]:
    return local_port_range() or _USUAL_PORTS
