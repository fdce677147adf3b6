"""The generator processes of one trial, here or on other machines."""

import math
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

import msgspec

from fanbench.core.summary import LoadWorker
from fanbench.core.trace import Trace
from fanbench.core.write_errors import writing_to
from fanbench.generator.config import DRIVEN, READY, START, GeneratorConfig, GeneratorReport
from fanbench.generator.last_second import LastSecond, merged, read_published
from fanbench.generator.spool import Spool
from fanbench.generator.target import Target
from fanbench.machine.affinity import Affinity
from fanbench.machine.processes import Child, Supervisor
from fanbench.machine.usage import ResourceMeter

GENERATOR_TIMEOUT_S = 60.0
_GENERATOR = "fanbench.generator.process"
# The kernel gives each connection to one process by a hash. With this many each, their shares vary by about a tenth.
_CONNECTIONS_PER_API_PROCESS, _MOST_CONNECTIONS_TO_SPREAD = 64, 2_048
# Each connection is to be used this often, far within a server's keep-alive timeout.
_LONGEST_IDLE_S = 2


class PoolConfig(msgspec.Struct, frozen=True, kw_only=True):
    """This says what the generator processes of one machine are to send."""

    trace: Trace
    target: Target
    connections: int | None
    """Of all machines together. None for pools that size themselves."""
    api_processes: int = 0
    """How many share the target's port, if we started them."""
    timeout_s: float
    processes: int
    machine: int = 0
    machines: int = 1
    upstream: str = ""
    upstream_timeout_s: float = 0


@dataclass(frozen=True)
class GeneratorResults:
    spools: list[Spool]
    """One for each share."""
    reports: list[GeneratorReport]
    peak_memory_bytes: int
    workers: Sequence[LoadWorker] = ()
    upstream_log: Path | None = None


class GeneratorPool(Protocol):
    lead_s: float
    """How long the order to start takes to reach it."""

    def launch(self, pool: PoolConfig, stack: ExitStack) -> None: ...
    def wait_until_ready(self) -> None: ...

    def process_ids(self) -> list[int] | None:
        """None if load workers start the processes, which they may do on this machine too."""

    def start(self, origin_ns: int) -> None: ...
    def tell(self, command: str) -> None: ...

    def has_driven(self) -> bool:
        """Asked again and again while the load lasts."""

    def last_second(self) -> LastSecond | None:
        """Of all the processes that are sending. None if none has any figures."""

    def results(self) -> GeneratorResults:
        """Once it has been told to end."""


def _connections_to_spread(pool: PoolConfig) -> float:
    if pool.api_processes < 2:
        return 0
    per_s = pool.trace.requests_per_s
    return min(pool.api_processes * _CONNECTIONS_PER_API_PROCESS, _MOST_CONNECTIONS_TO_SPREAD, per_s * _LONGEST_IDLE_S)


class LocalGenerators:
    lead_s = 0.05

    def __init__(self, supervisor: Supervisor, affinity: Affinity) -> None:
        self._supervisor = supervisor
        self._affinity = affinity

    def launch(self, pool: PoolConfig, stack: ExitStack) -> None:
        self._timeout_s = GENERATOR_TIMEOUT_S + pool.timeout_s
        first = pool.machine * pool.processes
        self._configs = [self._config_for(pool, share) for share in range(first, first + pool.processes)]
        self._generators = [stack.enter_context(self._start(_GENERATOR, config)) for config in self._configs]
        self._meter = ResourceMeter(self._generators)
        self._processes, self._upstream_config = list(self._generators), None
        if pool.upstream:
            self._upstream_config = self._config_for(pool, 0)
            self._timeout_s += pool.upstream_timeout_s
            self._processes.append(stack.enter_context(self._start(pool.upstream, self._upstream_config, "upstream")))

    def wait_until_ready(self) -> None:
        for process in self._processes:
            process.wait_until(partial(process.said, READY), self._timeout_s)

    def process_ids(self) -> list[int]:
        return [process.pid for process in self._processes]

    def start(self, origin_ns: int) -> None:
        self.tell(f"{START} {origin_ns}")

    def tell(self, command: str) -> None:
        for process in self._processes:
            process.tell(command)

    def has_driven(self) -> bool:
        self._meter.sample()
        return all(process.said(DRIVEN) or process.exit_status is not None for process in self._processes)

    def last_second(self) -> LastSecond | None:
        return merged(read_published(Path(config.live_path)) for config in self._configs)

    def results(self) -> GeneratorResults:
        reports = list(map(self._report_of, self._generators, self._configs))
        peak_bytes = sum(cost.peak_memory_bytes for cost in self._meter.costs())
        results = GeneratorResults([Spool(Path(config.spool_path)) for config in self._configs], reports, peak_bytes)
        if self._upstream_config is None:
            return results
        self._report_of(self._processes[-1], self._upstream_config)
        return replace(results, upstream_log=Path(self._upstream_config.spool_path))

    def _config_for(self, pool: PoolConfig, share: int) -> GeneratorConfig:
        shares = pool.machines * pool.processes
        return GeneratorConfig(
            trace=pool.trace,
            target=pool.target,
            connections=pool.connections and max(1, (pool.connections + shares - 1 - share) // shares),
            least_connections=math.ceil(_connections_to_spread(pool) / shares),
            processes=pool.processes,
            timeout_s=pool.timeout_s,
            share=share,
            shares=shares,
            spool_path=str(self._supervisor.new_path("spool")),
            report_path=str(self._supervisor.new_path("report")),
            live_path=str(self._supervisor.new_path("live")),
        )

    def _start(self, module: str, config: GeneratorConfig, role: str = "generator") -> Child:
        path = self._supervisor.new_path("config")
        with writing_to(path):
            path.write_bytes(msgspec.msgpack.encode(config))
        command = [sys.executable, "-P", "-m", module, str(path)]
        return self._supervisor.start(role, command, self._affinity.generator)

    def _report_of(self, process: Child, config: GeneratorConfig) -> GeneratorReport:
        process.wait_until(lambda: process.exit_status == 0, self._timeout_s)
        return msgspec.msgpack.decode(Path(config.report_path).read_bytes(), type=GeneratorReport)
