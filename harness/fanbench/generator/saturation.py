"""Decides how many connections a pool with no set size may have. It does no I/O and reads no clock.

A slow server that keeps up needs rate x service time of them (Little's law), however many that is. At a saturated
server each further one only lengthens the queue, until every request times out and the goodput is lost. So the pool
grows freely until more requests in flight bring longer service times and no more replies. It is then held, and a
little more and a little less are tried in turn, until the server keeps up again.
"""

import math
from itertools import cycle
from typing import NamedTuple

from fanbench.core.units import NS_PER_MS, NS_PER_S

# Enough to keep a fast server busy. A smaller pool is held only if its queue would come near the timeout.
USUAL_CONNECTIONS = 256
_LEAST_CONNECTIONS = 4
_CONNECTIONS_WITHOUT_REPLIES = 1_024
_QUEUE_SHARE_OF_TIMEOUT = 0.2
_ROUND_NS, _ROUND_REPLIES = 50 * NS_PER_MS, 20
# Each size that is tried opens or closes connections, which a saturated server pays for.
_HELD_ROUND_NS = 250 * NS_PER_MS
# A step in concurrency, and how much of it must show in throughput or service time to count as following it.
_STEP, _FOLLOWS = 1.25, 1.12
_STEPS_TO_DECIDE = 2
# Under heavy overload, replies come in waves that no short round can judge. It is judged over steps of this size.
_LONG_STEP = 1.5


class Totals(NamedTuple):
    """Counts since the start, and the state at `now_ns`."""

    now_ns: int
    replies: int = 0
    service_ns: int = 0
    """The sum of the replies' service times."""
    timeouts: int = 0
    in_flight: int = 0
    waiting: int = 0

    @property
    def offered(self) -> int:
        return self.replies + self.timeouts + self.in_flight + self.waiting


class _Round(NamedTuple):
    replies_per_ns: float
    service_ns: float
    in_flight: int


