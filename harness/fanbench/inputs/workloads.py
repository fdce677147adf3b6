"""Resolves a workload: reads its file, applies `--set` and the flags, and has its system validate it."""

import copy
import re
from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import replace

from fanbench.analysis.limits import ALL_OPERATIONS, FRESHNESS, limit_names
from fanbench.core.errors import InputError, unknown
from fanbench.core.own_strategies import class_in_file
from fanbench.core.printable import printable
from fanbench.core.requests import Template
from fanbench.core.system import System
from fanbench.core.workload import KILL, MAX_WARMUP_S, PAUSE, Event, Load, Store, Workload, flattened
from fanbench.inputs.foreign_keys import refuse_foreign_keys
from fanbench.inputs.machine_size import AUTO, SHARDS, auto_keys, sized, usable_cores, with_ones_for_auto
from fanbench.inputs.overrides import Overrides, apply_overrides, parse_assignments
from fanbench.inputs.own_settings import Declarations, with_own_settings
from fanbench.inputs.request_errors import request_error
from fanbench.inputs.stores import check_store
from fanbench.inputs.sweeps import points_of, read_axes, value_at
from fanbench.inputs.tables import file_keys_of, keys_of, read_table
from fanbench.inputs.workload_files import find_workload, read_toml

R = TypeVar("R", bound=Template)


@dataclass(frozen=True)
class Adjustments:
    assignments: Sequence[str] = ()
    """The arguments of `--set`."""
    flags: Overrides = field(default_factory=dict)
    """Flags that each stand for one key."""
    users: int | None = None
    rate: float | None = None
    for_outside: bool = False
    """A service of the user's own takes part, and has to be seeded through its API."""
    declarations: Declarations | None = None
    """Loads strategies, to learn which settings of their own they have."""


def resolve_workload(reference: str, systems: Mapping[str, System], adjustments: Adjustments | None = None) -> Workload:
    name, path = find_workload(reference)
    table, adjustments = {"name": name, **read_toml(path)}, adjustments or Adjustments()
    if impls := _impls_in(table):
        table["impls"] = [_anchored(impl, path.parent) for impl in impls]
    systems = _with_own_settings(systems, table, adjustments)
    try:
        written = _typed(table, systems)
        read_axes(table.get("sweep", {}), systems[written.system], systems[written.system].operations(written))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    _anchor_files(table, systems[written.system], path.parent)
    return resolve_table(table, systems, adjustments, written)


def _impls_in(table: Mapping[str, Any]) -> list[str]:
    """Returns none for a value of the wrong type, which is refused when the table is read."""
    if isinstance(impls := table.get("impls"), str):
        return [name.strip() for name in impls.split(",") if name.strip()]
    return impls if isinstance(impls, list) and all(isinstance(name, str) for name in impls) else []


def _anchored(impl: str, folder: Path) -> str:
    place = class_in_file(impl)
    return impl if place is None or place.file.startswith("~") else str(place._replace(file=str(folder / place.file)))


def _with_own_settings(
    systems: Mapping[str, System], table: Mapping[str, Any], adjustments: Adjustments
) -> Mapping[str, System]:
    """The file's own strategies count even where --impl replaces them, since the file may set their settings."""
    name = table.get("system")
    if adjustments.declarations is None or not isinstance(name, str) or name not in systems:
        return systems
    chosen = {"impls": list(_impls_in(table))}
    assignments = [each for each in adjustments.assignments if re.match(r"\s*impls\s*[.=]", each)]
    apply_overrides(chosen, parse_assignments(assignments, (), ["impls"]))
    impls = _impls_in(chosen | adjustments.flags)
    declared = dict(adjustments.declarations(name, impls))
    if replaced := [impl for impl in _impls_in(table) if impl not in impls]:
        declared |= adjustments.declarations(name, replaced)
    return ChainMap({name: with_own_settings(systems[name], declared)}, cast("MutableMapping[str, System]", systems))


