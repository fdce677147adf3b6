"""Waits for several calls at once."""

from collections.abc import Awaitable, Callable, Generator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


class Joined(Awaitable[T]):
    """The replies of calls that are on their way already. Unlike a coroutine, it need not be awaited."""

    def __init__(self, calls: Sequence[Awaitable[Any]], join: Callable[[list[Any]], T]) -> None:
        self._calls = calls
        self._join = join

    def __await__(self) -> Generator[Any, None, T]:
        replies = []
        for call in self._calls:
            replies.append((yield from call.__await__()))
        return self._join(replies)
