"""The features' routes in front of the feed's, and the feed's writes as signals."""

import asyncio

from fanbench.systems.feed.api.contract import NewPost
from fanbench_impls.feed.ports import Entry, Page, PostId, Relation, UserId
from fanbench_impls.feed.routes import FeedRoutes
from fanbench_impls.feed.service import Feed
from fanbench_impls.feed.strategy import Parts, Strategy
from fanbench_impls.serving.errors import Refusal
from fanbench_impls.serving.http import Exchange, Reply, Scope
from fanbench_impls.serving.redis_space import RedisHousekeeping
from fanbench_impls.social.hub import Call, Hub, Published, Related
from fanbench_impls.social.text import parse


class SignallingFeed(Feed):
    """The feed's write comes first. A process that dies between the two has acknowledged neither."""

    def __init__(self, parts: Parts, strategy: type[Strategy], hub: Hub) -> None:
        super().__init__(parts, strategy, hub.ids)
        self._hub = hub

    async def publish(self, author: UserId, post: NewPost) -> PostId:
        post_id = await super().publish(author, post)
        await self._hub.published.send(Published((post_id, author), parse(post.text), bool(post.media_ids)))
        return post_id

    async def delete(self, author: UserId, post_id: PostId) -> None:
        await super().delete(author, post_id)
        await self._hub.deleted.send((post_id, author))

    async def relate(self, reader: UserId, author: UserId, relation: Relation, on: bool) -> None:
        await super().relate(reader, author, relation, on)
        if reader != author:
            await self._hub.related.send(Related(reader, author, relation, on))

    async def candidates(self, reader: UserId, page: Page) -> list[Entry]:
        return await self._strategy.candidates(reader, page)


class SocialRoutes(FeedRoutes):
    def __init__(self, parts: Parts, feed: Feed, hub: Hub) -> None:
        super().__init__(parts, feed)
        self._hub = hub
        self._writes_begun = 0

    async def __call__(self, scope: Scope, exchange: Exchange) -> Reply:
        is_write = scope.method != "GET"
        self._writes_begun += is_write
        try:
            return await self._answer(scope, exchange)
        finally:
            self._writes_begun -= is_write

    async def _answer(self, scope: Scope, exchange: Exchange) -> Reply:
        path, method, subject = scope.path, scope.method, ""
        if path not in self._hub.routes and len(segments := path.split("/")) > 3:
            subject, segments[3] = segments[3], "*"
            path = "/".join(segments)
        if (routes := self._hub.routes.get(path)) is None or (method, path) == ("DELETE", "/v1/posts/*"):
            return await super().__call__(scope, exchange)
        if (route := routes.get(method)) is None:
            raise Refusal(405, f"this route takes {' or '.join(routes)}")
        goes_on = route.continued and "cursor=" in scope.query_string
        self.books.open_tab(scope.headers, route.continued if goes_on else route.operation)
        return await route.handle(Call(scope, exchange, subject, self._hub.settings.page_size))

    async def _stats(self) -> Reply:
        # A write that its client gave up on may still be here, and is about to queue more.
        backlog = self._writes_begun
        backlog += sum(await asyncio.gather(self._store.jobs.backlog(), *(each() for each in self._hub.backlogs)))
        beside = await RedisHousekeeping(self._hub.redis, self._hub.keys.prefix).counts()
        return await self.books.stats(backlog, beside)
