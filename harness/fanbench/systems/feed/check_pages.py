"""Checks the pages of one reader's feed: what they hold, what they lack, and whether they are full."""

from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec
import numpy as np

from fanbench.core.history import NEVER
from fanbench.core.ids import MAX_ID
from fanbench.systems.evidence import Evidence
from fanbench.systems.feed.api.contract import FeedPage, Item
from fanbench.systems.feed.oracle import NO_ID, Oracle, Window
from fanbench.systems.feed.spec import Operation

FROM_THE_TOP = MAX_ID + 1


def parse_id(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) <= MAX_ID):
        raise ValueError(f"the post id {text[:30]!r} is not a 63-bit number")
    return int(text)


@dataclass(frozen=True)
class Context:
    """What the page checkers of one trial share."""

    oracle: Oracle
    evidence: Evidence
    id_offset: int
    text_of: Callable[[str, int], bytes]
    exercised: set[Operation] = field(default_factory=set)
    """The kinds of write whose effect some page had to show."""


class PageChecker:
    """Takes consecutive pages, which start below the id `before`."""

    def __init__(self, context: Context, reader: int, window: Window, when: str, before: int = FROM_THE_TOP) -> None:
        self._context, self._oracle = context, context.oracle
        self._reader, self._window = reader, window
        self._where = f"user {reader + context.id_offset}'s {when}"
        self._must, self._may = self._oracle.sources(reader, window)
        self._steady = self._oracle.steady_sources(reader, window.end_ns)
        self._seen: set[int] = set()
        self._readable = True
        self._start = self._before = before
        self.ids: list[int] = []
        self.goes_on = True

    def page(self, body: bytes, limit: int, drained: bool = False) -> None:
        try:
            page = msgspec.json.decode(body, type=FeedPage)
            ids = [parse_id(item.post_id) for item in page.items]
        except (ValueError, RecursionError) as error:
            self._readable = self.goes_on = False
            self._wrong("malformed reply", f"is {body[:60]!r}: {error}")
            return
        self.goes_on = page.next_cursor is not None
        if len(ids) > limit:
            self._wrong("wrong page size", f"has a page of {len(ids)} posts where {limit} were asked for")
        elif self.goes_on and len(ids) < limit and (drained or self._entries_scanned(ids) < limit):
            self._wrong("wrong page size", f"has a page of {len(ids)} posts and a cursor, where {limit} were asked for")
        for post_id, item in zip(ids, page.items, strict=True):
            if post_id in self._seen:
                self._wrong("doubled post", f"has post {post_id} twice")
            elif post_id >= self._before:
                self._wrong("out of order", f"has post {post_id} after post {self._before}")
            self._seen.add(post_id)
            self._before = post_id
            self._item(post_id, item)
        self.ids += ids

    def nothing_missing(self, drained: bool = False, delivered_by_ns: int = NEVER) -> None:
        """Until the drain, a new post may be late, unless it was acknowledged by `delivered_by_ns`.

        One that was there before the trial may not.
        """
        if not self._readable:
            return
        oldest = min(self.ids, default=self._start) if self.goes_on else 0
        deciding = self._oracle.writes_deciding(self._reader, self._window, oldest, self._start)
        # A new followee's posts may be late, so only a drained feed shows that the follow was made.
        self._context.exercised.update(deciding if drained else deciding - {Operation.follow})
        if drained:
            for post_id, author in self._missing(self._must, oldest, self._window.end_ns):
                self._lacks("lost post", post_id, author, "whom the reader follows")
            for post_id, author in self._oracle.seen_unacknowledged_posts():
                if author in self._must and post_id >= oldest and post_id not in self._seen:
                    self._lacks("half-delivered post", post_id, author, "unacknowledged but shown to another reader")
        elif lost := self._missing(self._steady, oldest, NEVER):
            for post_id, author in lost:
                self._lacks("lost post", post_id, author, "whom the reader follows")
        elif delivered_by_ns != NEVER and (late := self._missing(self._steady, oldest, delivered_by_ns)):
            self._wrong("stale page", f"lacks post {max(late)[0]}, though the backlog had been empty since it was made")

    def _missing(self, authors: set[int], oldest: int, by_ns: int) -> list[tuple[int, int]]:
        """Returns the id and author of each post that should be on the pages and is not."""
        ids, by = self._oracle.lasting_posts(authors, by_ns)
        due = (ids >= oldest) & (ids < self._start)
        return [post for post in zip(ids[due].tolist(), by[due].tolist(), strict=True) if post[0] not in self._seen]

    def _entries_scanned(self, ids: list[int]) -> int:
        """Returns the most entries that the service can have read to make this page.

        A service may read one page of entries and then drop those that are deleted, hidden or not yet replicated.
        It cannot have got as far as the next post that it would have had to show.
        """
        due, _ = self._oracle.lasting_posts(self._steady, NEVER)
        next_due = due[due < min(ids, default=self._before)].max(initial=0)
        possible = self._oracle.possible_posts(self._reader, self._window.end_ns)
        return int(np.count_nonzero((possible == NO_ID) | ((possible > next_due) & (possible < self._before))))

    def _lacks(self, kind: str, post_id: int, author: int, why: str) -> None:
        self._context.evidence.lost.add(post_id)
        self._wrong(kind, f"lacks post {post_id} by user {author + self._context.id_offset}, {why}")

    def _item(self, post_id: int, item: Item) -> None:
        post = self._oracle.post_with(item.text)
        if post is None or post.sent_ns > self._window.end_ns:
            self._wrong("unknown post", f"has post {post_id}, {item.text[:40]!r}, which nobody had published")
        elif (
            post.post_id not in (post_id, NO_ID)
            or str(item.author_id) != str(post.author + self._context.id_offset)
            or item.text.encode() != self._context.text_of(post.origin, post.number)
        ):
            self._wrong("altered post", f"has post {post_id} with another id, author or text than was published")
        elif post.has_media and not item.media_ids:
            self._wrong("altered post", f"has post {post_id} without its media")
        elif post.author not in self._may:
            self._wrong("leaked post", f"has post {post_id} by user {item.author_id}, who is not followed or is hidden")
        elif self._oracle.surely_deleted(post, self._window):
            self._wrong("deleted post", f"has post {post_id}, which had been deleted")
        elif post.post_id == NO_ID and (first_id := self._oracle.note_seen(post, post_id)) != post_id:
            self._wrong("doubled post", f"has post {post_id}, which was published once and is also post {first_id}")

    def _wrong(self, kind: str, what: str) -> None:
        self._context.evidence.add(kind, f"{self._where} {what}")
