"""Puts CPU and memory on one scale."""

from msgspec import Struct

BYTES_PER_GB = 1e9


class Prices(Struct, frozen=True):
    """Dollars a month. The defaults have about the ratio of general-purpose cloud machines."""

    core: float = 25.0
    gb: float = 3.5

    def cost(self, cores: float, memory_bytes: float) -> float:
        return self.core * cores + self.gb * memory_bytes / BYTES_PER_GB
