"""Opens, loads and removes one namespace. No key outside its prefix is read or written."""

import asyncio
import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, ClassVar

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.ports import Store
from fanbench_impls.feed.stores.redis.content import RedisCelebrities, RedisInboxes, RedisPages, RedisPosts
from fanbench_impls.feed.stores.redis.graph import RedisFollowers, RedisRelations
from fanbench_impls.feed.stores.redis.jobs import RedisJobs
from fanbench_impls.feed.stores.redis.schema import CONSUMER_GROUP, SCRIPTS, Keys
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.redis_client import Command, RedisClient, ignored, unchanged

if TYPE_CHECKING:
    from fanbench_impls.feed.seeding import Seeding

_OLDEST_VERSION = (6, 2)
_BULK_TIMEOUT_S = 15.0
_COMMANDS_AT_ONCE = 200


class _Housekeeping:
    def __init__(self, redis: RedisClient, blocking: RedisClient, keys: Keys) -> None:
        self._redis = redis
        self._blocking = blocking
        self._keys = keys

    async def claim_machine_id(self) -> int:
        return await self._redis.send((b"INCR", self._keys.machines), int)

    async def add_counts(self, counts: Mapping[str, int]) -> None:
        await _send_all(self._redis, ((b"HINCRBY", self._keys.counts, *pair) for pair in counts.items()))

    async def counts(self) -> dict[str, int]:
        reply = await self._redis.send((b"HGETALL", self._keys.counts), unchanged)
        return {name.decode(): int(amount) for name, amount in zip(reply[::2], reply[1::2], strict=True)}

    async def ping(self) -> None:
        await self._redis.send((b"PING",), ignored)

    def close(self) -> None:
        self._redis.close()
        self._blocking.close()


class RedisBackend:
    services: ClassVar[tuple[str, ...]] = ("redis",)
    shared: ClassVar[bool] = True

    def __init__(self, urls: Mapping[str, str], namespace: str, settings: Settings) -> None:
        self._url = urls["redis"]
        self._keys = Keys(namespace)
        self._settings = settings

    def open(self) -> Store:
        redis, blocking, keys = RedisClient(self._url, SCRIPTS), RedisClient(self._url), self._keys
        return Store(
            RedisPosts(redis, keys),
            RedisRelations(redis, keys),
            RedisFollowers(redis, keys),
            RedisInboxes(redis, keys, self._settings),
            RedisCelebrities(redis, keys),
            RedisPages(redis, keys),
            RedisJobs(redis, blocking, keys, self._settings.job_lease_s),
            _Housekeeping(redis, blocking, keys),
        )

    async def prepare(self, seeding: "Seeding | None") -> None:
        with self._connect() as redis:
            version = await _info(redis, "redis_version")
            if tuple(map(int, version.split(".")[:2])) < _OLDEST_VERSION:
                raise StoreUnavailable(f"it is Redis {version}, and the feed needs 6.2 or later")
            await redis.send((b"XGROUP", b"CREATE", self._keys.jobs, CONSUMER_GROUP, b"0", b"MKSTREAM"), ignored)
            if seeding is not None:
                from fanbench_impls.feed.stores.redis.bulk import seed_commands

                await _send_all(redis, seed_commands(seeding, self._keys, self._settings))

    async def stored_bytes(self) -> int | None:
        with self._connect() as redis:
            return int(await _info(redis, "used_memory"))

    async def clean(self) -> None:
        with self._connect() as redis:
            cursor = None
            while cursor != b"0":
                scan = (b"SCAN", cursor or b"0", b"MATCH", self._keys.prefix + b"*", b"COUNT", 2_000)
                cursor, keys = await redis.send(scan, unchanged)
                if keys:
                    # Not UNLINK: memory freed later would blur the next trial's figures.
                    await redis.send((b"DEL", *keys), ignored)

    def _connect(self) -> closing[RedisClient]:
        return closing(RedisClient(self._url, timeout_s=_BULK_TIMEOUT_S))


async def _info(redis: RedisClient, name: str) -> str:
    found = re.search(rf"^{name}:(\S+)", await redis.send((b"INFO",), bytes.decode), re.MULTILINE)
    if found is None:
        raise StoreUnavailable(f"its INFO has no {name}")
    return found[1]


async def _send_all(redis: RedisClient, commands: Iterable[Command]) -> None:
    """Keeps one batch in the server while the next is made."""
    sent: list[asyncio.Future[None]] = []
    for command in commands:
        sent.append(redis.send(command, ignored))
        if len(sent) == 2 * _COMMANDS_AT_ONCE:
            await asyncio.sleep(0)
            for reply in sent[:_COMMANDS_AT_ONCE]:
                await reply
            del sent[:_COMMANDS_AT_ONCE]
    for reply in sent:
        await reply
