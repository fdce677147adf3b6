"""Makes the trace of a workload of request templates."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fanbench.core.trace import Schedule
from fanbench.core.workload import Workload
from fanbench.load.arrivals import Mix
from fanbench.load.pacing import steady_arrivals
from fanbench.systems.http.templates import Encoder, names_of, references
from fanbench.systems.http.variables import Source
from fanbench.systems.repeats import traffic_random

_BYTES_AT_ONCE = 8 * 1024 * 1024


class TemplateTraffic:
    def __init__(self, workload: Workload, repeat: int = 0) -> None:
        self._load = workload.load
        used = [reference for template in workload.requests for reference in references(template)]
        names = sorted({variable for variable, _ in used})
        self._pace, mixing, *streams = traffic_random(workload.seed, 0, repeat).spawn(2 + len(names))
        self._sources = {
            name: Source(workload.variables[name], {column for variable, column in used if variable == name}, random)
            for name, random in zip(names, streams, strict=True)
        }
        self.operations = names_of(workload.requests)
        named = zip(self.operations, workload.requests, strict=True)
        self._encoders = [Encoder(name, template, self._sources) for name, template in named]
        rates = [self._load.per_second[name] for name in self.operations]
        self._mix = Mix(rates, mixing if self._load.arrivals == "poisson" else None)
        self.largest_request = max(len(each.encode(dict.fromkeys(names, 0))) for each in self._encoders)

    def schedules(self) -> Iterator[Schedule]:
        at_once = max(1, _BYTES_AT_ONCE // self.largest_request)
        for block in steady_arrivals(self._load, self._pace):
            for start in range(0, len(block), at_once):
                yield self._schedule(block[start : start + at_once])

    def _schedule(self, due_ns: NDArray[np.int64]) -> Schedule:
        operations = self._mix.choose(len(due_ns)).astype(np.int16)
        chosen = [np.flatnonzero(operations == number) for number in range(len(self._encoders))]
        draws = {}
        for name, source in self._sources.items():
            # Drawn in the order of the trace, so that rows taken in sequence are sent in sequence.
            uses = np.isin(operations, [at for at, encoder in enumerate(self._encoders) if name in encoder.variables])
            draws[name] = dict(zip(np.flatnonzero(uses).tolist(), source.draw(int(uses.sum())), strict=True))
        requests = np.empty(len(due_ns), dtype=object)
        for encoder, rows in zip(self._encoders, chosen, strict=True):
            if encoder.variables:
                for row in rows.tolist():
                    requests[row] = encoder.encode({name: draws[name][row] for name in encoder.variables})
            else:
                requests[rows] = np.array([encoder.encode({})], dtype=object)
        return Schedule(due_ns, operations, requests.tolist())
