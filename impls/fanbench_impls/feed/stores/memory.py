"""The feed in one process's memory, for tests and offline use. Its timings compare with nothing."""

import asyncio
import itertools
from bisect import bisect_left, insort
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.ports import (
    Entry,
    FanOut,
    FanOutByGroup,
    Groups,
    Job,
    Page,
    PostId,
    Refill,
    Relation,
    Store,
    UserId,
)
from fanbench_impls.serving.metadata import MemoryMetadata
from fanbench_impls.serving.work import count, current_context
from fanbench_impls.serving.worker import Claim

if TYPE_CHECKING:
    from fanbench_impls.feed.seeding import Seeding


def _called() -> None:
    count("store_calls")


def _page_of(entries: list[Entry], page: Page, after: PostId = 0) -> list[Entry]:
    start, end = bisect_left(entries, (after + 1,)), bisect_left(entries, (page.before,))
    return entries[max(start, end - page.limit) : end][::-1]


class _Jobs:
    """A worker cannot die apart from the process, so no job is ever delivered again."""

    def __init__(self, counts: Counter[str]) -> None:
        self._counts = counts
        self._waiting: deque[Claim[Job]] = deque()
        self._weights: dict[bytes, int] = {}
        self._backlog = 0
        self._tickets = itertools.count()
        self._arrived = asyncio.Event()

    def put(self, job: Job | None, weight: int = 1) -> None:
        if job is not None:
            ticket = b"%d" % next(self._tickets)
            self._weights[ticket] = max(1, weight)
            self._backlog += max(1, weight)
            self._waiting.append(Claim(ticket, job, current_context().operation, False))
            self._arrived.set()

    async def take(self, most: int) -> list[Claim[Job]]:
        await asyncio.sleep(0)
        if not self._waiting:
            self._arrived.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), 1)
        return [self._waiting.popleft() for _ in range(min(most, len(self._waiting)))]

    async def progress(self, claim: Claim[Job], deliveries: int) -> None:
        _called()
        if claim.ticket in self._weights:
            made = min(deliveries, self._weights[claim.ticket] - 1)
            self._weights[claim.ticket] -= made
            self._backlog -= made
        # Nothing here really waits, so a long fan-out must give requests their turn.
        await asyncio.sleep(0)

    async def finish(self, claim: Claim[Job], then: Sequence[tuple[Job, int]], counts: Mapping[str, int]) -> None:
        self._counts.update(counts)
        if claim.ticket in self._weights:
            self._backlog -= self._weights.pop(claim.ticket)
            for job, weight in then:
                self.put(job, weight)

    async def backlog(self) -> int:
        return self._backlog


class _Relations:
    def __init__(self, jobs: _Jobs) -> None:
        self._jobs = jobs
        self.of: defaultdict[UserId, dict[UserId, int]] = defaultdict(dict)

    async def change(self, reader: UserId, author: UserId, relation: Relation, on: bool, job: Job | None) -> None:
        _called()
        before = self.of[reader].pop(author, 0)
        after = before | relation.value if on else before & ~relation.value
        if after:
            self.of[reader][author] = after
        if after != before:
            self._jobs.put(job)

    async def follows(self, reader: UserId, author: UserId) -> bool:
        _called()
        return bool(self.of[reader].get(author, 0) & Relation.FOLLOW)

    async def sources(self, reader: UserId) -> list[UserId]:
        _called()
        return [author for author, relations in self.of[reader].items() if relations == Relation.FOLLOW]

    async def are_sources(self, reader: UserId, authors: Sequence[UserId]) -> Sequence[int]:
        _called()
        relations = self.of[reader]
        return [relations.get(author) == Relation.FOLLOW for author in authors]


