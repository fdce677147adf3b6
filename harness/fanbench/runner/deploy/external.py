"""The user's own services: those that are running, and those that fanbench starts from a command."""

import os
import ssl
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace

import msgspec

from fanbench.core.errors import ServiceError
from fanbench.core.routes import RouteMap, RoutesFile
from fanbench.core.summary import EXTERNAL, Note, Profile
from fanbench.core.system import ApiSeeder, PreparedWorkload
from fanbench.core.workload import Contender, Load
from fanbench.generator.client import Client
from fanbench.generator.setup import after_setup
from fanbench.generator.target import Target
from fanbench.machine.affinity import Affinity
from fanbench.machine.processes import Supervisor
from fanbench.machine.usage import ResourceMeter
from fanbench.machine.watched import WatchedProcess
from fanbench.runner.deploy.command import ServeCommand, address_of
from fanbench.runner.deploy.seeding import ServiceApi, ready_api
from fanbench.runner.protocols import RunningTarget, Show, TrialSpec

IMPL = "target"

_CONNECT_TIMEOUT_S = 10.0
_RESET_TIMEOUT_S = 600.0
# What versions of OpenSSL make of a reply in plain text.
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")


@dataclass(frozen=True)
class WatchedTarget:
    target: Target
    process: WatchedProcess

    def check(self) -> bool:
        """Returns whether the process is known to be the one that listens."""
        return self.process.check_serves(address_of(self.target))


Service = Target | WatchedTarget | ServeCommand


@dataclass(frozen=True)
class ExternalTargets:
    targets: Sequence[Target] = ()
    reset: str | None = None
    """A shell command that empties the targets."""
    serve: Sequence[ServeCommand] = ()
    """How to start each service for each trial. There is one for each target, or there are no targets."""
    watched: Sequence[WatchedProcess] = ()
    """The process behind each target, or none at all."""
    routes: RoutesFile | None = None
    """It applies to every service."""

    @property
    def are_measured(self) -> bool:
        return bool(self.serve or self.watched)

    def services(self) -> Sequence[Service]:
        return self.serve or list(map(WatchedTarget, self.targets, self.watched)) or self.targets

    def contenders(self) -> dict[str, tuple[Contender, Service]]:
        services, found = self.services(), {}
        for at, service in enumerate(services):
            label = IMPL if len(services) == 1 else f"{IMPL} {at + 1}"
            settings = {"url": self.targets[at].url} if self.targets else {}
            found[label] = Contender(label, IMPL, EXTERNAL, settings), service
        return found

    def check(self) -> None:
        """Finds what it can before the first trial."""
        for service in self.services():
            if isinstance(service, ServeCommand):
                service.check_unused()
            elif isinstance(service, WatchedTarget):
                service.check()
                check_reachable(service.target)
            # A reset hook may be what starts the service.
            elif self.reset is None:
                check_reachable(service)

    def notes(self, prepared: PreparedWorkload) -> list[Note]:
        notes = [
            Note(
                f"fanbench cannot see whether the process of --pid is the one behind {each.target.url}, since it "
                "belongs to another user or is in a container. The CPU and memory are that process's either way.",
                "warning",
            )
            for each in self.services()
            if isinstance(each, WatchedTarget) and not each.check()
        ]
        if prepared.api_seeder is None or not self.services():
            return notes
        text = "A target's CPU and memory are not measured, and fanbench's settings do not apply to it."
        if self.are_measured:
            text = (
                "A target's CPU and memory are those of its process and that one's children, without any database "
                "that runs apart from them. fanbench's settings do not apply to it."
            )
        notes.append(Note(text))
        if self.routes is not None:
            text = f"{self.routes.name} maps the contract onto a target's routes. Its replies and statuses are recorded"
            notes.append(Note(f"{text} as the contract's."))
        if self.reset is None and not self.serve:
            notes.append(
                Note("Without --reset, each trial adds its own dataset and writes to what the target already holds.")
            )
        return notes


def profile_of(service: Service) -> Profile:
    target = service if isinstance(service, Target) else service.target
    return Profile(idea=f"Your service at {target.url}." if target else "Your service.")


