"""The messages between the runner and a generator process.

The generator prints READY, reads `START origin`, prints DRIVEN when every request is accounted for, and
saves its report before it exits. FINISH_PROBES ends the probes; INTERRUPT ends everything.
"""

import asyncio
import sys

from msgspec import Struct

from fanbench.core.history import ProbeResult
from fanbench.core.trace import Trace
from fanbench.generator.target import Target

READY, DRIVEN = "ready", "driven"
START, FINISH_PROBES, INTERRUPT = "start", "last-call", "interrupt"


class GeneratorConfig(Struct, frozen=True, kw_only=True):
    trace: Trace
    target: Target
    connections: int | None
    """The most connections, or None for a pool that sizes itself."""
    least_connections: int = 0
    """If set, requests rotate over at least this many, to reach all the processes that share the target's port."""
    processes: int = 1
    """How many generators run on this machine and share its ports."""
    timeout_s: float
    share: int = 0
    shares: int = 1
    spool_path: str
    report_path: str
    live_path: str = ""
    """Where it keeps the figures of its last second."""


class GeneratorReport(Struct, frozen=True):
    """Times count from the origin."""

    stopped_ns: int
    interrupted_ns: int | None
    probe_results: list[ProbeResult]
    cpu_s: float
    shortages: list[str] = []
    """The limits that this process met, in sentences that name them. Each makes the trial invalid."""
    waited_for_pool: int = 0
    """Measured requests that waited for a connection because the pool had reached the size that the user set."""
    most_connections: int = 0
    failure_examples: dict[str, str] = {}


async def standard_input() -> asyncio.StreamReader:
    commands = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(commands), sys.stdin)
    return commands
