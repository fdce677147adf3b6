"""Words an unknown or mistyped key of a request so that it names the step, as well as the key."""

from collections.abc import Iterator, Mapping
from typing import Any

from fanbench.core.errors import InputError
from fanbench.core.requests import Extract, Journey, SetupStep, Step, WeightedRequest
from fanbench.inputs.tables import read_table


def request_error(workload: Mapping[str, Any]) -> InputError | None:
    """Reads each request, step and journey by itself, and returns what is wrong with the first that is at fault."""
    for where, table, shape in _parts(workload):
        if shape is WeightedRequest and "extract" in table:
            return InputError(f"{where} has extract, but no step follows it; make it a step of a journey or the set-up")
        try:
            # msgspec does not say which entry of a table is at fault.
            for key, entry_shape in (("headers", str), ("extract", Extract)):
                for name, entry in table[key].items() if isinstance(table.get(key), dict) else ():
                    read_table(entry, entry_shape, f"{key}.{name}")
            read_table(table, shape)
        except InputError as error:
            return InputError(f"{where}: {str(error).removeprefix('the workload: ')}")
    return None


def _parts(workload: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any], type]]:
    for where, step in _named("step", workload.get("setup")):
        yield f"{where} of the set-up", step, SetupStep
    for where, request in _named("request", workload.get("requests")):
        yield where, request, WeightedRequest
    for journey_name, journey in _named("journey", workload.get("journeys")):
        for where, step in _named("step", journey.get("steps")):
            yield f"{where} of {journey_name}", step, Step
        yield journey_name, journey, Journey


def _named(kind: str, tables: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    for number, table in enumerate(tables if isinstance(tables, list) else (), 1):
        if isinstance(table, dict):
            name = table.get("name")
            yield f"the {kind} {name!r}" if name and isinstance(name, str) else f"{kind} {number}", table
