"""Lengthens a trial until its trace has samples for every limit."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from fanbench.analysis.limits import ALL_OPERATIONS, FRESHNESS
from fanbench.core.errors import InputError
from fanbench.core.system import System
from fanbench.core.trace import Trace
from fanbench.core.workload import Workload
from fanbench.generator.trace_file import read_trace

LONGEST_S, MOST_REQUESTS = 600, 2_000_000


def limits_without_samples(limits: Iterable[str], trace: Trace) -> list[str]:
    operations: set[int] = set()
    for batch in read_trace(Path(trace.path)):
        operations.update(np.unique(batch["operation"].to_numpy()[batch["due_ns"].to_numpy() >= 0]).tolist())
    flows = [flow for flow in trace.script.flows if flow.operation in operations] if trace.script else []
    operations.update(step.operation for flow in flows for step in flow.steps)
    subjects = {trace.operations[number] for number in operations}
    subjects |= {f"{FRESHNESS}_{watch.kind}" for watch in trace.probes}
    subjects |= {name for name, found in ((ALL_OPERATIONS, operations), (FRESHNESS, trace.probes)) if found}
    return [name for name in limits if name.rpartition(".")[0] not in subjects]


def durations_to_try(workload: Workload, system: System) -> Iterator[Workload]:
    """The workload, and then with twice the duration each time, for as long as the system can take that."""
    yield workload
    longest_s = min(LONGEST_S, MOST_REQUESTS / workload.load.rate)
    while (duration_s := min(2 * workload.load.duration_s, longest_s // 1)) > workload.load.duration_s:
        workload = replace(workload, load=replace(workload.load, duration_s=duration_s))
        try:
            system.validate(workload)
        except InputError:
            return
        yield workload
