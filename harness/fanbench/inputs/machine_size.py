"""Chooses numbers of processes from the machine's cores, for the keys that a workload sets to "auto"."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from fanbench.core.workload import Workload, flattened
from fanbench.machine.kernel import cpu_quota_cores, own_cores

AUTO = "auto"
API, WORKERS, GENERATORS, SHARDS = "settings.api_processes", "settings.workers", "load.processes", "store.shards"

# What an operation of the feed on Redis costs in all processes together, and the share of each kind.
_CPU_PER_OPERATION_S = 200e-6
_SHARES = {API: 0.45, WORKERS: 0.08, GENERATORS: 0.22, SHARDS: 0.25}
# Queues stay short at this utilisation, and a design that costs more than that estimate still has room.
_UTILISATION = 0.5
_MOST_OF_A_KIND = 64
_NAMES = {
    API: ("API process", "API processes"),
    WORKERS: ("fan-out worker", "fan-out workers"),
    GENERATORS: ("generator process", "generator processes"),
    SHARDS: ("Redis shard", "Redis shards"),
}


def processes_for(cores: float, rate: float) -> dict[str, int]:
    """Shares out the cores that the rate needs, or those that there are if they are fewer."""
    used = min(cores, rate * _CPU_PER_OPERATION_S / _UTILISATION)
    return {key: min(max(1, int(share * used + 0.5)), _MOST_OF_A_KIND) for key, share in _SHARES.items()}


def usable_cores() -> float:
    cores = len(own_cores())
    return min(cores, cpu_quota_cores() or cores)


def auto_keys(table: Mapping[str, Any]) -> list[str]:
    given = dict(flattened(table))
    return [key for key in _SHARES if str(given.get(key)).lower() == AUTO]


def with_ones_for_auto(table: Mapping[str, Any]) -> dict[str, Any]:
    """Lets the table be read before its rate, and so the numbers, are known."""
    result = dict(table)
    for section, _, name in (key.partition(".") for key in auto_keys(table)):
        if section in result:
            result[section] = result[section] | {name: 1}
    return result


def sized(workload: Workload, cores: float, rate: float) -> Workload:
    """Fills in the keys that `workload.auto` names."""
    load, store, settings = workload.load, workload.store, dict(workload.settings)
    for key, number in processes_for(cores, rate).items():
        if key not in workload.auto:
            continue
        if key == GENERATORS:
            load = replace(load, processes=min(number, load.connections or number))
        elif key == SHARDS:
            store = replace(store, shards=number)
        else:
            settings[key.partition(".")[2]] = number
    return replace(workload, load=load, store=store, settings=settings)


def describe_size(workload: Workload, cores: float, unsharded: Mapping[str, bool]) -> str:
    """`unsharded` says of each store of the run whether it keeps to one server whatever `store.shards` is."""
    numbers = {f"settings.{name}": value for name, value in workload.settings.items()}
    numbers |= {GENERATORS: workload.load.processes, SHARDS: workload.store.shards}
    keys = [key for key in workload.auto if key != SHARDS or not all(unsharded.values())]
    text = ", ".join(f"{numbers[key]} {_NAMES[key][numbers[key] != 1]}" for key in keys)
    if SHARDS in keys and numbers[SHARDS] > 1 and any(unsharded.values()):
        text += f" ({' and '.join(filter(unsharded.get, unsharded))} cannot be sharded)"
    return text and f"{text}, for {cores:g} usable {'core' if cores == 1 else 'cores'}"
