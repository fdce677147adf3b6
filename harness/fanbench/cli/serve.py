import time
from typing import Annotated

import typer

from fanbench.cli import options
from fanbench.cli.terminal import console
from fanbench.inputs.workloads import resolve_settings
from fanbench.load.target import Target
from fanbench.model.errors import InputError, ServiceError, unknown
from fanbench.model.workload import Store, Workload
from fanbench.runner.contenders import contenders_of
from fanbench.runner.hosting import Host
from fanbench.services.placement import Placement
from fanbench.services.processes import Nursery
from fanbench.systems.registry import SYSTEMS
from fanbench_impls.registry import PROVIDERS

EXAMPLE = "fanbench serve feed --impl hybrid --port 8000 --set celebrity_threshold=100"


def command(
    system: Annotated[str, typer.Argument(help="feed, shortener or pastebin.")],
    impl: Annotated[str, typer.Option(metavar="I", help="The implementation.")],
    store: Annotated[str | None, typer.Option(metavar="S", help="Default: the system's real store.")] = None,
    port: Annotated[int, typer.Option(metavar="P", min=0, max=65_535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="There is no log-in: keep it private.")] = "127.0.0.1",
    assignments: options.Assignments = None,
) -> None:
    """Run one implementation, empty, until Ctrl-C. Its data ends with it."""
    if system not in PROVIDERS:
        raise unknown("system", system, PROVIDERS)
    settings, servers = resolve_settings(SYSTEMS[system], assignments or ())
    chosen = Workload(
        system=system, impls=[impl], store=Store(store or SYSTEMS[system].default_store), settings=settings
    )
    contender, *others = contenders_of(chosen, PROVIDERS[system])
    if others:
        raise InputError("--store takes one store here")
    terminal = console(stderr=True)
    with Nursery() as nursery:
        hosting = Host(system, PROVIDERS[system], servers, nursery, Placement(niceness=0))
        hosting.locate([contender], terminal.print)
        with hosting.running(contender, None, lambda _: None, Target(host, port)) as hosted:
            print(
                f"{system} ({contender.impl} on {contender.store}) is at http://{hosted.target.authority}",
                flush=True,
            )
            serving = list(hosted.children)
            while True:
                time.sleep(0.2)
                for child in [child for child in serving if child.exit_status is not None]:
                    if child.role != "worker":
                        raise ServiceError(child.obituary())
                    # The others take over its jobs.
                    terminal.print(child.obituary(), soft_wrap=True)
                    serving.remove(child)
