"""Keeps each contender's seeded store on disk, so that its trials restore the store and do not seed it again."""

import shutil
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path

from fanbench.core.errors import ServiceError
from fanbench.machine.processes import Supervisor

MOST_BYTES = 8_000_000_000
_SHARE_OF_FREE_DISK = 0.25
# Keys keep the expiry times that they were seeded with, which are at least a day away.
_LONGEST_AGE_S = 3_600


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    """It holds a folder for each server."""
    namespace: str
    empty_bytes: int | None
    """What the servers reported as stored before they were seeded."""


@dataclass(frozen=True)
class _Kept:
    snapshot: Snapshot
    size_bytes: int
    taken_at: float


class Snapshots:
    """The snapshots of one run. A contender whose snapshot does not fit is seeded in every trial."""

    def __init__(self, supervisor: Supervisor, most_bytes: int = MOST_BYTES) -> None:
        self._supervisor = supervisor
        self._room_bytes = min(most_bytes, int(shutil.disk_usage(supervisor.scratch).free * _SHARE_OF_FREE_DISK))
        self._kept: dict[Hashable, _Kept] = {}
        self._is_full = False

    def get(self, key: Hashable, take: Callable[[Path], Snapshot]) -> Snapshot | None:
        """`take` seeds a store and saves it in the folder that it is given."""
        if (kept := self._kept.get(key)) is None:
            return None if self._is_full else self._take(key, take)
        if time.time() - kept.taken_at < _LONGEST_AGE_S:
            return kept.snapshot
        shutil.rmtree(self._kept.pop(key).snapshot.folder)
        return self._take(key, take)

    def _take(self, key: Hashable, take: Callable[[Path], Snapshot]) -> Snapshot | None:
        (folder := self._supervisor.new_path("snapshot")).mkdir()
        taken_at = time.time()
        try:
            kept = _Kept(take(folder), _size_of(folder), taken_at)
        except (ServiceError, OSError):
            # The disk may be full. Any other cause comes up again in the seeding that follows, and is reported there.
            kept = None
        if kept is None or kept.size_bytes + sum(each.size_bytes for each in self._kept.values()) > self._room_bytes:
            shutil.rmtree(folder)
            self._is_full = True
            return None
        self._kept[key] = kept
        return kept.snapshot


def _size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*"))
