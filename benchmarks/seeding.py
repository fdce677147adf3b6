"""Generates 100,000 users with 20M follows and three days of history, and seeds them into Redis.

python benchmarks/seeding.py [IMPL]
"""

import resource
import sys
import time

import psutil
from msgspec.structs import replace

from fanbench.core.workload import Store
from fanbench.inputs.workloads import resolve_workload
from fanbench.machine.affinity import Affinity
from fanbench.machine.processes import Supervisor
from fanbench.runner.deploy.local import LocalDeployer
from fanbench.runner.deploy.selection import contenders_of
from fanbench.systems.feed.api.seed import Seed
from fanbench.systems.registry import SYSTEMS
from fanbench_impls.registry import PROVIDERS


def main(impl: str = "push") -> None:
    workload = replace(resolve_workload("feed/23k", SYSTEMS), impls=[impl])
    [contender] = contenders_of(workload, PROVIDERS["feed"])
    with Supervisor() as supervisor:
        deployer = LocalDeployer("feed", PROVIDERS["feed"], Store(), supervisor, Affinity())
        deployer.locate([contender], print)
        started = time.monotonic()
        prepared = SYSTEMS["feed"].prepare(workload, supervisor.scratch)
        generated = time.monotonic()
        with deployer.running(contender, (prepared.dataset_file, prepared.present_ms), lambda _: None) as target:
            seeded = time.monotonic()
            servers_bytes = sum(psutil.Process(child.pid).memory_info().rss for child in target.children)
        harness_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        seed = Seed.load(prepared.dataset_file)
    depth = seed.follower_counts()[seed.post_authors].sum() / prepared.scale["users"]
    print(f"{prepared.facts['Graph']}; {depth:.0f} entries a feed on average")
    print(f"generated in {generated - started:.1f} s, seeded ({impl}) and serving in {seeded - generated:.1f} s")
    print(f"memory: harness peak {harness_bytes / 1e9:.2f} GB + servers {servers_bytes / 1e9:.2f} GB")


if __name__ == "__main__":
    main(*sys.argv[1:])
