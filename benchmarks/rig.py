"""What the benchmarks share: two pinned cores, nginx, wrk, k6 and fanbench itself."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fanbench.generator.client import Client
from fanbench.generator.target import Target
from fanbench.machine.ports import free_port
from fanbench.machine.processes import Supervisor
from fanbench.runner.provenance import this_machine
from fanbench.servers import conda

CLIENT_CORE, SERVER_CORE = sorted(os.sched_getaffinity(0))[:2]
CONNECTIONS = 64
PAGE_BYTES = 3_400
"""The size of a feed's first page, and of nginx's reply at /page."""

_NGINX_CONF = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{
  access_log off; keepalive_requests 1000000000;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{
    listen 127.0.0.1:{port} backlog=4096;
    location / {{ return 200 "ok"; }}
    location /page {{ return 200 "{page}"; }}
    location = /orders {{ return 201 '{{"order": {{"id": "$connection-$connection_requests", "state": "new"}}}}'; }}
    location /orders/ {{ return 200 '{{"state": "paid", "link": "/receipts/$connection_requests-$connection"}}'; }}
    location ~ ^/receipts/(.+) {{ return 200 '{{"text": "receipt $1"}}'; }}
  }}
}}
"""


def program(name: str, package: str) -> str:
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or sys.exit(f"{name} is missing; on Debian: apt install {package}")


def on_core(core: int) -> Callable[[], None]:
    return lambda: os.sched_setaffinity(0, [core])


def output_of(command: Sequence[object], core: int | None, allowed: Sequence[int] = (0,)) -> str:
    pin = None if core is None else on_core(core)
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, preexec_fn=pin, timeout=3600)
    if done.returncode not in allowed:
        sys.exit(f"{command[0]} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def wait_for(child: Any, port: int) -> None:
    client = Client(Target("127.0.0.1", port), 1)
    child.wait_until(lambda: client.get("/")[0] == 200, 30)
    client.close()


@contextmanager
def nginx(supervisor: Supervisor) -> Iterator[str]:
    port, conf = free_port(), supervisor.new_path("nginx.conf")
    conf.write_text(_NGINX_CONF.format(folder=supervisor.scratch, port=port, page="x" * PAGE_BYTES))
    command = [program("nginx", "nginx-light"), "-e", "stderr", "-c", str(conf)]
    with supervisor.start("nginx", command, on_core(SERVER_CORE)) as child:
        wait_for(child, port)
        yield f"http://127.0.0.1:{port}/"


def wrk(url: str, seconds: int, *flags: object) -> float:
    command = [program("wrk", "wrk"), "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", *flags, url]
    output = output_of(command, CLIENT_CORE)
    if "Non-2xx" in output or "Socket errors" in output:
        sys.exit(f"wrk met errors:\n{output}")
    return float(re.findall(r"Requests/sec:\s+([\d.]+)", output)[0])


def k6_program(supervisor: Supervisor) -> Path:
    return (conda.cached("k6") or conda.fetch("k6", supervisor)) / "k6"


def k6(supervisor: Supervisor, script: str, seconds: int) -> float:
    """Runs a closed loop, which is how k6 reaches its highest rate."""
    path, summary = supervisor.new_path("k6.js"), supervisor.new_path("k6.json")
    path.write_text(script)
    flags = ["--quiet", "--no-usage-report", "--address", "", "--vus", CONNECTIONS, "--duration", f"{seconds}s"]
    output_of([k6_program(supervisor), "run", *flags, "--summary-export", summary, path], CLIENT_CORE)
    metrics = json.loads(summary.read_text())["metrics"]
    if metrics.get("checks", {}).get("fails"):
        sys.exit("k6's checks failed")
    return float(metrics["http_reqs"]["rate"] * (1 - metrics["http_req_failed"]["value"]))


def fanbench(
    supervisor: Supervisor, *arguments: object, core: int | None = CLIENT_CORE, python: str = sys.executable
) -> dict[str, Any]:
    """The summary of a run, which may be invalid."""
    out = supervisor.new_path("run")
    output = output_of([python, "-m", "fanbench", *arguments, "--json", "--out", out], core, allowed=(0, 3))
    shutil.rmtree(out)
    return dict(json.loads(output))


def interleaved(measures: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Every figure of each, with every other round in reverse order."""
    figures: dict[str, list[float]] = {name: [] for name in measures}
    for number in range(rounds):
        for name in reversed(measures) if number % 2 else measures:
            figures[name].append(measures[name]())
    return figures


def print_rates(rates: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """Returns the median of each."""
    for name, each in rates.items():
        print(f"{name:<28}{statistics.median(each):>9,.0f}/s   ({min(each):,.0f} to {max(each):,.0f})", flush=True)
    return {name: statistics.median(each) for name, each in rates.items()}


def interleaved_rates(measures: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    return print_rates(interleaved(measures, rounds))


def print_machine() -> None:
    machine = this_machine()
    print(f"{machine.cores} x {machine.cpu}, {machine.os}, Python {sys.version.split()[0]}", flush=True)
