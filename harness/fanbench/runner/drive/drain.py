"""Samples a service's backlog, and tells when its background work is done."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol

import msgspec

from fanbench.core.deployment import Stats
from fanbench.core.system import Checker
from fanbench.core.trace import Trace
from fanbench.core.units import NS_PER_S
from fanbench.core.workload import Event
from fanbench.generator.client import Client

_MOST_SAMPLES = 400
_REQUESTS_PER_SAMPLE = 50


def read_stats(client: Client) -> Stats | None:
    status, body = client.get("/v1/stats")
    try:
        return msgspec.json.decode(body, type=Stats) if status == 200 else None
    except (ValueError, RecursionError):
        return None


class BacklogSampler:
    def __init__(self, client: Client, now_s: Callable[[], float], trace: Trace, faults: Sequence[Event]) -> None:
        self._client, self._now_s, self._faults = client, now_s, faults
        self._duration_s, self._rows = trace.duration_ns / NS_PER_S, trace.rows
        self._last = (0.0, 0)
        self.samples: list[tuple[float, int]] = []
        self.progressed_at_s = 0.0

    def is_due(self) -> bool:
        """Samples thin out in a long trial, to keep the summary small, and in a slow one, to stay out of its costs."""
        now_s = self._now_s()
        gap_s = max(self._duration_s, now_s) / _MOST_SAMPLES
        if now_s < self._duration_s:
            gap_s = max(gap_s, _REQUESTS_PER_SAMPLE * self._duration_s / max(1, self._rows))
        # A recovery is timed by them.
        since_faults_s = (now_s - fault.at_s - fault.lasting_s for fault in self._faults)
        gap_s = min([gap_s, *(since_s / 10 for since_s in since_faults_s if since_s >= 0)])
        return not self.samples or now_s - self.samples[-1][0] >= gap_s

    def sample(self) -> int | None:
        if (stats := read_stats(self._client)) is None:
            return None
        now_s, (before_s, before) = self._now_s(), self._last
        # Under load a rise is only more work arriving. After it, any change is the service's own.
        if not stats.backlog or stats.backlog < before or (stats.backlog > before and before_s > self._duration_s):
            self.progressed_at_s = now_s
        self._last = (now_s, stats.backlog)
        if self.is_due() or not stats.backlog:
            self.samples.append((round(now_s, 3), stats.backlog))
        return stats.backlog


class DrainCheck(Protocol):
    gap_s: float
    """How long to leave between two polls."""

    def drained_at(self) -> float | None:
        """Polls once. Returns the monotonic time from which the service has been drained, if it is."""


class EmptyBacklog:
    gap_s = 0.025

    def __init__(self, backlog: Callable[[], int | None]) -> None:
        self._backlog = backlog

    def drained_at(self) -> float | None:
        return time.monotonic() if self._backlog() == 0 else None


class UnchangedAnswers:
    """For a service that reports no backlog: it has drained when its answers have stopped changing."""

    gap_s = 0.25

    def __init__(self, checker: Checker, client: Client, quiet_s: float) -> None:
        self._checker = checker
        self._client = client
        self._quiet_s = quiet_s
        self._state: object = None
        self._changed_at = 0.0

    def drained_at(self) -> float | None:
        polled_at = time.monotonic()
        state = self._checker.state(self._client.get)
        if state != self._state:
            self._state, self._changed_at = state, time.monotonic()
        return self._changed_at if polled_at - self._changed_at >= self._quiet_s else None
