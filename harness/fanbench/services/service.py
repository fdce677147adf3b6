"""A server that a store needs."""

import re
import subprocess
from collections.abc import Callable
from typing import Protocol

from fanbench.services.processes import Child, Nursery


class Service(Protocol):
    schemes: tuple[str, ...]
    """Of the URLs by which a user names their own server."""

    def find(self) -> str | None:
        """The program's version, if it is here without a download."""

    def locate(self, nursery: Nursery, announce: Callable[[str], None]) -> str:
        """Find or fetch the program, and return its version."""

    def start(self, nursery: Nursery, before_exec: Callable[[], None] | None) -> tuple[Child, str]:
        """A fresh, empty server on a free loopback port, and its URL."""


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def version_in(command: list[str], pattern: bytes) -> tuple[int, ...]:
    """The dotted number that the pattern captures in the command's output; empty if it cannot be run."""
    try:
        banner = subprocess.run(command, capture_output=True, timeout=10, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ()
    found = re.search(pattern, banner)
    return tuple(map(int, found[1].split(b"."))) if found else ()
