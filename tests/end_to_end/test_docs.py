"""Runs the commands that the docs show, as written but small, and against servers that are started here."""

import gzip
import json
import re
import shlex
import shutil
import subprocess
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from fanbench.machine.git import git
from fanbench.machine.ports import free_ports
from support.cli import fanbench, running, serving
from support.mock_server import mock_server

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Docker and Locust have tests of their own, and the rest is development.
ELSEWHERE = ("make ", "docker ", "python benchmarks/", "echo 'from fanbench.locust_users", "pip install")
# No example may depend on the machine's speed, so lag is tolerated and every limit that decides something is generous.
LENIENT = ["--set", "audit.lag=5s"]
BRIEF = ["--duration", "1s", "--warmup", "0", *LENIENT]
SHRUNK = {
    "run": [*BRIEF, "--rate", "50", "--repeats", "1"],
    "load": [*BRIEF, "--rate", "20", "--set", "limits.latency.p99=5s"],
    "capacity": [*BRIEF, "--rate", "100", "--min-rate", "100", "--max-rate", "100", "--repeats", "1"],
    "gate": [*BRIEF, "--rate", "50", "--budget", "1s"],
    "advise": [*BRIEF, "--reads", "50", "--posts", "50", "--latency", "5s", "--freshness", "5s", "--repeats", "2"],
    "replay": LENIENT,
}
# The runs that examples read and do not make themselves. Each is made when it is first named.
SAVED_RUNS = {
    "results/shortener": "run shortener/steady --impl counter --set limits.redirect.p99=5s",
    "results/my-run": "run feed/steady --impl push,pull",
}
# So short a gate may be unable to decide, or decide by chance. A comparison is inconclusive without every contender.
STATUSES = {"gate": (0, 1, 4), "compare": (0, 4)}
ADDRESS = re.compile(r"(?:\w+://)?(?:localhost|\d+\.\d+\.\d+\.\d+)(?::\d+)?")
SERVER = """#!/usr/bin/env python3
import http.server, sys

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()
    do_POST = do_GET

http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
"""


def blocks(page, language):
    return [token.content for token in MarkdownIt().parse(page.read_text()) if token.info == language]


def examples(page):
    return [block for block in blocks(page, "sh") if not block.startswith(ELSEWHERE)]


def shrunk(words):
    """The flags that make a command quick. They leave alone the implementations and sweeps that it names itself."""
    command = words[0]
    if command == "run" and "--counts" in words:
        # It is compared with a committed baseline, so its requests must stay the same.
        return ["--impl", "pull"]
    flags = [*SHRUNK.get(command, []), *["--workers", "1"] * ("--workers" in words)]
    if command in ("advise", "model") and not {"--impl", "broadcast"} & set(words):
        flags += ["--impl", "pull"]
    if command in ("run", "gate", "capacity") and not words[1].endswith(".toml"):
        workload = tomllib.loads((ROOT / "workloads" / f"{words[1]}.toml").read_text())
        if "--graph" not in words:
            flags += ["--users", "100" if "--target" in words else "400"]
        if "--impl" not in words:
            flags += ["--impl", workload["impls"][0]]
        if workload["system"] in ("feed", "social") and not any("workers" in word for word in words):
            flags += ["--set", "workers=1"]
        for key, values in workload.get("sweep", {}).items():
            if not any(word.startswith(f"{key}=") for word in words):
                flags += ["--set", f"{key}={values[0]}"]
    return flags


