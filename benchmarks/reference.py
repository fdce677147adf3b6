"""Makes the reference results afresh, on a machine with nothing else to do.

    python benchmarks/reference.py [WORKLOAD...]

It keeps each run's manifest and summary under results/reference, and draws the linked pages from all that are there.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from fanbench.archive.folder import write_whole

ROOT = Path(__file__).parents[1]
KEPT, PAGES, WHOLE = ROOT / "results/reference", ROOT / "dashboards/reference-pages", Path("results/reference-runs")
WORKLOADS = [
    "feed/23k",
    "feed/celebrity-burst",
    "feed/heavy-followers",
    "feed/threshold-sweep",
    "shortener/write-heavy",
    "pastebin/large-pastes",
    "social/like-storm",
    "social/ranking",
    "social/search",
    "crawler/discovery",
    "crawler/duplicates",
    "crawler/recrawl",
]


def succeeds(*arguments: object) -> bool:
    command = [sys.executable, "-m", "fanbench", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def main(workloads: list[str]) -> None:
    names = {workload: workload.replace("/", "-") for workload in dict.fromkeys([*WORKLOADS, *workloads])}
    sound = []
    for workload in workloads:
        shutil.rmtree(ROOT / WHOLE / names[workload], ignore_errors=True)
        if succeeds("run", workload, "--repeats", 3, "--out", WHOLE / names[workload]):
            sound.append(workload)
    # Only now, since a run records whether the checkout had changes.
    for workload in sound:
        for file in ("manifest.json", "summary.json"):
            write_whole(KEPT / names[workload] / file, (ROOT / WHOLE / names[workload] / file).read_bytes())
    if not succeeds("report", *(KEPT / name for name in names.values() if (KEPT / name).exists()), "--site", PAGES):
        sys.exit("the pages could not be drawn")
    if failed := [workload for workload in workloads if workload not in sound]:
        sys.exit(f"not renewed, since their runs failed: {' '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:] or WORKLOADS)
