"""What a fresh store shows after 2 s of warm-up, and after the default one, which lasts until it is steady.

    python benchmarks/warm_up.py [STORE]

On Cassandra, which is the default, it takes about four minutes.
"""

import sys

from fanbench.machine.processes import Supervisor
from rig import fanbench, print_machine

RUN = "run feed/steady --impl push --users 2000 --rate 100 --duration 10s --repeats 1"


def main(store: str = "cassandra") -> None:
    print_machine()
    for flags in (["--warmup", "2s"], []):
        with Supervisor() as supervisor:
            [trial] = fanbench(supervisor, *RUN.split(), "--store", store, *flags, core=None)["trials"]
        metrics, warm_up = trial["metrics"], trial["warm_up"]
        state = {True: "steady", False: "still improving", None: "fixed"}[warm_up["steady"]]
        print(
            f"{warm_up['seconds']:>5.1f} s of warm-up ({state}): {trial['verdict']}; "
            f"read p50 {metrics['read_feed.p50']:.3g} ms, p99 {metrics['read_feed.p99']:.3g} ms; "
            f"post visible p50 {metrics['freshness_ordinary.p50']:.3g} ms; CPU per operation {metrics['cpu']:.3g} ms",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
