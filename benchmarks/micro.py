"""The hot parts, one by one, under pyperf.

python benchmarks/micro.py -o new.json [--fast]
fanbench compare base.json new.json
"""

import random

import numpy as np
import pyperf

from fanbench.generator.arrivals import Mix, RatePhase, arrivals
from fanbench_impls.codes.base62 import base62
from fanbench_impls.feed.groups import HashGroups, next_group
from fanbench_impls.feed.merge import newest_first
from fanbench_impls.feed.ports import Groups
from fanbench_impls.serving.clock import wall_clock
from fanbench_impls.serving.snowflake import Snowflakes


def timelines(authors: int, posts: int) -> list[tuple[int, int]]:
    rng = random.Random(1)
    return [
        (post_id, author)
        for author in range(authors)
        for post_id in sorted((rng.getrandbits(60) for _ in range(posts)), reverse=True)
    ]


def merge(entries: list[tuple[int, int]]) -> None:
    # It sorts in place, and sorted entries would flatter it.
    newest_first(entries.copy(), 20)


def schedule(per_s: int, rng: np.random.Generator) -> None:
    mix = Mix([100, 5, 1], rng)
    for due_ns in arrivals(RatePhase(0, 1, per_s, per_s), rng):
        mix.choose(len(due_ns))


def main() -> None:
    runner = pyperf.Runner()
    full_groups = Groups(sizes=dict.fromkeys(range(500), 2_000), current=499)
    runner.bench_func("merge 20 timelines of 20", merge, timelines(20, 20))
    runner.bench_func("snowflake id", Snowflakes(1, wall_clock()).next)
    runner.bench_func("base 62 of 7 digits", base62, 62**7 - 1, 7)
    followers = np.arange(1, 10_001, dtype=np.int32)
    runner.bench_func("hash 10,000 followers into 64 groups", HashGroups(64).split, followers, followers[:0])
    runner.bench_func("next of 500 full groups", next_group, full_groups, 2_000)
    runner.bench_func("schedule 23,148 arrivals", schedule, 23_148, np.random.default_rng(1))


if __name__ == "__main__":
    main()