def check_reachable(target: Target) -> None:
    """Sends nothing, and closes at once: some servers can do nothing else while a connection is silent."""
    try:
        Client(target, _CONNECT_TIMEOUT_S).check_connection()
    except ssl.SSLCertVerificationError as error:
        raise ServiceError(
            f"the certificate of {target.url} is not trusted: {error.verify_message}; "
            "name its authority's file in SSL_CERT_FILE, or use --insecure"
        ) from None
    except OSError as error:
        if isinstance(error, ssl.SSLError) and getattr(error, "reason", None) in _NOT_TLS:
            raise ServiceError(f"{target.url} did not answer with TLS; use http://, or check the port") from None
        cause = os.strerror(error.errno) if isinstance(error, ConnectionError) and error.errno else error.strerror
        advice = "check the URL and that the service is up"
        raise ServiceError(f"cannot connect to {target.url}: {cause or error}; {advice}") from None


@dataclass(frozen=True)
class ExternalDeployer:
    service: Service
    reset: str | None
    supervisor: Supervisor
    affinity: Affinity
    mapping: RouteMap | None = None

    @contextmanager
    def start(self, spec: TrialSpec, show: Show) -> Iterator[tuple[RunningTarget, PreparedWorkload]]:
        if isinstance(self.service, Target):
            yield self._seeded(RunningTarget(self.service), spec, show)
        elif isinstance(self.service, WatchedTarget):
            process = self.service.process
            self.service.check()
            seeded = self._seeded(RunningTarget(self.service.target, [process]), spec, show)
            # The reset hook may have replaced it.
            is_confirmed, meter = self.service.check(), ResourceMeter([process])
            yield seeded
            if not is_confirmed and process.exit_status is None and not meter.costs()[0].cpu_s:
                raise ServiceError(
                    f"--pid {process.pid} used no CPU in a whole trial, so it is not behind its --target"
                )
        else:
            show("starting")
            with self.service.running(self.supervisor, self.affinity) as (child, address):
                yield self._seeded(RunningTarget(address, [child]), spec, show)

    def _seeded(self, target: RunningTarget, spec: TrialSpec, show: Show) -> tuple[RunningTarget, PreparedWorkload]:
        address, prepared, load = target.address, spec.prepared, spec.workload.load
        if self.reset is not None:
            show("resetting")
            _run_hook(self.reset, address)
        if (script := prepared.trace.script) is not None and script.setup:
            show("setting up")
            trace = msgspec.structs.replace(prepared.trace, script=after_setup(script, address, load.timeout_s))
            return target, replace(prepared, trace=trace)
        if prepared.api_seeder is None:
            return target, prepared
        with self._api(target, load) as api:
            show("seeding through its API")
            prepared, stats = api.seeded(prepared, load, is_empty=self.reset is not None)
            return replace(target, stats_before=stats), prepared

    def try_out(self, seeder: ApiSeeder, load: Load) -> None:
        """Finds what is wrong with the service or its routes, before any contender has spent time on a trial."""
        with ExitStack() as stack:
            if isinstance(self.service, ServeCommand):
                child, address = stack.enter_context(self.service.running(self.supervisor, self.affinity))
                target = RunningTarget(address, [child])
            else:
                target = RunningTarget(self.service if isinstance(self.service, Target) else self.service.target)
            # It may be what starts the service.
            if self.reset is not None:
                _run_hook(self.reset, target.address)
            stack.enter_context(self._api(target, load)).try_out(seeder)

    def _api(self, target: RunningTarget, load: Load) -> AbstractContextManager[ServiceApi]:
        return ready_api(target.address, self.mapping, load, may_be_starting=bool(self.reset or target.children))


def _run_hook(command: str, target: Target) -> None:
    # Not one of our children: a hook that restarts the service must be able to leave it running.
    try:
        status = subprocess.run(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            env=os.environ | {"FANBENCH_TARGET": target.direct_url},
            timeout=_RESET_TIMEOUT_S,
            check=False,
        ).returncode
    except subprocess.TimeoutExpired:
        raise ServiceError(f"the --reset command did not end within {_RESET_TIMEOUT_S:g} s") from None
    if status:
        raise ServiceError(f"the --reset command ended with status {status}")
