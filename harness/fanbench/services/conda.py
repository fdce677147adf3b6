"""Fetches a program from conda-forge into the user's cache. Needs neither root nor conda."""

import asyncio
import os
import re
import shutil
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from fanbench.model.errors import ServiceError
from fanbench.services.processes import Nursery

_FETCH_TIMEOUT_S = 300
_MARKER = ".fanbench-installed"


def cache_folder() -> Path:
    return Path(os.environ.get("FANBENCH_CACHE") or user_cache_path("fanbench")).absolute()


def _prefix(spec: str) -> Path:
    return cache_folder() / re.sub(r"[^\w.]+", "-", spec).strip("-.")


def cached(spec: str) -> Path | None:
    """The folder of the package's programs, if it was fetched before."""
    return _prefix(spec) / "bin" if os.path.exists(_prefix(spec) / _MARKER) else None  # noqa: PTH110


def fetch(spec: str, nursery: Nursery) -> Path:
    if os.environ.get("FANBENCH_OFFLINE"):
        raise ServiceError("FANBENCH_OFFLINE forbids fetching it")
    prefix = _prefix(spec)
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock", timeout=_FETCH_TIMEOUT_S):
            if cached(spec) is None:
                # Packages are tied to the path they are installed at, so there is no staging folder.
                shutil.rmtree(prefix, ignore_errors=True)
                # The installer can crash as it exits, so it has a process of its own and the marker decides.
                with nursery.start("download", [sys.executable, "-P", "-m", __name__, spec]) as child:
                    child.wait_until(lambda: cached(spec) is not None, _FETCH_TIMEOUT_S)
    except OSError as error:
        raise ServiceError(f"the cache folder {prefix.parent} cannot be used: {error}") from None
    return prefix / "bin"


async def _install(spec: str) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    downloads = cache_folder() / "downloads"
    gateway = Gateway(cache_dir=downloads / "index")
    records = await solve(["conda-forge"], [spec], gateway=gateway, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=_prefix(spec), cache_dir=downloads / "packages", show_progress=False)
    (_prefix(spec) / _MARKER).touch()


if __name__ == "__main__":
    try:
        asyncio.run(_install(sys.argv[1]))
    except Exception as failure:
        sys.exit(" ".join(str(failure).split()))
