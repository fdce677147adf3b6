"""Follows one server's change feed, a bounded stream of its publishes, deletes and newly set filter bits.

Each request for changes starts at the last change that was seen. If that one is not in the reply, the feed was
trimmed past it or the server lost data, and nothing that the process holds can be trusted.

Whatever fills a cache from this server must use the same connection, and store the reply as it is decoded. The fill is
then no older than the last change that was applied, and every later change is applied after it.
"""

from collections.abc import Awaitable
from typing import Any, Protocol

from fanbench_impls.clients.redis import RedisClient
from fanbench_impls.feed.ports import PostId, UserId
from fanbench_impls.feed.stores.redis import schema
from fanbench_impls.feed.stores.redis.schema import ENTRY, FILTER_BITS, Keys

_PUBLISHED, _DELETED, _FILTERED = b"P", b"D", b"F"


class Listener(Protocol):
    """It may hear of a change that a fill has already brought."""

    def published(self, post_id: PostId, author: UserId, body: bytes) -> None:
        """A long body is left out, and is empty here."""

    def deleted(self, post_id: PostId, author: UserId) -> None: ...
    def clear(self) -> None: ...


class ChangeFeed:
    _asking: Awaitable[None]

    def __init__(self, redis: RedisClient, keys: Keys, listeners: list[Listener]) -> None:
        self._redis = redis
        self._keys = keys
        self._listeners = listeners
        self._last_seen: bytes | None = None
        self._filter_bits = bytearray()
        self._asked_in_write = -1

    def catch_up(self) -> Awaitable[None]:
        # Reads share a request only until it is sent, since Redis might answer it before a later read began.
        if self._asked_in_write != self._redis.write_number:
            self._asked_in_write, keys = self._redis.write_number, self._keys
            if self._last_seen is None:
                self._asking = self._redis.call(schema.JOIN_CHANGES((keys.changes, keys.filtered)), self._join)
            else:
                self._asking = self._redis.call((b"XRANGE", keys.changes, self._last_seen, b"+"), self._advance)
        return self._asking

    def is_filtered(self, reader: UserId) -> bool:
        bits, bit = self._filter_bits, reader % FILTER_BITS
        return self._last_seen is None or (bit >> 3 < len(bits) and bits[bit >> 3] & 0x80 >> (bit & 7) != 0)

    def _join(self, reply: list[bytes]) -> None:
        if reply[0] != self._last_seen:
            self._start_from(reply[0], reply[1])

    def _start_from(self, last_seen: bytes | None, filter_bits: bytes) -> None:
        self._last_seen, self._filter_bits = last_seen, bytearray(filter_bits)
        for listener in self._listeners:
            listener.clear()

    def _advance(self, changes: list[Any]) -> None:
        if changes and changes[-1][0] == self._last_seen:
            return
        # A request that was in flight beside this one may have brought the first few.
        ids = [change_id for change_id, _ in changes]
        if self._last_seen not in ids:
            self._start_from(None, b"")
            return
        for _, (_, change) in changes[ids.index(self._last_seen) + 1 :]:
            self._apply(change)
        self._last_seen = ids[-1]

    def _apply(self, change: bytes) -> None:
        kind = change[:1]
        if kind == _PUBLISHED:
            (post_id, author), body = ENTRY.unpack_from(change, 1), change[1 + ENTRY.size :]
            for listener in self._listeners:
                listener.published(post_id, author, body)
        elif kind == _DELETED:
            for listener in self._listeners:
                listener.deleted(*ENTRY.unpack_from(change, 1))
        elif kind == _FILTERED:
            # Redis counts a byte's bits from the highest.
            byte, bit = divmod(int(change[1:]), 8)
            self._filter_bits += bytes(max(0, byte + 1 - len(self._filter_bits)))
            self._filter_bits[byte] |= 0x80 >> bit