class _Followers:
    def __init__(self, jobs: _Jobs) -> None:
        self._jobs = jobs
        self.members: defaultdict[UserId, dict[int, list[UserId]]] = defaultdict(dict)
        """Each group is sorted, so that the last id seen is a cursor."""
        self.current: dict[UserId, int] = {}

    def total(self, author: UserId) -> int:
        return sum(map(len, self.members[author].values()))

    def _group_of(self, author: UserId, follower: UserId) -> int | None:
        for group, members in self.members[author].items():
            at = bisect_left(members, follower)
            if members[at : at + 1] == [follower]:
                return group
        return None

    async def count(self, author: UserId) -> int:
        _called()
        return self.total(author)

    async def groups(self, author: UserId) -> Groups:
        _called()
        sizes = {group: len(members) for group, members in self.members[author].items()}
        return Groups(sizes, self.current.get(author, 0))

    async def add(self, author: UserId, follower: UserId, group: int, capacity: int | None) -> bool:
        _called()
        if self._group_of(author, follower) is None:
            members = self.members[author].setdefault(group, [])
            if capacity is not None:
                if len(members) >= capacity:
                    return False
                self.current[author] = group
            insort(members, follower)
        return True

    async def remove(self, author: UserId, follower: UserId, group: int | None) -> None:
        _called()
        if (found := self._group_of(author, follower)) is not None:
            self.members[author][found].remove(follower)

    async def move(self, refill: Refill, source: int, target: int, capacity: int) -> None:
        _called()
        groups = self.members[refill.author]
        for follower in refill.readers:
            if self._group_of(refill.author, follower) == source and len(groups[target]) < capacity:
                groups[source].remove(follower)
                insort(groups[target], follower)
        self._jobs.put(refill, len(refill.readers))

    async def scan(self, author: UserId, group: int, cursor: int, about: int) -> tuple[int, list[UserId]]:
        _called()
        members = self.members[author].get(group, [])
        start = bisect_left(members, cursor)
        return members[start + about] if start + about < len(members) else 0, members[start : start + about]


class _Celebrities:
    def __init__(self, relations: _Relations) -> None:
        self._relations = relations
        self.versions: dict[UserId, int] = {}

    async def includes(self, author: UserId) -> bool:
        _called()
        return author in self.versions

    async def among_sources(self, reader: UserId) -> list[tuple[UserId, int]]:
        _called()
        relations = self._relations.of[reader]
        followed = relations.keys() & self.versions.keys()
        return [(author, self.versions[author]) for author in followed if relations[author] == Relation.FOLLOW]


class _Posts:
    def __init__(self, jobs: _Jobs, followers: _Followers, celebrities: _Celebrities) -> None:
        self._jobs = jobs
        self._followers = followers
        self._versions = celebrities.versions
        self.by_id: dict[PostId, bytes] = {}
        self.timelines: defaultdict[UserId, list[Entry]] = defaultdict(list)

    async def publish(self, entry: Entry, body: bytes, job: Job | None, listed: bool) -> None:
        _called()
        post_id, author = entry
        self.by_id[post_id] = body
        insort(self.timelines[author], entry)
        if listed or author in self._versions:
            self._versions[author] = self._versions.get(author, 0) + 1
        self._jobs.put(job, self._followers.total(author) if isinstance(job, FanOut | FanOutByGroup) else 1)

    async def delete(self, entry: Entry) -> bool:
        _called()
        if entry not in self.timelines[entry[1]]:
            return False
        self.timelines[entry[1]].remove(entry)
        del self.by_id[entry[0]]
        return True

    async def exists(self, post_id: PostId) -> bool:
        _called()
        return post_id in self.by_id

    async def bodies(self, entries: Sequence[Entry]) -> list[bytes | None]:
        _called()
        return [self.by_id.get(post_id) for post_id, _ in entries]

    async def latest(self, authors: Sequence[UserId]) -> list[Entry]:
        _called()
        return [timeline[-1] for timeline in map(self.timelines.get, authors) if timeline]

    async def by(self, authors: Sequence[UserId], page: Page, after: PostId = 0) -> list[Entry]:
        _called()
        return [entry for author in authors for entry in _page_of(self.timelines[author], page, after)]


@dataclass(slots=True)
class _Inbox:
    last_read_ms: int
    token: int = 0
    floor: PostId = 0
    entries: list[Entry] = field(default_factory=list)


