"""A system's contract as data, and a user's file that maps it onto the routes of their own service."""

from collections.abc import Mapping

from msgspec import Struct

from fanbench.core.requests import Extract, SetupStep, Status
from fanbench.core.script import Script

NOT_FOUND = 404


class Listing(Struct, frozen=True, kw_only=True):
    """A reply that is one page of a list."""

    name: str
    fields: list[str]
    """Those of each entry. The first is its id, which serves as the cursor of a service that has no other."""
    unread: dict[str, int] = {}
    """Fields that the contract has and no checker reads, with a value to stand in."""
    cursor: str
    limit: str
    """The value of the request that says how long a full page is."""


class ContractRoute(Struct, frozen=True, kw_only=True):
    """A request belongs to the first route whose method and path it has, and all of whose values it holds."""

    name: str
    method: str = "GET"
    path: str
    """A regular expression, with a named group for each value in the path."""
    values: dict[str, str] = {}
    """Where each value is in the contract's request: `path`, `query.NAME`, `header.NAME` or `json.NAME`."""
    defaults: dict[str, str] = {}
    optional: list[str] = []
    """The values that a service may do without."""
    operations: list[str] = []
    """The operations of a trace that get this route's reply."""
    needed_for: str = ""
    """Why this workload cannot do without the route. Empty if it can."""
    status: int = 200
    may_be_missing: bool = False
    fields: list[str] = []
    """The fields of its JSON reply."""
    are_counts: bool = False
    content: str = ""
    """The name of what it answers with, if that is the whole body or a redirect's Location."""
    listing: Listing | None = None
    replies_like: str = ""
    """The route whose `extract`, `each` and `statuses` serve this one too."""

    @property
    def extracted(self) -> list[str]:
        page = [self.listing.name, self.listing.cursor] if self.listing else []
        return [name for name in (*self.fields, self.content, *page) if name]


HEALTH = ContractRoute(name="health", path="/healthz")
STATS = ContractRoute(name="stats", path="/v1/stats", fields=["backlog"], are_counts=True)


class Statuses(Struct, frozen=True, kw_only=True):
    """The service's own statuses that mean the contract's success, and its 404."""

    ok: list[Status] | Status = []
    missing: list[Status] | Status = []

    def meanings(self, success: int) -> Mapping[int, int]:
        return dict.fromkeys(listed(self.ok), success) | dict.fromkeys(listed(self.missing), NOT_FOUND)


def listed(statuses: list[int] | int) -> list[int]:
    return [statuses] if isinstance(statuses, int) else statuses


class Route(Struct, frozen=True, kw_only=True):
    method: str = "GET"
    path: str
    headers: dict[str, str] = {}
    body: str = ""
    extract: dict[str, Extract] = {}
    each: dict[str, Extract] = {}
    """Where each field is in one entry of a list."""
    statuses: Statuses = Statuses()


class RoutesFile(Struct, frozen=True):
    name: str
    setup: list[SetupStep]
    routes: dict[str, Route]


class RouteMap(Struct, frozen=True, kw_only=True):
    """A routes file that fits a contract. It holds secrets, so it goes to the generators and is never saved."""

    file_name: str
    contract: list[ContractRoute]
    routes: dict[str, Route]
    script: Script
    """The set-up and the environment. Its one session has the set-up's values and cookies, once that has run."""
    prefix: str = ""
    """The target's."""
