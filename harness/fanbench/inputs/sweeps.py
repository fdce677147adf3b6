"""Expands `[sweep]`, which runs one workload at several values of a setting or a rate."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec import inspect
from msgspec.structs import replace

from fanbench.core.errors import InputError, unknown
from fanbench.core.system import System
from fanbench.core.units import format_duration, format_size
from fanbench.core.workload import Workload, flattened
from fanbench.inputs.tables import keys_of

MAX_POINTS = 100
RATE = "load.rate"

_SETTING, _OPERATION = "settings.", "load.per_second."
_RTT = "store.rtt"
_STORE_FIELDS = {_RTT: "rtt_s", "store.shards": "shards"}


@dataclass(frozen=True)
class Point:
    workload: Workload
    values: dict[str, str]
    """The swept values as text, by short key. The first is the x axis, and the others make separate curves."""
    x: float | None = None

    @property
    def label(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.values.items())


def read_axes(table: Any, system: System, operations: list[str]) -> dict[str, list[Any]]:
    """Returns the values to sweep, by full dotted key. If a key is given twice, the later one counts."""
    if not isinstance(table, dict):
        raise InputError("sweep must be a table, such as [sweep] and rate = [100, 200]")
    full = [RATE, *_STORE_FIELDS, *(_SETTING + key for key in keys_of(system.settings))]
    full += [_OPERATION + name for name in operations]
    full_keys = {key.rpartition(".")[2]: key for key in full} | {key: key for key in full}
    axes = {}
    for key, values in flattened(table):
        if key not in full_keys:
            raise unknown("setting or rate to sweep", key, [name for name in full_keys if "." not in name])
        if isinstance(values, str):
            values = [part.strip() for part in values.strip("[] ").split(",")]
        if not isinstance(values, list) or not values:
            raise InputError(f"sweep.{key} must be a list of values, such as [1, 2, 4]")
        axes[full_keys[key]] = values
    if (points := math.prod(map(len, axes.values()))) > MAX_POINTS:
        raise InputError(f"the sweep has {points:,} points, over the limit of {MAX_POINTS}")
    return axes


def value_at(workload: Workload, key: str) -> Any:
    if key == RATE:
        return round(workload.load.rate, 6)
    if key in _STORE_FIELDS:
        return getattr(workload.store, _STORE_FIELDS[key])
    name = key.rpartition(".")[2]
    return workload.settings[name] if key.startswith(_SETTING) else workload.load.per_second[name]


def points_of(workload: Workload, system: System) -> list[Point]:
    """A workload without a sweep is one point."""
    points = []
    for values in itertools.product(*workload.sweep.values()):
        chosen = dict(zip(workload.sweep, values, strict=True))
        words = {key.rpartition(".")[2]: _in_words(workload, system, key, value) for key, value in chosen.items()}
        x = values[0] if values and type(values[0]) in (int, float) else None
        points.append(Point(_at(workload, chosen), words, x))
    return points


def _at(workload: Workload, chosen: Mapping[str, Any]) -> Workload:
    def under(prefix: str) -> dict[str, Any]:
        return {key.removeprefix(prefix): value for key, value in chosen.items() if key.startswith(prefix)}

    load = replace(workload.load, per_second=workload.load.per_second | under(_OPERATION))
    if RATE in chosen and load.rate:
        load = load.at_rate(chosen[RATE])
    store = replace(workload.store, **{name: chosen[key] for key, name in _STORE_FIELDS.items() if key in chosen})
    return replace(workload, settings=workload.settings | under(_SETTING), load=load, store=store, sweep={})


def _in_words(workload: Workload, system: System, key: str, value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, str):
        return value
    shape = inspect.type_info(system.settings)
    assert isinstance(shape, inspect.StructType)
    types = [field.type for field in shape.fields if _SETTING + field.encode_name == key]
    unit = (getattr(types[0], "extra", None) or {}).get("unit") if types else None
    formatter = {"duration": format_duration, "size": format_size}.get("duration" if key == _RTT else unit or "")
    # Rounding must not give two points one name.
    if formatter and len(set(map(formatter, workload.sweep[key]))) == len(workload.sweep[key]):
        return formatter(value) if value else "0"
    return f"{value:,.12g}"
