"""What a system's routes take and return."""

from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

import msgspec

from fanbench.core.ids import MAX_ID
from fanbench_impls.serving.errors import RequestError

T = TypeVar("T")

Headers = list[tuple[str, str]]

JSON: Headers = [("content-type", "application/json")]


class Request(Protocol):
    method: str
    path: str
    query_string: str
    headers: dict[str, str]
    """The names are in lower case."""

    async def body(self, max_bytes: int) -> bytes:
        """Refuses a longer one with status 413."""


Reply = tuple[int, Headers, bytes]
Routes = Callable[[Request], Awaitable[Reply]]


def whole_number(text: str | None, name: str, most: int = MAX_ID) -> int:
    if text and len(text) < 20 and text.isascii() and text.isdigit() and 0 < (number := int(text)) <= most:
        return number
    raise RequestError(400, f"{name} must be a whole number from 1 to {most}")


async def read_json(request: Request, shape: type[T], max_bytes: int) -> T:
    body = await request.body(max_bytes)
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RequestError(400, f"bad body: {error}") from None
