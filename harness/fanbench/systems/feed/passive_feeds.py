"""Reads and checks the feeds of passive followers.

Those who follow the same celebrities must have the same page. So each page that differs is kept and checked in full,
and the others are only counted.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from fanbench.core.deployment import COUNTERS_GAP_S, Stats
from fanbench.core.history import FinalRead, describe_status, is_ok
from fanbench.core.system import Fetch, Scan
from fanbench.systems.feed.api.contract import FeedPage
from fanbench.systems.feed.check_pages import Context, PageChecker
from fanbench.systems.feed.oracle import AFTERWARDS
from fanbench.systems.feed.requests import without_body

_STATS = "/v1/stats"
# Any 99 followers in a row hold a whole stratum, and 500 in any other order are all missed once in 24,000 times.
_LONGEST_STRATUM = 50
_LEAST_SAMPLE = 1_000
_STRATA_AT_ONCE = 10_000
_MOST_KEPT_PAGES = 20


@dataclass(frozen=True, kw_only=True)
class PassiveFeeds:
    ranges: Sequence[range]
    """The users of each follow the same celebrities."""
    limit: int
    """The size of a page that holds all of the trial's posts."""
    reads_all: bool
    sample_seed: int
    inboxes_last: bool
    """Whether the settings let no inbox expire or go inactive, and no fault is injected."""
    at_once: int = 64

    def count(self) -> int:
        return sum(self._sample_size(users) for users in self.ranges)

    def readers(self, users: range) -> Iterator[int]:
        """Yields the first, the last, and one at random from each stratum of those between."""
        if (stratum := self._stratum(users)) == 1:
            yield from users
            return
        random, inner = np.random.default_rng([self.sample_seed, users.start]), users[1:-1]
        yield users[0]
        for start in inner[:: stratum * _STRATA_AT_ONCE]:
            starts = np.arange(start, min(start + stratum * _STRATA_AT_ONCE, inner.stop), stratum)
            yield from random.integers(starts, np.minimum(starts + stratum, inner.stop)).tolist()
        yield users[-1]

    def _stratum(self, users: range) -> int:
        return 1 if self.reads_all else max(1, min(_LONGEST_STRATUM, len(users) // _LEAST_SAMPLE))

    def _sample_size(self, users: range) -> int:
        return len(users) if (stratum := self._stratum(users)) == 1 else 2 + len(users[1:-1:stratum])

    def read(self, fetch: Fetch, scan: Scan, id_offset: int) -> list[FinalRead]:
        """These reads are counted, between two readings of the stats, since a read rebuilds a missing inbox unseen."""
        reads = [FinalRead(0, _STATS, *fetch(_STATS, {}))]
        target = f"/v1/feed?limit={self.limit}"
        line = f"GET {target}".encode()
        for users in self.ranges:
            pages = _DistinctPages()
            requests = ((reader, without_body(line, reader + id_offset)) for reader in self.readers(users))
            scan(requests, self.at_once, pages.take)
            reads += [FinalRead(each.reader, target, each.status, each.body, users=each.users) for each in pages.kept()]
            if not all(is_ok(each.status) for each in pages.kept()):
                break
        time.sleep(COUNTERS_GAP_S)
        return [*reads, FinalRead(0, _STATS, *fetch(_STATS, {}))]

    def check(self, context: Context, reads: Sequence[FinalRead], drained: bool) -> tuple[int, str]:
        """Takes what `read` returned. Returns how many feeds were checked, and why not all, if so."""
        before, *pages, after = reads
        answered = [page for page in pages if is_ok(page.status)]
        for page in answered:
            alike = f", like those of {page.users - 1:,} more passive followers," * (page.users > 1)
            checker = PageChecker(context, page.user, AFTERWARDS, f"final feed{alike}")
            checker.page(page.body, self.limit, drained=drained)
            checker.nothing_missing(drained=drained)
        checked = sum(page.users for page in answered)
        if self.inboxes_last and (rebuilt := _rebuilds(stats_in(before), stats_in(after))):
            text = f"{rebuilt:,} of {checked:,} passive followers had no inbox, so no post had been written to it"
            context.evidence.add("missing inbox", text)
        if failed := [page for page in pages if not is_ok(page.status)]:
            return checked, f"the reads of passive followers' feeds failed ({describe_status(failed[0].status)})"
        return checked, "" if checked == self.count() else "the passive followers' feeds differ from each other"


def split_reads(final: Sequence[FinalRead]) -> tuple[Sequence[FinalRead], Sequence[FinalRead]]:
    """Returns the ordinary final reads, and those that `PassiveFeeds.read` added."""
    start = next((at for at, read in enumerate(final) if read.target == _STATS), len(final))
    return final[:start], final[start:]


def stats_in(read: FinalRead) -> Stats | None:
    try:
        return msgspec.json.decode(read.body, type=Stats) if is_ok(read.status) else None
    except (ValueError, RecursionError):
        return None


def _rebuilds(before: Stats | None, after: Stats | None) -> int:
    """Leaves out as many as the strategy dropped on purpose."""
    if not (before and after):
        return 0
    dropped = sum(counts.get("inboxes_dropped", 0) for counts in (after.work, *after.apart.values()))
    return max(0, after.since(before).apart.get("rebuild", {}).get("rebuilds", 0) - dropped)


@dataclass
class _Page:
    reader: int
    status: int
    body: bytes
    users: int = 0


class _DistinctPages:
    def __init__(self) -> None:
        self._by_content: dict[object, _Page] = {}
        self._last = _Page(0, 0, b"")

    def take(self, reader: int, status: int, body: bytes) -> bool:
        page = self._last
        if body == page.body and status == page.status:
            page.users += 1
            return True
        self._last = self._by_content.setdefault((status, _content(body)), _Page(reader, status, body))
        self._last.users += 1
        return is_ok(status) and len(self._by_content) < _MOST_KEPT_PAGES

    def kept(self) -> list[_Page]:
        return list(self._by_content.values())


def _content(body: bytes) -> object:
    """A service may add fields of its own, and give each reader another cursor."""
    try:
        page = msgspec.json.decode(body, type=FeedPage)
    except (ValueError, RecursionError):
        return body
    return page.next_cursor is None, *((item.post_id, item.author_id, item.text) for item in page.items)
