"""Posts and authors' timelines."""

from collections.abc import Awaitable, Sequence
from operator import itemgetter

from fanbench_impls.clients.redis import Command, RedisClient, ignored, unchanged
from fanbench_impls.feed.ports import Entry, Job, Page, PostId, UserId
from fanbench_impls.feed.stores.jobs import encode_job
from fanbench_impls.feed.stores.redis import schema
from fanbench_impls.feed.stores.redis.schema import ENTRY, Keys

_post_id = itemgetter(0)


def unpack_entries(packed: bytes) -> list[Entry]:
    return list(ENTRY.iter_unpack(packed))


def _unpack_present(packed: list[bytes | None]) -> list[Entry]:
    return unpack_entries(b"".join(filter(None, packed)))


def timelines_command(keys: Keys, authors: Sequence[UserId], page: Page, after: PostId) -> Command:
    newest, oldest = b"(" + page.before.to_bytes(8), b"[" + (after + 1).to_bytes(8)
    return schema.READ_TIMELINES([keys.timeline % author for author in authors], newest, oldest, page.limit)


class RedisPosts:
    def __init__(self, redis: RedisClient, keys: Keys) -> None:
        self._redis = redis
        self._keys = keys

    def publish(self, entry: Entry, body: bytes, job: Job | None, listed: bool) -> Awaitable[None]:
        keys, author = self._keys, entry[1]
        touched = (keys.jobs, keys.backlog, keys.posts, keys.latest, keys.timeline % author)
        touched_too = (keys.groups % author, keys.celebrities, keys.versions, keys.changes)
        command = schema.PUBLISH(touched + touched_too, *entry, ENTRY.pack(*entry), body, encode_job(job), int(listed))
        return self._redis.call(command, ignored)

    def delete(self, entry: Entry) -> Awaitable[bool]:
        keys = (self._keys.posts, self._keys.latest, self._keys.timeline % entry[1], self._keys.changes)
        return self._redis.call(schema.DELETE_POST(keys, *entry, ENTRY.pack(*entry)), bool)

    def exists(self, post_id: PostId) -> Awaitable[bool]:
        return self._redis.call((b"HEXISTS", self._keys.posts, post_id), bool)

    def bodies(self, entries: Sequence[Entry]) -> Awaitable[list[bytes | None]]:
        return self._redis.call((b"HMGET", self._keys.posts, *map(_post_id, entries)), unchanged)

    def latest(self, authors: Sequence[UserId]) -> Awaitable[list[Entry]]:
        return self._redis.call((b"HMGET", self._keys.latest, *authors), _unpack_present)

    def by(self, authors: Sequence[UserId], page: Page, after: PostId = 0) -> Awaitable[list[Entry]]:
        return self._redis.call(timelines_command(self._keys, authors, page, after), unpack_entries)
