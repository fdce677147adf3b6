"""docker-compose.yml as Compose reads it. No engine is needed: its commands are run as local processes."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from fanbench.core.errors import ServiceError
from fanbench.machine.ports import free_port
from fanbench.servers import conda
from fanbench.servers.server import Setup
from support.cli import eventually, running, serving, summary_of
from support.servers import located

ROOT = Path(__file__).parents[2]
SMALL = ["--users", 30, "--rate", 50, "--duration", "1s", "--warmup", 0, "--repeats", 1, "--set", "audit.lag=5s"]


@pytest.fixture(scope="module")
def services_with(supervisor):
    try:
        folder = conda.cached("docker-compose>=2.24") or conda.fetch("docker-compose>=2.24", supervisor)
    except ServiceError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))

    def services_with(**variables):
        command = [folder / "docker-compose", "--profile", "*", "config", "--format", "json"]
        done = subprocess.run(
            command, cwd=ROOT, env=variables | {"HOME": str(supervisor.scratch)}, capture_output=True, check=False
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout)["services"]

    return services_with


def passes(service, port, local_port, programs=None):
    _, program, *arguments = (word.replace(str(port), str(local_port)) for word in service["healthcheck"]["test"])
    program = sys.executable if program == "python" else shutil.which(program, path=programs)
    return subprocess.run([program, *arguments], capture_output=True, check=False).returncode == 0


def test_versions_are_pinned_ports_are_on_loopback_and_whatever_listens_has_a_health_check(services_with):
    for name, service in services_with().items():
        assert "build" in service or re.fullmatch(r"\w+:\d+(\.\d+)+", service["image"]), name
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}, name
        assert ("ports" in service) == ("healthcheck" in service), name
    assert services_with(LOAD_WORKERS="5")["load-worker"]["deploy"]["replicas"] == 5


def test_the_load_starts_everything_that_the_feed_needs(services_with):
    assert services_with()["master"]["depends_on"].keys() == {"feed", "fan-out", "load-worker"}


def test_the_image_is_given_every_file_that_the_wheel_is_built_from(tmp_path):
    lines = (ROOT / "Dockerfile").read_text().splitlines()
    copied = [name for line in lines if line.startswith("COPY") for name in line.split()[1:-1]]
    assert {f"!{name}" for name in copied} <= set((ROOT / ".dockerignore").read_text().split())
    for name in copied:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "--target", "wheel"], cwd=tmp_path, check=True)
    [wheel] = tmp_path.glob("dist/*.whl")
    assert "fanbench_impls/feed/stores/postgres/functions.sql" in zipfile.ZipFile(wheel).namelist()


def test_the_stores_take_their_settings_and_pass_their_health_checks(
    services_with, redis_service, supervisor, tmp_path
):
    services, port = services_with(), free_port()
    programs = str(Path(redis_service._program).parent)
    assert not passes(services["redis"], 6379, port, programs)
    assert not passes(services["cassandra"], 9042, port)
    program, *flags = services["redis"]["command"]
    with supervisor.start(
        "redis", [f"{programs}/{program}", *flags, "--bind", "127.0.0.1", "--port", str(port)], None, tmp_path
    ):
        assert eventually(lambda: passes(services["redis"], 6379, port, programs))
        assert passes(services["cassandra"], 9042, port)

    postgres = located("postgres", supervisor)
    settings = dict(flag.removeprefix("--").split("=") for flag in services["postgres"]["command"][1:])
    with ExitStack() as stack:
        folder = postgres._new_folder(setup := Setup(supervisor, stack), "fanbench")
        _, url = postgres._start(setup, "postgres", folder, ["initdb", "--username=fanbench"], settings)
        assert passes(services["postgres"], 5432, urlsplit(url).port, str(postgres._programs))
    assert not passes(services["postgres"], 5432, urlsplit(url).port, str(postgres._programs))


@pytest.mark.slow
@pytest.mark.parametrize("store", ["redis", "cassandra"])
def test_the_services_and_the_load_run_as_written(request, services_with, store, redis_url, postgres_url, tmp_path):
    here = {"redis://redis:6379": redis_url, "postgresql://fanbench:fanbench@postgres:5432/postgres": postgres_url}
    variables = {}
    if store == "cassandra":
        variables = {
            "FEED_STORE": store,
            "FEED_URL": '["cassandra://cassandra:9042", "redis://redis:6379"]',
            "FEED_IMPL": "push",
        }
        here["cassandra://cassandra:9042"] = request.getfixturevalue("cassandra_url")
    services = services_with(**variables)
    here |= {"--port=8000": "--port=0", "5557": str(free_port()), "0.0.0.0": "127.0.0.1", "master:": "127.0.0.1:"}

    def command(name):
        pattern = "|".join(map(re.escape, here))
        return [re.sub(pattern, lambda found: here[found[0]], word) for word in services[name]["command"]]

    with ExitStack() as stack:
        served = {
            name: stack.enter_context(serving(*command(name)[1:]))
            for name in ("feed", "fan-out", "shortener", "pastebin")
        }
        for name in ("feed", "shortener", "pastebin"):
            assert passes(services[name], 8000, httpx.URL(served[name].url).port)
        for _ in range(services["load-worker"]["deploy"]["replicas"]):
            stack.enter_context(running(*command("load-worker")))
        here["http://feed:8000"] = served["feed"].url
        [trial] = summary_of(*command("master"), *SMALL, "--out", tmp_path)["trials"]
    assert (trial["verdict"], len(trial["workers"])) == ("valid", 2)
    assert not passes(services["feed"], 8000, httpx.URL(served["feed"].url).port)
