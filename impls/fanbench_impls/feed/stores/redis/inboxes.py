"""Inboxes."""

import secrets
from collections.abc import Awaitable, Sequence

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.clients.redis import RedisClient, ignored
from fanbench_impls.feed.ports import END_OF_TIME, Entry, Page, PostId, UserId
from fanbench_impls.feed.stores.redis import schema
from fanbench_impls.feed.stores.redis.schema import ENTRY, Keys


def inbox_ttl_ms(settings: Settings) -> int:
    """The key outlives the inbox, whose expiry is decided by the stored time of the last read."""
    return round(settings.inbox_life_s * 2000) + 60_000


def _pack_oldest_first(entries: Sequence[Entry]) -> bytes:
    return b"".join([ENTRY.pack(*entry) for entry in sorted(entries)])


def _inbox_page(slots: bytes | None) -> tuple[list[Entry], PostId] | None:
    if slots is None:
        return None
    entries = list(ENTRY.iter_unpack(slots))[-2::-1]
    floor = 0 if entries[-1][1] else entries.pop()[0]
    return entries, floor


class RedisInboxes:
    def __init__(self, redis: RedisClient, keys: Keys, settings: Settings) -> None:
        self._redis = redis
        self._inbox = keys.inbox
        self._size, self._kept = settings.inbox_size, settings.inbox_kept
        self._ttl_ms = inbox_ttl_ms(settings)

    def read(
        self, reader: UserId, page: Page, now_ms: int, alive_since_ms: int
    ) -> Awaitable[tuple[list[Entry], PostId] | None]:
        before = b"" if page.before == END_OF_TIME else page.before.to_bytes(8)
        reach = -ENTRY.size * (page.limit + 1)
        command = schema.READ_INBOX((self._inbox % reader,), before, reach, now_ms, alive_since_ms, self._ttl_ms)
        return self._redis.call(command, _inbox_page)

    def add(self, readers: Sequence[UserId], entries: Sequence[Entry], active_since_ms: int) -> Awaitable[int]:
        inbox = self._inbox
        keys = [inbox % reader for reader in readers]
        command = schema.ADD_TO_INBOXES(keys, _pack_oldest_first(entries), active_since_ms, self._size, self._kept)
        return self._redis.call(command, int)

    def begin(self, reader: UserId, now_ms: int, alive_since_ms: int) -> Awaitable[int]:
        token = 1 + secrets.randbelow(2**31 - 1)
        command = schema.BEGIN_INBOX((self._inbox % reader,), now_ms, alive_since_ms, token, self._ttl_ms)
        return self._redis.call(command, int)

    def complete(self, reader: UserId, token: int, entries: Sequence[Entry]) -> Awaitable[None]:
        command = schema.COMPLETE_INBOX((self._inbox % reader,), _pack_oldest_first(entries), token, self._kept)
        return self._redis.call(command, ignored)
