"""The shortener's HTTP contract."""

import re

import ada_url

from fanbench.core.deployment import USER_HEADER
from fanbench.systems.shortener.api.contract import MAX_BODY_BYTES, MAX_URL_BYTES, OPERATIONS, NewLink
from fanbench_impls.codes.base62 import CODE, RESERVED
from fanbench_impls.codes.routes import CodeRoutes
from fanbench_impls.serving.errors import RequestError
from fanbench_impls.serving.http import Reply, Request, read_json, whole_number
from fanbench_impls.serving.metadata import Metadata
from fanbench_impls.shortener.ports import NOBODY
from fanbench_impls.shortener.service import Shortener

# The parser forgives what a Location header cannot carry unchanged, and "http:path" would resolve against us.
_AS_GIVEN = re.compile(r"https?://[^\x00-\x1f\x7f]*[^\x00-\x20\x7f]", re.IGNORECASE | re.ASCII)
_NOT_ASCII = re.compile(rb"[\x80-\xff]")


def _checked(url: str) -> bytes:
    if len(encoded := url.encode()) > MAX_URL_BYTES:
        raise RequestError(400, f"url may have at most {MAX_URL_BYTES:,} bytes")
    if not _AS_GIVEN.fullmatch(url) or not ada_url.check_url(url):
        raise RequestError(
            400, "url must be a valid http:// or https:// link, without control characters or outer spaces"
        )
    return encoded


def _location(url: bytes) -> str:
    """A header is ASCII. Escaped, other characters lead to the same place."""
    return (url if url.isascii() else _NOT_ASCII.sub(lambda byte: b"%%%02X" % ord(byte[0]), url)).decode()


class ShortenerRoutes(CodeRoutes):
    create_path = "/v1/links"
    operations = OPERATIONS

    def __init__(self, shortener: Shortener, metadata: Metadata) -> None:
        super().__init__(metadata)
        self._shortener = shortener

    async def read(self, code: str, request: Request) -> Reply | None:
        url = await self._shortener.resolve(code)
        return None if url is None else (301, [("location", _location(url))], b"")

    async def create(self, request: Request) -> str:
        link = await read_json(request, NewLink, MAX_BODY_BYTES)
        user = request.headers.get(USER_HEADER)
        url, owner = _checked(link.url), NOBODY if user is None else whole_number(user, "the header X-User-Id")
        if link.alias is None:
            return await self._shortener.shorten(url, owner)
        if not CODE.fullmatch(link.alias) or link.alias in RESERVED:
            raise RequestError(400, "alias takes 1 to 64 letters, digits, - and _, and cannot be healthz or v1")
        return await self._shortener.claim(link.alias, url, owner)
