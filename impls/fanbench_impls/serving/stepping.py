"""Serves one step at a time, so that the same requests always cause the same work.

Nothing runs in the background. A periodic task runs before the request by whose virtual time it is due, and the work
that a request causes is done before its reply.
"""

from dataclasses import dataclass
from random import Random, SystemRandom

from fanbench.core.deployment import CLOCK_HEADER, CLOCK_PATH
from fanbench_impls.serving.clock import Clock, VirtualClock
from fanbench_impls.serving.http import Reply, Request, Routes
from fanbench_impls.serving.scheduler import BackgroundTask

# A store reclaims space by the wall clock, which may run ahead of the virtual one. This outlasts any trial.
RECLAIM_GRACE_S = 30 * 86_400


def random_for(clock: Clock) -> Random:
    # Seed 0 made the dataset's codes.
    return Random(1) if isinstance(clock, VirtualClock) else SystemRandom()


@dataclass
class _Periodic:
    task: BackgroundTask
    every_ms: int
    due_ms: int


class SteppedScheduler:
    def __init__(self, clock: VirtualClock) -> None:
        self._clock = clock
        self._periodic: list[_Periodic] = []
        self._after_each: list[BackgroundTask] = []

    def every(self, every_s: float, task: BackgroundTask) -> None:
        every_ms = round(every_s * 1000)
        self._periodic.append(_Periodic(task, every_ms, self._clock() + every_ms))

    def after_each(self, finish: BackgroundTask) -> None:
        self._after_each.append(finish)

    def around(self, routes: Routes) -> Routes:
        async def step(request: Request) -> Reply:
            if (now_ms := request.headers.get(CLOCK_HEADER)) is None:
                return await routes(request)
            await self._advance_to(int(now_ms))
            if request.path == CLOCK_PATH:
                return 204, [], b""
            try:
                return await routes(request)
            finally:
                for finish in self._after_each:
                    await finish()

        return step

    async def _advance_to(self, now_ms: int) -> None:
        while (first := min(self._periodic, key=lambda each: each.due_ms, default=None)) and first.due_ms <= now_ms:
            self._clock.now_ms = first.due_ms
            first.due_ms += first.every_ms
            await first.task()
        self._clock.now_ms = now_ms
