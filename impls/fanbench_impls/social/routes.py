"""The features' routes in front of the feed's, and the feed's writes as signals."""

import asyncio

from fanbench.systems.feed.api.contract import NewPost
from fanbench_impls.clients.redis_namespace import RedisMetadata
from fanbench_impls.feed.ports import Entry, Page, PostId, Relation, UserId
from fanbench_impls.feed.routes import FeedRoutes
from fanbench_impls.feed.service import Feed
from fanbench_impls.feed.strategy import Parts, Strategy
from fanbench_impls.serving.errors import RequestError
from fanbench_impls.serving.http import Reply, Request
from fanbench_impls.social.app import App, Call, Published, Related
from fanbench_impls.social.text import parse


class SignallingFeed(Feed):
    """The feed's write comes first. A process that dies between the two has acknowledged neither."""

    def __init__(self, parts: Parts, strategy: type[Strategy], app: App) -> None:
        super().__init__(parts, strategy, app.ids)
        self._app = app

    async def publish(self, author: UserId, post: NewPost) -> PostId:
        post_id = await super().publish(author, post)
        await self._app.published.send(Published((post_id, author), parse(post.text), bool(post.media_ids)))
        return post_id

    async def delete(self, author: UserId, post_id: PostId) -> None:
        await super().delete(author, post_id)
        await self._app.deleted.send((post_id, author))

    async def relate(self, reader: UserId, author: UserId, relation: Relation, on: bool) -> None:
        await super().relate(reader, author, relation, on)
        if reader != author:
            await self._app.related.send(Related(reader, author, relation, on))

    async def candidates(self, reader: UserId, page: Page) -> list[Entry]:
        return await self._strategy.candidates(reader, page)


class SocialRoutes(FeedRoutes):
    def __init__(self, parts: Parts, feed: Feed, app: App) -> None:
        super().__init__(parts, feed)
        self._app = app
        self._writes_begun = 0

    async def __call__(self, request: Request) -> Reply:
        is_write = request.method != "GET"
        self._writes_begun += is_write
        try:
            return await self._answer(request)
        finally:
            self._writes_begun -= is_write

    async def _answer(self, request: Request) -> Reply:
        path, method, subject = request.path, request.method, ""
        if path not in self._app.routes and len(segments := path.split("/")) > 3:
            subject, segments[3] = segments[3], "*"
            path = "/".join(segments)
        if (routes := self._app.routes.get(path)) is None or (method, path) == ("DELETE", "/v1/posts/*"):
            return await super().__call__(request)
        if (route := routes.get(method)) is None:
            raise RequestError(405, f"this route takes {' or '.join(routes)}")
        goes_on = route.continued and "cursor=" in request.query_string
        self.reporter.begin_request(request.headers, route.continued if goes_on else route.operation)
        return await route.handle(Call(request, subject, self._app.settings.page_size))

    async def _stats(self) -> Reply:
        # A write that its client gave up on may still be here, and is about to queue more.
        backlog = self._writes_begun
        backlog += sum(await asyncio.gather(self._store.jobs.backlog(), *(each() for each in self._app.backlogs)))
        beside = await RedisMetadata(self._app.redis, self._app.keys.prefix).counts()
        return await self.reporter.stats(backlog, beside)
