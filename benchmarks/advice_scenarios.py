"""The scenarios of advice.py. They were fixed before the model was fitted, and are not to be changed to suit it."""

from dataclasses import dataclass, field
from pathlib import Path

from fanbench.advisor.prices import Prices

_BOTH = ("redis", "memory-log")
_NO_CACHES = ("post_cache=0", "timeline_cache=0")
_DISTANT = ("store.rtt=500us",)
_CAPPED = ("delivery_cap=2000", "limits.freshness.p99=1s")
_SHORT = ("load.duration=3s", "load.warmup=500ms")


@dataclass(frozen=True)
class Scenario:
    """What it does not say is as in feed/steady, whose limits are 100 ms for a read and 5 s for a post."""

    users: int
    mean_followers: int
    top_followers: int
    reads_per_s: int
    posts_per_s: int
    others: tuple[str, ...] = ()
    stores: tuple[str, ...] = ("redis",)
    memory_limit_bytes: int | None = None
    prices: Prices = field(default_factory=Prices)

    @property
    def assignments(self) -> list[str]:
        return [
            f"dataset.users={self.users}",
            f"dataset.mean_followers={self.mean_followers}",
            f"dataset.celebrities=[{self.top_followers}]",
            f"load.per_second.read_feed={self.reads_per_s}",
            f"load.per_second.publish={self.posts_per_s}",
            *_SHORT,
            *self.others,
        ]

    @property
    def flags(self) -> list[object]:
        """For `fanbench advise`."""
        flags: list[object] = ["--core-price", self.prices.core, "--gb-price", self.prices.gb]
        flags += ["--memory", f"{self.memory_limit_bytes}B"] * bool(self.memory_limit_bytes)
        flags += ["--store", self.stores[0]] * (len(self.stores) == 1)
        return flags + [word for assignment in self.assignments for word in ("--set", assignment)]


def scenarios(graph: Path | None) -> dict[str, Scenario]:
    """Without a file, its scenario has a generated graph of about the size of SNAP's wiki-Vote."""
    return {
        "read-heavy": Scenario(5_000, 100, 2_500, 2_000, 10),
        "write-heavy": Scenario(4_000, 100, 2_000, 200, 300),
        "thin": Scenario(20_000, 10, 5_000, 1_500, 100),
        "dense": Scenario(2_000, 400, 1_500, 1_500, 5),
        "graph-file": Scenario(7_000, 15, 450, 1_500, 50, (f"dataset.graph={graph}",) * bool(graph)),
        "caches-off": Scenario(3_000, 250, 2_000, 1_500, 5, _NO_CACHES),
        "round-trip": Scenario(5_000, 100, 2_500, 1_000, 50, (*_DISTANT, *_NO_CACHES)),
        "capped-workers": Scenario(4_000, 150, 3_000, 1_500, 10, (*_CAPPED, *_NO_CACHES)),
        "memory-limit": Scenario(3_000, 200, 2_000, 1_500, 5, _NO_CACHES, memory_limit_bytes=130_000_000),
        "dear-memory": Scenario(5_000, 100, 2_500, 1_000, 20, stores=_BOTH, prices=Prices(gb=70)),
        "both-read-heavy": Scenario(3_000, 200, 2_000, 2_500, 10, _DISTANT, _BOTH),
        "both-write-heavy": Scenario(4_000, 50, 2_000, 300, 400, stores=_BOTH),
    }
