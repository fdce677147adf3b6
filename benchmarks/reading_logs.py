"""Measures the CPU time and peak memory of reading logs and HAR files, at two sizes. It takes under a minute.

python benchmarks/reading_logs.py [--against PYTHON]

PYTHON is the interpreter of another installation, such as an earlier release. The two take turns, and the best round
of each counts. Reading includes encoding, grouping and sorting the requests, and excludes the program's start.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from rig import print_machine

SMALL, LARGE = 3_000, 30_000
ROUNDS = 3
AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"

# Each file is read in a forked process, so that it has a peak of its own and the imports are paid once.
READER = """
import json, os, resource, sys, time
from pathlib import Path
from fanbench.systems.http.replay import InputError, Replay
from fanbench.systems.http.spec import RecordingSpec
for line in sys.stdin:
    if os.fork():
        if os.wait()[1]:
            sys.exit(1)
        continue
    result, path = None, Path(line.strip())
    try:
        began = time.process_time()
        requests = Replay(RecordingSpec(recording=str(path)), path.parent).requests
        result = [requests, time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]
    except InputError:
        pass
    print(json.dumps(result), flush=True)
    os._exit(0)
"""


def records(number: int) -> dict[str, str]:
    """One request in each format."""
    seconds = 1_750_000_000 + number / 50
    moment = datetime.fromtimestamp(seconds, UTC)
    iso, local = f"{moment:%Y-%m-%dT%H:%M:%S.%f}Z", f"{moment:%d/Jun/%Y:%H:%M:%S}"
    path, query = f"/items/{number * 7919 % 100_003}", f"page={number % 9}"
    target, url = f"{path}?{query}", f"https://app.test{path}?{query}"
    common = f'192.0.2.1 - - [{local} +0000] "GET {target} HTTP/1.1" 200 512'
    nginx = {"msec": f"{seconds:.3f}", "request": f"GET {target} HTTP/1.1", "status": "200", "request_time": "0.012"}
    caddy = {"method": "GET", "host": "app.test", "uri": target, "headers": {"User-Agent": [AGENT]}}
    har = {"method": "GET", "url": url, "headers": [{"name": "User-Agent", "value": AGENT}]}
    return {
        "Common": common,
        "Combined": f'{common} "https://app.test/" "{AGENT}"',
        "nginx JSON": json.dumps(nginx | {"host": "app.test", "http_user_agent": AGENT}),
        "Caddy JSON": json.dumps({"ts": seconds, "request": caddy, "duration": 0.012, "status": 200}),
        "HAR": json.dumps({"startedDateTime": iso, "request": har, "response": {"status": 200}}),
        "ALB": f'h2 {iso} app/a/1 192.0.2.1:9 10.0.0.1:80 0.0 0.012 0.0 200 200 9 512 "GET {url} HTTP/2.0" "{AGENT}"',
        "HAProxy": f'192.0.2.1:9 [{local}.250] a b/c 0/0/0/9/9 200 512 - - ---- 1/1/0/0/0 0/0 "GET {target} HTTP/1.1"',
        "W3C": f"{moment:%Y-%m-%d %H:%M:%S} GET {path} {query} 200",
    }


def write_files(folder: Path) -> list[str]:
    rows = [records(number) for number in range(LARGE)]
    for name in rows[0]:
        for size in (SMALL, LARGE):
            lines = [row[name] for row in rows[:size]]
            if name == "HAR":
                lines = ['{"log": {"version": "1.2", "entries": [', ",\n".join(lines), "]}}"]
            elif name == "W3C":
                lines.insert(0, "#Fields: date time cs-method cs-uri-stem cs-uri-query sc-status")
            (folder / f"{name}-{size}").write_text("\n".join(lines))
    return list(rows[0])


def measure(readers: list[subprocess.Popen[str]], path: Path, size: int) -> list[tuple[float, float] | None]:
    """Each reader's least microseconds a request and peak megabytes, or None if it refuses the file."""
    results: list[list[tuple[float, float]]] = [[] for _ in readers]
    for number in range(ROUNDS):
        for reader, each in list(zip(readers, results, strict=True))[:: -1 if number % 2 else 1]:
            assert reader.stdout
            print(path, file=reader.stdin, flush=True)
            if result := json.loads(reader.stdout.readline()):
                requests, cpu_s, peak_mb = result
                if requests != size:
                    sys.exit(f"{path.name} was read as {requests:,} requests")
                each.append((cpu_s / size * 1e6, peak_mb))
    return [min(each, default=None) for each in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="PYTHON")
    pythons = [sys.executable, *filter(None, [parser.parse_args().against])]
    print_machine()
    print("CPU time a request and peak memory, of this installation", *(f"and then {each}" for each in pythons[1:]))
    with tempfile.TemporaryDirectory() as folder:
        readers = [
            subprocess.Popen([python, "-c", READER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            for python in pythons
        ]
        for name in write_files(Path(folder)):
            for size in (SMALL, LARGE):
                results = measure(readers, Path(folder, f"{name}-{size}"), size)
                cells = [f"{each[0]:6.1f} us {each[1]:4.0f} MB" if each else f"{'refused':>17}" for each in results]
                print(f"{name:<12}{size:>7,}", *cells, sep="    ", flush=True)
        for reader in readers:
            reader.communicate()


if __name__ == "__main__":
    main()
