"""Estimates of the room that a dataset takes, which are made before the dataset is."""

from msgspec import Struct


class Footprint(Struct, frozen=True):
    memory_bytes: int = 0
    disk_bytes: int = 0


class DatasetSize(Struct, frozen=True):
    counts: dict[str, int]
    """What the dataset holds, in the system's own terms."""
    in_harness: Footprint
    recent_keys: list[str] = []
    """The workload's keys that implementations without `Provider.footprints` would pass over in silence."""
