"""Rewrites a prepared workload for a service that a routes file maps, so that little is translated on the clock."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from fanbench.core.routes import RouteMap
from fanbench.core.system import PreparedWorkload
from fanbench.core.trace import Schedule
from fanbench.generator.encoding import SAFE_METHODS
from fanbench.generator.trace_file import read_schedules, write_trace
from fanbench.generator.translation import Translator


def mapped(prepared: PreparedWorkload, mapping: RouteMap) -> PreparedWorkload:
    """The trace keeps its hash, since the operations and their due times are those of every other contender."""
    trace, translator = prepared.trace, Translator(mapping)
    path = Path(trace.path).with_name("mapped.arrows")
    write_trace(path, _translated(read_schedules(Path(trace.path)), translator))
    probes = [msgspec.structs.replace(each, polls=list(map(translator.request, each.polls))) for each in trace.probes]
    trace = msgspec.structs.replace(trace, path=str(path), probes=probes, mapping=mapping)
    # A service may write on a GET.
    writes = [name for each in mapping.contract if each.method not in SAFE_METHODS for name in each.operations]
    return replace(prepared, trace=trace, reads_that_store=[*prepared.reads_that_store, *writes])


def _translated(schedules: Iterator[Schedule], translator: Translator) -> Iterator[Schedule]:
    """A request that needs an earlier reply stays the contract's, until the generator has that."""
    for rows in schedules:
        assert rows.needs is not None
        pairs = list(zip(rows.requests, rows.needs.tolist(), strict=True))
        own = {request: translator.request(request) for request in {each for each, needs in pairs if needs < 0}}
        yield replace(rows, requests=[own[request] if needs < 0 else request for request, needs in pairs])
