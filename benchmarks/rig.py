"""What the benchmarks share: two pinned cores, nginx, wrk and fanbench itself."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from fanbench.load.client import Client
from fanbench.load.target import Target
from fanbench.machine.ports import free_port
from fanbench.machine.processes import Supervisor
from fanbench.runner.provenance import this_machine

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
