"""Carries out a workload's faults, on processes that the harness started."""

import signal
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing

from msgspec.structs import replace

from fanbench.core.errors import InputError, ServiceError, unknown
from fanbench.core.summary import InjectedFault, Span
from fanbench.core.workload import DROP_CACHE, KILL, Event
from fanbench.generator.client import Client
from fanbench.machine.processes import Child
from fanbench.runner.deploy.local import STORE
from fanbench.runner.protocols import RunningTarget

_HEALTH_TIMEOUT_S = 5.0
_HEALTH_GAP_S = 0.1


def span_of(fault: Event) -> Span:
    if fault.kind == DROP_CACHE:
        return Span("the cache is dropped", fault.at_s, fault.at_s)
    who = (
        f"up to {fault.count} {fault.process} processes are"
        if (fault.count or 1) > 1
        else f"one {fault.process} process is"
    )
    return Span(f"{who} {'killed' if fault.kind == KILL else 'paused'}", fault.at_s, fault.at_s + fault.lasting_s)


def _role_of(fault: Event, store_role: str, embedded: Mapping[str, str]) -> str | None:
    return fault.process and {STORE: store_role, **embedded}.get(fault.process, fault.process)


def check_processes(faults: Sequence[Event], ours: Collection[str], theirs: Collection[str]) -> None:
    """These name the processes of all contenders together: those that we start, and the user's own servers."""
    for process in (fault.process for fault in faults if fault.process):
        if process in theirs:
            raise InputError(f"a fault is aimed at {process}, a server of your own; leave store.url out")
        if process not in ours:
            raise InputError(
                f"no contender has a process for the fault to be injected into: {unknown('process', process, ours)}"
            )


def check_overlaps(faults: Sequence[Event], store_role: str, embedded: Mapping[str, str]) -> None:
    """The end of one fault would undo the other. `faults` are in order of time."""
    free_from_s: dict[str, float] = {}
    for fault in faults:
        if role := _role_of(fault, store_role, embedded):
            if fault.at_s <= free_from_s.get(role, -1):
                raise InputError(f"two faults on {role} touch or overlap at {fault.at_s:g} s; let it run between them")
            free_from_s[role] = fault.at_s + fault.lasting_s


class FaultInjector:
    """Has a thread of its own, since whoever asks a paused server for its backlog is held up too."""

    def __init__(self, faults: Sequence[Event], target: RunningTarget, now_s: Callable[[], float]) -> None:
        self._faults = faults
        self._target = target
        self._embedded_roles = target.embedded_roles() if faults else {}
        self._now_s = now_s
        self._cancelled = threading.Event()
        self._injected: dict[int, InjectedFault] = {}
        self._thread: threading.Thread | None = None
        self.errors: list[str] = []

    def begin(self, before_kill: Callable[[], object]) -> None:
        if self._faults:
            self._thread = threading.Thread(target=self._run, args=[before_kill], daemon=True)
            self._thread.start()

    def end(self) -> list[InjectedFault]:
        """What has not begun is left out, and what has is undone at once."""
        self._cancelled.set()
        if self._thread is not None:
            self._thread.join()
        return list(self._injected.values())

    def wait_until_restored(self, timeout_s: float) -> list[str]:
        """The final reads would otherwise find a server that is still starting. Returns what did not come back."""
        if not self._injected:
            return []
        try:
            for child in self._target.children:
                child.wait_until_ready()
        except ServiceError as error:
            return [f"after a fault, {error}"]
        deadline = time.monotonic() + timeout_s
        with closing(Client(self._target.address, _HEALTH_TIMEOUT_S)) as client:
            while client.get("/healthz")[0] != 200 and time.monotonic() < deadline:
                time.sleep(_HEALTH_GAP_S)
        return []

    def _run(self, before_kill: Callable[[], object]) -> None:
        moments = [(fault.at_s, False, number) for number, fault in enumerate(self._faults)]
        moments += [(fault.at_s + fault.lasting_s, True, number) for number, fault in enumerate(self._faults)]
        for at_s, is_end, number in sorted(moments):
            cancelled = self._cancelled.wait(max(0, at_s - self._now_s()))
            fault = self._faults[number]
            try:
                if is_end and number in self._injected:
                    self._undo(fault)
                    self._injected[number] = replace(self._injected[number], until_s=round(self._now_s(), 3))
                elif not is_end and not cancelled:
                    before_kill()
                    began_s = round(self._now_s(), 3)
                    hit = self._inject(fault)
                    self._injected[number] = InjectedFault(
                        label=span_of(fault).label, at_s=began_s, until_s=began_s, hit=hit
                    )
            except ServiceError as error:
                self.errors.append(f"a fault could not be carried out: {error}")

    def _inject(self, fault: Event) -> int:
        if fault.kind == DROP_CACHE:
            return int(self._target.drop_cache())
        processes = self._processes(fault)
        for child in processes:
            child.signal_with_children(signal.SIGKILL if fault.kind == KILL else signal.SIGSTOP)
        return len(processes)

    def _undo(self, fault: Event) -> None:
        for child in self._processes(fault):
            if fault.kind == KILL:
                child.restart()
            else:
                child.signal_with_children(signal.SIGCONT)

    def _processes(self, fault: Event) -> list[Child]:
        role = _role_of(fault, self._target.store_role, self._embedded_roles)
        return [child for child in self._target.children if child.role == role][: fault.count or 1]
