"""Writes a replica's state to Redis one part at a time, and reads it back."""

import secrets
from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec

from fanbench_impls.clients.redis import RedisClient, ignored, unchanged
from fanbench_impls.feed.stores.memory_log.parts import Part, Start
from fanbench_impls.feed.stores.memory_log.schema import ADD_PART, BEGIN_SNAPSHOT, END_SNAPSHOT, Keys
from fanbench_impls.serving.errors import StoreUnavailable

_WRITER_LEASE_MS = 10_000
_LOAD_ATTEMPTS = 10
encode_part = msgspec.msgpack.Encoder().encode
_decode_part = msgspec.msgpack.Decoder(Part).decode


class Mark(NamedTuple):
    """A place in the log: the number of an entry, and of the records up to it."""

    epoch: bytes
    position: int
    records: int


def new_name() -> bytes:
    return secrets.token_hex(8).encode()


class Snapshots:
    def __init__(self, redis: RedisClient, keys: Keys) -> None:
        self._redis, self._keys = redis, keys

    async def load(self, take: Callable[[Part], None]) -> Mark:
        """A namespace without a log gets an empty one."""
        for _ in range(_LOAD_ATTEMPTS):
            if (mark := await self._read(take)) is not None:
                return mark
        raise StoreUnavailable("its snapshot is replaced faster than it can be read; raise snapshot_every")

    async def _read(self, take: Callable[[Part], None]) -> Mark | None:
        """Returns None if a newer snapshot took this one's place meanwhile."""
        redis, keys = self._redis, self._keys
        take(Start(dense=1))
        await redis.send((b"HSETNX", keys.head, b"epoch", new_name()), ignored)
        asked = (b"HMGET", keys.head, b"epoch", b"snapshot", b"position", b"records", b"parts")
        epoch, _, position, records, parts = head = await redis.send(asked, unchanged)
        for number in range(int(parts or 0)):
            reading = redis.send((b"LINDEX", keys.snapshot, number), unchanged)
            if await redis.send(asked, unchanged) != head:
                return None
            if (part := await reading) is None:
                raise StoreUnavailable("a part of its snapshot is gone")
            take(_decode_part(part))
        return Mark(epoch or b"", int(position or 0), int(records or 0))

    async def begin(self, older_than: int) -> tuple[bytes | None, int]:
        """Returns a name to write under, if this caller is to write, and the records in the last snapshot."""
        keys, name = self._keys, new_name()
        command = BEGIN_SNAPSHOT([keys.head, keys.writer, keys.draft], name, _WRITER_LEASE_MS, older_than)
        may_write, records = await self._redis.send(command, unchanged)
        return name if may_write else None, records

    async def write(self, name: bytes, mark: Mark, parts: Iterable[object]) -> None:
        keys, written = self._keys, 0
        for part in parts:
            command = ADD_PART([keys.writer, keys.draft], name, _WRITER_LEASE_MS, encode_part(part))
            if not await self._redis.send(command, int):
                raise StoreUnavailable("a snapshot took too long")
            written += 1
        used = [keys.head, keys.writer, keys.draft, keys.snapshot, keys.log, keys.replicas]
        if not await self._redis.send(END_SNAPSHOT(used, name, *mark, written), int):
            raise StoreUnavailable("a snapshot took too long, or its log is gone")
