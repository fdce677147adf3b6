"""The runs that the feed's model is fitted to, and the others that it is checked on."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from fanbench.archive.folder import is_unfinished
from rig import output_of

STORES = ("redis", "memory-log")

_ALL = "--impl push,pull,hybrid,grouped,adaptive"
_SHORT = "--duration 4s --warmup 1s --repeats 1"
_STEADY = f"feed/steady {_SHORT}"
_CAPPED = "feed/threshold-sweep --set celebrity_threshold=1000 --duration 8s --warmup 1s --repeats 1"


def _mix(reads: int, posts: int) -> str:
    return f"--set load.per_second.read_feed={reads} --set load.per_second.publish={posts}"


def _graph(users: int, mean_followers: int) -> str:
    return f"--users {users} --set dataset.mean_followers={mean_followers}"


def _thresholds(*followers: int) -> str:
    return f"--impl hybrid --set sweep.celebrity_threshold=[{','.join(map(str, followers))}]"


def _burst(followers: int, impls: str = "push,grouped", seconds: int = 6) -> str:
    """One celebrity's post to inboxes that are really written, beside 10,000 active users."""
    dataset = f"--set dataset.users=10k --set dataset.passive_users={4 * followers - 10_000}"
    brief = f"--duration {seconds}s --warmup 1s --repeats 1 --set events.0.at=1s --set events.0.read_surge.lasting=1s"
    return f"feed/ten-million-followers --impl {impls} {dataset} --set dataset.celebrities=[{followers}] {brief}"


_FITTED = {
    "steady": f"{_STEADY} {_ALL}",
    "thresholds": f"{_STEADY} {_thresholds(2, 40, 300)} --users 10k",
    "write-heavy": f"{_STEADY} {_ALL} {_mix(300, 300)} --users 8k",
    "thin-and-fast": f"{_STEADY} {_ALL} {_mix(3000, 400)} {_graph(5_000, 20)}",
    "slow": f"{_STEADY} --impl push,pull,hybrid {_mix(200, 20)} --users 2k",
    "many-users": f"{_STEADY} --impl push,pull {_mix(1500, 50)} {_graph(100_000, 30)}",
}
CALIBRATION = {
    "redis": _FITTED
    | {
        # As at full scale, where the API processes' caches hold next to nothing.
        "uncached": f"{_STEADY} {_ALL} --users 10k --set post_cache=0 --set timeline_cache=0",
        "round-trip": f"{_STEADY} --impl push,pull,hybrid --users 5k --set store.rtt=1ms",
        "burst-300k": _burst(300_000),
        "burst-200k-round-trip": f"{_burst(200_000)} --set store.rtt=1ms",
        "burst-2M": _burst(2_000_000, seconds=10),
    },
    "memory-log": _FITTED | {"burst-5M": _burst(5_000_000), "burst-20M": _burst(20_000_000, "push")},
}
_CHECKED = {
    "other-mix": f"{_STEADY} {_ALL} {_mix(700, 140)} {_graph(30_000, 80)}",
    "low-thresholds": f"{_STEADY} {_thresholds(1, 5)} {_mix(800, 80)} {_graph(15_000, 100)}",
}
HELD_OUT = {
    "redis": _CHECKED
    | {
        "round-trip": f"{_STEADY} {_ALL} {_mix(1500, 50)} {_graph(10_000, 150)} --set store.rtt=500us",
        "capped": f"{_CAPPED} --impl push,grouped --set fair_scheduling=off",
        "burst-1M": _burst(1_000_000),
        "burst-1M-round-trip": f"{_burst(1_000_000, seconds=10)} --set store.rtt=500us",
        "burst-10M": _burst(10_000_000, "push", 30),
    },
    "memory-log": _CHECKED | {"burst-10M": _burst(10_000_000)},
}


def made(runs: Mapping[str, str], store: str, folder: Path, seed: int) -> Iterator[Path]:
    """Yields each run's folder. One that is already there is not made again."""
    for name, command in runs.items():
        out = folder / store / name
        if not out.exists() or is_unfinished(out):
            print(f"running {name} on {store}", flush=True)
            flags = ["--store", store, "--seed", seed, "--out", out]
            output_of([sys.executable, "-m", "fanbench", "run", *command.split(), *flags], None, (0, 3))
        yield out
