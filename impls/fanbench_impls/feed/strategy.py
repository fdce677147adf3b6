"""What makes a strategy: the state it keeps, what it does on publish, and where a read looks."""

from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.groups import Grouping, OneGroup
from fanbench_impls.feed.ports import Entry, Job, Page, Store, UserId
from fanbench_impls.serving.clock import Clock


@dataclass(frozen=True)
class Layout:
    """The state that a strategy needs beside posts and relations. Seeding and the workers follow it."""

    inboxes: bool = True
    grouping: Grouping = field(default_factory=OneGroup)
    listed_from: int | None = None
    """Authors with this many followers are pulled."""
    by_pair: bool = False
    """Each follow is pushed or pulled on its own."""


class Plan(NamedTuple):
    """What is stored atomically with a new post."""

    job: Job | None = None
    listed: bool = False


@dataclass(frozen=True)
class Parts:
    store: Store
    settings: Settings
    clock: Clock


class Strategy(Protocol):
    def __init__(self, parts: Parts) -> None: ...

    @staticmethod
    def layout(settings: Settings) -> Layout: ...

    async def plan(self, entry: Entry) -> Plan: ...

    def candidates(self, reader: UserId, page: Page) -> Awaitable[list[Entry]]:
        """A short page means the end. Deleted posts, and in inboxes hidden authors, are filtered later."""
