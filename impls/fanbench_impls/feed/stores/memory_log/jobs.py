"""A replica's own queue of jobs. Its workers share the process with the requests, and give way to them."""

import asyncio
import itertools
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from time import monotonic

from fanbench_impls.feed.ports import Job
from fanbench_impls.feed.stores.jobs import wait_s
from fanbench_impls.feed.stores.memory_log.parts import SavedJobs, slices
from fanbench_impls.serving.worker import Claim

# Jobs run for half as long as they last waited for the event loop, within these bounds. A read therefore waits
# little for them, and a flood of reads cannot starve them.
_SHORTEST_TURN_S, _LONGEST_TURN_S = 0.001, 0.02
_CALLS = (".store_calls", ".round_trips")


@dataclass(slots=True)
class _Pending:
    job: Job
    operation: str
    weight: int


class LocalJobs:
    def __init__(self, lease_s: float) -> None:
        self.counts: Counter[str] = Counter()
        """The work of finished jobs that has not been added to the store's counts yet."""
        self.deliveries = 0
        self.overdue: set[bytes] = set()
        """Jobs that came while the replica was not counted in the backlog. It serves nothing until they are done."""
        self._lease_s = lease_s
        self._tickets = itertools.count()
        self._pending: dict[bytes, _Pending] = {}
        self._waiting: deque[bytes] = deque()
        self._held_until: dict[bytes, float] = {}
        self._idle: list[asyncio.Future[None]] = []
        self._alarm: asyncio.TimerHandle | None = None
        self._next_look = self._turn_ends = self._gave_way_at = 0.0

    def clear(self) -> None:
        self.deliveries = 0
        for each in (self.overdue, self._pending, self._waiting, self._held_until):
            each.clear()

    def put(self, job: Job, operation: str, weight: int = 1) -> bytes:
        ticket, weight = b"%d" % next(self._tickets), max(1, weight)
        self._pending[ticket] = _Pending(job, operation, weight)
        self._waiting.append(ticket)
        self.deliveries += weight
        self._wake_one()
        return ticket

    def mark_overdue(self) -> None:
        self.overdue.update(self._pending)

    async def take(self, most: int) -> list[Claim[Job]]:
        if not self._waiting:
            loop = asyncio.get_running_loop()
            self._idle.append(woken := loop.create_future())
            if self._alarm is None:
                self._alarm = loop.call_later(wait_s(self._lease_s), self._ring)
            await woken
        elif self._is_turn_over():
            await asyncio.sleep(0)
        now = monotonic()
        claims = []
        if now >= self._next_look:
            self._next_look = now + wait_s(self._lease_s)
            lapsed = [ticket for ticket, until in self._held_until.items() if until < now]
            claims = [self._claim(ticket, now, True) for ticket in lapsed[:most]]
        while self._waiting and len(claims) < most:
            claims.append(self._claim(self._waiting.popleft(), now, False))
        return claims

    async def progress(self, claim: Claim[Job], deliveries: int) -> None:
        if (pending := self._pending.get(claim.ticket)) is not None:
            made = min(deliveries, pending.weight - 1)
            pending.weight -= made
            self.deliveries -= made
            self._held_until[claim.ticket] = monotonic() + self._lease_s
        if self._is_turn_over():
            await asyncio.sleep(0)

    async def finish(self, claim: Claim[Job], then: Sequence[tuple[Job, int]], counts: Mapping[str, int]) -> None:
        for name, amount in counts.items():
            # A worker counts calls to its queue, and this one is reached without any.
            if not name.endswith(_CALLS):
                self.counts[name] += amount
        if (pending := self._pending.pop(claim.ticket, None)) is None:
            return
        del self._held_until[claim.ticket]
        self.deliveries -= pending.weight
        tickets = [self.put(job, claim.operation, weight) for job, weight in then]
        if claim.ticket in self.overdue:
            self.overdue.remove(claim.ticket)
            self.overdue.update(tickets)

    def _claim(self, ticket: bytes, now: float, is_again: bool) -> Claim[Job]:
        pending, self._held_until[ticket] = self._pending[ticket], now + self._lease_s
        return Claim(ticket, pending.job, pending.operation, is_again or ticket in self.overdue)

    def _wake_one(self) -> None:
        while self._idle:
            if not (woken := self._idle.pop()).done():
                return woken.set_result(None)
        return None

    def _ring(self) -> None:
        """An idle worker then looks for jobs whose lease has run out."""
        self._alarm = None
        self._wake_one()

    def _is_turn_over(self) -> bool:
        """All workers share one turn in each iteration of the event loop."""
        now = monotonic()
        if not self._turn_ends:
            waited_s, self._gave_way_at = now - self._gave_way_at if self._gave_way_at else 0, 0.0
            self._turn_ends = now + min(max(_SHORTEST_TURN_S, waited_s / 2), _LONGEST_TURN_S)
            asyncio.get_running_loop().call_soon(self._end_turn)
        if now < self._turn_ends:
            return False
        self._gave_way_at = now
        return True

    def _end_turn(self) -> None:
        self._turn_ends = 0.0
        if self._gave_way_at:
            # The workers that gave way run next, and may be done before any of them begins a turn.
            asyncio.get_running_loop().call_soon(self._forget_wait, self._gave_way_at)

    def _forget_wait(self, gave_way_at: float) -> None:
        if self._gave_way_at == gave_way_at:
            self._gave_way_at = 0.0

    def saved(self) -> Iterator[SavedJobs]:
        """A job that is under way is saved whole, since doing it twice is safe."""
        return map(SavedJobs, slices([(each.job, each.operation, each.weight) for each in self._pending.values()]))

    def load(self, part: SavedJobs) -> None:
        self.overdue.update(self.put(*job) for job in part.jobs)