class PoolLimit:
    def __init__(self, ceiling: int, mean_per_s: float, timeout_ns: int, now_ns: int) -> None:
        """`ceiling` is what the machine has room for."""
        self._ceiling, self._timeout_ns = ceiling, timeout_ns
        self._mean_per_ns = mean_per_s / NS_PER_S
        self._began = self._last = self._timeouts_from = Totals(now_ns)
        self._latest: _Round | None = None
        self._quickest_ns = math.inf
        self._quiet_since_ns = now_ns
        self._growth: list[_Round] = []
        """Successive steps up in concurrency that brought no more replies."""
        self._last_step: _Round | None = None
        self._step_slowed_replies = False
        self._long_step_began = self._began
        self._long_steps: list[_Round] = []
        """Successive long steps in which most requests got no reply, or waited for a connection."""
        self._held: int | None = None
        self._factors = cycle([_STEP, 1 / _STEP])
        self._factor = 1.0
        self._has_tried_least = False
        self._held_per_ns = 0.0
        self._stable_at_ns = 0.0
        self._at_ceiling: list[Totals] = []
        self.most = ceiling
        self.needs_more_room = False
        """Whether the ceiling is holding back a server that shows no sign of saturation."""

    @property
    def replies_have_slowed(self) -> bool:
        return self._latest is not None and self._latest.service_ns > 2 * self._quickest_ns

    @property
    def queued_replies_per_ns(self) -> float:
        """The rate of replies if the last step up made them slower, which suggests a queue in the server, or else 0."""
        is_queueing = self._step_slowed_replies and self._held is None
        return self._latest.replies_per_ns if is_queueing and self._latest else 0

    def update(self, totals: Totals) -> None:
        last, self._last = self._last, totals
        if totals.replies > last.replies or not totals.in_flight:
            self._quiet_since_ns = totals.now_ns
        if totals.now_ns < self._stable_at_ns:
            self._began = totals
        elif (measured := self._end_round(totals)) is not None:
            if self._held is None:
                self._note_step(measured)
                self._check_growth(measured)
            elif totals.waiting:
                self._try_sizes(self._held, measured)
            else:
                self._release()
        if self._held is None:
            self._check_overload(totals)
        if totals.now_ns - self._timeouts_from.now_ns > self._timeout_ns / 2:
            self._check_timeouts(totals)
        self.most = self._ceiling if self._held is None else min(self._ceiling, round(self._held * self._factor))
        if totals.now_ns - self._quiet_since_ns > self._timeout_ns:
            self.most = min(self.most, _CONNECTIONS_WITHOUT_REPLIES)
        self._check_ceiling(totals)

    def _end_round(self, totals: Totals) -> _Round | None:
        began = self._began
        lasted_ns, replies = totals.now_ns - began.now_ns, totals.replies - began.replies
        if not replies or lasted_ns < _ROUND_NS or (replies < _ROUND_REPLIES and lasted_ns < self._timeout_ns / 8):
            return None
        service_ns = (totals.service_ns - began.service_ns) / replies
        if self._held is not None:
            # Replies to a full pool come in waves, so their rate is taken over a whole service time.
            if lasted_ns < max(service_ns, min(_HELD_ROUND_NS, self._timeout_ns / 8)):
                return None
            if totals.timeouts == began.timeouts:
                self._began = totals
                return _Round(min(self.most, totals.in_flight) / max(1, service_ns), service_ns, totals.in_flight)
        self._began = totals
        # Where some requests are slow and the rest overtake them, the replies are too quick for so many in flight.
        sent_per_ns = (replies + totals.in_flight - began.in_flight) / lasted_ns
        self._latest = _Round(replies / lasted_ns, service_ns, totals.in_flight)
        self._quickest_ns = min(self._quickest_ns, service_ns)
        if self._held is None and service_ns * sent_per_ns < 0.6 * (began.in_flight + totals.in_flight) / 2:
            self._growth = []
            return None
        return self._latest

    def _note_step(self, now: _Round) -> None:
        before = self._last_step
        if before is None or now.in_flight < before.in_flight / _STEP:
            self._last_step, self._step_slowed_replies = now, False
        elif now.in_flight >= before.in_flight * _STEP:
            is_slower = now.service_ns >= _FOLLOWS * before.service_ns
            self._last_step, self._step_slowed_replies = now, is_slower and now.in_flight > USUAL_CONNECTIONS

    def _check_growth(self, now: _Round) -> None:
        before = self._growth[-1].in_flight if self._growth else math.inf
        if now.in_flight < before / _FOLLOWS:
            self._growth = [now]
        # In a small pool, a step must also be more than chance makes of Poisson arrivals.
        elif now.in_flight >= max(before * _STEP, before + 3 * math.sqrt(before)):
            # Far fewer replies may be a server that thrashes, or only the gap when all requests begin to take longer.
            is_flat = 0.6 < now.replies_per_ns / max(each.replies_per_ns for each in self._growth) <= _FOLLOWS
            is_falling = now.replies_per_ns <= self._growth[-1].replies_per_ns and before > USUAL_CONNECTIONS
            if not (is_flat or is_falling) or now.service_ns < _FOLLOWS * self._growth[-1].service_ns:
                self._growth = []
            self._growth.append(now)
            is_urgent = is_flat and now.in_flight > 2 * now.replies_per_ns * self._timeout_ns / 3
            steps = 1 if is_urgent else _STEPS_TO_DECIDE
            if len(self._growth) > steps and now.in_flight > self._harmless(now):
                self._hold(self._growth[0], now)

    def _check_overload(self, totals: Totals) -> None:
        began = self._long_step_began
        replies, added = totals.replies - began.replies, totals.in_flight - began.in_flight
        # Connections are opened at a measured pace, so the excess may be waiting for one and not be in flight.
        is_queued = totals.waiting > totals.in_flight
        if totals.in_flight < USUAL_CONNECTIONS / 2 or (replies > max(added, began.in_flight) and not is_queued):
            self._long_step_began, self._long_steps = totals, []
            return
        if replies < _ROUND_REPLIES or totals.in_flight < began.in_flight * _LONG_STEP:
            return
        lasted_ns, service_ns = totals.now_ns - began.now_ns, (totals.service_ns - began.service_ns) / replies
        self._long_step_began = totals
        # As in `_end_round`, replies that are too quick for so many in flight have overtaken slow requests.
        have_overtaken = service_ns * (replies + added) / lasted_ns < 0.3 * (began.in_flight + totals.in_flight)
        if have_overtaken or (replies > added and not is_queued):
            self._long_steps = []
            return
        self._long_steps = [*self._long_steps[-2:], last := _Round(replies / lasted_ns, service_ns, totals.in_flight)]
        earlier = self._long_steps[:-1]
        if len(earlier) == _STEPS_TO_DECIDE and all(
            last.replies_per_ns <= each.replies_per_ns * _STEP and service_ns >= each.service_ns * _STEP
            for each in earlier
        ):
            self._hold(earlier[0], last)

    def _check_timeouts(self, totals: Totals) -> None:
        """A server goes on working at requests that have timed out, and must be sent fewer to get past them."""
        before, self._timeouts_from, latest = self._timeouts_from, totals, self._latest
        if totals.timeouts - before.timeouts <= 2 * (totals.replies - before.replies):
            return
        if self._held is not None:
            if totals.in_flight <= self.most:
                self._held, self._factor = max(_LEAST_CONNECTIONS, self._held * 2 // 3), 1
        elif latest is not None and latest.service_ns > max(self._timeout_ns / 2, _STEP * self._quickest_ns):
            # Replies slowed before they stopped. A server that was paused gives no such warning.
            self._hold(latest, latest)

    def _harmless(self, measured: _Round) -> int:
        by_timeout = int(measured.replies_per_ns * self._timeout_ns * _QUEUE_SHARE_OF_TIMEOUT)
        return max(_LEAST_CONNECTIONS, min(USUAL_CONNECTIONS, by_timeout))

    def _hold(self, first: _Round, last: _Round) -> None:
        """Holds the pool at the concurrency beyond which there were no more replies."""
        longest_ns = max(self._timeout_ns * _QUEUE_SHARE_OF_TIMEOUT, self._quickest_ns * _STEP)
        service_ns = min(first.service_ns * _STEP, longest_ns)
        self._held = max(self._harmless(last), round(first.replies_per_ns * service_ns))
        self._factor, self._has_tried_least = 1, False
        self._stable_at_ns = self._last.now_ns + 2 * last.service_ns

    def _try_sizes(self, held: int, now: _Round) -> None:
        if self._factor == 1:
            self._held_per_ns = now.replies_per_ns
            self._factor = self._next_factor(held, now)
        elif self._factor > 1 and now.replies_per_ns > math.sqrt(self._factor) * self._held_per_ns:
            self._held, self._held_per_ns, self._factor = self.most, now.replies_per_ns, min(2, self._factor * _STEP)
        elif self._factor < 1 and now.replies_per_ns * _FOLLOWS > self._held_per_ns:
            # Shrinking goes on at once, since each needless connection costs a saturated server some throughput.
            held = self._held = self.most
            self._held_per_ns, self._factor = max(self._held_per_ns, now.replies_per_ns), 1 / _STEP
        else:
            self._factor = 1
        if self._factor < 1 and round(held * self._factor) < self._harmless(now):
            self._factor = 1
        self._stable_at_ns = self._last.now_ns + 1.5 * now.service_ns

    def _next_factor(self, held: int, now: _Round) -> float:
        """The first size to be tried is the one that the quickest replies would need, since small steps take long."""
        if not self._has_tried_least:
            self._has_tried_least = True
            least = max(self._harmless(now), now.replies_per_ns * self._quickest_ns * _STEP)
            if least * _STEP < held:
                return least / held
        return next(self._factors)

    def _release(self) -> None:
        self._held, self._latest, self._growth, self._factor = None, None, [], 1
        self._long_step_began, self._long_steps = self._last, []

    def _check_ceiling(self, totals: Totals) -> None:
        """A stall fills the pool too, so only the requests after those that filled it show whether it is too small."""
        marks = self._at_ceiling
        if self.most < self._ceiling or (marks and totals.timeouts > marks[0].timeouts):
            marks.clear()
        elif not marks:
            if totals.waiting and totals.in_flight >= self._ceiling:
                marks.append(totals)
        elif len(marks) == 1:
            if totals.replies - marks[0].replies >= self._ceiling:
                marks.append(totals)
        elif (replies := totals.replies - marks[1].replies) >= max(1, min(marks[1].waiting, self._ceiling)):
            recent_per_ns = (marks[1].offered - marks[0].offered) / (marks[1].now_ns - marks[0].now_ns)
            needed = max(recent_per_ns, self._mean_per_ns) * (totals.service_ns - marks[1].service_ns) / replies
            self.needs_more_room |= needed > self._ceiling
            marks.clear()
