"""Starts PostgreSQL and its replica. They refuse to run as root, so root runs them as the user nobody."""

import os
import pwd
import secrets
import shutil
import signal
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from fanbench.core.errors import ServiceError
from fanbench.machine.ports import free_port
from fanbench.machine.processes import Child, Supervisor
from fanbench.servers import conda
from fanbench.servers.cache import shared_cache_folder
from fanbench.servers.environment import server_environment
from fanbench.servers.server import Setup, dotted, version_in

_PACKAGE = conda.Package(
    "PostgreSQL", "postgresql>=16,<19", "postgres", "13 or later", "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
)
_OLDEST = (13,)
_START_TIMEOUT_S = 120
_NOBODY = 65_534
_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    # A socket's path may have only 107 bytes.
    "unix_socket_directories": "",
    "max_connections": "500",
    "shared_buffers": "512MB",
    # In its own folder, so that nothing is left behind even after kill -9.
    "dynamic_shared_memory_type": "mmap",
    # The checkpoint that seeding would set off belongs to no trial.
    "max_wal_size": "8GB",
    "jit": "off",
    "lc_messages": "C",
}
_INITDB = [
    "initdb",
    "--username=fanbench",
    "--auth=scram-sha-256",
    "--pwfile=password",
    "--encoding=UTF8",
    "--locale=C",
]
# A short log keeps the snapshot small.
_RECORDING = {"wal_level": "minimal", "max_wal_senders": "0", "min_wal_size": "32MB", "max_wal_size": "32MB"}
# A snapshot ends with a checkpoint, after which the first change to each page would log all of it. Seeding has none.
_RESTORED = {"full_page_writes": "off"}


def _version(folder: Path) -> tuple[int, ...]:
    return version_in([str(folder / "postgres"), "--version"], rb"\(PostgreSQL\) (\d+(?:\.\d+)?)")


def _is_open_to_all(folder: Path) -> bool:
    folder = folder.resolve()
    return all(each.stat().st_mode & stat.S_IXOTH for each in (folder, *folder.parents))


def _installed() -> list[Path]:
    """Returns the folders of usable installations. Debian keeps the server's programs off PATH."""
    on_path = [Path(found).resolve().parent for found in [shutil.which("postgres")] if found]
    folders = on_path + sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return [folder for folder in folders if (folder / "initdb").exists() and _version(folder) >= _OLDEST]


