"""The routes that the shortener and the pastebin share."""

from abc import ABC, abstractmethod

from fanbench.systems.codes.api.contract import OPERATION_HEADER
from fanbench_impls.codes.base62 import CODE
from fanbench_impls.serving.errors import RequestError
from fanbench_impls.serving.http import JSON, Reply, Request
from fanbench_impls.serving.metadata import Metadata, WorkReporter

_READING = ("GET", "HEAD")


def require(request: Request, *methods: str) -> None:
    if request.method not in methods:
        raise RequestError(405, f"this route takes {methods[0]}")


class CodeRoutes(ABC):
    create_path: str
    operations: tuple[str, ...]
    """The names of the read, the create and then any other kinds of read, in that order."""

    def __init__(self, metadata: Metadata) -> None:
        self.reporter = WorkReporter(metadata, ("db_queries", "collisions"))

    async def __call__(self, request: Request) -> Reply:
        path = request.path
        if path == "/healthz":
            require(request, *_READING)
            return await self.reporter.health()
        if CODE.fullmatch(path, 1):
            require(request, *_READING)
            headers = request.headers
            named = headers.get(OPERATION_HEADER)
            self.reporter.begin_request(headers, named if named and named in self.operations else self.operations[0])
            if (reply := await self.read(path[1:], request)) is None:
                raise RequestError(404, "no such code")
            return reply
        if path == self.create_path:
            require(request, "POST")
            self.reporter.begin_request(request.headers, self.operations[1])
            return 201, JSON, b'{"code":"%b"}' % (await self.create(request)).encode()
        if path == "/v1/stats":
            require(request, *_READING)
            return await self.reporter.stats(await self.backlog())
        return await self.other(request)

    @abstractmethod
    async def read(self, code: str, request: Request) -> Reply | None: ...

    @abstractmethod
    async def create(self, request: Request) -> str: ...

    async def backlog(self) -> int:
        return 0

    async def other(self, request: Request) -> Reply:
        raise RequestError(404, "no such route")
