"""Runs a script inside the generator. Journeys arrive on schedule, and each step is due when the one before is done."""

import heapq
from collections.abc import Callable
from itertools import count
from time import monotonic_ns

from fanbench.core.history import PASSED, NoStatus, is_ok
from fanbench.core.script import Script
from fanbench.generator.batches import Batch
from fanbench.generator.checks import describe_reply
from fanbench.generator.connection import MAX_KEPT_REPLY_BYTES, Connection, Reply
from fanbench.generator.steps import Flows, JourneyState
from fanbench.generator.target import Target
from fanbench.generator.timer import new_timer

# After this many sends the loop reads replies, which would otherwise be timed late.
_SENDS_PER_ITERATION = 32


class _Running:
    __slots__ = ("next_index", "state")

    def __init__(self, state: JourneyState, next_index: int) -> None:
        self.state, self.next_index = state, next_index


def _interrupt(batch: Batch, index: int, due_ns: int) -> None:
    batch.status[index], batch.noticed_ns[index], batch.done_ns[index] = int(NoStatus.interrupted), due_ns, due_ns
    batch.unfinished -= 1


class Journeys:
    def __init__(self, script: Script, target: Target, own_hosts: bool, send: Callable[[Batch, int], None]) -> None:
        """`send` is called for each later step when it falls due."""
        self._flows, self._send = Flows(script, target, own_hosts), send
        self._timer = new_timer(self._wake)
        self._serials = count()
        self._has_stopped = False
        self.thinking: list[tuple[int, int, Batch, int]] = []
        """A heap of the steps whose think time has not ended, by due time."""
        self.examples: dict[str, str] = {}

    @property
    def errors(self) -> list[str]:
        """Says what failed through no fault of the server's."""
        steps = (step for flow in self._flows.steps for step in flow if step.check.gave_up)
        return [f"in the step {step.name!r}, {step.check.gave_up}" for step in steps]

    def prepare(self, connection: Connection, batch: Batch, index: int) -> bytes:
        if (running := batch.special[index]) is None:
            running = _Running(self._flows.begin(batch.requests[index]), batch.second_steps[index])
            batch.special[index] = running
        state: JourneyState = running.state
        step = state.steps[state.at]
        if step.closes:
            connection.reusable = False
        if step.is_head:
            connection.expect_no_body()
        elif step.check.reads_reply or step is not state.steps[-1]:
            connection.keep_reply(MAX_KEPT_REPLY_BYTES if step.check.reads_body else 0)
        request = batch.requests[index] = state.request()
        return request

    def note_reply(self, batch: Batch, index: int, reply: Reply) -> None:
        running, request = batch.special.pop(index), batch.requests[index]
        batch.requests[index] = b""
        if reply.status < 0:
            return
        state: JourneyState = running.state
        if (cause := state.take_reply(request, reply)) != PASSED:
            if cause is not None:
                cause = batch.checks[index] = f"{state.steps[state.at].name}: {cause}"
                if cause not in self.examples:
                    self.examples[cause] = describe_reply(reply)
            return
        if not is_ok(reply.status):
            batch.checks[index] = PASSED
        if state.at < len(state.steps):
            self._schedule(batch, running, batch.done_ns[index], state.steps[state.at].think_ns)

    def stop(self) -> None:
        """No further step is sent."""
        self._has_stopped = True
        for due_ns, _, batch, index in self.thinking:
            _interrupt(batch, index, due_ns)
        self.thinking.clear()

    def close(self) -> None:
        self._timer.close()

    def _schedule(self, batch: Batch, running: _Running, done_ns: int, think_ns: int) -> None:
        index, running.next_index = running.next_index, running.next_index + 1
        batch.special[index] = running
        batch.due_ns[index] = due_ns = done_ns + think_ns
        batch.unfinished += 1
        if self._has_stopped:
            return _interrupt(batch, index, due_ns)
        if not think_ns:
            return self._send(batch, index)
        if not self.thinking or due_ns < self.thinking[0][0]:
            self._timer.at(due_ns)
        return heapq.heappush(self.thinking, (due_ns, next(self._serials), batch, index))

    def _wake(self) -> None:
        thinking = self.thinking
        for _ in range(_SENDS_PER_ITERATION):
            if not thinking:
                return self._timer.cancel()
            if thinking[0][0] > monotonic_ns():
                return self._timer.at(thinking[0][0])
            _, _, batch, index = heapq.heappop(thinking)
            self._send(batch, index)
        return self._timer.soon()