class Postgres:
    schemes: tuple[str, ...] = ("postgresql", "postgres")
    can_restore = True

    def __init__(self) -> None:
        self._programs = Path()
        self._is_root = os.geteuid() == 0
        self._cache = shared_cache_folder() if self._is_root else None

    def _available(self) -> Path | None:
        usable = (folder for folder in _installed() if not self._is_root or _is_open_to_all(folder))
        return next(usable, None) or conda.cached(_PACKAGE.spec, self._cache)

    def find(self) -> str | None:
        return dotted(_version(folder)) if (folder := self._available()) else None

    def locate(self, supervisor: Supervisor, announce: Callable[[str], None]) -> str:
        self._programs = self._available() or _PACKAGE.programs(supervisor, announce, self._cache)
        if self._is_root and not _is_open_to_all(self._programs):
            raise ServiceError(
                f"PostgreSQL cannot run as root, and other users cannot reach {self._programs}; "
                "set FANBENCH_CACHE to a folder that they can read"
            )
        return dotted(_version(self._programs))

    def start(self, setup: Setup) -> tuple[list[Child], str]:
        # Without a password, anyone on the machine could have it run programs as its user.
        return self._start(setup, "postgres", self._new_folder(setup, secrets.token_hex(16)), _INITDB, {})

    @contextmanager
    def recording(self, setup: Setup, into: Path) -> Iterator[str]:
        folder = self._new_folder(setup, secrets.token_hex(16))
        [child], url = self._start(setup, "postgres", folder, _INITDB, _RECORDING)
        yield url
        # This is the orderly shutdown, which writes every page to its file.
        os.kill(child.pid, signal.SIGINT)
        child.wait_until(lambda: child.exit_status == 0, _START_TIMEOUT_S)
        for name in ("data", "password"):
            shutil.move(folder / name, into)

    def restore(self, setup: Setup, saved: Path) -> tuple[list[Child], str]:
        folder = self._new_folder(setup, (saved / "password").read_text())
        try:
            shutil.copytree(saved / "data", folder / "data")
        except OSError:
            raise ServiceError(f"PostgreSQL's snapshot could not be copied to {folder}; is the disk full?") from None
        if self._is_root:
            owner = _unprivileged_ids()
            for path in folder.rglob("*"):
                os.chown(path, *owner)
        return self._start(setup, "postgres", folder, [], _RESTORED)

    def durability(self, durable: bool) -> str:
        if durable:
            return "fsync on, so a commit is on disk before it is acknowledged"
        return "fsync off, so a commit outlives a kill and not a power cut"

    def _start(
        self, setup: Setup, role: str, folder: Path, initializer: list[str], settings: dict[str, str]
    ) -> tuple[list[Child], str]:
        """`initializer` is the program that makes the data folder, with its flags, unless that folder is there."""
        password = (folder / "password").read_text()
        environment = server_environment() | {"PGPASSWORD": password}
        set_affinity = setup.before_exec
        ids = _unprivileged_ids() if self._is_root else None

        def prepare() -> None:
            if set_affinity is not None:
                set_affinity()
            if ids is not None:
                os.setgroups([])
                os.setgid(ids[1])
                os.setuid(ids[0])

        setup = replace(setup, before_exec=prepare)
        if initializer:
            command = [str(self._programs / initializer[0]), "-D", "data", "--no-sync", *initializer[1:]]
            initializing = setup.start(initializer[0], command, folder, environment)
            initializing.wait_until(lambda: initializing.exit_status == 0, _START_TIMEOUT_S)

        port = free_port()
        settings = _SETTINGS | {"port": str(port), "fsync": "on" if setup.store.durable else "off"} | settings
        flags = [f"--{name}={value}" for name, value in settings.items()]
        child = setup.start(role, [str(self._programs / "postgres"), "-D", "data", *flags], folder, environment)
        # SIGQUIT ends it at once, and lets it take its backends and its shared memory with it.
        child.forks, child.stop_signal = True, signal.SIGQUIT
        child.becomes_ready(lambda: "database system is ready to accept" in child.output(), _START_TIMEOUT_S)
        return [child], f"{self.schemes[0]}://fanbench:{password}@127.0.0.1:{port}/postgres?sslmode=disable"

    def _new_folder(self, setup: Setup, password: str) -> Path:
        """Makes a folder beside the scratch folder, since that one is closed to other users."""
        parent = setup.supervisor.scratch.parent
        if self._is_root and not _is_open_to_all(parent):
            parent = Path("/tmp")
        folder = Path(tempfile.mkdtemp(prefix="fanbench-postgres-", dir=parent))
        setup.supervisor.remove_at_end(folder)
        setup.stack.callback(shutil.rmtree, folder, ignore_errors=True)
        (folder / "password").write_text(password)
        if self._is_root:
            for path in (folder / "password", folder):
                os.chown(path, *_unprivileged_ids())
        return folder


class PostgresReplica(Postgres):
    """Streams from the server that was started before it."""

    schemes: tuple[str, ...] = ("postgresql+replica",)
    can_restore = False

    def start(self, setup: Setup) -> tuple[list[Child], str]:
        if "postgres" not in setup.urls:
            raise ServiceError(
                "fanbench starts no replica of a server of your own; "
                f"name one with --set store.url={self.schemes[0]}://USER:PASSWORD@HOST:PORT/DATABASE"
            )
        primary = urlsplit(setup.urls["postgres"])
        source = ["--host=127.0.0.1", f"--port={primary.port}", "--username=fanbench", "--checkpoint=fast"]
        # The slot keeps the log of the seeding until the replica has read it.
        copy = ["pg_basebackup", *source, "--write-recovery-conf", "--create-slot", "--slot=replica"]
        settings = {
            "hot_standby_feedback": "on",
            "recovery_min_apply_delay": f"{round(setup.store.replica_delay_s * 1000)}ms",
            "wal_retrieve_retry_interval": "500ms",
        }
        return self._start(setup, "postgres-replica", self._new_folder(setup, primary.password or ""), copy, settings)

    def durability(self, durable: bool) -> str:
        return "asynchronous, so no commit waits for it"


def _unprivileged_ids() -> tuple[int, int]:
    try:
        account = pwd.getpwnam("nobody")
    except KeyError:
        return _NOBODY, _NOBODY
    return account.pw_uid, account.pw_gid
