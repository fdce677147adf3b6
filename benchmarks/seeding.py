"""Times how long a contender takes to be ready for a trial, when its store is seeded and when it is restored.

python benchmarks/seeding.py [--workload feed/23k] [--impl push] [--store redis] [--repeats 1]

The default workload has 100,000 users with 20M follows and three days of history.
"""

import argparse
import resource
import statistics
import time

from msgspec.structs import replace

from fanbench.inputs.workloads import resolve_workload
from fanbench.machine.affinity import Affinity
from fanbench.machine.processes import Supervisor
from fanbench.machine.usage import ResourceMeter
from fanbench.runner.deploy.local import LocalDeployer
from fanbench.runner.deploy.selection import contenders_of
from fanbench.runner.deploy.snapshots import Snapshots
from fanbench.systems.registry import SYSTEMS
from fanbench_impls.registry import PROVIDERS


def main(name: str, impl: str, store: str, repeats: int) -> None:
    workload = resolve_workload(name, SYSTEMS)
    workload = replace(workload, impls=[impl], store=replace(workload.store, name=store))
    system, provider = SYSTEMS[workload.system], PROVIDERS[workload.system]
    [contender] = contenders_of(workload, provider)
    with Supervisor() as supervisor:
        deployer = LocalDeployer(workload.system, provider, workload.store, supervisor, Affinity())
        deployer.locate([contender], print)
        deployer.restore_from(Snapshots(supervisor))
        started = time.monotonic()
        prepared = system.prepare(workload, supervisor.scratch)
        generated = time.monotonic()
        snapshot = deployer.snapshot_of(contender, prepared.dataset_file, _quiet)
        print(f"{name}, {impl} on {store}: {prepared.facts.get('Graph') or prepared.facts['Dataset']}")
        print(f"generated in {generated - started:.1f} s")
        ways = {"seeded": None}
        if snapshot is not None:
            size_bytes = sum(path.stat().st_size for path in snapshot.folder.rglob("*"))
            print(f"snapshot of {size_bytes / 1e6:,.0f} MB taken in {time.monotonic() - generated:.1f} s")
            ways["restored"] = snapshot
        found = {way: [] for way in ways}
        for repeat in range(repeats):
            prepared = system.prepare(workload, supervisor.scratch, repeat)
            for way in list(ways)[:: -1 if repeat % 2 else 1]:
                started, dataset = time.monotonic(), (prepared.dataset_file, prepared.present_ms)
                with deployer.running(contender, dataset, _quiet, snapshot=ways[way]) as target:
                    found[way].append((time.monotonic() - started, _memory_bytes(target), target.stored_bytes()))
    for way, samples in found.items():
        ready_s, memory, stored = map(statistics.median, zip(*samples, strict=True))
        print(f"{way} and serving in {ready_s:.1f} s: {memory / 1e6:,.0f} MB of memory, {stored / 1e6:,.1f} MB stored")
    print(f"the harness's peak memory was {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


def _memory_bytes(target) -> int:
    return sum(cost.peak_memory_bytes for cost in ResourceMeter(target.children).costs())


def _quiet(_: str) -> None:
    pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", default="feed/23k")
    parser.add_argument("--impl", default="push")
    parser.add_argument("--store", default="redis")
    parser.add_argument("--repeats", type=int, default=1)
    given = parser.parse_args()
    main(given.workload, given.impl, given.store, given.repeats)
