"""The hybrid feed, read-only, beside its HTTP server with a constant reply of the same size.

    python benchmarks/feed_server.py [SECONDS [ROUNDS]]

The server has one core. wrk and Redis share another. The dataset is that of feed/23k.
"""

import os
import statistics
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from fanbench.core.workload import Contender, Store
from fanbench.generator.client import Client
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.machine.affinity import Affinity
from fanbench.machine.idle_spinning import idle_spinners
from fanbench.machine.ports import free_port
from fanbench.machine.processes import Supervisor
from fanbench.runner.deploy.local import LocalDeployer
from fanbench.runner.drive.drain import read_stats
from fanbench.runner.protocols import RunningTarget
from fanbench.systems.registry import SYSTEMS
from fanbench_impls.registry import PROVIDERS
from rig import CLIENT_CORE, SERVER_CORE, interleaved_rates, on_core, print_machine, wait_for, wrk

# Every user is as likely to read as any other. The requests are made beforehand, to spare wrk's core.
_WRK_SCRIPT = """
local requests = {}
function init()
  for user = 1, %d do requests[user] = wrk.format("GET", "/v1/feed", {["X-User-Id"] = user}) end
end
function request() return requests[math.random(#requests)] end
"""
_CACHE_LIFE_S = 600.0


def pin(target: RunningTarget) -> None:
    for child in target.children:
        for thread in Path(f"/proc/{child.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), [SERVER_CORE if child.role == "api" else CLIENT_CORE])


def cache_counts(target: RunningTarget) -> tuple[int, int]:
    with closing(Client(target.address, 5)) as client:
        stats = read_stats(client)
    assert stats is not None
    return stats.work.get("page_hits", 0), stats.work.get("page_lookups", 0)


def main(seconds: int = 5, rounds: int = 3) -> None:
    print_machine()
    workload = resolve_workload(
        "feed/23k", SYSTEMS, Adjustments(["load.duration=0.1s", "load.warmup=0", "api_processes=1", "workers=2"])
    )
    with Supervisor() as supervisor, ExitStack() as stack:
        prepared = SYSTEMS["feed"].prepare(workload, supervisor.scratch)
        assert prepared.dataset_file is not None
        deployer = LocalDeployer("feed", PROVIDERS["feed"], Store(), supervisor, Affinity())
        feeds = {}
        for name, cache_s in (("hybrid", 0.0), ("hybrid, page cache", _CACHE_LIFE_S)):
            contender = Contender(name, "hybrid", "redis", workload.settings | {"page_cache": cache_s})
            deployer.locate([contender], print)
            feeds[name] = stack.enter_context(
                deployer.running(contender, (prepared.dataset_file, prepared.present_ms), str)
            )
            pin(feeds[name])
        users = int(prepared.scale["users"])
        with closing(Client(feeds["hybrid"].address, 5)) as client:
            pages = [client.get("/v1/feed", {"X-User-Id": str(user)})[1] for user in range(2, users, users // 500)]
        size, port = round(statistics.fmean(map(len, pages))), free_port()
        command = [sys.executable, str(Path(__file__).with_name("constant_reply.py")), str(port), str(size)]
        wait_for(stack.enter_context(supervisor.start("constant", command, on_core(SERVER_CORE))), port)
        script = supervisor.new_path("wrk.lua")
        script.write_text(_WRK_SCRIPT % users)
        stack.enter_context(idle_spinners((CLIENT_CORE, SERVER_CORE), supervisor))

        urls = {"constant reply": f"http://127.0.0.1:{port}"} | {name: each.address.url for name, each in feeds.items()}
        wrk(urls["hybrid"], seconds, "-s", script)
        wrk(urls["hybrid, page cache"], 6 * seconds, "-s", script)
        before = cache_counts(feeds["hybrid, page cache"])
        print(f"{prepared.facts['Graph']}; replies of {size:,} bytes on average")
        measures = {name: lambda url=url: wrk(url, seconds, "-s", script) for name, url in urls.items()}
        rates = interleaved_rates(measures, rounds)
        hits, lookups = (
            now - then for now, then in zip(cache_counts(feeds["hybrid, page cache"]), before, strict=True)
        )
        for name in feeds:
            print(f"{name}: {rates[name] / rates['constant reply']:.2f} x the constant reply")
        print(f"page cache hit ratio: {hits / lookups:.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