class _Inboxes:
    def __init__(self, settings: Settings) -> None:
        self._size, self._kept = settings.inbox_size, settings.inbox_kept
        self._tokens = itertools.count(1)
        self.of: dict[UserId, _Inbox] = {}

    def _merge(self, inbox: _Inbox, entries: Sequence[Entry], most: int) -> None:
        for entry in entries:
            at = bisect_left(inbox.entries, entry)
            if entry[0] > inbox.floor and inbox.entries[at : at + 1] != [entry]:
                inbox.entries.insert(at, entry)
        if len(inbox.entries) > most:
            inbox.floor = inbox.entries[-self._kept - 1][0]
            del inbox.entries[: -self._kept]

    async def read(
        self, reader: UserId, page: Page, now_ms: int, alive_since_ms: int
    ) -> tuple[list[Entry], PostId] | None:
        _called()
        inbox = self.of.get(reader)
        if inbox is None or inbox.token or inbox.last_read_ms < alive_since_ms:
            return None
        inbox.last_read_ms = now_ms
        entries = _page_of(inbox.entries, page)
        return entries, inbox.floor if len(entries) < page.limit else 0

    async def add(self, readers: Sequence[UserId], entries: Sequence[Entry], active_since_ms: int) -> int:
        _called()
        written = 0
        for reader in readers:
            if (inbox := self.of.get(reader)) is None:
                continue
            if inbox.last_read_ms < active_since_ms:
                del self.of[reader]
            else:
                self._merge(inbox, entries, self._size)
                written += 1
        return written

    async def last_reads(self, readers: Sequence[UserId]) -> dict[UserId, int]:
        _called()
        return {reader: self.of[reader].last_read_ms for reader in readers if reader in self.of}

    async def drop(self, readers: Sequence[UserId]) -> None:
        _called()
        for reader in readers:
            self.of.pop(reader, None)

    async def begin(self, reader: UserId, now_ms: int, alive_since_ms: int) -> int:
        _called()
        if reader not in self.of or self.of[reader].last_read_ms < alive_since_ms:
            self.of[reader] = _Inbox(now_ms, next(self._tokens))
        return self.of[reader].token

    async def complete(self, reader: UserId, token: int, entries: Sequence[Entry]) -> None:
        _called()
        if (inbox := self.of.get(reader)) is not None and inbox.token == token:
            self._merge(inbox, entries, self._kept)
            inbox.token = 0


class _Pages:
    def __init__(self) -> None:
        self._pages: dict[UserId, bytes] = {}

    async def get(self, reader: UserId) -> bytes | None:
        _called()
        return self._pages.get(reader)

    async def put(self, reader: UserId, page: bytes, reclaim_after_ms: int) -> None:
        _called()
        self._pages[reader] = page

    async def drop(self, reader: UserId) -> None:
        _called()
        self._pages.pop(reader, None)


class MemoryBackend:
    def __init__(self, urls: Mapping[str, str], namespace: str, settings: Settings) -> None:
        self._metadata = MemoryMetadata()
        self._jobs = _Jobs(self._metadata.totals)
        self._relations = _Relations(self._jobs)
        self._followers = _Followers(self._jobs)
        self._celebrities = _Celebrities(self._relations)
        self._posts = _Posts(self._jobs, self._followers, self._celebrities)
        self._inboxes = _Inboxes(settings)
        self._pages = _Pages()

    async def prepare(self, seeding: "Seeding | None") -> None:
        if seeding is None:
            return
        entries = seeding.entries
        self._posts.by_id.update((post_id, body) for (post_id, _), body in seeding.bodies())
        for author, positions in seeding.timelines():
            self._posts.timelines[author] = [entries[at] for at in positions.tolist()]
        for reader, sources in seeding.sources():
            self._relations.of[reader] = dict.fromkeys(sources.tolist(), Relation.FOLLOW.value)
        for author, groups in seeding.follower_groups():
            self._followers.members[author] = {group: sorted(members.tolist()) for group, members in groups.items()}
            if seeding.layout.grouping.capacity is not None:
                self._followers.current[author] = max(groups)
        self._celebrities.versions.update(dict.fromkeys(seeding.celebrities(), 0))
        for reader, last_read_ms, floor, positions in seeding.inboxes():
            self._inboxes.of[reader] = _Inbox(last_read_ms, 0, floor, [entries[at] for at in positions.tolist()])

    async def open(self, stack: AsyncExitStack, serves_reads: bool) -> Store:
        return Store(
            self._posts,
            self._relations,
            self._followers,
            self._inboxes,
            self._celebrities,
            self._pages,
            self._jobs,
            self._metadata,
        )

    async def drop_pages(self) -> None:
        """No other process can reach the pages, so none can ask for this."""

    async def stored_bytes(self) -> int | None:
        return None

    async def clean(self) -> None:
        """The data ends with the process."""
