"""The workers of one run, and the asking of them."""

import itertools
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self, TypeVar

import msgspec

from fanbench.model.errors import ServiceError
from fanbench.model.units import format_duration
from fanbench.runner.fleet.line import line_to_locust
from fanbench.runner.fleet.messages import PROTOCOL, Answer, Hello, Question
from fanbench.services.ports import free_port
from fanbench.services.processes import Nursery

T = TypeVar("T")

# For a worker whose relay is alive and which does not answer.
_PATIENCE_S = 15.0


@dataclass(frozen=True)
class Muster:
    workers: int
    host: str
    """The master listens here, and so does a service that we host."""
    port: int
    wait_s: float


@dataclass(eq=False)
class Member:
    peer: str
    name: str = ""
    lost: bool = False


class Fleet:
    def __init__(self, muster: Muster, nursery: Nursery) -> None:
        self._muster = muster
        self.nursery = nursery
        self.members: list[Member] = []
        self._roster: list[str] = []
        self._serials = itertools.count()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        host, port = self._muster.host, self._muster.port
        self._line = self._stack.enter_context(line_to_locust("master", host, free_port(host, port), self.nursery))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def gather(self, announce: Callable[[str], None]) -> list[str]:
        """Waits for them, and returns their names. Any beyond the number asked for stay idle."""
        muster = self._muster
        remedy = f"start `fanbench worker --master {muster.host}:{muster.port}` on each machine"
        announce(f"Waiting for {muster.workers} {'worker' if muster.workers == 1 else 'workers'}: {remedy}")
        deadline = time.monotonic() + muster.wait_s
        while len(self.members) < muster.workers:
            if time.monotonic() > deadline:
                came = f"{len(self.members)} of {muster.workers} workers came within {format_duration(muster.wait_s)}"
                raise ServiceError(f"{came}; {remedy}, and let other machines in with --listen")
            self._receive(0.1)
            known = {member.peer for member in self.members}
            for member in [Member(peer) for peer in self._roster if peer not in known][: muster.workers - len(known)]:
                for name, protocol in self.ask({member: Hello()}, tuple[str, int]).values():
                    if protocol != PROTOCOL:
                        raise ServiceError(
                            f"the worker {name} runs another version of fanbench; install this one there"
                        )
                    member.name = name
                    self.members.append(member)
        return [member.name for member in self.members]

    def ask_all(self, question: Question, shape: type[T], extra_s: float = 0) -> dict[Member, T]:
        return self.ask(dict.fromkeys(self.members, question), shape, extra_s)

    def ask(self, questions: Mapping[Member, Question], shape: type[T], extra_s: float = 0) -> dict[Member, T]:
        """Side by side. One that does not answer is lost, and is asked nothing more."""
        serial, answers = next(self._serials), {}
        waiting = {member.peer: member for member in questions if not member.lost}
        for peer, member in waiting.items():
            self._line.send((peer, msgspec.msgpack.encode((serial, questions[member]))))
        deadline = time.monotonic() + _PATIENCE_S + extra_s
        while waiting.keys() & self._roster and time.monotonic() < deadline:
            if (received := self._receive(0.1)) and received[0] in waiting and received[1].serial == serial:
                member, answer = waiting.pop(received[0]), received[1]
                if answer.error:
                    raise ServiceError(f"on the worker {member.name}: {answer.error}")
                answers[member] = msgspec.msgpack.decode(answer.value, type=shape)
        for member in waiting.values():
            member.lost = True
        return answers

    def _receive(self, timeout_s: float) -> tuple[str, Answer] | None:
        if not self._line.poll(timeout_s):
            return None
        try:
            peer, data = self._line.recv()
        except EOFError:
            raise ServiceError("the Locust master process has ended") from None
        if peer is None:
            self._roster = data
            return None
        return peer, msgspec.msgpack.decode(data, type=Answer)
