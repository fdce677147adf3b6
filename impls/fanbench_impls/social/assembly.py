"""Puts together the features that the settings ask for."""

from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from fanbench_impls.feed.strategy import Parts
from fanbench_impls.serving.errors import SILENCE_S
from fanbench_impls.serving.redis_client import unchanged
from fanbench_impls.serving.snowflake import Snowflakes
from fanbench_impls.social import stories, trending
from fanbench_impls.social.deliveries import Deliveries
from fanbench_impls.social.explore.explorer import Explorer
from fanbench_impls.social.explore.routes import Explore
from fanbench_impls.social.explore.similar import Approximate, Exact
from fanbench_impls.social.hub import Hub
from fanbench_impls.social.notifications import Notifier, Sink
from fanbench_impls.social.people import People
from fanbench_impls.social.ranking.model import UNFITTED, Model
from fanbench_impls.social.ranking.pages import Candidates, RankedFeed
from fanbench_impls.social.ranking.rankers import Chronological, OneStage, Ranker, TwoStage
from fanbench_impls.social.reactions.ports import ReactionStore
from fanbench_impls.social.reactions.redis import RedisReactions
from fanbench_impls.social.reactions.routes import Reactions
from fanbench_impls.social.roles import EXPLORER, SINK, shard_names
from fanbench_impls.social.satellites import Ask, Mailbox, Satellite, far, near
from fanbench_impls.social.search.routes import Engine, Search
from fanbench_impls.social.search.shards import ShardedEngine, shard_of
from fanbench_impls.social.servers import Servers
from fanbench_impls.social.shelf import Shelf
from fanbench_impls.social.tags import Tags

if TYPE_CHECKING:
    from fanbench_impls.serving.postgres import Database


def satellite_named(name: str, servers: Servers) -> Satellite:
    """With the dataset in it."""
    if name == SINK:
        return Sink()
    settings, seeding = servers.settings, servers.seeding()
    if name == EXPLORER:
        posts, likes, buckets = np.empty((0, 2), np.int64), np.empty((0, 3), np.int64), np.empty((0, 3), np.int16)
        if seeding is not None:
            posts, buckets = np.array(seeding.entries, np.int64).reshape(-1, 2), seeding.cards["buckets"]
            likes = np.column_stack([seeding.likes[column] for column in ("user", "post", "at_ms")])
        finder = Exact() if settings.similarity == "exact" else Approximate()
        return Explorer(finder, settings.similar_users, posts, likes, buckets)
    from fanbench_impls.social.search.index import Shard

    number, seeded = shard_names(settings).index(name), seeding.words() if seeding else ()
    return Shard(post for post in seeded if shard_of(post[0], settings.search_shards) == number)


class Assembly:
    """What every process that works on the features has. `add_for_api` adds the rest."""

    def __init__(
        self, servers: Servers, parts: Parts, ids: Snowflakes, stack: AsyncExitStack, is_stepped: bool
    ) -> None:
        self._servers, self._stack, self._is_stepped = servers, stack, is_stepped
        redis, blocking = (stack.enter_context(servers.redis(SILENCE_S)) for _ in range(2))
        hub = self.hub = Hub(parts.store, redis, servers.keys, servers.settings, parts.clock, ids)
        self._shelf, self._people = Shelf(hub), People(hub)
        self.deliveries = Deliveries(hub, self._people, blocking)

    async def add_shared(self, connections: int) -> None:
        hub, settings, shelf = self.hub, self.hub.settings, self._shelf
        self._counters = Reactions(hub, shelf, await self._reaction_store(connections)).counters
        Tags(hub, shelf)
        if settings.has("stories"):
            on_write = settings.story_tray == "on_write"
            trays = stories.OnWrite(hub, self._people, self.deliveries) if on_write else stories.OnRead(hub)
            stories.Stories(hub, self._people, trays)
        if settings.has("trending"):
            is_periodic = settings.trending_method == "periodic"
            method = trending.Periodic(hub, shelf, self._counters) if is_periodic else trending.Incremental(hub, shelf)
            trending.Trending(hub, shelf, method)
        if settings.has("notifications"):
            Notifier(hub, shelf, self.deliveries, await self._reach(SINK))

    async def add_for_api(self, candidates: Candidates) -> None:
        hub, settings, shelf, explore = self.hub, self.hub.settings, self._shelf, None
        if settings.has("explore"):
            explore = Explore(hub, shelf, self._people, await self._reach(EXPLORER), self._mailbox(EXPLORER))
        if settings.has("ranking"):
            RankedFeed(hub, shelf, self._people, await self._ranker(), candidates, explore)
        if settings.has("search"):
            Search(hub, shelf, self._counters, await self._engine())
        if (bucket := self._servers.bucket()) is not None:
            from fanbench_impls.social.media import Media

            Media(hub, bucket)

    async def _reaction_store(self, connections: int) -> ReactionStore:
        if (database := self._servers.reactions_database()) is None:
            return RedisReactions(self.hub.redis, self.hub.keys)
        from fanbench_impls.social.reactions.postgres import PostgresReactions

        return PostgresReactions(await self._opened(database, connections))

    async def _engine(self) -> Engine:
        if (database := self._servers.search_database()) is None:
            names = shard_names(self.hub.settings)
            return ShardedEngine([await self._reach(name) for name in names], list(map(self._mailbox, names)))
        from fanbench_impls.social.search.postgres import PostgresEngine

        return PostgresEngine(await self._opened(database, self.hub.settings.db_connections))

    async def _ranker(self) -> Ranker:
        hub = self.hub
        if hub.settings.ranker == "chronological":
            return Chronological()
        stored = await hub.redis.send((b"GET", hub.keys.model), unchanged)
        model = msgspec.json.decode(stored, type=Model) if stored else UNFITTED
        first = OneStage(hub, self._people, self._counters, model)
        return first if hub.settings.ranker == "one_stage" else TwoStage(hub, self._shelf, self._people, first, model)

    async def _opened(self, database: "Database", connections: int) -> "Database":
        self._stack.push_async_callback(database.close)
        await database.open(connections)
        return database

    async def _reach(self, name: str) -> Ask:
        hub = self.hub
        if not self._is_stepped:
            return await far(hub.redis, hub.keys, name, self._stack)
        satellite, mailbox = satellite_named(name, self._servers), Mailbox(hub.redis, hub.keys, name)
        hub.chores.append((hub.settings.index_refresh_s, lambda: mailbox.empty_into(satellite)))
        return near(satellite)

    def _mailbox(self, name: str) -> Mailbox:
        mailbox = Mailbox(self.hub.redis, self.hub.keys, name)
        self.hub.backlogs.append(mailbox.size)
        return mailbox
