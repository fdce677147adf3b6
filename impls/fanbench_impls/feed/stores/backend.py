"""The interface that a store of the feed implements."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.ports import Store

if TYPE_CHECKING:
    from fanbench_impls.feed.seeding import Seeding


class Backend(Protocol):
    def __init__(self, urls: Mapping[str, str], namespace: str, settings: Settings) -> None: ...

    async def prepare(self, seeding: "Seeding | None") -> None:
        """Creates and seeds the namespace before a process opens it. Without seeding, an existing one is left as is."""

    async def open(self, stack: AsyncExitStack, serves_reads: bool) -> Store:
        """A process that serves no reads is a fan-out worker. The stack closes the store."""

    async def drop_pages(self) -> None: ...

    async def stored_bytes(self) -> int | None:
        """The URLs may be only some of the store's. Each server that is named has to answer."""

    async def clean(self) -> None: ...


@runtime_checkable
class Amendable(Protocol):
    """A backend that has this method can be restored from a snapshot."""

    async def amend(self, before: "Seeding", after: "Seeding") -> None:
        """Replaces what `before` seeded for its users' follows with what `after` would have seeded."""
