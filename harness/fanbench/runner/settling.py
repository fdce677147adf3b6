"""Tells when a service has finished its background work."""

import time
from collections.abc import Callable
from typing import Protocol

import msgspec

from fanbench.load.client import Client
from fanbench.model.deployment import Stats
from fanbench.model.system import Checker


def read_stats(client: Client) -> Stats | None:
    status, body = client.get("/v1/stats")
    try:
        return msgspec.json.decode(body, type=Stats) if status == 200 else None
    except (ValueError, RecursionError):
        return None


class Settling(Protocol):
    gap_s: float
    """How long to leave between two looks."""

    def settled_at(self) -> float | None:
        """Look once. Returns the monotonic time from which it has been settled, if it is."""


class EmptyBacklog:
    gap_s = 0.025

    def __init__(self, backlog: Callable[[], int | None]) -> None:
        self._backlog = backlog

    def settled_at(self) -> float | None:
        return time.monotonic() if self._backlog() == 0 else None


class StillAnswers:
    """For a service that reports no backlog: it has settled when its answers have stopped changing."""

    gap_s = 0.25

    def __init__(self, checker: Checker, client: Client, quiet_s: float) -> None:
        self._checker = checker
        self._client = client
        self._quiet_s = quiet_s
        self._state: object = None
        self._changed_at = 0.0

    def settled_at(self) -> float | None:
        looked_at = time.monotonic()
        state = self._checker.state(self._client.get)
        if state != self._state:
            self._state, self._changed_at = state, time.monotonic()
        return self._changed_at if looked_at - self._changed_at >= self._quiet_s else None
