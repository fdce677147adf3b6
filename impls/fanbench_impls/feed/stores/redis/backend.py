"""Opens, loads and removes one namespace."""

from collections.abc import Mapping
from contextlib import closing
from typing import TYPE_CHECKING, ClassVar

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.ports import Store
from fanbench_impls.feed.stores.redis.content import RedisCelebrities, RedisInboxes, RedisPages, RedisPosts
from fanbench_impls.feed.stores.redis.graph import RedisFollowers, RedisRelations
from fanbench_impls.feed.stores.redis.jobs import RedisJobs
from fanbench_impls.feed.stores.redis.schema import CONSUMER_GROUP, SCRIPTS, Keys
from fanbench_impls.serving.redis_client import RedisClient, ignored
from fanbench_impls.serving.redis_space import (
    BULK_TIMEOUT_S,
    RedisHousekeeping,
    check_version,
    info,
    remove_under,
    send_all,
)

if TYPE_CHECKING:
    from fanbench_impls.feed.seeding import Seeding


class RedisBackend:
    services: ClassVar[tuple[str, ...]] = ("redis",)
    shared: ClassVar[bool] = True

    def __init__(self, urls: Mapping[str, str], namespace: str, settings: Settings) -> None:
        self._url = urls["redis"]
        self._keys = Keys(namespace)
        self._settings = settings

    def open(self) -> Store:
        redis, blocking, keys = RedisClient(self._url, SCRIPTS), RedisClient(self._url), self._keys

        def close() -> None:
            redis.close()
            blocking.close()

        return Store(
            RedisPosts(redis, keys),
            RedisRelations(redis, keys),
            RedisFollowers(redis, keys),
            RedisInboxes(redis, keys, self._settings),
            RedisCelebrities(redis, keys),
            RedisPages(redis, keys),
            RedisJobs(redis, blocking, keys, self._settings.job_lease_s),
            RedisHousekeeping(redis, keys.prefix),
            close,
        )

    async def prepare(self, seeding: "Seeding | None") -> None:
        with self._connect() as redis:
            await check_version(redis)
            await redis.send((b"XGROUP", b"CREATE", self._keys.jobs, CONSUMER_GROUP, b"0", b"MKSTREAM"), ignored)
            if seeding is not None:
                from fanbench_impls.feed.stores.redis.bulk import seed_commands

                await send_all(redis, seed_commands(seeding, self._keys, self._settings))

    async def stored_bytes(self) -> int | None:
        with self._connect() as redis:
            return int(await info(redis, "used_memory"))

    async def clean(self) -> None:
        with self._connect() as redis:
            await remove_under(redis, self._keys.prefix)

    def _connect(self) -> closing[RedisClient]:
        return closing(RedisClient(self._url, timeout_s=BULK_TIMEOUT_S))
