"""What it takes to be a store of the feed."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Protocol

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.ports import Store

if TYPE_CHECKING:
    from fanbench_impls.feed.seeding import Seeding


class Backend(Protocol):
    def __init__(self, urls: Mapping[str, str], namespace: str, settings: Settings) -> None: ...

    async def prepare(self, seeding: "Seeding | None") -> None:
        """Make the namespace ready before a process opens it. Without seeding, one that is ready stays as it is."""

    async def open(self, stack: AsyncExitStack, serves_reads: bool) -> Store:
        """A process that serves no reads does the jobs. The stack closes the store."""

    async def drop_pages(self) -> None: ...

    async def stored_bytes(self) -> int | None:
        """The URLs may be only some of the store's. Each server that is named has to answer."""

    async def clean(self) -> None: ...