@pytest.fixture(scope="module")
def users_files(tmp_path_factory, redis_service):
    """A repository with the files that the docs name."""
    folder = tmp_path_factory.mktemp("docs")
    for name in ("harness", "impls", "dashboards/fanbench_dashboards", "workloads", "baselines", "examples"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    follows = {(user, user * step % 97) for user in range(300) for step in range(2, 9)}
    log = "".join(f'::1 - - [01/Jan/2026:10:00:0{at} +0000] "GET /{at} HTTP/1.1" 200 2\n' for at in range(5))
    entry = {"startedDateTime": "2026-01-01T10:00:00Z", "request": {"method": "GET", "url": "http://shop.test/"}}
    texts = {
        "follows.csv": "follower,followee\n" + "".join(f"{one},{other}\n" for one, other in sorted(follows)),
        "followers.csv": blocks(ROOT / "docs/histograms.md", "csv")[0],
        "shop.toml": blocks(ROOT / "docs/journeys.md", "toml")[0],
        "checkout.toml": blocks(ROOT / "docs/your-service.md", "toml")[0],
        "customers.csv": "token,city\nabc,Oslo\n",
        "order.json": '{"item": 1}',
        "access.log": log,
        "checkout.har": json.dumps({"log": {"entries": [entry] * 3}}),
        "start.sh": SERVER,
        ".gitignore": "results/\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    (folder / "access.log.gz").write_bytes(gzip.compress(log.encode()))
    (folder / "start.sh").chmod(0o755)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for command in ("init", "add .", "commit -m base", "update-ref refs/remotes/origin/main HEAD"):
        git(*identity, *command.split(), folder=folder)
    for name in ("before", "after", "one"):
        shutil.copytree(ROOT / "tests/fixtures/format-1", folder / "results" / name)
    return folder


class Reader:
    """Follows one example. Whatever address it names, one of our own servers stands in."""

    def __init__(self, folder, stack, redis_url, environment):
        self._folder, self._stack, self._redis_url, self._environment = folder, stack, redis_url, environment
        self._master, self._served = f"127.0.0.1:{free_ports(1)[0]}", None

    def follow(self, line):
        program, *words = shlex.split(line.removesuffix("&"), comments=True)
        words = [self._local(word, words) for word in words]
        if program == "export":
            self._environment.update([words[0].split("=", 1)])
            return
        if program == "curl":
            subprocess.run([program, "--fail", "--noproxy", "*", *words], check=True, timeout=30)
            return
        assert program == "fanbench"
        command = words[0]
        if command == "serve":
            place = ["--host", "127.0.0.1", "--port", "0", "--set", "workers=1"]
            self._served = self._stack.enter_context(serving(*words[1:], *place)).url
        elif command == "worker":
            self._stack.enter_context(running(*words))
        else:
            for path, making in SAVED_RUNS.items():
                if path in words and not (self._folder / path).exists():
                    self._run([*making.split(), "--out", path])
            self._run(words)

    def _run(self, words):
        done = fanbench(*words, *shrunk(words), cwd=self._folder, env=self._environment)
        # The example of --match compares push with pull, whose reads are slower.
        statuses = (1,) if "--match" in words else STATUSES.get(words[0], (0,))
        assert done.returncode in statuses, f"{shlex.join(words)}\n{done.stdout}{done.stderr}"

    def _local(self, word, words):
        def ours(address):
            if address[0].startswith("redis:"):
                return self._redis_url
            if "://" not in address[0]:
                return self._served if words[0].startswith("-") else self._master
            if words[1].startswith("feed/"):
                return self._stack.enter_context(serving("feed", "--impl", "pull", "--port", "0")).url
            return self._stack.enter_context(mock_server()).url

        return ADDRESS.sub(ours, word)


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.stem)
def test_the_examples_of_a_page_work_in_order(page, users_files, redis_url, can_start):
    environment = {}
    for block in examples(page):
        for store in re.findall("postgres|cassandra", block):
            can_start(store)
        lines = block.replace("\\\n", "").splitlines()
        if assignment := re.fullmatch(r'(\w+)="(.*)"', lines[0]):
            lines = [line.replace(f"${assignment[1]}", assignment[2]) for line in lines[1:]]
        with ExitStack() as stack:
            reader = Reader(users_files, stack, redis_url, environment)
            for line in lines:
                reader.follow(line)


def anchors(page):
    tokens = MarkdownIt().parse(page.read_text())
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("examples/**/README.md"))], ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\(([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
