"""Makes the trace of a workload of requests and journeys."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat as repeated

import msgspec
import numpy as np
from numpy.typing import NDArray

from fanbench.core.errors import InputError
from fanbench.core.script import Flow, Value
from fanbench.core.trace import Schedule
from fanbench.core.workload import Workload
from fanbench.generator.arrivals import Mix
from fanbench.generator.pacing import steady_arrivals
from fanbench.generator.templates import RequestTemplate, link_in
from fanbench.systems.http.names import arriving, measured_templates, operations_of
from fanbench.systems.http.references import account_variables, drawn_names, variable_of
from fanbench.systems.http.scripts import flows_of, needs_script, script_of
from fanbench.systems.http.variables import Source
from fanbench.systems.repeats import traffic_random

_BYTES_AT_ONCE = 8 * 1024 * 1024


class TemplateTraffic:
    def __init__(self, workload: Workload, repeat: int = 0) -> None:
        self._load = workload.load
        templates = [*measured_templates(workload), *workload.setup]
        used = drawn_names(templates, workload)
        variables = sorted(set(map(variable_of, used)))
        self._pace, mixing, *streams = traffic_random(workload.seed, 0, repeat).spawn(2 + len(variables))
        self._sources = {
            variable: Source(variable, workload.variables[variable], _columns(variable, used), random)
            for variable, random in zip(variables, streams, strict=True)
        }
        files = {variable: source.file for variable, source in self._sources.items() if source.file}
        for variable, _, column in sorted({(link_in(each.path) or "").partition(".") for each in templates}):
            if variable in files:
                files[variable].check_paths(column)
        self.facts = {f"Variable {variable}": file.describe() for variable, file in files.items()}
        self.operations = operations_of(workload)
        self._flows = flows_of(workload)
        self._account = next(iter(account_variables(workload)), None)
        self.script = script_of(workload, self._flows, self._sources) if needs_script(workload) else None
        self.later_steps = 0
        """This is known once the schedules have been taken."""
        rates = [self._load.per_second[name] for name in arriving(workload)]
        self._mix = Mix(rates, mixing if self._load.arrivals == "poisson" else None)
        first = {variable: [0] for variable in variables}
        self.largest_request = max(len(self._rows(flow, first, 1)[0]) for flow in self._flows)

    def schedules(self) -> Iterator[Schedule]:
        at_once = max(1, _BYTES_AT_ONCE // self.largest_request)
        for block in steady_arrivals(self._load, self._pace):
            for start in range(0, len(block), at_once):
                yield self._schedule(block[start : start + at_once])

    def _schedule(self, due_ns: NDArray[np.int64]) -> Schedule:
        operations = self._mix.choose(len(due_ns)).astype(np.int16)
        draws = {}
        for variable, source in self._sources.items():
            # Drawn in the order of the trace, so that rows taken in sequence are sent in sequence.
            uses = np.isin(operations, [flow.operation for flow in self._flows if variable in self._variables_of(flow)])
            draws[variable] = np.zeros(len(due_ns), np.int64)
            draws[variable][uses] = source.draw(int(uses.sum()))
        requests = np.empty(len(due_ns), dtype=object)
        for flow in self._flows:
            rows = np.flatnonzero(operations == flow.operation)
            drawn = {variable: draws[variable][rows].tolist() for variable in self._variables_of(flow)}
            requests[rows] = np.array(self._rows(flow, drawn, len(rows) if drawn else 1), dtype=object)
            self.later_steps += len(rows) * (len(flow.steps) - 1)
        return Schedule(due_ns, operations, requests.tolist())

    def _variables_of(self, flow: Flow) -> set[str]:
        """Every request is sent as one of the accounts, since it gets that account's cookies."""
        return {*map(variable_of, flow.drawn), *filter(None, [self._account])}

    def _rows(self, flow: Flow, drawn: Mapping[str, Sequence[int]], count: int) -> list[bytes]:
        columns = [self._sources[variable_of(name)].values(name, drawn[variable_of(name)]) for name in flow.drawn]
        values: Iterator[tuple[Value, ...]] = zip(*columns, strict=True) if columns else repeated((), count)
        if self.script is not None:
            sessions = drawn[self._account] if self._account else repeated(0)
            return list(map(msgspec.msgpack.encode, zip(repeated(flow.operation), sessions, values, strict=False)))
        step = flow.steps[0].step
        template = RequestTemplate(step, flow.steps[0].file_body)
        try:
            return [template.checked(dict(zip(flow.drawn, each, strict=True))) for each in values]
        except ValueError as error:
            raise InputError(f"the request {step.name!r} cannot be sent: {error}") from None


def _columns(variable: str, used: Sequence[str]) -> set[str]:
    return {column for name, _, column in (each.partition(".") for each in used) if name == variable}
