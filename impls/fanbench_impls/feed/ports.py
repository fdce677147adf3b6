"""What a strategy needs of a store.

Each call is atomic within one user's partition, and nothing is assumed across partitions. A store may
start a call before it is awaited, so two calls made before either is awaited can share a round trip.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from enum import IntFlag
from typing import NamedTuple, Protocol

from msgspec import Struct

from fanbench_impls.serving.metadata import Metadata
from fanbench_impls.serving.worker import Queue

UserId = int
PostId = int
Entry = tuple[PostId, UserId]
"""A post's id and its author."""

END_OF_TIME: PostId = 2**63


class Page(NamedTuple):
    """At most `limit` entries with ids below `before`, newest first."""

    before: PostId
    limit: int


class Relation(IntFlag):
    FOLLOW = 1
    MUTE = 2
    BLOCK = 4


class FanOut(Struct, frozen=True, tag=True, array_like=True):
    """Write an entry to the inboxes of one group of its author's followers."""

    entry: Entry
    group: int = 0


class FanOutByGroup(Struct, frozen=True, tag=True, array_like=True):
    """Queue a FanOut for each group."""

    entry: Entry


class FanOutInTurns(Struct, frozen=True, tag=True, array_like=True):
    """Deliver one page of the first group, and go to the back of the queue with the rest."""

    entry: Entry
    groups: list[int]
    deliveries: int
    cursor: int = 0


class Align(Struct, frozen=True, tag=True, array_like=True):
    """Bring the author's followers and the reader's inbox in line with the reader's relations."""

    reader: UserId
    author: UserId


class Refill(Struct, frozen=True, tag=True, array_like=True):
    """Write an author's earlier posts to these inboxes."""

    readers: list[UserId]
    author: UserId


class Compact(Struct, frozen=True, tag=True, array_like=True):
    """Merge an author's small groups."""

    author: UserId


Job = FanOut | FanOutByGroup | FanOutInTurns | Align | Refill | Compact


class Posts(Protocol):
    def publish(self, entry: Entry, body: bytes, job: Job | None, listed: bool) -> Awaitable[None]:
        """Stores the post, lists its author as a celebrity if asked, and queues the job, all or none (an outbox)."""

    def delete(self, entry: Entry) -> Awaitable[bool]:
        """Returns False unless this author has this post."""

    def exists(self, post_id: PostId) -> Awaitable[bool]:
        """Says whether any author has this post."""

    def bodies(self, entries: Sequence[Entry]) -> Awaitable[list[bytes | None]]: ...

    def latest(self, authors: Sequence[UserId]) -> Awaitable[list[Entry]]:
        """Returns the newest post of each author who has one."""

    def by(self, authors: Sequence[UserId], page: Page, after: PostId = 0) -> Awaitable[list[Entry]]:
        """Returns a page of ids above `after` for each author, concatenated."""


class Relations(Protocol):
    """The reader's side of the graph, which is the source of truth."""

    def change(self, reader: UserId, author: UserId, relation: Relation, on: bool, job: Job | None) -> Awaitable[None]:
        """The job is queued with the change, unless nothing changed."""

    def follows(self, reader: UserId, author: UserId) -> Awaitable[bool]: ...

    def sources(self, reader: UserId) -> Awaitable[Sequence[UserId]]:
        """Returns the authors who are followed, and neither muted nor blocked."""

    def are_sources(self, reader: UserId, authors: Sequence[UserId]) -> Awaitable[Sequence[int]]: ...


class Groups(NamedTuple):
    sizes: dict[int, int]
    current: int = 0


class Followers(Protocol):
    """The author's side of the graph, in groups."""

    def count(self, author: UserId) -> Awaitable[int]: ...

    def groups(self, author: UserId) -> Awaitable[Groups]: ...

    def add(self, author: UserId, follower: UserId, group: int, capacity: int | None) -> Awaitable[bool]:
        """With a capacity, the store remembers the follower's group, and refuses when it is full."""

    def remove(self, author: UserId, follower: UserId, group: int | None) -> Awaitable[None]:
        """Without a group, the follower is removed from the one that the store remembers."""

    def move(self, refill: Refill, source: int, target: int, capacity: int) -> Awaitable[None]:
        """Moves as many of the job's readers as fit, and queues the job atomically with the move."""

    def scan(self, author: UserId, group: int, cursor: int, about: int) -> Awaitable[tuple[int, Sequence[UserId]]]:
        """A scan from cursor 0 until 0 comes back yields everyone who was in the group throughout."""


