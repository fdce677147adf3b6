"""The application that the features share. Each feature adds its routes to it, and listens for its events."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import parse_qsl

import msgspec

from fanbench.core.deployment import USER_HEADER
from fanbench.systems.feed.api.contract import MAX_BODY_BYTES, MAX_PAGE_SIZE
from fanbench.systems.social.api.contract import Kind
from fanbench.systems.social.api.settings import Settings
from fanbench_impls.clients.redis import RedisClient
from fanbench_impls.feed.ports import END_OF_TIME, Entry, Page, Relation, Store, UserId
from fanbench_impls.feed.rendering import parse_cursor
from fanbench_impls.serving.clock import Clock
from fanbench_impls.serving.http import JSON, Reply, Request, read_json, whole_number
from fanbench_impls.serving.scheduler import BackgroundTask
from fanbench_impls.serving.snowflake import Snowflakes
from fanbench_impls.social.schema import Keys
from fanbench_impls.social.text import Parsed

T = TypeVar("T")

NO_CONTENT: Reply = (204, [], b"")


def json_reply(value: object, status: int = 200) -> Reply:
    return status, JSON, msgspec.json.encode(value)


@dataclass
class Call:
    request: Request
    subject: str
    """What stands in the path in place of the route's `*`."""
    page_size: int

    @cached_property
    def user(self) -> UserId:
        return whole_number(self.request.headers.get(USER_HEADER), "the header X-User-Id")

    @cached_property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.request.query_string))

    @property
    def id(self) -> int:
        return whole_number(self.subject, "the id")

    @property
    def limit(self) -> int:
        return whole_number(self.query["limit"], "limit", MAX_PAGE_SIZE) if "limit" in self.query else self.page_size

    @property
    def page(self) -> Page:
        return Page(parse_cursor(self.query["cursor"]) if "cursor" in self.query else END_OF_TIME, self.limit)

    async def body(self, shape: type[T]) -> T:
        return await read_json(self.request, shape, MAX_BODY_BYTES)


class Route(NamedTuple):
    operation: str
    handle: Callable[[Call], Awaitable[Reply]]
    continued: str = ""
    """The operation's name when a cursor is given, if it has another."""


class Signal(Generic[T]):
    """Listeners run side by side, before the request is answered."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[T], Awaitable[object]]] = []

    async def send(self, event: T) -> None:
        await asyncio.gather(*(listener(event) for listener in self.listeners))


class Published(NamedTuple):
    entry: Entry
    text: Parsed
    has_media: bool


class Related(NamedTuple):
    reader: UserId
    author: UserId
    relation: Relation
    on: bool


class Reacted(NamedTuple):
    """This is sent only when a reaction changed something."""

    kind: Kind
    user: UserId
    entry: Entry
    buckets: list[int]
    change: int


@dataclass
class App:
    feed: Store
    redis: RedisClient
    keys: Keys
    settings: Settings
    clock: Clock
    ids: Snowflakes
    routes: dict[str, dict[str, Route]] = field(default_factory=dict)
    """The routes, by path and method."""
    published: Signal[Published] = field(default_factory=Signal)
    deleted: Signal[Entry] = field(default_factory=Signal)
    related: Signal[Related] = field(default_factory=Signal)
    reacted: Signal[Reacted] = field(default_factory=Signal)
    periodic_tasks: list[tuple[float, BackgroundTask]] = field(default_factory=list)
    """Each task comes with its period in seconds. The process with the role `keeper` runs them."""
    backlogs: list[Callable[[], Awaitable[int]]] = field(default_factory=list)

    def route(self, line: str, operation: str, handle: Callable[[Call], Awaitable[Reply]], continued: str = "") -> None:
        method, path = line.split()
        self.routes.setdefault(path, {})[method] = Route(operation, handle, continued)