def resolve_table(
    table: dict[str, Any], systems: Mapping[str, System], adjustments: Adjustments, written: Workload | None = None
) -> Workload:
    written = written or _typed(table, systems)
    system = systems[written.system]
    for section, _, key in (flag.partition(".") for flag in adjustments.flags):
        if section == "dataset" and key not in keys_of(system.dataset):
            raise InputError(f"--{key} sets dataset.{key}, and a {written.system} workload has none")
    overrides = parse_assignments(adjustments.assignments, keys_of(system.settings), keys_of(Workload))
    overrides |= adjustments.flags | ({} if adjustments.rate is None else {"load.rate": adjustments.rate})
    table["store"] = msgspec.to_builtins(written.store) | ({"shards": AUTO} if SHARDS in written.auto else {})
    overrides = {"store.name" if key == "store" else key: value for key, value in overrides.items()}
    operations = system.operations(written)
    asked = {key.removeprefix("sweep."): overrides.pop(key) for key in list(overrides) if key.startswith("sweep.")}
    asked_axes = read_axes(asked, system, operations)
    axes = read_axes(overrides.pop("sweep", table.pop("sweep", {})), system, operations)
    # A key that is given one value is no longer swept.
    axes = {key: values for key, values in axes.items() if key not in overrides} | asked_axes
    fixed = [key.removeprefix("settings.") for key in [*overrides, *asked_axes]]

    def resolved(point: Overrides) -> Workload:
        return _adjusted(copy.deepcopy(table), overrides | point, fixed, written, systems, adjustments)

    sweep = {key: [value_at(resolved({key: value}), key) for value in values] for key, values in axes.items()}
    workload = replace(resolved({}), sweep={key: _in_order(values) for key, values in sweep.items()})
    read_axes(workload.sweep, system, operations)
    # Every point of a sweep gets the same processes, which are those that its highest rate needs.
    highest_rate = max(point.workload.load.rate for point in points_of(workload, system))
    workload = replace(workload, auto=[key for key in workload.auto if key not in sweep])
    workload = sized(workload, usable_cores(), highest_rate)
    for point in points_of(workload, system):
        try:
            _validate(_with_system_tables(point.workload, system), system)
        except InputError as error:
            raise InputError(f"{workload.name}{point.label and ' at '}{point.label}: {error}") from None
    return workload


def _adjusted(
    table: dict[str, Any],
    overrides: Overrides,
    fixed: Sequence[str],
    written: Workload,
    systems: Mapping[str, System],
    adjustments: Adjustments,
) -> Workload:
    system = systems[written.system]
    apply_overrides(table, overrides)
    workload = system.completed(_typed(table, systems))
    workload = replace(workload, load=_with_warmup(workload, table.get("load", {}), overrides))
    if not any(key.startswith("events") for key in overrides) and written.load.duration_s:
        factor = workload.load.duration_s / written.load.duration_s
        workload = replace(workload, events=[rescaled(event, factor) for event in workload.events])
    if adjustments.users is not None:
        workload = _with_system_tables(system.resized(workload, adjustments.users, fixed), system)
    elif adjustments.for_outside:
        workload = system.sized_for_outside(workload, fixed)
    if workload.load.total_per_s is not None and workload.load.rate:
        workload = replace(workload, load=workload.load.at_rate(workload.load.total_per_s))
    return sized(workload, usable_cores(), workload.load.rate)


def _with_warmup(workload: Workload, given: Mapping[str, Any], overrides: Overrides) -> Load:
    """A warm-up of a given length is exact, unless a `max_warmup` is given beside it or after it."""
    load = workload.load
    if "load.warmup" in overrides and "load.max_warmup" not in overrides:
        return replace(load, max_warmup_s=None)
    if given.keys() & {"warmup", "max_warmup"}:
        return load
    # The server has its full load only once the first journeys have reached their last step.
    warmup_s = load.warmup_s + max((journey.think_s for journey in workload.journeys), default=0)
    return replace(load, warmup_s=warmup_s, max_warmup_s=max(MAX_WARMUP_S, warmup_s))


def _in_order(values: list[Any]) -> list[Any]:
    distinct = list(dict.fromkeys(values))
    return sorted(distinct) if type(distinct[0]) in (int, float) else distinct


def _anchor_files(table: dict[str, Any], system: System, folder: Path) -> None:
    """Makes the files that a workload names relative to its own folder, wherever it is run from."""
    file_keys = {"csv", "body_file", *file_keys_of(system.dataset)}
    requests = [*table.get("requests", []), *table.get("setup", [])]
    requests += [step for journey in table.get("journeys", []) for step in journey["steps"]]
    for section in (table.get("dataset", {}), *table.get("variables", {}).values(), *requests):
        for key in section.keys() & file_keys:
            section[key] = str(folder / section[key])


def _typed(table: Mapping[str, Any], systems: Mapping[str, System]) -> Workload:
    table = {key: value for key, value in table.items() if key != "sweep"}
    if "auto" in table:
        raise InputError('auto is a value and not a key; write it as in api_processes = "auto"')
    table = with_ones_for_auto(table) | {"auto": auto_keys(table)}
    if isinstance(table.get("store"), str):
        table["store"] = {"name": table["store"]}
    if isinstance(table.get("impls"), str):
        table["impls"] = _impls_in(table)
    if isinstance(table.get("limits"), dict):
        table["limits"] = dict(flattened(table["limits"]))
    refuse_foreign_keys(table)
    try:
        workload = read_table(table, Workload)
    except InputError as error:
        raise request_error(table) or error from None
    if workload.system not in systems:
        raise unknown("system", workload.system, systems)
    system = systems[workload.system]
    store = replace(workload.store, name=workload.store.name or system.default_store)
    check_store(store)
    return _with_system_tables(_with_printable_names(replace(workload, store=store)), system)


