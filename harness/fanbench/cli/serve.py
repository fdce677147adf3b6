import re
import time
from typing import Annotated, NoReturn

import typer
from rich.console import Console

from fanbench.cli import options
from fanbench.cli.strategies import system_for
from fanbench.cli.terminal import console
from fanbench.core.errors import InputError, ServiceError, unknown
from fanbench.core.own_strategies import failures_in
from fanbench.core.printable import printable
from fanbench.core.workload import Contender, Store, Workload
from fanbench.generator.target import Target
from fanbench.inputs.workloads import resolve_settings
from fanbench.machine.affinity import Affinity
from fanbench.machine.processes import Child, Supervisor
from fanbench.runner.deploy.local import API, LocalDeployer, Part
from fanbench.runner.deploy.selection import contenders_of
from fanbench.systems.registry import SYSTEMS
from fanbench_impls.registry import PROVIDERS

EXAMPLE = "fanbench serve feed --impl hybrid --port 8000 --set celebrity_threshold=100"


def command(
    system: Annotated[str, typer.Argument(help="feed, social, shortener, pastebin or crawler.")],
    impl: Annotated[str, typer.Option(metavar="I", help="The implementation, or FILE.py:CLASS for your own.")],
    store: Annotated[str | None, typer.Option(metavar="S", help="Default: the system's real store.")] = None,
    port: Annotated[int, typer.Option(metavar="P", min=0, max=65_535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="There is no log-in: keep it private.")] = "127.0.0.1",
    namespace: Annotated[
        str | None, typer.Option(metavar="NAME", help="Share data of this name on your own servers, and keep it.")
    ] = None,
    role: Annotated[
        str | None, typer.Option(metavar="api|worker", help="Run only these processes. Needs --namespace.")
    ] = None,
    assignments: options.Assignments = None,
) -> None:
    """Run one implementation until Ctrl-C. It starts empty and its data ends with it, unless it has a --namespace."""
    if system not in PROVIDERS:
        raise unknown("system", system, PROVIDERS)
    settings, servers = resolve_settings(system_for(system, [impl]), assignments or ())
    chosen = Workload(
        system=system, impls=[impl], store=Store(store or SYSTEMS[system].default_store), settings=settings
    )
    contender, *others = contenders_of(chosen, PROVIDERS[system])
    if others:
        raise InputError("--store takes one store here")
    terminal = console(stderr=True)
    with Supervisor() as supervisor:
        deployer = LocalDeployer(system, PROVIDERS[system], servers, supervisor, Affinity())
        deployer.place_urls([contender])
        part = _part(deployer, contender, namespace, role)
        deployer.locate([contender], terminal.print)
        what = f"{system} ({contender.impl} on {contender.store})"
        listens = role in (None, API)
        with deployer.running(
            contender, None, lambda _: None, Target(host, port) if listens else None, part=part
        ) as running:
            print(
                f"{what} is at http://{running.address.authority}" if listens else f"{what} has its {role} role here",
                flush=True,
            )
            _supervise(list(running.children), terminal, shows_failures=bool(contender.code))


def _part(deployer: LocalDeployer, contender: Contender, namespace: str | None, role: str | None) -> Part | None:
    if namespace is None:
        if role is not None:
            raise InputError("--role needs a --namespace, by which the other processes find the same data")
        return None
    # Short enough for a schema's and a keyspace's name.
    if not re.fullmatch(r"[a-z0-9]{1,32}", namespace):
        raise InputError("--namespace takes up to 32 small letters and digits")
    if not (servers := deployer.servers_of([contender])):
        raise InputError(f"the {contender.store} store lives in one process, and cannot be shared")
    if missing := [server for server in servers if not deployer.is_own(server)]:
        raise InputError(f"--namespace needs servers that outlive it; name your {missing[0]} with --set store.url=")
    if role is not None and role not in (roles := set(deployer.roles_of(contender))):
        raise unknown(f"role of {contender.impl}", role, roles)
    return Part(namespace, role)


def _supervise(serving: list[Child], terminal: Console, shows_failures: bool) -> NoReturn:
    shown: set[str] = set()
    sizes: dict[Child, int] = {}
    while True:
        time.sleep(0.2)
        for child in [child for child in serving if shows_failures and child.exit_status is None]:
            if sizes.get(child) != (size := child.log.stat().st_size):
                sizes[child], failures = size, dict.fromkeys(failures_in(child.output()))
                for failure in [each for each in failures if each not in shown]:
                    terminal.print(printable(failure), soft_wrap=True)
                shown.update(failures)
        for child in [child for child in serving if child.exit_status is not None]:
            serving.remove(child)
            if child.role != "worker" or not serving:
                raise ServiceError(child.exit_message())
            # The others take over its jobs.
            terminal.print(child.exit_message(), soft_wrap=True)
