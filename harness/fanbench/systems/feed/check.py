"""Checks a feed's answers after the run, from the dataset and the history alone."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from fanbench.core.history import NEVER, Chunk, FinalRead, Outcome, describe_status, is_ok
from fanbench.core.system import CheckResult, Fetch, Scan
from fanbench.core.units import NS_PER_S
from fanbench.systems.evidence import Backlog, Evidence, check_read_statuses, unchecked_of
from fanbench.systems.feed.api.contract import Published
from fanbench.systems.feed.api.seed import Seed
from fanbench.systems.feed.check_pages import FROM_THE_TOP, Context, PageChecker, parse_id
from fanbench.systems.feed.final_reads import LATER_PAGE_SIZE, read_feeds
from fanbench.systems.feed.last_delivery import last_delivery
from fanbench.systems.feed.oracle import AFTERWARDS, FOREVER, NO_ID, WRITE, Oracle, Window
from fanbench.systems.feed.passive_feeds import PassiveFeeds, split_reads, stats_in
from fanbench.systems.feed.spec import Operation
from fanbench.systems.feed.texts import text_of

# The server's clock counts whole milliseconds.
_CLOCK_RESOLUTION_NS = 2_000_000
# A page may be this much older than the backlog allows. It covers the clocks of several machines many times over.
_STALE_AFTER_NS = NS_PER_S
_READS = (Operation.read_feed, Operation.read_more)
_CHECKED_WRITES = (Operation.delete, Operation.follow, Operation.unfollow, Operation.mute, Operation.block)
_POST_IDS = re.compile(rb'"post_id"\s*:\s*"(\d+)"')


class _Read(NamedTuple):
    reader: int
    window: Window
    body: bytes
    continues_row: int | None


class _Deliveries:
    """What the samples of the backlog prove to have been delivered."""

    def __init__(self, backlog: Backlog) -> None:
        # A sample is timed by its reply, so it was taken at some moment since the one before it.
        empty = [(asked_s, told_s) for (asked_s, _), (told_s, size) in pairwise(backlog) if not size]
        self._asked_ns = [NEVER, *(round(asked_s * NS_PER_S) for asked_s, _ in empty)]
        self._told_ns = [round(told_s * NS_PER_S) for _, told_s in empty]

    def complete_until(self, read: Window) -> int:
        """Every post that was acknowledged by this time had been delivered well before the read."""
        return self._asked_ns[bisect_right(self._told_ns, read.start_ns - _STALE_AFTER_NS)]


def published_id(reply: bytes) -> int:
    return parse_id(msgspec.json.decode(reply, type=Published).post_id)


@dataclass(frozen=True)
class FeedChecker:
    seed: Seed
    final_pages: Mapping[int, int]
    page_size: int
    staleness_ns: int
    id_offset: int = 0
    """This is added to every user id on the wire."""
    text_of: Callable[[str, int], bytes] = text_of
    passive: PassiveFeeds | None = None

    def final_reads(self, fetch: Fetch, history: Iterable[Chunk], now_ns: Callable[[], int]) -> list[FinalRead]:
        return read_feeds(fetch, self.final_pages, self.id_offset)

    def bulk_reads(self, fetch: Fetch, scan: Scan) -> list[FinalRead]:
        return self.passive.read(fetch, scan, self.id_offset) if self.passive else []

    def state(self, fetch: Fetch) -> object:
        return [_POST_IDS.findall(reply.body) for reply in read_feeds(fetch, self.final_pages, self.id_offset)]

    def check(
        self, history: Iterable[Chunk], final: Sequence[FinalRead], drained: bool, backlog: Backlog = ()
    ) -> CheckResult:
        evidence = Evidence()
        return self.check_collected(*self.collect(history, evidence), evidence, final, drained, backlog)

    def check_collected(
        self,
        writes: NDArray[np.void],
        reads: dict[int, _Read],
        evidence: Evidence,
        final: Sequence[FinalRead],
        drained: bool,
        backlog: Backlog,
    ) -> CheckResult:
        final, of_passive = split_reads(final)
        oracle = Oracle(self.seed, writes, {read.reader for read in reads.values()} | {reply.user for reply in final})
        for post_id in oracle.clashing_ids():
            evidence.add("id clash", f"two posts were given the id {post_id}")
        context = Context(oracle, evidence, self.id_offset, self.text_of)
        second_pages = self._check_reads(context, reads, _Deliveries(backlog))

        answered = [reply for reply in final if is_ok(reply.status)]
        final_checkers = []
        for reader, replies in groupby(answered, key=lambda reply: reply.user):
            final_checkers.append(checker := PageChecker(context, reader, AFTERWARDS, "final feed"))
            for number, reply in enumerate(replies):
                checker.page(reply.body, LATER_PAGE_SIZE if number else self.page_size, drained=drained)
        passive_feeds, passive_failure = 0, ""
        if self.passive and of_passive:
            passive_feeds, passive_failure = self.passive.check(context, of_passive, drained)
        # Only now is it known which of the unacknowledged posts anyone has seen.
        for checker in final_checkers:
            checker.nothing_missing(drained=drained)

        failures = [describe_status(reply.status) for reply in final[len(answered) :]]
        checked = {"writes": len(writes), "reads": len(reads), "final_feeds": len({each.user for each in answered})}
        unverifiable = f"the final reads failed ({failures[0]})" if failures else passive_failure
        scores = {}
        if of_passive:
            checked["passive_feeds"] = passive_feeds
            scores = last_delivery(self.seed, writes, backlog if drained else (), stats_in(of_passive[0]))
        lost = len(evidence.lost) or (0 if drained and not unverifiable else None)
        exercised = {
            "new posts": (writes["post_id"] != NO_ID).any(),
            **{f"{write.name}s": write in context.exercised for write in _CHECKED_WRITES},
            "feed pages under load": reads,
            "second pages under load": second_pages,
        }
        found, unchecked = evidence.counterexamples(), unchecked_of(exercised)
        return CheckResult(found, checked, unchecked=unchecked, unverifiable=unverifiable, lost=lost, scores=scores)

    def _check_reads(self, context: Context, reads: dict[int, _Read], deliveries: _Deliveries) -> int:
        """Returns how many of them followed a cursor."""
        cursors: dict[int | None, int] = {}
        second_pages = 0
        for row, read in reads.items():
            when = f"feed at {read.window.end_ns / NS_PER_S:.3f} s"
            before = cursors.get(read.continues_row, FROM_THE_TOP)
            checker = PageChecker(context, read.reader, read.window, when, before)
            checker.page(read.body, self.page_size)
            if checker.goes_on and checker.ids:
                cursors[row] = checker.ids[-1]
            second_pages += read.continues_row in cursors
            # After a last page the cursor is sent empty, and the contract does not say where that starts.
            if read.continues_row is None or read.continues_row in cursors:
                checker.nothing_missing(delivered_by_ns=deliveries.complete_until(read.window))
        return second_pages

    def collect(self, history: Iterable[Chunk], evidence: Evidence) -> tuple[NDArray[np.void], dict[int, _Read]]:
        parts = [np.empty(0, dtype=WRITE)]
        reads: dict[int, _Read] = {}
        staleness_ns = self.staleness_ns and self.staleness_ns + _CLOCK_RESOLUTION_NS
        for chunk in history:
            check_read_statuses(chunk, _READS, evidence)
            ok = chunk.outcomes() == Outcome.ok
            actors, subjects = chunk.arguments["actor"], chunk.arguments["subject"]
            post_ids = np.full(len(ok), NO_ID)
            for row, body in chunk.replies.items():
                at = row - chunk.first_row
                operation = chunk.operations[at]
                if ok[at] and operation == Operation.publish:
                    try:
                        post_ids[at] = published_id(body)
                    except (ValueError, RecursionError) as error:
                        evidence.add("malformed reply", f"user {actors[at]}'s post got {body[:60]!r}: {error}")
                elif ok[at] and operation in _READS:
                    window = Window(int(chunk.sent_ns[at]) - staleness_ns, int(chunk.done_ns[at]))
                    source = int(subjects[at]) if operation == Operation.read_more else None
                    reads[row] = _Read(int(actors[at]), window, body, source)
            is_write = (chunk.operations >= Operation.publish) & (chunk.operations <= max(Operation))
            sent = np.flatnonzero(is_write & (chunk.sent_ns != NEVER))
            acknowledged_ns = np.where(ok, chunk.done_ns, FOREVER)
            part = np.empty(len(sent), dtype=WRITE)
            part["row"] = chunk.first_row + sent
            columns: list[NDArray[np.integer]]
            columns = [chunk.operations, actors, subjects, chunk.sent_ns, acknowledged_ns, post_ids]
            for name, column in zip((WRITE.names or ())[1:], columns, strict=True):
                part[name] = column[sent]
            parts.append(part)
        return np.concatenate(parts), dict(sorted(reads.items()))