def _with_printable_names(workload: Workload) -> Workload:
    """Escapes control characters in the names that are displayed. What is sent stays as it was written."""
    rates = {printable(name): rate for name, rate in workload.load.per_second.items()}
    return replace(
        workload,
        name=printable(workload.name),
        description=printable(workload.description, lines=True),
        requests=list(map(_with_printable_name, workload.requests)),
        setup=list(map(_with_printable_name, workload.setup)),
        journeys=[
            replace(journey, name=printable(journey.name), steps=list(map(_with_printable_name, journey.steps)))
            for journey in workload.journeys
        ],
        load=replace(workload.load, per_second=rates),
        limits={printable(name): limit for name, limit in workload.limits.items()},
    )


def _with_printable_name(request: R) -> R:
    return replace(request, name=printable(request.name))


def _with_system_tables(workload: Workload, system: System) -> Workload:
    return replace(
        workload,
        dataset=msgspec.to_builtins(read_table(workload.dataset, system.dataset, "dataset")),
        settings=msgspec.to_builtins(read_table(workload.settings, system.settings, "settings")),
    )


def rescaled(event: Event, factor: float) -> Event:
    """Keeps an event at the same relative time in a run that was made shorter or longer."""
    reads, writes = (
        surge and replace(surge, lasting_s=round(surge.lasting_s * factor, 9))
        for surge in (event.read_surge, event.write_surge)
    )
    at_s, lasting_s = (round(seconds * factor, 9) for seconds in (event.at_s, event.lasting_s))
    return replace(event, at_s=at_s, lasting_s=lasting_s, read_surge=reads, write_surge=writes)


def _validate(workload: Workload, system: System) -> None:
    load, operations = workload.load, system.operations(workload)
    for operation in load.per_second.keys() - operations:
        raise unknown("operation in load.per_second", operation, operations)
    if load.timeout_s < 0.001:
        raise InputError("the timeout must be at least 1ms")
    if load.max_warmup_s is not None and not 0 < load.warmup_s <= load.max_warmup_s:
        raise InputError(
            f"load.max_warmup needs a load.warmup that is above 0 and no longer, and that is {load.warmup_s:g}s; "
            "for a warm-up of a fixed length, give load.warmup alone"
        )
    if load.connections and load.processes > load.connections:
        raise InputError("each generator process needs a connection; raise the connections or lower the processes")
    system.validate(workload)
    for number, event in enumerate(workload.events, 1):
        if event.at_s >= load.duration_s:
            raise InputError(f"event {number} comes after the end of load.duration")
        if problem := _event_problem(event, load.duration_s):
            raise InputError(f"event {number} ({event.kind}) {problem}")
    known = limit_names(operations, system.freshness_kinds)
    for name in workload.limits:
        subject = name.rpartition(".")[0]
        if name not in known:
            raise unknown("limit", name, known)
        if subject != ALL_OPERATIONS and not subject.startswith(FRESHNESS) and not workload.rates_that_send(subject):
            raise InputError(f"the limit {name} can never be met: load.per_second has no {subject}")


def _event_problem(event: Event, duration_s: float) -> str:
    if event.kind not in (KILL, PAUSE) and (event.process or event.count or event.lasting_s):
        return "takes no process, count or lasting; those belong to kill and pause"
    if event.is_fault and (event.read_surge or event.write_surge):
        return "takes no surge; give that an event of its own"
    if event.kind in (KILL, PAUSE) and not event.process:
        return 'needs a process, such as "worker", "api" or "store"'
    if event.kind == PAUSE and not event.lasting_s:
        return "needs lasting"
    if event.at_s + event.lasting_s > duration_s + 1e-6:
        return "lasts beyond the end of load.duration, by which all must be running again"
    return ""


def resolve_settings(system: System, assignments: Sequence[str]) -> tuple[dict[str, Any], Store]:
    """Returns the settings and the store of a service that runs without a workload."""
    table: dict[str, Any] = {}
    apply_overrides(table, parse_assignments(assignments, keys_of(system.settings), ["settings", "store"]))
    store = read_table(table.get("store", {}), Store, "store")
    check_store(store)
    return msgspec.to_builtins(read_table(table.get("settings", {}), system.settings, "settings")), store
