"""Services that the user runs. fanbench only sends them requests."""

import os
import ssl
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from fanbench.core.errors import ServiceError
from fanbench.core.history import describe_status
from fanbench.core.summary import EXTERNAL, Note, Profile
from fanbench.core.system import PreparedWorkload
from fanbench.core.workload import Contender
from fanbench.load.client import Client
from fanbench.load.fetcher import send_all
from fanbench.load.setup import after_setup
from fanbench.load.target import Target
from fanbench.machine.affinity import Affinity
from fanbench.machine.processes import Supervisor
from fanbench.runner.deploy.command import ServeCommand
from fanbench.runner.drive.drain import DrainCheck, EmptyBacklog, UnchangedAnswers, read_stats
from fanbench.runner.protocols import RunningTarget, Show, TrialSpec

IMPL = "target"

_CONNECT_TIMEOUT_S = 10.0
_SEEDING_TIMEOUT_S = 30.0
_SEEDING_AT_ONCE = 8
_RESET_TIMEOUT_S = 600.0
_READY_TIMEOUT_S = 60.0


@dataclass(frozen=True)
class ExternalTargets:
    targets: Sequence[Target] = ()
    reset: str | None = None
    """A shell command that empties the targets."""
    serve: ServeCommand | None = None
    """In place of targets: how to start one for each trial."""

    def contenders(self) -> dict[str, tuple[Contender, Target | ServeCommand]]:
        if self.serve is not None:
            return {IMPL: (Contender(IMPL, IMPL, EXTERNAL, {}), self.serve)}
        labels = [IMPL if len(self.targets) == 1 else f"{IMPL} {at + 1}" for at in range(len(self.targets))]
        return {
            label: (Contender(label, IMPL, EXTERNAL, {"url": target.url}), target)
            for label, target in zip(labels, self.targets, strict=True)
        }

    def notes(self, prepared: PreparedWorkload) -> list[Note]:
        if not self.targets or prepared.api_seeder is None:
            return []
        texts = ["A target's CPU and memory are not measured, and fanbench's settings do not apply to it."]
        if self.reset is None:
            texts.append(
                "Without --reset, each trial adds its own dataset and writes to what the target already holds."
            )
        return [Note(text) for text in texts]


def profile_of(target: Target | ServeCommand) -> Profile:
    return Profile(idea=f"Your service at {target.url}." if isinstance(target, Target) else "Your service.")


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
        cause = os.strerror(error.errno) if isinstance(error, ConnectionError) and error.errno else error.strerror
        advice = "check the URL and that the service is up"
        raise ServiceError(f"cannot connect to {target.url}: {cause or error}; {advice}") from None


@dataclass(frozen=True)
class ExternalDeployer:
    service: Target | ServeCommand
    reset: str | None
    supervisor: Supervisor
    affinity: Affinity

    @contextmanager
    def start(self, spec: TrialSpec, show: Show) -> Iterator[tuple[RunningTarget, PreparedWorkload]]:
        if isinstance(self.service, Target):
            yield self._seeded(RunningTarget(self.service), spec, show)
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
        with closing(Client(address, _SEEDING_TIMEOUT_S)) as client:
            _wait_until_ready(client, address, _READY_TIMEOUT_S if self.reset or target.children else 1)
            show("seeding through its API")
            send = partial(send_all, address, at_once=_SEEDING_AT_ONCE, timeout_s=_SEEDING_TIMEOUT_S)
            prepared = prepared.api_seeder.seeded(prepared, send, is_empty=self.reset is not None)
            assert prepared.checker is not None
            check: DrainCheck = EmptyBacklog(lambda: stats.backlog if (stats := read_stats(client)) else None)
            if read_stats(client) is None:
                check = UnchangedAnswers(prepared.checker, client, load.quiet_s)
            deadline = time.monotonic() + max(load.drain_s, _READY_TIMEOUT_S)
            while check.drained_at() is None:
                if time.monotonic() > deadline:
                    raise ServiceError(f"{address.url} had not worked off its seeding in time; raise load.drain")
                time.sleep(check.gap_s)
            return replace(target, stats_before=read_stats(client)), prepared


def _run_hook(command: str, target: Target) -> None:
    # Not one of our children: a hook that restarts the service must be able to leave it running.
    try:
        status = subprocess.run(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            env=os.environ | {"FANBENCH_TARGET": f"http{'s' * target.tls}://{target.authority}{target.prefix}"},
            timeout=_RESET_TIMEOUT_S,
            check=False,
        ).returncode
    except subprocess.TimeoutExpired:
        raise ServiceError(f"the --reset command did not end within {_RESET_TIMEOUT_S:g} s") from None
    if status:
        raise ServiceError(f"the --reset command ended with status {status}")


def _wait_until_ready(client: Client, target: Target, timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    while (status := client.get("/healthz")[0]) != 200:
        if time.monotonic() > deadline:
            raise ServiceError(f"{target.url}/healthz must answer 200, and gave: {describe_status(status)}")
        time.sleep(0.1)
