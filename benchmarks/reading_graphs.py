"""Measures the CPU time and peak memory of reading graph files of two sizes. It takes under a minute.

python benchmarks/reading_graphs.py [--against PYTHON]

PYTHON is the interpreter of another installation, such as an earlier release. The two take turns.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rig import print_machine

SIZES, ROUNDS = (50_000, 500_000), 3
TEXT_FORMS = {
    "numbers.txt": ("# FromNodeId\tToNodeId\n", "{1}\t{2}\n"),
    "names.csv": ("id,follower,followee,created_at\n", "{0},user{1},user{2},2026-01-01\n"),
}
PARQUET = "numbers.parquet"
# The first command imports everything. Unlike ru_maxrss, VmHWM does not start from the size of the parent process.
READ = """
import contextlib, pathlib, re, runpy, sys, time
for file in sys.argv[1:]:
    sys.argv, began = ["fanbench", "graph", file, "--json"], time.process_time()
    with contextlib.suppress(SystemExit):
        runpy.run_module("fanbench", run_name="__main__")
print(time.process_time() - began, re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def write_files(folder: Path, rows: int) -> None:
    folder.mkdir()
    random, users = np.random.default_rng(1), rows // 20
    followers, followees = random.integers(users, size=rows), (users * random.random(rows) ** 3).astype(np.int64)
    for name, (header, row) in TEXT_FORMS.items():
        lines = map(row.format, range(rows), followers.tolist(), followees.tolist())
        (folder / name).write_text(header + "".join(lines))
    pq.write_table(pa.table({"follower": followers, "followee": followees}), folder / PARQUET)


def measure(path: Path, tiny: Path, pythons: dict[str, str], rows: int) -> None:
    results = defaultdict(list)
    for _ in range(ROUNDS):
        for label, python in pythons.items():
            output = subprocess.check_output([python, "-c", READ, tiny, path], text=True, cwd=path.parent)
            _, follows = re.findall(r'"follows": *(\d+)', output)
            results[label].append(tuple(map(float, [*output.split()[-2:], follows])))
    for label, each in results.items():
        cpu_s, peak_kb, follows = min(each)
        figures = f"{cpu_s:>8.3f}{1e6 * cpu_s / rows:>10.2f}{peak_kb / 1000:>9.0f}{follows:>10,.0f}"
        print(f"{path.name:<16}{rows:>8,} {label:<6}{figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="PYTHON", type=Path)
    against = parser.parse_args().against
    own = {"this": sys.executable}
    both = own | ({"other": str(against.absolute())} if against else {})
    print_machine()
    print(f"The least CPU time of {ROUNDS} reads. Only this installation reads the Parquet file.")
    print(f"{'file':<16}{'rows':>8} {'':<6}{'CPU s':>8}{'µs a row':>10}{'peak MB':>9}{'follows':>10}")
    with tempfile.TemporaryDirectory() as folder:
        write_files(tiny := Path(folder, "tiny"), 200)
        for rows in SIZES:
            write_files(files := Path(folder, str(rows)), rows)
            for name in (*TEXT_FORMS, PARQUET):
                measure(files / name, tiny / name, own if name == PARQUET else both, rows)


if __name__ == "__main__":
    main()
