"""Finds out which processes listen at an address, as far as this user may look into them."""

import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

Address = tuple[str, int] | str
"""A host and a port, or the path of a Unix socket."""

_EVERY_ADDRESS = ("0.0.0.0", "::")


@dataclass(frozen=True)
class Listeners:
    inside: bool | None
    """Whether a process of the tree listens there. None if that cannot be seen."""
    outside: list[int]
    """The other processes that do."""


def is_here(host: str) -> bool:
    with suppress(OSError, UnicodeError):
        family, kind, _, _, address = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0]
        with socket.socket(family, kind) as probe:
            probe.bind(address)
        return True
    return False


def tree_of(pid: int) -> list[psutil.Process]:
    """Returns the process and its descendants, each after its parent."""
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    return []


def listening_ports(processes: Iterable[psutil.Process]) -> set[int]:
    ports: set[int] = set()
    for process in processes:
        with suppress(psutil.Error):
            ports.update(each.laddr.port for each in process.net_connections("tcp") if each.status == "LISTEN")
    return ports


def listeners_of(address: Address, pid: int) -> Listeners:
    """Asks each process, since the machine's table of sockets names only one of those that share a socket."""
    tree = {each.pid for each in tree_of(pid)}
    hosts = set() if isinstance(address, str) else {each[4][0] for each in socket.getaddrinfo(*address)}
    holders, hidden = set(), set()
    for process in psutil.process_iter():
        try:
            if isinstance(address, str):
                names = (str(each.laddr) for each in process.net_connections("unix") if each.laddr)
                listens = any(
                    Path(process.cwd(), name).resolve() == Path(address).resolve() for name in names if "\0" not in name
                )
            else:
                bound = (each.laddr for each in process.net_connections("tcp") if each.status == "LISTEN")
                listens = any(each.port == address[1] and each.ip in (*hosts, *_EVERY_ADDRESS) for each in bound)
            # systemd keeps a copy of each socket that it opens for a service.
            if listens and (process.pid in tree or process.name() != "systemd"):
                holders.add(process.pid)
        except psutil.AccessDenied:
            hidden.add(process.pid)
        except psutil.Error:
            continue
    if holders & tree:
        return Listeners(True, sorted(holders - tree))
    # A container's port is forwarded to it, by the kernel or by a process outside it.
    if any(map(_has_its_own_network, tree)):
        return Listeners(None, [])
    return Listeners(None if hidden & tree else False, sorted(holders))


def _has_its_own_network(pid: int) -> bool:
    with suppress(OSError):
        return not Path(f"/proc/{pid}/ns/net").samefile("/proc/self/ns/net")
    return False
