"""Fetches a program from conda-forge into the user's cache. Needs neither root nor conda."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import site_cache_path, user_cache_path

from fanbench.model.errors import ServiceError, ServiceMissing
from fanbench.services.processes import Nursery

_FETCH_TIMEOUT_S = 300
_MARKER = ".fanbench-installed"


def cache_folder() -> Path:
    return Path(os.environ.get("FANBENCH_CACHE") or user_cache_path("fanbench")).absolute()


def shared_cache_folder() -> Path:
    """For a program that root runs as another user, who cannot look into root's home."""
    return cache_folder() if os.environ.get("FANBENCH_CACHE") else site_cache_path("fanbench")


def _prefix(spec: str, cache: Path | None) -> Path:
    return (cache or cache_folder()) / re.sub(r"[^\w.]+", "-", spec).strip("-.")


def cached(spec: str, cache: Path | None = None) -> Path | None:
    """The folder of the package's programs, if it was fetched before."""
    prefix = _prefix(spec, cache)
    return prefix / "bin" if os.path.exists(prefix / _MARKER) else None  # noqa: PTH110


def fetch(spec: str, nursery: Nursery, cache: Path | None = None) -> Path:
    if os.environ.get("FANBENCH_OFFLINE"):
        raise ServiceError("FANBENCH_OFFLINE forbids fetching it")
    prefix = _prefix(spec, cache)
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock", timeout=_FETCH_TIMEOUT_S):
            if cached(spec, cache) is None:
                # Packages are tied to the path they are installed at, so there is no staging folder.
                shutil.rmtree(prefix, ignore_errors=True)
                # The installer can crash as it exits, so it has a process of its own and the marker decides.
                with nursery.start("download", [sys.executable, "-P", "-m", __name__, spec, str(prefix)]) as child:
                    child.wait_until(lambda: cached(spec, cache) is not None, _FETCH_TIMEOUT_S)
    except OSError as error:
        raise ServiceError(f"the cache folder {prefix.parent} cannot be used: {error}") from None
    return prefix / "bin"


@dataclass(frozen=True)
class Package:
    title: str
    spec: str
    sought: str
    """What was looked for first: 'redis-server (6.2 or later)'."""
    example_url: str

    def find(self, program: str, is_usable: Callable[[str], bool]) -> str | None:
        """The one on PATH, or else the one that was fetched before."""
        if (on_path := shutil.which(program)) and is_usable(on_path):
            return on_path
        return str(folder / program) if (folder := cached(self.spec)) else None

    def programs(self, nursery: Nursery, announce: Callable[[str], None], cache: Path | None = None) -> Path:
        if (folder := cached(self.spec, cache)) is not None:
            return folder
        announce(f"Fetching {self.title} from conda-forge into {cache or cache_folder()}")
        try:
            return fetch(self.spec, nursery, cache)
        except ServiceError as error:
            raise ServiceMissing(
                f"no {self.sought} is on PATH, and fetching one failed: {error}. Install {self.title}, "
                f"name a server with --set store.url={self.example_url}, or use --store memory"
            ) from None


async def _install(spec: str, prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    downloads = prefix.parent / "downloads"
    gateway = Gateway(cache_dir=downloads / "index")
    records = await solve(["conda-forge"], [spec], gateway=gateway, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, cache_dir=downloads / "packages", show_progress=False)
    (prefix / _MARKER).touch()


if __name__ == "__main__":
    try:
        asyncio.run(_install(sys.argv[1], Path(sys.argv[2])))
    except Exception as failure:
        sys.exit(" ".join(str(failure).split()))
