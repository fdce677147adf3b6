"""What `manifest.json` holds.

Saved runs must open in every later release: add fields with defaults, and rename or remove none.
"""

from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

FORMAT = 1


class Machine(Struct, frozen=True):
    os: str
    cpu: str
    cores: int
    memory_bytes: int
    cpu_quota_cores: float | None = None
    """What a container, or another control group, allows."""


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    started_at: str
    command: str
    workload: dict[str, Any]
    versions: dict[str, str]
    machine: Machine
    placement: str
    commit: str | None = None
    committed_at: str | None = None
    gate: str | None = None
    """The two runs of one gate share this id. Their repeats are pairs, added until they could decide."""
    digests: dict[str, str] = {}
    """Salted hashes of the targets, the reset command and the store's URLs, by which a resumed run is checked."""

    @property
    def started(self) -> datetime:
        return _moment(self.started_at)

    @property
    def committed(self) -> datetime:
        """The time of the commit, or of the run if the checkout had uncommitted changes."""
        is_committed = self.committed_at and not (self.commit or "").endswith("-dirty")
        return _moment(self.committed_at or "") if is_committed else self.started


def _moment(text: str) -> datetime:
    """Returns the start of 1970 if no time was recorded."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return datetime.fromtimestamp(0, UTC)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
