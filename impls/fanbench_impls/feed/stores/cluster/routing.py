"""Sends each call to the shards of the users that it is about."""

from collections.abc import Awaitable, Sequence
from itertools import chain
from typing import NamedTuple

from fanbench_impls.clients.redis import RedisClient, ignored
from fanbench_impls.feed.ports import Entry, Groups, Job, Page, PostId, Refill, Relation, Store, UserId
from fanbench_impls.feed.stores.redis.celebrities import Mirror, Versions
from fanbench_impls.feed.stores.redis.joined import Joined
from fanbench_impls.feed.stores.redis.schema import Keys


class Shard(NamedTuple):
    redis: RedisClient
    keys: Keys
    store: Store


def _concatenated(parts: list[list[Entry]]) -> list[Entry]:
    return list(chain.from_iterable(parts))


class _Sharded:
    def __init__(self, shards: Sequence[Shard]) -> None:
        self._shards = shards
        self._count = len(shards)

    def _of(self, user: UserId) -> Store:
        return self._shards[user % self._count].store

    def _by_shard(self, users: Sequence[UserId]) -> list[tuple[Store, list[UserId]]]:
        shares: list[list[UserId]] = [[] for _ in self._shards]
        for user in users:
            shares[user % self._count].append(user)
        return [(shard.store, share) for shard, share in zip(self._shards, shares, strict=True) if share]


class ShardedCelebrities(_Sharded):
    """A celebrity's version is in the author's shard, and each process mirrors those of all the shards."""

    def __init__(self, shards: Sequence[Shard]) -> None:
        super().__init__(shards)
        self._mirror = Mirror()
        self._versions = [Versions(shard.redis, shard.keys, self._mirror) for shard in shards]

    def includes(self, author: UserId) -> Awaitable[bool]:
        return self._of(author).celebrities.includes(author)

    def among_sources(self, reader: UserId) -> Awaitable[list[tuple[UserId, int]]]:
        calls = [*(versions.refresh() for versions in self._versions), self._of(reader).relations.sources(reader)]
        return Joined(calls, lambda replies: self._mirror.among(replies[-1]))


class ShardedPosts(_Sharded):
    def publish(self, entry: Entry, body: bytes, job: Job | None, listed: bool) -> Awaitable[None]:
        return self._of(entry[1]).posts.publish(entry, body, job, listed)

    def delete(self, entry: Entry) -> Awaitable[bool]:
        return self._of(entry[1]).posts.delete(entry)

    def exists(self, post_id: PostId) -> Awaitable[bool]:
        return Joined([shard.store.posts.exists(post_id) for shard in self._shards], any)

    def bodies(self, entries: Sequence[Entry]) -> Awaitable[list[bytes | None]]:
        shares: dict[int, list[Entry]] = {}
        for entry in entries:
            shares.setdefault(entry[1] % self._count, []).append(entry)

        def in_order(replies: list[list[bytes | None]]) -> list[bytes | None]:
            found = dict(zip(shares, map(iter, replies), strict=True))
            return [next(found[author % self._count]) for _, author in entries]

        return Joined([self._of(number).posts.bodies(share) for number, share in shares.items()], in_order)

    def latest(self, authors: Sequence[UserId]) -> Awaitable[list[Entry]]:
        return Joined([store.posts.latest(share) for store, share in self._by_shard(authors)], _concatenated)

    def by(self, authors: Sequence[UserId], page: Page, after: PostId = 0) -> Awaitable[list[Entry]]:
        return Joined([store.posts.by(share, page, after) for store, share in self._by_shard(authors)], _concatenated)


class ShardedRelations(_Sharded):
    def change(self, reader: UserId, author: UserId, relation: Relation, on: bool, job: Job | None) -> Awaitable[None]:
        return self._of(reader).relations.change(reader, author, relation, on, job)

    def follows(self, reader: UserId, author: UserId) -> Awaitable[bool]:
        return self._of(reader).relations.follows(reader, author)

    def sources(self, reader: UserId) -> Awaitable[Sequence[UserId]]:
        return self._of(reader).relations.sources(reader)

    def are_sources(self, reader: UserId, authors: Sequence[UserId]) -> Awaitable[Sequence[int]]:
        return self._of(reader).relations.are_sources(reader, authors)


class ShardedFollowers(_Sharded):
    def count(self, author: UserId) -> Awaitable[int]:
        return self._of(author).followers.count(author)

    def groups(self, author: UserId) -> Awaitable[Groups]:
        return self._of(author).followers.groups(author)

    def add(self, author: UserId, follower: UserId, group: int, capacity: int | None) -> Awaitable[bool]:
        return self._of(author).followers.add(author, follower, group, capacity)

    def remove(self, author: UserId, follower: UserId, group: int | None) -> Awaitable[None]:
        return self._of(author).followers.remove(author, follower, group)

    def move(self, refill: Refill, source: int, target: int, capacity: int) -> Awaitable[None]:
        return self._of(refill.author).followers.move(refill, source, target, capacity)

    def scan(self, author: UserId, group: int, cursor: int, about: int) -> Awaitable[tuple[int, Sequence[UserId]]]:
        return self._of(author).followers.scan(author, group, cursor, about)


class ShardedInboxes(_Sharded):
    def read(
        self, reader: UserId, page: Page, now_ms: int, alive_since_ms: int
    ) -> Awaitable[tuple[list[Entry], PostId] | None]:
        return self._of(reader).inboxes.read(reader, page, now_ms, alive_since_ms)

    def add(self, readers: Sequence[UserId], entries: Sequence[Entry], active_since_ms: int) -> Awaitable[int]:
        return Joined(
            [store.inboxes.add(share, entries, active_since_ms) for store, share in self._by_shard(readers)], sum
        )

    def last_reads(self, readers: Sequence[UserId]) -> Awaitable[dict[UserId, int]]:
        shares = [store.inboxes.last_reads(share) for store, share in self._by_shard(readers)]
        return Joined(shares, lambda parts: dict(chain.from_iterable(part.items() for part in parts)))

    def drop(self, readers: Sequence[UserId]) -> Awaitable[None]:
        return Joined([store.inboxes.drop(share) for store, share in self._by_shard(readers)], ignored)

    def begin(self, reader: UserId, now_ms: int, alive_since_ms: int) -> Awaitable[int]:
        return self._of(reader).inboxes.begin(reader, now_ms, alive_since_ms)

    def complete(self, reader: UserId, token: int, entries: Sequence[Entry]) -> Awaitable[None]:
        return self._of(reader).inboxes.complete(reader, token, entries)


class ShardedPages(_Sharded):
    def get(self, reader: UserId) -> Awaitable[bytes | None]:
        return self._of(reader).pages.get(reader)

    def put(self, reader: UserId, page: bytes, reclaim_after_ms: int) -> Awaitable[None]:
        return self._of(reader).pages.put(reader, page, reclaim_after_ms)

    def drop(self, reader: UserId) -> Awaitable[None]:
        return self._of(reader).pages.drop(reader)
