"""The feed's HTTP contract."""

from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl

from fanbench.core.deployment import USER_HEADER
from fanbench.systems.feed.api.contract import MAX_BODY_BYTES, MAX_PAGE_SIZE, NewPost, OtherUser
from fanbench_impls.feed.ports import END_OF_TIME, Page, Relation
from fanbench_impls.feed.rendering import parse_cursor
from fanbench_impls.feed.service import Feed
from fanbench_impls.feed.strategy import Parts
from fanbench_impls.serving.errors import RequestError
from fanbench_impls.serving.http import JSON, Reply, Request, read_json, whole_number
from fanbench_impls.serving.metadata import WorkReporter

_RELATIONS = {"follow": Relation.FOLLOW, "mute": Relation.MUTE, "block": Relation.BLOCK}
_NO_CONTENT: Reply = (204, [], b"")


class FeedRoutes:
    def __init__(self, parts: Parts, feed: Feed) -> None:
        self._store = parts.store
        self._feed = feed
        self._first_page = Page(END_OF_TIME, parts.settings.page_size)
        self.reporter = WorkReporter(parts.store.metadata, ("inbox_writes", "entries_read"))

    async def __call__(self, request: Request) -> Reply:
        method, path = request.method, request.path
        if path == "/v1/feed" and method == "GET":
            query = request.query_string
            page = self._page(query)
            reader = self._acting_user(request, "read_more" if "cursor=" in query else "read_feed")
            return 200, JSON, await self._feed.read(reader, page)
        allowed, handle = self._route(path, request)
        if method != allowed or handle is None:
            raise RequestError(405, f"this route takes {allowed}")
        return await handle()

    def _route(self, path: str, request: Request) -> tuple[str, Callable[[], Awaitable[Reply]] | None]:
        match path.split("/")[1:]:
            case ["v1", "feed"]:
                return "GET", None
            case ["v1", "posts"]:
                return "POST", lambda: self._publish(request)
            case ["v1", "posts", post_id]:
                return "DELETE", lambda: self._delete(request, post_id)
            case ["v1", name] if name in _RELATIONS:
                return "POST", lambda: self._add_relation(request, name)
            case ["v1", name, other] if name in _RELATIONS:
                return "DELETE", lambda: self._lift_relation(request, name, other)
            case ["v1", "users", author, "posts"]:
                return "GET", lambda: self._posts_of(request, author)
            case ["v1", "stats"]:
                return "GET", self._stats
            case ["healthz"]:
                return "GET", self.reporter.health
        raise RequestError(404, "no such route")

    def _acting_user(self, request: Request, operation: str) -> int:
        headers = request.headers
        self.reporter.begin_request(headers, operation)
        return whole_number(headers.get(USER_HEADER), "the header X-User-Id")

    def _page(self, query: str) -> Page:
        if not query:
            return self._first_page
        given = dict(parse_qsl(query))
        return Page(
            parse_cursor(given["cursor"]) if "cursor" in given else END_OF_TIME,
            whole_number(given["limit"], "limit", MAX_PAGE_SIZE) if "limit" in given else self._first_page.limit,
        )

    async def _publish(self, request: Request) -> Reply:
        author = self._acting_user(request, "publish")
        post = await read_json(request, NewPost, MAX_BODY_BYTES)
        if not post.text and not post.media_ids:
            raise RequestError(400, "a post needs text or media_ids")
        return 201, JSON, b'{"post_id":"%d"}' % await self._feed.publish(author, post)

    async def _delete(self, request: Request, post_id: str) -> Reply:
        await self._feed.delete(self._acting_user(request, "delete"), whole_number(post_id, "the post id"))
        return _NO_CONTENT

    async def _add_relation(self, request: Request, name: str) -> Reply:
        reader = self._acting_user(request, name)
        other = await read_json(request, OtherUser, MAX_BODY_BYTES)
        await self._feed.relate(reader, whole_number(str(other.user_id), "user_id"), _RELATIONS[name], True)
        return _NO_CONTENT

    async def _lift_relation(self, request: Request, name: str, other: str) -> Reply:
        reader = self._acting_user(request, f"un{name}")
        await self._feed.relate(reader, whole_number(other, "the user id"), _RELATIONS[name], False)
        return _NO_CONTENT

    async def _posts_of(self, request: Request, author: str) -> Reply:
        self.reporter.begin_request(request.headers, "read_posts")
        return (
            200,
            JSON,
            await self._feed.posts_of(whole_number(author, "the user id"), self._page(request.query_string)),
        )

    async def _stats(self) -> Reply:
        return await self.reporter.stats(await self._store.jobs.backlog())