class Inboxes(Protocol):
    """An inbox holds every pushed entry above its floor. One that is missing gets no writes."""

    def read(
        self, reader: UserId, page: Page, now_ms: int, alive_since_ms: int
    ) -> Awaitable[tuple[list[Entry], PostId] | None]:
        """Returns the entries, and the floor if they end at it or else 0. An incomplete or expired inbox gives None."""

    def add(self, readers: Sequence[UserId], entries: Sequence[Entry], active_since_ms: int) -> Awaitable[int]:
        """Returns how many inboxes took them. One not read lately is dropped, never left with a gap.

        A store may leave that to an expiry of its own, if the active window is an inbox's whole life of days.
        """

    def last_reads(self, readers: Sequence[UserId]) -> Awaitable[dict[UserId, int]]:
        """Returns the time of the last read, in milliseconds, of those who have an inbox, complete or not."""

    def drop(self, readers: Sequence[UserId]) -> Awaitable[None]: ...

    def begin(self, reader: UserId, now_ms: int, alive_since_ms: int) -> Awaitable[int]:
        """Opens an inbox that takes writes but is not complete yet. Returns its token, or 0 if it is complete."""

    def complete(self, reader: UserId, token: int, entries: Sequence[Entry]) -> Awaitable[None]:
        """Merges the entries, trims the inbox and marks it complete, unless it was dropped since `begin`."""


class Celebrities(Protocol):
    """Authors who have had a post that was not pushed. They stay listed, so that the post stays found."""

    def includes(self, author: UserId) -> Awaitable[bool]: ...

    def among_sources(self, reader: UserId) -> Awaitable[list[tuple[UserId, int]]]:
        """Returns those whom the reader follows, each with a version that rises whenever the author posts."""


class PageCache(Protocol):
    def get(self, reader: UserId) -> Awaitable[bytes | None]: ...
    def put(self, reader: UserId, page: bytes, reclaim_after_ms: int) -> Awaitable[None]: ...
    def drop(self, reader: UserId) -> Awaitable[None]: ...


class Cache(Protocol):
    """What an API process keeps of the store. A read catches up first, so that it is never served anything stale."""

    def hold_timelines(self) -> None:
        """A strategy that pulls on every read calls this once. Until then, `newest` may leave every source out."""

    def catch_up(self) -> Awaitable[object] | None:
        """Once this is done, the other methods miss no write that was acknowledged before it was called.

        None means that there is nothing to wait for.
        """

    def bodies(self, entries: Sequence[Entry]) -> Awaitable[list[bytes | None]]:
        """Fetches those that it lacks. The body of a deleted post is None or empty."""

    def may_hide(self, reader: UserId) -> bool:
        """Returns False only if every author in the reader's inbox is one of the reader's sources."""

    def newest(
        self, sources: Sequence[UserId], page: Page, floor: PostId
    ) -> Awaitable[tuple[list[Entry], Sequence[UserId]]]:
        """Returns a page above `floor` of the posts that it holds, and the sources that may have others for it."""


class Replica(Protocol):
    """A copy of the whole store in one API process. A request may use the other ports only if the copy is current."""

    def is_current(self) -> bool: ...

    def catch_up(self) -> Awaitable[None]:
        """Returns when the copy is current, or raises StoreUnavailable."""


@dataclass(frozen=True)
class Store:
    posts: Posts
    relations: Relations
    followers: Followers
    inboxes: Inboxes
    celebrities: Celebrities
    pages: PageCache
    jobs: Queue[Job]
    metadata: Metadata
    up_to_date: Callable[[], AbstractContextManager[object]] = nullcontext
    """Reads in here miss no write, even where others go to a replica. What is kept must be read so."""
    cache: Cache | None = None
    replica: Replica | None = None
