import os
import socket
import time
from typing import Annotated

import typer

from fanbench.cli import fleet_flags
from fanbench.runner.fleet.agent import Agent
from fanbench.systems.registry import SYSTEMS

EXAMPLE = "fanbench worker --master 10.0.0.5"

_RETRY_S = 1.0


def command(
    master: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where `run`, `load` or `replay` listens with --workers.")
    ] = fleet_flags.LOOPBACK,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="In reports. Default: host and process id.")] = None,
    once: Annotated[bool, typer.Option("--once", help="End after one run.")] = False,
) -> None:
    """Send this machine's share of a master's load, run after run, until Ctrl-C."""
    host, port = fleet_flags.address("--master", master)
    name = name or f"{socket.gethostname()}/{os.getpid()}"
    agent = Agent(
        name, host, port, {system.driver for system in SYSTEMS.values()}, lambda text: print(text, flush=True)
    )
    while True:
        print(f"{name} is waiting for a master at {host}:{port}", flush=True)
        if not agent.serve_one_master():
            time.sleep(_RETRY_S)
        elif once:
            return
