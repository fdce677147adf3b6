"""Checks that codes are unique, that what was acknowledged comes back exactly, and that nothing outlives its expiry."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, unquote

import msgspec
import numpy as np

from fanbench.core.history import NEVER, Chunk, FinalRead, describe_status, is_ok
from fanbench.core.routes import NOT_FOUND
from fanbench.core.system import CheckResult, Fetch
from fanbench.core.units import NS_PER_MS, NS_PER_S, format_duration
from fanbench.systems.codes.api.contract import Created
from fanbench.systems.codes.spec import Items, Operation
from fanbench.systems.codes.traffic import unknown_code
from fanbench.systems.evidence import Backlog, Evidence, unchecked_of

_MOST_FINAL_READS = 100_000
_FINAL_READS_OF_DATASET = 300
_UNKNOWN = -1
# The server's clock counts whole milliseconds, and may be slewed against ours.
_CLOCK_RESOLUTION_NS = 20 * NS_PER_MS
_CLOCK_SLEW = 0.001
# A longer body is kept as its hash, so that the final reads' memory does not depend on the items' size.
_LONGEST_KEPT = 400
# Of the other items, the contract has no expiry to check.
_EXPIRING_NOUNS = ("paste",)
_CODE = re.compile(r"[^\s/?#]{1,200}")


class _Creation(NamedTuple):
    item: int
    code: str
    sent_ns: int = NEVER
    done_ns: int = NEVER


def code_in(reply: bytes) -> str:
    """Returns the code in the reply to a creation. Raises ValueError."""
    try:
        code = msgspec.json.decode(reply, type=Created).code
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not _CODE.fullmatch(code):
        raise ValueError(f"{code[:30]!r} cannot stand in a path")
    return code


def path_of(code: str) -> str:
    return f"/{quote(code, safe='')}"


def _condensed(body: bytes) -> bytes:
    if len(body) <= _LONGEST_KEPT:
        return body
    return b"%b... (%d bytes, SHA-256 %b)" % (body[:40], len(body), hashlib.sha256(body).hexdigest().encode())


def _shown(body: bytes) -> str:
    return repr(body[:200].decode(errors="replace"))


@dataclass(frozen=True)
class CodeChecker:
    items: Items
    seeded_codes: Sequence[str] = ()
    """The codes of the dataset's items, which differ from trial to trial."""

    def state(self, fetch: Fetch) -> object:
        """No answer waits for background work."""
        return ()

    def final_reads(self, fetch: Fetch, history: Iterable[Chunk], now_ns: Callable[[], int]) -> list[FinalRead]:
        made = [each for chunk in history for _, each in self._creations(chunk, Evidence())]
        made = made[:: -(-len(made) // _MOST_FINAL_READS) or 1]
        seeded = range(0, self.items.seeded, -(-self.items.seeded // _FINAL_READS_OF_DATASET))
        replies = []
        for item, code, *_ in [*made, *map(self._seeded, seeded), _Creation(_UNKNOWN, unknown_code(0))]:
            sent_ns = now_ns()
            status, body = fetch(path_of(code), {})
            replies.append(FinalRead(item, path_of(code), status, _condensed(body), sent_ns, now_ns()))
            if not _is_an_answer(status):
                # Asking on would only wait out one timeout after another.
                break
        return replies

    def check(
        self, history: Iterable[Chunk], final: Sequence[FinalRead], drained: bool, backlog: Backlog = ()
    ) -> CheckResult:
        checker = _ReplyChecker(self.items)
        for item in range(self.items.seeded):
            checker.created(self._seeded(item))
        by_row: dict[int, _Creation] = {}
        for chunk in history:
            for row, made in self._creations(chunk, checker.evidence):
                by_row[row] = made
                checker.created(made)
                checker.checked["writes"] += 1
            self._reads(chunk, by_row, checker)
        by_path = {path_of(made.code): made for made in by_row.values()}
        unverifiable = ""
        for reply in final:
            if not _is_an_answer(reply.status):
                unverifiable = f"the final reads failed: {describe_status(reply.status)}"
            elif reply.user == _UNKNOWN:
                checker.read_unknown(reply.target, reply.status)
            else:
                made = by_path[reply.target] if reply.user >= self.items.seeded else self._seeded(reply.user)
                made = made._replace(code=unquote(reply.target[1:]))
                checker.read(made, reply.status, reply.body, reply.sent_ns, reply.done_ns)
                checker.checked[f"final_{self.items.noun}s"] += 1
        lost = len(checker.evidence.lost) or (None if unverifiable else 0)
        found, checked = checker.evidence.counterexamples(), dict(checker.checked)
        return CheckResult(found, checked, unchecked=checker.unchecked(), unverifiable=unverifiable, lost=lost)

    def _seeded(self, item: int) -> _Creation:
        return _Creation(item, self.seeded_codes[item])

    def _creations(self, chunk: Chunk, evidence: Evidence) -> Iterator[tuple[int, _Creation]]:
        for at in np.flatnonzero(chunk.operations == Operation.CREATE).tolist():
            row, status = chunk.first_row + at, int(chunk.status[at])
            if is_ok(status):
                reply = chunk.replies.get(row, b"")
                try:
                    code = code_in(reply)
                except ValueError as error:
                    evidence.add("false success", f"a creation got status {status} with {_shown(reply)}: {error}")
                    continue
                yield (
                    row,
                    _Creation(int(chunk.arguments["item"][at]), code, int(chunk.sent_ns[at]), int(chunk.done_ns[at])),
                )

    def _reads(self, chunk: Chunk, by_row: dict[int, _Creation], checker: "_ReplyChecker") -> None:
        operations, status = chunk.operations, chunk.status
        answered = (operations != Operation.CREATE) & (((status > 0) & (status < 400)) | (status == NOT_FOUND))
        checker.checked["read_statuses"] += int(answered.sum())
        # Most reads are right by their status alone, and need no closer look.
        plain = (operations == Operation.READ) & (status == self.items.found_status)
        plain |= (operations == Operation.READ_UNKNOWN) & (status == NOT_FOUND)
        plain[[row - chunk.first_row for row in chunk.replies]] = False
        for at in np.flatnonzero(answered & ~plain).tolist():
            item, body = int(chunk.arguments["item"][at]), chunk.replies.get(chunk.first_row + at)
            if operations[at] == Operation.READ_UNKNOWN:
                checker.read_unknown(path_of(unknown_code(item)), int(status[at]))
                continue
            is_seeded = operations[at] == Operation.READ
            made = self._seeded(item) if is_seeded else by_row.get(chunk.arguments["made_in_row"][at])
            if made is not None:
                checker.checked["read_contents"] += body is not None
                sent_ns, done_ns = int(chunk.sent_ns[at]), int(chunk.done_ns[at])
                checker.read(made, int(status[at]), body and _condensed(body), sent_ns, done_ns)


def _is_an_answer(status: int) -> bool:
    return is_ok(status) or status == NOT_FOUND


class _ReplyChecker:
    def __init__(self, items: Items) -> None:
        self._items = items
        self._item_by_code: dict[str, int] = {}
        self._code_by_item: dict[int, str] = {}
        self._repeats = 0
        self.evidence = Evidence()
        self.checked: Counter[str] = Counter()

    def unchecked(self) -> list[str]:
        noun = self._items.noun
        exercised = {f"new {noun}s": self.checked["writes"], "reads under load": self.checked["read_contents"]}
        if noun in _EXPIRING_NOUNS:
            exercised["expiry"] = self.checked["reads_after_expiry"]
        if self._items.repeats_share_a_code:
            exercised[f"repeated {noun}s"] = self._repeats
        return unchecked_of(exercised)

    def created(self, made: _Creation) -> None:
        noun = self._items.noun
        self._repeats += made.item in self._code_by_item
        if self._item_by_code.setdefault(made.code, made.item) != made.item:
            self.evidence.add("code clash", f"two different {noun}s were given the code {made.code}")
        if self._items.repeats_share_a_code:
            code = self._code_by_item.setdefault(made.item, made.code)
            if code != made.code:
                self.evidence.add("not deduplicated", f"one user's {noun} was given both {code} and {made.code}")

    def read_unknown(self, path: str, status: int) -> None:
        if status != NOT_FOUND:
            self.evidence.add("false success", f"{path} was never made, and answered with status {status}")

    def read(self, made: _Creation, status: int, body: bytes | None, sent_ns: int, done_ns: int) -> None:
        """`body` is condensed, or None where it was not kept."""
        items = self._items
        where = f"the {items.noun} {made.code}"
        life_ns = items.life_ms(made.item) * NS_PER_MS
        leeway_ns = _CLOCK_RESOLUTION_NS + life_ns * _CLOCK_SLEW
        # Its life began at some moment while its creation was in flight, and so did the read's expiry check.
        surely_alive = not life_ns or done_ns < made.sent_ns + life_ns - leeway_ns
        overdue_ns = sent_ns - made.done_ns - life_ns if life_ns else 0
        if overdue_ns > leeway_ns:
            self.checked["reads_after_expiry"] += 1
        if status == NOT_FOUND:
            if surely_alive:
                self.evidence.lost.add(made.code)
                self.evidence.add("lost", f"{where} was acknowledged, and then answered with status 404")
        elif status != items.found_status:
            self.evidence.add("false success", f"{where} answered with status {status}, not {items.found_status}")
        elif overdue_ns > leeway_ns:
            overdue = format_duration(overdue_ns / NS_PER_S)
            self.evidence.add("expired", f"{where} was served {overdue} after its expiry")
        elif body is not None and body != (expected := _condensed(items.content(made.item))):
            self.evidence.add("altered", f"{where} came back as {_shown(body)}, not {_shown(expected)}")
