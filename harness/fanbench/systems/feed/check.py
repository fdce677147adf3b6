"""Judges a feed's answers after the run, from the dataset and the history alone."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from fanbench.model.history import NEVER, Chunk, Outcome, SweepReply, describe_status, is_ok
from fanbench.model.ids import MAX_ID
from fanbench.model.system import Fetch, Judgement
from fanbench.systems.evidence import Evidence
from fanbench.systems.feed.api.contract import FeedPage, Item, Published
from fanbench.systems.feed.api.seed import Seed
from fanbench.systems.feed.spec import Operation
from fanbench.systems.feed.sweep import LATER_PAGE_SIZE, sweep
from fanbench.systems.feed.texts import text_of
from fanbench.systems.feed.truth import AFTERWARDS, FOREVER, NO_ID, WRITE, Truth, Window

# The server's clock counts whole milliseconds.
_CLOCK_GRAIN_NS = 2_000_000
_POST_IDS = re.compile(rb'"post_id"\s*:\s*"(\d+)"')


class _Read(NamedTuple):
    reader: int
    window: Window
    body: bytes
    continues_row: int | None


def _id(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) <= MAX_ID):
        raise ValueError(f"the post id {text[:30]!r} is not a 63-bit number")
    return int(text)


def published_id(reply: bytes) -> int:
    return _id(msgspec.json.decode(reply, type=Published).post_id)


@dataclass(frozen=True)
class FeedChecker:
    seed: Seed
    sweep_pages: Mapping[int, int]
    page_size: int
    staleness_ns: int
    id_offset: int = 0
    """Added to every user id on the wire."""
    text_of: Callable[[str, int], bytes] = text_of

    def sweep(self, fetch: Fetch, history: Iterable[Chunk], now_ns: Callable[[], int]) -> list[SweepReply]:
        return sweep(fetch, self.sweep_pages, self.id_offset)

    def state(self, fetch: Fetch) -> object:
        return [_POST_IDS.findall(reply.body) for reply in sweep(fetch, self.sweep_pages, self.id_offset)]

    def check(self, history: Iterable[Chunk], sweep: Sequence[SweepReply], drained: bool) -> Judgement:
        evidence = Evidence()
        return self.judge(*self.collect(history, evidence), evidence, sweep, drained)

    def judge(
        self,
        writes: NDArray[np.void],
        reads: dict[int, _Read],
        evidence: Evidence,
        sweep: Sequence[SweepReply],
        drained: bool,
    ) -> Judgement:
        truth = Truth(self.seed, writes, {read.reader for read in reads.values()} | {reply.user for reply in sweep})
        for post_id in truth.clashing_ids():
            evidence.add("id clash", f"two posts were given the id {post_id}")

        cursors: dict[int, int] = {}
        for row, read in reads.items():
            where = f"user {read.reader + self.id_offset}'s feed at {read.window.end_ns / 1e9:.3f} s"
            judge = _FeedJudge(truth, evidence, read.reader, read.window, where, self)
            judge.before = cursors.get(-1 if read.continues_row is None else read.continues_row, MAX_ID + 1)
            goes_on = judge.page(read.body, self.page_size)
            if goes_on and judge.ids:
                cursors[row] = judge.ids[-1]
            if read.continues_row is None:
                judge.nothing_missing(to_the_end=not goes_on, settled=False)

        answered = [reply for reply in sweep if is_ok(reply.status)]
        finals: list[tuple[_FeedJudge, bool]] = []
        for reader, replies in groupby(answered, key=lambda reply: reply.user):
            judge = _FeedJudge(
                truth, evidence, reader, AFTERWARDS, f"user {reader + self.id_offset}'s final feed", self
            )
            goes_on = True
            for number, reply in enumerate(replies):
                goes_on = judge.page(reply.body, LATER_PAGE_SIZE if number else self.page_size, must_be_full=drained)
            finals.append((judge, goes_on))
        # Only now is it known which of the unacknowledged posts anyone has seen.
        for judge, goes_on in finals:
            judge.nothing_missing(to_the_end=not goes_on, settled=drained)

        failures = [describe_status(reply.status) for reply in sweep[len(answered) :]]
        checked = {
            "writes": len(writes),
            "reads": len(reads),
            "final_feeds": len({each.user for each in answered}),
        }
        unverifiable = f"the final sweep failed ({failures[0]})" if failures else ""
        lost = len(evidence.lost) or (0 if drained and not unverifiable else None)
        return Judgement(evidence.counterexamples(), checked, unverifiable, lost)

    def collect(self, history: Iterable[Chunk], evidence: Evidence) -> tuple[NDArray[np.void], dict[int, _Read]]:
        parts = [np.empty(0, dtype=WRITE)]
        reads: dict[int, _Read] = {}
        staleness_ns = self.staleness_ns and self.staleness_ns + _CLOCK_GRAIN_NS
        for chunk in history:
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
                elif ok[at] and operation <= Operation.read_more:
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


class _FeedJudge:
    """Judges consecutive pages of one reader's feed."""

    def __init__(
        self, truth: Truth, evidence: Evidence, reader: int, window: Window, where: str, checker: FeedChecker
    ) -> None:
        self._id_offset, self._text_of = checker.id_offset, checker.text_of
        self._truth = truth
        self._evidence = evidence
        self._reader = reader
        self._window = window
        self._where = where
        self._must, self._may = truth.sources(reader, window)
        self._seen: set[int] = set()
        self._readable = True
        self.before = MAX_ID + 1
        self.ids: list[int] = []

    def page(self, body: bytes, limit: int, must_be_full: bool = False) -> bool:
        """Returns whether the feed goes on."""
        try:
            page = msgspec.json.decode(body, type=FeedPage)
            ids = [_id(item.post_id) for item in page.items]
        except (ValueError, RecursionError) as error:
            self._readable = False
            self._wrong("malformed reply", f"is {body[:60]!r}: {error}")
            return False
        goes_on = page.next_cursor is not None
        if len(ids) > limit or (goes_on and len(ids) < (limit if must_be_full else 1)):
            self._wrong("wrong page size", f"has a page of {len(ids)} posts where {limit} were asked for")
        for post_id, item in zip(ids, page.items, strict=True):
            if post_id in self._seen:
                self._wrong("doubled post", f"has post {post_id} twice")
            elif post_id >= self.before:
                self._wrong("out of order", f"has post {post_id} after post {self.before}")
            self._seen.add(post_id)
            self.before = post_id
            self._item(post_id, item)
        self.ids += ids
        return goes_on

    def nothing_missing(self, to_the_end: bool, settled: bool) -> None:
        """Until all has settled, a new post may be late. One that was there before the trial may not."""
        if self._readable:
            sources = self._must if settled else self._truth.steady_sources(self._reader)
            ids, authors = self._truth.lasting_posts(sources, seeded_only=not settled)
            oldest = 0 if to_the_end else min(self.ids, default=MAX_ID)
            for at in np.flatnonzero((ids >= oldest) & ~np.isin(ids, self.ids)).tolist():
                self._lacks("lost post", int(ids[at]), int(authors[at]), "whom the reader follows")
            for post_id, author in self._truth.surfaced_posts() if settled else ():
                if author in sources and post_id >= oldest and post_id not in self._seen:
                    self._lacks("half-delivered post", post_id, author, "unacknowledged but shown to another reader")

    def _lacks(self, kind: str, post_id: int, author: int, why: str) -> None:
        self._evidence.lost.add(post_id)
        self._wrong(kind, f"lacks post {post_id} by user {author + self._id_offset}, {why}")

    def _item(self, post_id: int, item: Item) -> None:
        post = self._truth.post_with(item.text)
        if post is None or post.sent_ns > self._window.end_ns:
            self._wrong("unknown post", f"has post {post_id}, {item.text[:40]!r}, which nobody had published")
        elif (
            post.post_id not in (post_id, NO_ID)
            or str(item.author_id) != str(post.author + self._id_offset)
            or item.text.encode() != self._text_of(post.origin, post.number)
        ):
            self._wrong("altered post", f"has post {post_id} with another id, author or text than was published")
        elif post.author not in self._may:
            self._wrong("leaked post", f"has post {post_id} by user {item.author_id}, who is not followed or is hidden")
        elif self._truth.surely_deleted(post, self._window):
            self._wrong("deleted post", f"has post {post_id}, which had been deleted")
        elif post.post_id == NO_ID and (first_id := self._truth.surface(post, post_id)) != post_id:
            self._wrong("doubled post", f"has post {post_id}, which was published once and is also post {first_id}")

    def _wrong(self, kind: str, what: str) -> None:
        self._evidence.add(kind, f"{self._where} {what}")
