"""How the replies of a replay differ from those that were recorded."""

from msgspec import Struct


class StatusChange(Struct, frozen=True, kw_only=True):
    """Replies to replayed requests that had one status in the recording, and got another."""

    recorded: int
    got: int
    count: int
    routes: dict[str, int]
    """The most frequent first."""


class RecordedStatuses(Struct, frozen=True, kw_only=True):
    compared: int
    """Requests that have a recorded status and got a reply."""
    differing: int
    changes: list[StatusChange] = []
