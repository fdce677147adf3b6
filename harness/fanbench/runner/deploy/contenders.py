"""The contenders of a run: those that fanbench starts, and the user's own services."""

from collections.abc import Callable

from msgspec.structs import replace

from fanbench.core.errors import InputError
from fanbench.core.footprint import DatasetSize, Footprint
from fanbench.core.summary import Note, Profile
from fanbench.core.system import PreparedWorkload
from fanbench.core.workload import Contender, Workload
from fanbench.generator.target import Target
from fanbench.inputs.machine_size import SHARDS, describe_size, usable_cores
from fanbench.machine.affinity import Affinity
from fanbench.machine.processes import Supervisor
from fanbench.runner.config import RunConfig
from fanbench.runner.deploy.external import IMPL, ExternalDeployer, profile_of
from fanbench.runner.deploy.local import STORE, LocalDeployer
from fanbench.runner.deploy.selection import contenders_of
from fanbench.runner.drive.faults import check_overlaps, check_processes
from fanbench.runner.protocols import Deployer

SIZED = "Sized to the machine"


class Contenders:
    def __init__(self, workload: Workload, config: RunConfig, supervisor: Supervisor, affinity: Affinity) -> None:
        provider, external = config.provider, config.external
        self.workload, self._provider, self._external = workload, provider, external
        self._supervisor, self._affinity = supervisor, affinity
        self._theirs = external.contenders()
        self._ours = list(config.contenders)
        self._local = None
        self.deployers: list[tuple[Contender, Deployer]] = []
        if provider is not None:
            self._ours = self._ours or contenders_of(workload, provider, [IMPL] if self._theirs else [])
            address = Target(config.worker_config.host, 0) if config.worker_config else None
            self._local = LocalDeployer(
                workload.system, provider, workload.store, supervisor, affinity, address, SHARDS in workload.auto
            )
            self.deployers += [(contender, self._local) for contender in self._ours]
        mapping = None if external.routes is None else config.system.map_routes(workload, external.routes)
        for contender, service in self._theirs.values():
            self.deployers.append((contender, ExternalDeployer(service, external.reset, supervisor, affinity, mapping)))
        self.starts_any = bool(self._ours or external.serve)
        if config.worker_config and external.serve and not external.targets:
            raise InputError("with --workers, --serve needs a --target: an address of this machine that they can reach")
        if not self.deployers:
            raise InputError(
                f"the system {workload.system!r} has no implementations here; name a service with --target or --serve"
            )

    def locate(self, announce: Callable[[str], None]) -> dict[str, str]:
        """Make sure that every server can be had, and return the versions of ours."""
        self._external.check()
        versions = self._local.locate(self._ours, announce) if self._local and self._ours else {}
        if (self.workload.store.shards or 1) > 1 and SHARDS not in self.workload.auto and not self._ours:
            raise InputError("store.shards is for the servers that fanbench starts, and this run starts none")
        if self.workload.store.rtt_s and (self._theirs or not self._ours):
            raise InputError("store.rtt cannot come between a service of your own and its store; leave one of them out")
        if self.workload.faults:
            self._check_faults()
        return versions

    def try_out(self, prepared: PreparedWorkload) -> None:
        """What is wrong with a service must not be found only after the trials of the contenders before it."""
        if prepared.api_seeder is None:
            for command in self._external.serve[0 if self._ours else 1 :]:
                with command.running(self._supervisor, self._affinity):
                    pass
        elif len(self.deployers) > 1 or self._external.routes:
            for _, deployer in self.deployers:
                if isinstance(deployer, ExternalDeployer):
                    deployer.try_out(prepared.api_seeder, self.workload.load)

    def footprints(self, size: DatasetSize) -> list[tuple[str, Footprint]]:
        """Returns the room that each contender of ours takes on this machine, with its name."""
        if self._provider is None or self._local is None:
            return []
        self._local.place_urls(self._ours)
        found = []
        for each in self._ours:
            parts = self._provider.footprints(each, size)
            here = [part for name, part in parts.items() if not self._local.is_own(name)]
            total = Footprint(sum(part.memory_bytes for part in here), sum(part.disk_bytes for part in here))
            found.append((f"{each.impl} on {each.store}", total))
        return found

    def _check_faults(self) -> None:
        if self._local is None or self._theirs:
            raise InputError(
                "faults are injected into processes that fanbench starts, so a service of your own cannot take part"
            )
        ours: set[str] = set()
        theirs: set[str] = set()
        for contender in self._ours:
            embedded = self._local.embedded_roles(contender)
            ours.update(self._local.roles_of(contender), embedded)
            servers = self._local.servers_of([contender])
            check_overlaps(self.workload.faults, next(iter(servers), ""), embedded)
            for number, server in enumerate(servers):
                (theirs if self._local.is_own(server) else ours).update([server] if number else [server, STORE])
        check_processes(self.workload.faults, ours, theirs)

    def facts(self) -> dict[str, str]:
        local, facts = self._local, {}
        if self.workload.auto:
            unsharded = {each.store: not local.can_shard(each) for each in self._ours} if local else {}
            facts[SIZED] = describe_size(self.workload, usable_cores(), unsharded)
        if SHARDS not in self.workload.auto and (shards := self.workload.store.shards or 1) > 1:
            facts["Shards"] = f"{shards} Redis servers, with the users divided among them by id"
        if local is not None:
            servers = local.servers_of(self._ours)
            facts["Durability"] = ". ".join(f"{server}: {local.durability_of(server)}" for server in servers)
        return {name: text for name, text in facts.items() if text}

    def notes(self, prepared: PreparedWorkload) -> list[Note]:
        notes = self._external.notes(prepared)
        servers = self._local.servers_of(self._ours) if self._local else []
        if self._local and any(map(self._local.is_own, servers)):
            text = "A server is your own: its CPU and memory are left out, and its other users show in the figures."
            notes.append(Note(text, "warning"))
        return notes

    def profiles(self, prepared: PreparedWorkload) -> dict[str, Profile]:
        profiles = {}
        if self._provider is not None and self._local is not None and prepared.dataset_file is not None:
            for each in self._ours:
                is_partial = any(map(self._local.is_own, self._local.servers_of([each])))
                profile = self._provider.profile(each, prepared.dataset_file)
                profiles[each.label] = replace(profile, cost_is_partial=is_partial)
        if self._theirs and prepared.api_seeder is not None:
            prepared.api_seeder.check_size()
        return profiles | {label: profile_of(target) for label, (_, target) in self._theirs.items()}
