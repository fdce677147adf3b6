"""One trial's generators on the load workers."""

import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from types import NoneType
from typing import NamedTuple

from msgspec.structs import replace

from fanbench.core.summary import LoadWorker
from fanbench.core.units import NS_PER_MS
from fanbench.core.write_errors import writing_to
from fanbench.generator.last_second import LastSecond, merged
from fanbench.generator.spool import Spool
from fanbench.runner.distributed import messages
from fanbench.runner.distributed.master import LoadWorkers, RemoteWorker
from fanbench.runner.drive.generators import GENERATOR_TIMEOUT_S, GeneratorResults, PoolConfig

_CLOCK_READINGS = 25
# Asking is work for the machine that sends the load.
_ASK_EVERY_S = 0.25


class Offset(NamedTuple):
    ns: int = 0
    error_ns: int = 0


def offset_from(readings: Iterable[tuple[int, int, int]]) -> Offset:
    """Each reading is our clock, theirs, and ours again. Theirs was read between our two, which bounds the offset."""
    bounds = [(theirs - after, theirs - before) for before, theirs, after in readings]
    least, most = max((low for low, _ in bounds), default=0), min((high for _, high in bounds), default=0)
    return Offset((least + most) // 2, (abs(most - least) + 1) // 2)


class RemoteGenerators:
    lead_s = 0.5

    def __init__(self, master: LoadWorkers) -> None:
        self._master = master
        self._ask_at = 0.0

    def launch(self, pool: PoolConfig, stack: ExitStack) -> None:
        self._pool = replace(pool, machines=len(self._master.workers))
        with Path(pool.trace.path).open("rb") as trace:
            while True:
                offset, piece = trace.tell(), trace.read(messages.PIECE_BYTES)
                self._master.ask_all(messages.PutTrace(offset, piece), NoneType)
                if not piece:
                    break

    def wait_until_ready(self) -> None:
        workers = enumerate(self._master.workers)
        launches = {worker: messages.Launch(replace(self._pool, machine=number)) for number, worker in workers}
        self._master.ask(launches, NoneType, GENERATOR_TIMEOUT_S + self._pool.timeout_s)
        self._offsets = {worker: self._measure(worker) for worker in self._master.workers}

    def process_ids(self) -> None:
        return None

    def start(self, origin_ns: int) -> None:
        self._master.ask(
            {worker: messages.Start(origin_ns + each.ns) for worker, each in self._offsets.items()}, NoneType
        )

    def tell(self, command: str) -> None:
        self._master.ask_all(messages.Tell(command), NoneType)

    def has_driven(self) -> bool:
        if time.monotonic() < self._ask_at:
            return False
        self._ask_at = time.monotonic() + _ASK_EVERY_S
        return all(self._master.ask_all(messages.HasDriven(), bool).values())

    def last_second(self) -> LastSecond | None:
        answers = self._master.ask_all(messages.GetLastSecond(), list[LastSecond])
        return merged(figures for answer in answers.values() for figures in answer)

    def results(self) -> GeneratorResults:
        master = self._master
        collected = master.ask_all(messages.Collect(), messages.Collected, GENERATOR_TIMEOUT_S + self._pool.timeout_s)
        spools, clocks = [], []
        for worker, before in self._offsets.items():
            after = self._measure(worker)
            paths = [self._download(worker, process) for process in range(self._pool.processes)]
            spools += [Spool(None if worker.lost else path, before.ns) for path in paths]
            error_ns = (
                before.error_ns if worker.lost else max(before.error_ns, after.error_ns + abs(after.ns - before.ns))
            )
            clocks.append(LoadWorker(worker.name, before.ns / NS_PER_MS, error_ns / NS_PER_MS, worker.lost))
        whole = [each for worker, each in collected.items() if not worker.lost]
        master.ask_all(messages.EndTrial(), NoneType)
        reports = [report for each in whole for report in each.reports]
        return GeneratorResults(spools, reports, sum(each.peak_memory_bytes for each in whole), clocks)

    def _measure(self, worker: RemoteWorker) -> Offset:
        readings = []
        for _ in range(_CLOCK_READINGS):
            before_ns = time.monotonic_ns()
            for theirs_ns in self._master.ask({worker: messages.ReadClock()}, int).values():
                readings.append((before_ns, theirs_ns, time.monotonic_ns()))
        return offset_from(readings)

    def _download(self, worker: RemoteWorker, process: int) -> Path:
        path = self._master.supervisor.new_path("spool")
        with writing_to(path), path.open("wb") as spool:
            while piece := self._master.ask({worker: messages.GetSpool(process, spool.tell())}, bytes).get(worker):
                spool.write(piece)
        return path
