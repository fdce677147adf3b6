"""Makes the reference results afresh, on a machine with nothing else to do. All of them take about two hours.

    python benchmarks/reference.py [NAME...]

It keeps each run's manifest and summary under results/reference, and draws the linked pages from all that are there.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from fanbench.archive.folder import write_whole

ROOT = Path(__file__).parents[1]
KEPT, PAGES, WHOLE = ROOT / "results/reference", ROOT / "dashboards/reference-pages", Path("results/reference-runs")
PINNWAND = Path("results/pinnwand-venv")
_THRICE = ("--repeats", "3")
_PLAIN = [
    "feed/celebrity-burst",
    "feed/ten-million-followers",
    "feed/network-sweep",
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
_SERVE = ("--serve", f"{PINNWAND}/bin/python examples/pinnwand/serve.py", "--routes", "examples/pinnwand/routes.toml")
RUNS = {
    "feed-23k": ("feed/23k", "--store", "redis,memory-log"),
    **{workload.replace("/", "-"): (workload, *_THRICE) for workload in _PLAIN},
    "pastebin-pinnwand": ("pastebin/steady", *_SERVE, "--duration", "10s", *_THRICE),
}


def succeeds(*command: object) -> bool:
    return subprocess.run(list(map(str, command)), cwd=ROOT, check=False).returncode == 0


def made(name: str) -> bool:
    if name == "pastebin-pinnwand":
        succeeds(sys.executable, "-m", "venv", PINNWAND)
        succeeds(PINNWAND / "bin/pip", "install", "--quiet", "-r", "examples/pinnwand/requirements.txt")
    shutil.rmtree(ROOT / WHOLE / name, ignore_errors=True)
    return succeeds(sys.executable, "-m", "fanbench", "run", *RUNS[name], "--out", WHOLE / name)


def main(names: list[str]) -> None:
    if unknown := [name for name in names if name not in RUNS]:
        sys.exit(f"unknown: {' '.join(unknown)}; the runs are {' '.join(RUNS)}")
    sound = list(filter(made, names))
    # Only now, since a run records whether the checkout had changes.
    for name in sound:
        for file in ("manifest.json", "summary.json"):
            write_whole(KEPT / name / file, (ROOT / WHOLE / name / file).read_bytes())
    kept = [KEPT / name for name in RUNS if (KEPT / name).exists()]
    if not succeeds(sys.executable, "-m", "fanbench", "report", *kept, "--site", PAGES):
        sys.exit("the pages could not be drawn")
    if failed := [name for name in names if name not in sound]:
        sys.exit(f"not renewed, since their runs failed: {' '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:] or list(RUNS))
