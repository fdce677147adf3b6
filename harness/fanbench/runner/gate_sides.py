"""The two sides of a gate: two running services, or a git ref and the working tree."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path

import msgspec

from fanbench.core.errors import InputError
from fanbench.core.own_strategies import ClassInFile, class_in_file
from fanbench.core.routes import RoutesFile
from fanbench.generator.target import Target
from fanbench.machine.git import Repository
from fanbench.machine.processes import Supervisor
from fanbench.runner.config import RunConfig
from fanbench.runner.deploy.checkouts import CheckoutProvider, source_roots
from fanbench.runner.deploy.command import ServeCommand
from fanbench.runner.deploy.external import IMPL, ExternalTargets
from fanbench.servers.environment import as_client_of
from fanbench.servers.registry import SERVERS

SIDES = ("base", "new")
_OUR_PACKAGES = ("fanbench", "fanbench_impls")
_PROVIDER_PROCESS = ("-P", "-m", "fanbench_impls.serving.errands")


@dataclass(frozen=True)
class GateSides:
    base_ref: str | None
    """The git ref that the working tree is compared with. Without one, the sides are the two `targets`."""
    serve: str | None
    targets: Sequence[Target]
    reset: str | None
    routes: RoutesFile | None = None

    @property
    def are_external(self) -> bool:
        return bool(self.targets or self.serve)

    @property
    def names(self) -> list[str]:
        return [each.url for each in self.targets] if self.base_ref is None else [self.base_ref, "the working tree"]


def configs_of(
    sides: GateSides, config: RunConfig, supervisor: Supervisor, stack: ExitStack
) -> tuple[list[RunConfig], str | None]:
    """Returns the configurations of the base and the new code, and the base's commit if it has one."""
    if sides.base_ref is None:
        return [
            _for_external(config, ExternalTargets([target], sides.reset, routes=sides.routes))
            for target in sides.targets
        ], None
    repository = Repository()
    commit = repository.commit(sides.base_ref)
    checkouts = checkouts_in(supervisor)
    repository.check_out(commit, checkouts[0])
    # The working tree is copied too. Then neither side writes to it, and the two start alike.
    repository.copy_working_tree(checkouts[1])
    if not sides.serve:
        return _for_source(config, repository.top, checkouts, supervisor, stack), commit
    folders = [checkout / Path.cwd().relative_to(repository.top) for checkout in checkouts]
    if not folders[0].is_dir():
        raise InputError("--serve runs in the working directory, and the base has no such folder")
    commands = [ServeCommand(sides.serve, folder, is_gate_side=True) for folder in folders]
    services = [ExternalTargets(reset=sides.reset, serve=[command], routes=sides.routes) for command in commands]
    return [_for_external(config, service) for service in services], commit


def checkouts_in(supervisor: Supervisor) -> list[Path]:
    # The names have one length, since even the length of a path can move a timing.
    return [supervisor.scratch / "tree-a", supervisor.scratch / "tree-b"]


def _files_in_repository(impls: Sequence[str], top: Path, new: Path) -> dict[ClassInFile, Path]:
    """Returns the path from the top of each strategy's file, if it is among those of the new code."""
    places = [place for place in map(class_in_file, impls) if place and place.path.is_relative_to(top)]
    return {place: path for place in places if (new / (path := place.path.relative_to(top))).is_file()}


def _for_source(
    config: RunConfig, top: Path, checkouts: list[Path], supervisor: Supervisor, stack: ExitStack
) -> list[RunConfig]:
    system = config.workload.system
    if config.provider is None:
        raise InputError(f"the system {system!r} has no implementations here; say how to start yours with --serve")
    added = {
        point.name: point.module.partition(".")[0] for point in entry_points(group=f"fanbench.{system}_strategies")
    }
    used = [package for name, package in added.items() if name in config.workload.impls or not config.workload.impls]
    packages = list(dict.fromkeys([*_OUR_PACKAGES, *used]))
    schemes = {url.partition(":")[0].lower() for url in config.workload.store.urls}
    ours = [name for name, server in SERVERS.items() if schemes.isdisjoint(server().schemes)]
    files, providers = _files_in_repository(config.workload.impls, top.resolve(), checkouts[1]), []
    for side, checkout in zip(SIDES, checkouts, strict=True):
        if not (roots := source_roots(checkout, packages)) and not files:
            raise InputError(
                f"the {side} code has none of the packages under test ({', '.join(packages)}), so both sides would run "
                "the same code; say how to start your service with --serve, or name your strategy with --impl"
            )
        # Its process does the seeding, and keeps the environment that it starts with.
        with as_client_of(ours):
            providers.append(CheckoutProvider(side, roots, [*_PROVIDER_PROCESS, system], supervisor))
        stack.enter_context(providers[-1].process)
        providers[-1].copies = {str(place): f"{checkout / path}:{place.name}" for place, path in files.items()}
    CheckoutProvider.restore_if_all_can(providers)
    if config.workload.store.shards or "store.shards" in config.workload.sweep:
        CheckoutProvider.shard_if_all_can(providers)
    before, after = (provider.implementations() for provider in providers)
    asked = config.workload.impls or list(after)
    # An implementation that only the new code has cannot have regressed.
    new_files = [place for place, path in files.items() if not (checkouts[0] / path).is_file()]
    impls = [name for name in asked if (name in before or name not in after) and class_in_file(name) not in new_files]
    if not impls:
        raise InputError(f"the base does not have {', '.join(asked)}, so there is nothing to compare")
    workload = msgspec.structs.replace(config.workload, impls=impls)
    return [replace(config, workload=workload, provider=provider) for provider in providers]


def _for_external(config: RunConfig, external: ExternalTargets) -> RunConfig:
    return replace(config, workload=msgspec.structs.replace(config.workload, impls=[IMPL]), external=external)
