"""A PostgreSQL server of our own. It refuses to run as root, so root lends it to an account without rights."""

import os
import pwd
import secrets
import shutil
import signal
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path

from fanbench.model.errors import ServiceError
from fanbench.services import conda
from fanbench.services.processes import Child, Nursery, free_port
from fanbench.services.service import dotted, version_in

_PACKAGE = conda.Package(
    "PostgreSQL", "postgresql>=16,<19", "postgres (13 or later)", "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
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
    # Equal terms with the other servers, which do not wait for the disk either.
    "fsync": "off",
    # The checkpoint that seeding would set off belongs to no trial.
    "max_wal_size": "8GB",
    "jit": "off",
    "lc_messages": "C",
}


def _version(folder: Path) -> tuple[int, ...]:
    return version_in([str(folder / "postgres"), "--version"], rb"\(PostgreSQL\) (\d+(?:\.\d+)?)")


def _is_open_to_all(folder: Path) -> bool:
    folder = folder.resolve()
    return all(each.stat().st_mode & stat.S_IXOTH for each in (folder, *folder.parents))


def _installed() -> list[Path]:
    """Debian keeps the server's programs off PATH."""
    on_path = [Path(found).resolve().parent for found in [shutil.which("postgres")] if found]
    folders = on_path + sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return [folder for folder in folders if (folder / "initdb").exists() and _version(folder) >= _OLDEST]


class Postgres:
    schemes: tuple[str, ...] = ("postgresql", "postgres")

    def __init__(self) -> None:
        self._programs = Path()
        self._is_root = os.geteuid() == 0
        self._cache = conda.shared_cache_folder() if self._is_root else None

    def _at_hand(self) -> Path | None:
        usable = (folder for folder in _installed() if not self._is_root or _is_open_to_all(folder))
        return next(usable, None) or conda.cached(_PACKAGE.spec, self._cache)

    def find(self) -> str | None:
        return dotted(_version(folder)) if (folder := self._at_hand()) else None

    def locate(self, nursery: Nursery, announce: Callable[[str], None]) -> str:
        self._programs = self._at_hand() or _PACKAGE.programs(nursery, announce, self._cache)
        if self._is_root and not _is_open_to_all(self._programs):
            raise ServiceError(
                f"PostgreSQL cannot run as root, and other users cannot reach {self._programs}; "
                "set FANBENCH_CACHE to a folder that they can read"
            )
        return dotted(_version(self._programs))

    def start(self, nursery: Nursery, before_exec: Callable[[], None] | None) -> tuple[Child, str]:
        # Without a password, anyone on the machine could have it run programs as its user.
        password = secrets.token_hex(16)
        folder = self._new_folder(nursery, password)
        # PGPORT and its like are meant for the user's own server.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}

        def prepare() -> None:
            if before_exec is not None:
                before_exec()
            if self._is_root:
                user, group = _guest()
                os.setgroups([])
                os.setgid(group)
                os.setuid(user)

        login = ["--username=fanbench", "--auth=scram-sha-256", "--pwfile=password"]
        command = [str(self._programs / "initdb"), "-D", "data", *login, "--encoding=UTF8", "--locale=C", "--no-sync"]
        with nursery.start("initdb", command, prepare, folder, environment) as initdb:
            initdb.wait_until(lambda: initdb.exit_status == 0, _START_TIMEOUT_S)

        port = free_port()
        settings = [f"--{name}={value}" for name, value in _SETTINGS.items()]
        command = [str(self._programs / "postgres"), "-D", "data", "-p", str(port), *settings]
        child = nursery.start("postgres", command, prepare, folder, environment)
        # SIGQUIT ends it at once, and lets it take its backends and its shared memory with it.
        child.forks, child.stop_signal, child.leaves = True, signal.SIGQUIT, [folder]
        with child.stopped_on_failure():
            child.wait_until(lambda: b"ready to accept connections" in child.log.read_bytes(), _START_TIMEOUT_S)
        return child, f"postgresql://fanbench:{password}@127.0.0.1:{port}/postgres?sslmode=disable"

    def _new_folder(self, nursery: Nursery, password: str) -> Path:
        """Beside the scratch folder, which is closed to other users."""
        parent = nursery.scratch.parent
        if self._is_root and not _is_open_to_all(parent):
            parent = Path("/tmp")
        folder = Path(tempfile.mkdtemp(prefix="fanbench-postgres-", dir=parent))
        nursery.remove_at_end(folder)
        (folder / "password").write_text(password)
        if self._is_root:
            for path in (folder / "password", folder):
                os.chown(path, *_guest())
        return folder


def _guest() -> tuple[int, int]:
    try:
        account = pwd.getpwnam("nobody")
    except KeyError:
        return _NOBODY, _NOBODY
    return account.pw_uid, account.pw_gid
