"""Resolves a workload: its file, then `--set` and the flags, checked against its system."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from fanbench.analysis.limits import ALL_OPERATIONS, FRESHNESS, limit_names
from fanbench.inputs.overrides import Overrides, apply_overrides, parse_assignments
from fanbench.inputs.tables import keys_of, read_table
from fanbench.inputs.workload_files import find_workload, read_toml
from fanbench.model.errors import InputError, unknown
from fanbench.model.system import System
from fanbench.model.workload import MAX_REQUESTS, Event, Load, Store, Workload


@dataclass(frozen=True)
class Adjustments:
    assignments: Sequence[str] = ()
    """From `--set`."""
    flags: Overrides = field(default_factory=dict)
    """Flags that each stand for one key."""
    users: int | None = None
    rate: float | None = None


def resolve_workload(reference: str, systems: Mapping[str, System], adjustments: Adjustments | None = None) -> Workload:
    adjustments = adjustments or Adjustments()
    name, path = find_workload(reference)
    table = {"name": name, **read_toml(path)}
    try:
        written = _typed(table, systems)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    system = systems[written.system]
    if isinstance(graph := written.dataset.get("graph"), str):
        table["dataset"]["graph"] = str(path.parent / graph)

    overrides = parse_assignments(adjustments.assignments, keys_of(system.settings), keys_of(Workload))
    overrides |= adjustments.flags
    table["store"] = msgspec.to_builtins(written.store)
    apply_overrides(table, {"store.name" if key == "store" else key: value for key, value in overrides.items()})
    workload = _typed(table, systems)
    if not any(key.startswith("events") for key in overrides) and written.load.duration_s:
        stretch = workload.load.duration_s / written.load.duration_s
        workload = replace(workload, events=[_stretched(event, stretch) for event in workload.events])
    if adjustments.users is not None:
        fixed = [key.removeprefix("settings.") for key in overrides]
        workload = _with_system_tables(system.resized(workload, adjustments.users, fixed), system)
    if adjustments.rate is not None and workload.load.rate:
        workload = replace(workload, load=_at_rate(workload.load, adjustments.rate))
    try:
        _validate(workload, system)
    except InputError as error:
        raise InputError(f"{reference}: {error}") from None
    return workload


def _typed(table: Mapping[str, Any], systems: Mapping[str, System]) -> Workload:
    table = dict(table)
    if isinstance(table.get("store"), str):
        table["store"] = {"name": table["store"]}
    if isinstance(table.get("impls"), str):
        table["impls"] = [name.strip() for name in table["impls"].split(",") if name.strip()]
    if isinstance(table.get("limits"), dict):
        table["limits"] = _dotted(table["limits"])
    workload = read_table(table, Workload)
    if workload.system not in systems:
        raise unknown("system", workload.system, systems)
    system = systems[workload.system]
    store = replace(workload.store, name=workload.store.name or system.default_store)
    return _with_system_tables(replace(workload, store=store), system)


def _with_system_tables(workload: Workload, system: System) -> Workload:
    return replace(
        workload,
        dataset=msgspec.to_builtins(read_table(workload.dataset, system.dataset, "dataset")),
        settings=msgspec.to_builtins(read_table(workload.settings, system.settings, "settings")),
    )


def _dotted(limits: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads `read_feed.p99` as a table inside a table."""
    flat: dict[str, Any] = {}
    for subject, value in limits.items():
        flat |= (
            {f"{subject}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {subject: value}
        )
    return flat


def _stretched(event: Event, factor: float) -> Event:
    """Events keep their place in a run that was made shorter or longer."""
    surge = event.read_surge and replace(event.read_surge, lasting_s=round(event.read_surge.lasting_s * factor, 9))
    return replace(event, at_s=round(event.at_s * factor, 9), read_surge=surge)


def _at_rate(load: Load, rate: float) -> Load:
    return replace(load, per_second={name: each * rate / load.rate for name, each in load.per_second.items()})


def validate_load(load: Load) -> None:
    if load.duration_s < 0.001 or load.timeout_s < 0.001:
        raise InputError("the duration and the timeout must each be at least 1ms")
    if not load.rate:
        raise InputError("the rate is 0; give load.per_second at least one operation")
    if (requests := load.rate * (load.duration_s + load.warmup_s)) > MAX_REQUESTS:
        raise InputError(f"a trial would have {requests:,.0f} requests, over the limit of {MAX_REQUESTS:,}")


def _validate(workload: Workload, system: System) -> None:
    load = workload.load
    for operation in load.per_second.keys() - system.operations:
        raise unknown("operation in load.per_second", operation, system.operations)
    validate_load(load)
    for number, event in enumerate(workload.events, 1):
        if event.at_s >= load.duration_s:
            raise InputError(f"event {number} comes after the end of load.duration")
    known = limit_names(system.operations, system.freshness_kinds)
    for name in workload.limits:
        subject = name.rpartition(".")[0]
        if name not in known:
            raise unknown("limit", name, known)
        if subject != ALL_OPERATIONS and not subject.startswith(FRESHNESS) and not load.per_second.get(subject):
            raise InputError(f"the limit {name} can never be met: load.per_second has no {subject}")
    system.validate(workload)


def resolve_settings(system: System, assignments: Sequence[str]) -> tuple[dict[str, Any], str | None]:
    """For a service that runs without a workload: its settings, and the URL of the user's own store."""
    table: dict[str, Any] = {}
    apply_overrides(table, parse_assignments(assignments, keys_of(system.settings), ["settings", "store"]))
    store = read_table(table.get("store", {}), Store, "store")
    return msgspec.to_builtins(read_table(table.get("settings", {}), system.settings, "settings")), store.url
