"""Inboxes. A delivery is a bare APPEND, and whoever next reads or trims the inbox puts it in order.

Redis prefetches the keys of a pipeline but not those of a script, and waiting for memory is most of a delivery's cost.
"""

import secrets
import struct
from bisect import bisect_left
from collections.abc import Awaitable, Sequence
from functools import cache

from fanbench.core.units import SECONDS_PER_DAY
from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.clients.redis import RedisClient, ignored
from fanbench_impls.feed.ports import END_OF_TIME, Entry, Page, PostId, UserId
from fanbench_impls.feed.stores.redis import schema
from fanbench_impls.feed.stores.redis.schema import ENTRY, INBOX_HEADER, Keys
from fanbench_impls.serving.work import current_context

# From this active window up, dropping an unread inbox is left to the expiry of its key. Under a shorter one many
# followers are inactive, so a script looks at each inbox before it writes.
_LEFT_TO_EXPIRY_FROM_S = 3 * SECONDS_PER_DAY
_RENEWALS_PER_LIFE = 16
LARGEST_WITH_SPARE_ROOM = 224
_READ = struct.Struct(">Qddddd")
# The script reads an id's bytes as a double, and from here up they spell infinity or no number.
_HIGHEST_CURSOR = 0x7FF0 << 48


def inbox_ttl_ms(settings: Settings) -> int:
    """The key outlives the inbox a little, so that not every read has to renew it."""
    return round(settings.inbox_life_s * 1000 * (1 + 1 / _RENEWALS_PER_LIFE)) + 60_000


def needs_rewrite(length: int, size: int) -> bool:
    """Says whether an append that left this length overfilled the inbox, or made Redis double its allocation.

    The allocator has four sizes between one power of two and the next, and Redis fills the one that it is given.
    """
    outgrown = length - 8
    is_a_size = length > LARGEST_WITH_SPARE_ROOM and outgrown % (1 << outgrown.bit_length() - 3) == 0
    return is_a_size or length > INBOX_HEADER.size + size * ENTRY.size


@cache
def _usual_lengths(size: int) -> frozenset[int]:
    lengths = range(INBOX_HEADER.size, INBOX_HEADER.size + (size + 1) * ENTRY.size, ENTRY.size)
    return frozenset(length for length in lengths if not needs_rewrite(length, size))


def _appends(name: bytes, users: list[UserId], value: bytes) -> bytes:
    """Encodes an APPEND for each of these sorted users, with one formatting for all whose ids are equally long."""
    parts, start, value = [], 0, b"$%d\r\n%b\r\n" % (len(value), value.replace(b"%", b"%%"))
    while start < len(users):
        digits = len(str(users[start]))
        end = bisect_left(users, 10**digits, start)
        command = b"*3\r\n$6\r\nAPPEND\r\n$%d\r\n%b\r\n%b" % (len(name % users[start]), name, value)
        parts.append(command * (end - start) % tuple(users[start:end]))
        start = end
    return b"".join(parts)


def _pack_oldest_first(entries: Sequence[Entry]) -> bytes:
    return b"".join([ENTRY.pack(*entry) for entry in sorted(entries)])


def _inbox_page(reply: bytes | None) -> tuple[list[Entry], PostId] | None:
    if reply is None:
        return None
    floor = 0
    if len(reply) % ENTRY.size:
        floor, reply = int.from_bytes(reply[:8]), reply[8:]
    entries = list(ENTRY.iter_unpack(reply))
    entries.reverse()
    return entries, floor


class RedisInboxes:
    def __init__(self, redis: RedisClient, keys: Keys, settings: Settings) -> None:
        self._redis = redis
        self._inbox = keys.inbox
        self._size, self._kept = settings.inbox_size, settings.inbox_kept
        self._ttl_ms = inbox_ttl_ms(settings)
        self._renewal_ms = max(1, settings.inbox_life_s * 1000 // _RENEWALS_PER_LIFE)
        self._looks_first = settings.active_window_s < max(settings.inbox_life_s, _LEFT_TO_EXPIRY_FROM_S)

    def read(
        self, reader: UserId, page: Page, now_ms: int, alive_since_ms: int
    ) -> Awaitable[tuple[list[Entry], PostId] | None]:
        before, limit = page
        before = 0 if before == END_OF_TIME else min(max(before, 1), _HIGHEST_CURSOR)
        numbers = _READ.pack(before, limit, now_ms, alive_since_ms, self._ttl_ms, self._renewal_ms)
        return self._redis.call((b"EVALSHA", schema.READ_INBOX.sha, b"1", self._inbox % reader, numbers), _inbox_page)

    def add(self, readers: Sequence[UserId], entries: Sequence[Entry], active_since_ms: int) -> Awaitable[int]:
        inbox, packed, limits = self._inbox, _pack_oldest_first(entries), (self._size, self._kept)
        if self._looks_first or len(entries) != 1 or not readers:
            keys = [inbox % reader for reader in readers]
            return self._redis.call(schema.ADD_TO_INBOXES(keys, packed, active_since_ms, *limits), int)
        readers, counters = sorted(readers), current_context().counters

        def settle(lengths: list[int]) -> int:
            usual = _usual_lengths(self._size)
            unusual = {inbox % each: n for each, n in zip(readers, lengths, strict=True) if n not in usual}
            if unusual:
                # Nothing waits for this: if it is lost, a later delivery finds the same need.
                counters["store_calls"] += 1
                rewriting = schema.ADD_TO_INBOXES(list(unusual), b"", active_since_ms, *limits)
                self._redis.send(rewriting, ignored)
            # With no header, it is whole entries: there was no inbox, and the append made the key.
            return len(lengths) - sum(length % ENTRY.size == 0 for length in unusual.values())

        return self._redis.call_many(_appends(inbox, readers, packed), len(readers), settle)

    def last_reads(self, readers: Sequence[UserId]) -> Awaitable[dict[UserId, int]]:
        def by_reader(times_ms: list[int | None]) -> dict[UserId, int]:
            return {reader: time_ms for reader, time_ms in zip(readers, times_ms, strict=True) if time_ms is not None}

        return self._redis.call(schema.LAST_READS([self._inbox % reader for reader in readers]), by_reader)

    def drop(self, readers: Sequence[UserId]) -> Awaitable[None]:
        return self._redis.call((b"DEL", *(self._inbox % reader for reader in readers)), ignored)

    def begin(self, reader: UserId, now_ms: int, alive_since_ms: int) -> Awaitable[int]:
        token = 1 + secrets.randbelow(2**31 - 1)
        command = schema.BEGIN_INBOX((self._inbox % reader,), now_ms, alive_since_ms, token, self._ttl_ms)
        return self._redis.call(command, int)

    def complete(self, reader: UserId, token: int, entries: Sequence[Entry]) -> Awaitable[None]:
        command = schema.COMPLETE_INBOX((self._inbox % reader,), _pack_oldest_first(entries), token, self._kept)
        return self._redis.call(command, ignored)
