"""Peak memory of fanbench's own processes in a run, and in one ten times as long.

python benchmarks/memory.py [SECONDS]
"""

import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

from fanbench.machine.processes import Supervisor
from journeys import WORKLOAD
from rig import nginx, print_machine


def peaks_mb(supervisor: Supervisor, arguments: Sequence[str]) -> tuple[float, float]:
    """Of the harness and of the generator, by the kernel's own high-water mark."""
    command = [
        sys.executable,
        "-m",
        "fanbench",
        *arguments,
        "--set",
        "audit.lag=1h",
        "--out",
        supervisor.new_path("run"),
    ]
    run = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peaks = [0.0, 0.0]
    while run.poll() is None:
        with suppress(psutil.Error, OSError, IndexError):
            generators = [child for child in run.children() if "fanbench.generator.process" in child.cmdline()]
            for at, process in enumerate([run, *generators]):
                with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
                    peaks[at] = max(peaks[at], int(status.read().split("VmHWM:")[1].split()[0]) * 1024 / 1e6)
        time.sleep(0.05)
    if run.returncode:
        sys.exit(f"fanbench ended with status {run.returncode}")
    return peaks[0], peaks[1]


def main(seconds: int = 6) -> None:
    print_machine()
    with Supervisor() as supervisor, nginx(supervisor) as url:
        feed = ["run", "feed/steady", "--impl", "hybrid", "--users", "5k", "--rate", "4k", "--repeats", "1"]
        (journey := supervisor.new_path("journey.toml")).write_text(WORKLOAD)
        for name, arguments in {
            "journeys at 15,000 requests/s": ["run", str(journey), "--target", url, "--rate", "5000"],
            "load at 23,148/s": ["load", url, "--rate", "23148"],
            "feed at 4,000/s": feed,
        }.items():
            short, long = (
                peaks_mb(supervisor, [*arguments, "--duration", str(each)]) for each in (seconds, 10 * seconds)
            )
            print(
                f"{name}, {seconds} s and {10 * seconds} s: harness {short[0]:.0f} and {long[0]:.0f} MB, "
                f"generator {short[1]:.0f} and {long[1]:.0f} MB; in all {sum(long) / sum(short):.2f} x",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
