from collections.abc import Awaitable

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.inboxes import InboxReader
from fanbench_impls.feed.ports import Entry, FanOut, Page, UserId
from fanbench_impls.feed.strategy import Layout, Parts, Plan


class Push:
    """One worker writes each post to every follower's inbox, and a read takes the inbox. A celebrity's
    post keeps that worker for long, while the others go on.
    """

    def __init__(self, parts: Parts) -> None:
        self._inboxes = InboxReader(parts)

    @staticmethod
    def layout(settings: Settings) -> Layout:
        return Layout()

    async def plan(self, entry: Entry) -> Plan:
        return Plan(FanOut(entry))

    def candidates(self, reader: UserId, page: Page) -> Awaitable[list[Entry]]:
        return self._inboxes.read(reader, page)
