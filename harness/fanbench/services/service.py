"""A server that a store needs."""

from collections.abc import Callable
from typing import Protocol

from fanbench.services.processes import Child, Nursery


class Service(Protocol):
    schemes: tuple[str, ...]
    """Of the URLs by which a user names their own server."""

    def locate(self, nursery: Nursery, announce: Callable[[str], None]) -> str:
        """Find or fetch the program, and return its version."""

    def start(self, nursery: Nursery, before_exec: Callable[[], None] | None) -> tuple[Child, str]:
        """A fresh, empty server on a free loopback port, and its URL."""
