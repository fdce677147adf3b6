"""What it takes to be a store of the feed."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar, Protocol

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.ports import Store

if TYPE_CHECKING:
    from fanbench_impls.feed.seeding import Seeding


class Backend(Protocol):
    services: ClassVar[tuple[str, ...]]
    shared: ClassVar[bool]
    """Whether several processes see the same data."""

    def __init__(self, urls: Mapping[str, str], namespace: str, settings: Settings) -> None: ...

    async def prepare(self, seeding: "Seeding | None") -> None:
        """Make the namespace ready, once, before any process opens it."""

    def open(self) -> Store: ...

    async def stored_bytes(self) -> int | None: ...

    async def clean(self) -> None: ...
