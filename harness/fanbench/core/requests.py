"""How a workload describes the requests to a user's own service, and what it expects of the replies."""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from fanbench.core.units import Duration

MAX_THINK_S = 3_600
# Each takes about 750 bytes with two steps.
MAX_HELD_ARRIVALS = 2_000_000

Status = Annotated[int, Meta(ge=200, le=599)]
Weight = Annotated[float, Meta(ge=0, le=1e7)]


class Extract(Struct, frozen=True, kw_only=True):
    """A value from a reply's JSON, from a header, or else from its body. `regex` narrows it."""

    json: str | None = None
    header: str | None = None
    regex: str | None = None

    def __post_init__(self) -> None:
        if self.json is not None and self.header is not None:
            raise ValueError("a value comes from json or from a header, not from both")


class Expect(Struct, frozen=True, kw_only=True):
    status: Status | Annotated[list[Status], Meta(min_length=1)] | None = None
    """Without this, any status below 400 is ok."""
    contains: str | list[str] = []
    json: dict[str, Any] = {}
    """The value at each path."""

    @property
    def statuses(self) -> list[int]:
        return [self.status] if isinstance(self.status, int) else self.status or []

    @property
    def texts(self) -> list[str]:
        return [self.contains] if isinstance(self.contains, str) else self.contains

    @property
    def fields(self) -> list[tuple[str, Any]]:
        """Each path and its value. TOML reads `order.id` as a table inside a table."""
        return list(_leaves(self.json))


def _leaves(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if value and isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


class Template(Struct, frozen=True, kw_only=True):
    """A request. `${name}` stands for a variable."""

    name: str = ""
    method: str = "GET"
    path: str
    headers: dict[str, str] = {}
    body: str = ""
    body_file: str | None = None
    expect: Expect | None = None


class WeightedRequest(Template, frozen=True, kw_only=True):
    weight: Weight = 1.0


class SetupStep(Template, frozen=True, kw_only=True):
    extract: dict[str, Extract] = {}


class Step(SetupStep, frozen=True, kw_only=True):
    think_s: Duration = field(name="think", default=0.0)
    """The pause between the end of the step before and this one."""


class Journey(Struct, frozen=True, kw_only=True):
    name: Annotated[str, Meta(min_length=1)]
    weight: Weight = 1.0
    steps: Annotated[list[Step], Meta(min_length=1, max_length=100)]

    @property
    def think_s(self) -> float:
        return sum(step.think_s for step in self.steps)
