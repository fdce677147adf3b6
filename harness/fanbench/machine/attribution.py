"""Tells whose each process on the machine is: the contender's, fanbench's, the kernel's or a neighbour's."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from enum import Enum, auto

import psutil

from fanbench.machine.listeners import is_here
from fanbench.machine.process_table import Status, may_hold_a_socket, process_ids, status_of


class Owner(Enum):
    server = auto()
    generator = auto()
    harness = auto()
    """fanbench itself and whatever else it started, such as the other side of a gate."""
    kernel = auto()
    idle = auto()
    """It runs only on a core that nothing else wants, as a spinner does."""
    other = auto()


def listeners_at(addresses: Collection[tuple[str, int]]) -> set[int]:
    """Returns the processes of this machine that listen there, as far as we may see. Port 0 marks a Unix socket."""
    found: set[int | None] = set()
    with suppress(psutil.Error, OSError):
        if ports := {port for host, port in addresses if port and is_here(host)}:
            listening = (each for each in psutil.net_connections("tcp") if each.status == psutil.CONN_LISTEN)
            found.update(each.pid for each in listening if each.laddr and each.laddr.port in ports)
        if paths := {path for path, port in addresses if not port}:
            found.update(each.pid for each in psutil.net_connections("unix") if str(each.laddr) in paths)
    return set(filter(None, found))


class ProcessOwners:
    """A process is looked up once, when it is first seen, and belongs to whoever its nearest known ancestor does."""

    def __init__(self) -> None:
        self._owners: dict[int, Owner] = {}
        self._statuses: dict[int, Status] = {}
        self._networked: set[int] = set()

    def update(self, servers: Collection[int], generators: Collection[int]) -> dict[int, Owner]:
        """Returns the owner of every process that exists now."""
        alive = process_ids()
        for pid in self._owners.keys() - alive:
            del self._owners[pid], self._statuses[pid]
            self._networked.discard(pid)
        new = {pid: status for pid in alive - self._owners.keys() if (status := status_of(pid))}
        self._statuses |= new
        roots = {os.getpid(): Owner.harness} | dict.fromkeys(generators, Owner.generator)
        # A service that started fanbench, as a test with a mock server does, may have started anything else too.
        above = set(self._lineage(os.getpid()))
        roots |= {pid: Owner.server for pid in servers if pid not in above}
        for pid in new:
            self._owners[pid] = self._owner_of(pid, roots)
        # A restarted server may have been seen before it was known to be one.
        self._owners |= {pid: Owner.server for pid in servers if pid in self._owners}
        return self._owners

    def may_be_serving(self, pid: int) -> bool:
        """Whether it can be part of a service: it holds a socket, or an ancestor in its session does.

        A database, a proxy's back end and a queue's worker all hold one, and a compiler does not.
        """
        session = self._statuses[pid].session
        family = [each for each in self._lineage(pid) if self._statuses[each].session == session]
        if not self._networked.isdisjoint(family) or any(map(may_hold_a_socket, family)):
            self._networked.add(pid)
        return pid in self._networked

    def _owner_of(self, pid: int, roots: dict[int, Owner]) -> Owner:
        status = self._statuses[pid]
        if status.is_kernel:
            return Owner.kernel
        # A server's process that has lost its parent is still in the process group that fanbench made for it.
        relatives = [*self._lineage(pid), *self._lineage(status.group)]
        owner = next((roots[each] for each in relatives if each in roots), Owner.other)
        return Owner.idle if status.has_idle_priority and owner is not Owner.server else owner

    def _lineage(self, pid: int) -> Iterator[int]:
        """Yields the process and its ancestors. An id that was used again could make a circle of them."""
        seen = set()
        while pid in self._statuses and pid not in seen:
            yield pid
            seen.add(pid)
            pid = self._statuses[pid].parent
