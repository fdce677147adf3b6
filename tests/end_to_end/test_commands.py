import re
import signal

import httpx
import pytest

from support.cli import SMALL, eventually, fanbench, fanbench_process, is_gone, start, summary_of


@pytest.fixture
def no_redis(tmp_path):
    return {"PATH": str(tmp_path), "FANBENCH_CACHE": str(tmp_path / "cache"), "FANBENCH_OFFLINE": "1"}


def test_without_redis_the_demo_goes_on_in_memory_and_says_so(no_redis, fake_trials, tmp_path):
    small = ["impls=push", "repeats=1", "load.duration=0.5s", "dataset.users=13000", "dataset.mean_followers=3"]
    flags = [part for each in [*small, "audit.lag=5s"] for part in ("--set", each)]
    done = fanbench("demo", *flags, env=no_redis, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert [spec.contender.store for spec in fake_trials.specs] == ["memory"]
    [page] = tmp_path.glob("results/*/dashboard.html")
    assert "runs on the memory store" in done.stderr
    assert "runs on the memory store" in page.read_text()


@pytest.mark.parametrize("command", [("run", "feed/steady"), ("serve", "feed", "--impl", "push")])
def test_without_redis_other_commands_name_the_remedy(command, no_redis, tmp_path):
    done = fanbench(*command, env=no_redis, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "store.url" in done.stderr
    assert not (tmp_path / "results").exists()


def test_a_run_is_never_overwritten(tmp_path):
    (tmp_path / "summary.json").write_text("mine")
    done = fanbench("run", "feed/steady", *SMALL, "--out", tmp_path)
    assert (done.returncode, "never overwritten" in done.stderr) == (2, True)
    assert (tmp_path / "summary.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "feed/stedy"], "did you mean 'feed/steady'"),
        (["run", "feed/steady", "--impl", "psuh"], "did you mean 'push'"),
        (["run", "feed/steady", "--duration", "soon"], "--duration: 'soon' is not a duration"),
        (["run", "feed/steady", "--store", "memory", "--graph", "absent.txt"], "absent.txt"),
        (["run", "feed/steady", "--set", "store.url=http://127.0.0.1:1"], "must begin with"),
        (["run", "crawler/discovery", "--graph", "follows.csv"], "a crawler workload has none"),
        (["report", "nowhere"], "is not a run folder"),
    ],
)
def test_bad_input_is_one_message_and_status_2(arguments, message, tmp_path):
    done = fanbench(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr


def test_ctrl_c_while_the_command_loads_leaves_no_traceback(tmp_path):
    (tmp_path / "typer.py").write_text("import signal; signal.default_int_handler(signal.SIGINT, None)")
    assert fanbench_process("list", env={"PYTHONPATH": str(tmp_path)}).returncode == 130


def test_every_command_has_help_with_an_example():
    commands = re.findall(r"^  ([a-z]+)  ", fanbench("--help").stdout, re.MULTILINE)
    assert {"demo", "list", "run", "report", "serve", "graph"} <= set(commands)
    for command in commands:
        assert f"Example:\n    fanbench {command}" in fanbench(command, "--help").stdout


def test_list_and_graph_print_json(tmp_path):
    listed = summary_of("list")
    assert listed["implementations"]["feed"] == ["push", "pull", "hybrid", "grouped", "adaptive"]
    assert "feed/23k" in [workload["name"] for workload in listed["workloads"]]
    (tmp_path / "graph.txt").write_text("1 2\n3 2\n3 3\n1 2\n")
    counts = {"users": 3, "follows": 2, "max_followers": 2, "self_loops": 1, "columns": ["1", "2"], "top_account": "2"}
    assert summary_of("graph", tmp_path / "graph.txt") == counts


def test_serve_answers_until_it_is_stopped_and_refuses_a_taken_port():
    server = start("serve", "feed", "--impl", "hybrid", "--store", "memory", "--port", "0", "--set", "page_size=5")
    try:
        url = server.stdout.readline().split()[-1]
        assert url.startswith("http://127.0.0.1:")
        assert httpx.get(f"{url}/healthz", trust_env=False).status_code == 200
        second = fanbench("serve", "feed", "--impl", "push", "--store", "memory", "--port", url.rpartition(":")[2])
        assert (second.returncode, "cannot listen" in second.stderr) == (2, True)
        children = server.children(recursive=True)
    finally:
        server.send_signal(signal.SIGTERM)
        server.communicate()
    eventually(lambda: all(map(is_gone, children)))


def test_doctor_finds_a_server_that_is_here_and_fetches_none(redis_service, tmp_path):
    found = summary_of("doctor")
    assert found["vitals"]["services"]["redis"] == redis_service.find()
    assert {"other load", "timer", "memory"} <= {finding["topic"] for finding in found["findings"]}
    bare = fanbench("doctor", env={"PATH": "", "FANBENCH_CACHE": str(tmp_path)})
    assert (bare.returncode, list(tmp_path.iterdir())) == (0, [])
    assert "not found" in bare.stdout
