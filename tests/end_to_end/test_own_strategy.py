"""Strategies in the user's own files, and their settings."""

import json
import re
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from fanbench.cli.workload_flags import WorkloadFlags
from fanbench.machine.git import git
from fanbench.runner.deploy.selection import contenders_of
from fanbench_impls.registry import PROVIDERS
from support import choosy_feeds
from support.cli import SMALL, fanbench, installed_in, running, summary_of

slow = pytest.mark.slow
ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/strategies/lately.py"
LATELY = f"{EXAMPLE}:Lately"
HEAD = "from fanbench_impls.feed import *\nclass Mine(Push):\n"
PLAIN = HEAD + "    pass\n"
BY_NEIGHBOUR = "import rules\n" + HEAD + "    class Settings:\n        reach: Count = rules.REACH\n"
BY_NEIGHBOUR += "    def pushes_to(self, follower, entry):\n        return follower.id <= self.settings.reach\n"
IDENTITY = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    return write


def contenders(impl, *assignments, workload="feed/steady", **flags):
    resolved = WorkloadFlags(impl=impl, assignments=list(assignments), **flags).resolve(workload, False)
    return {each.label: each for each in contenders_of(resolved, PROVIDERS[resolved.system])}


def refusal(*arguments):
    done = fanbench(*arguments)
    assert (done.returncode, Path("results").exists()) == (2, False), done.stderr
    return " ".join(done.stderr.split())


def test_the_docs_show_the_example_and_it_is_short():
    [shown] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/feed.md").read_text(), re.DOTALL)
    assert EXAMPLE.read_text().endswith(shown)
    assert len(EXAMPLE.read_text().splitlines()) < 40


@pytest.mark.parametrize("store", ["redis", pytest.param("memory-log", marks=slow)])
def test_the_example_skips_followers_who_later_read_and_is_right(store, redis_service):
    flags = ["--impl", f"push,{LATELY}", "--store", store, "--set", "read_within=1h", "--out", "run"]
    summary = summary_of("run", "feed/steady", *SMALL, *flags)
    push, lately = sorted(summary["trials"], key=lambda trial: trial["contender"] != "push")
    assert [(each["contender"], each["verdict"]) for each in (push, lately)] == [("push", "valid"), ("Lately", "valid")]
    assert lately["metrics"]["publish.inbox_writes"] < 0.9 * push["metrics"]["publish.inbox_writes"]
    assert lately["work_apart"]["rebuild"]["rebuilds"] > push["work_apart"].get("rebuild", {}).get("rebuilds", 0)
    assert lately["settings"] == push["settings"] | {"read_within": 3600}
    assert "read_within" not in push["settings"]
    assert summary["contenders"]["Lately"]["facts"]["Own settings"] == "read_within = 60 min"


@slow
def test_the_example_workload_sweeps_its_setting(redis_service):
    summary = summary_of("run", EXAMPLE.with_suffix(".toml"), *SMALL, "--counts", "--out", "run")
    writes = {trial["contender"]: trial["metrics"]["publish.inbox_writes"] for trial in summary["trials"]}
    own, push = (
        [writes[f"{name} (read_within={at})"] for at in ("10 min", "6 h", "2 days")] for name in ("Lately", "push")
    )
    assert own[0] < own[1] < own[2] <= push[0] == push[1] == push[2]


@slow
def test_passing_over_passive_followers_is_no_wrong_answer(redis_service):
    flags = ["--impl", f"{choosy_feeds.__file__}:Nobody", "--out", "run"]
    [trial] = summary_of("run", "feed/demo", *SMALL, *flags)["trials"]
    assert (trial["verdict"], trial["checked"]["passive_feeds"] > 0) == ("valid", True)


def test_labels_are_short_and_unique(write):
    for name in ("A/Mine.py", "b/Mine.py", "other.py"):
        write(name, PLAIN + "class Pull(Mine): pass\nclass Alone(Mine): pass\n")
    impls = "PULL,A/Mine.py:Mine,b/Mine.py:Mine,other.py:Mine,other.py:Pull,other.py:Alone,./other.py:Alone"
    assert list(contenders(impls)) == [
        "pull",
        "A/Mine.py:Mine",
        "b/Mine.py:Mine",
        "other.py:Mine",
        "other.py:Pull",
        "Alone",
    ]


def test_each_file_has_its_own_neighbours_and_defaults(write):
    for folder, reach in (("a", "5"), ("b", "'2k'")):
        write(f"{folder}/{folder}.py", BY_NEIGHBOUR)
        write(f"{folder}/rules.py", f"REACH = {reach}")
    assert [each.settings["reach"] for each in contenders("a/a.py:Mine,b/b.py:Mine").values()] == [5, 2000]
    both = contenders("a/a.py:Mine,b/b.py:Mine", "reach=1k", users="500")
    assert [each.settings["reach"] for each in both.values()] == [1000, 1000]
    assert [Path(file).name for file in both["a.py:Mine"].code] == ["a.py", "rules.py"]


def test_a_workload_names_a_file_beside_it_and_sets_its_settings(write):
    write("work/mine.py", EXAMPLE.read_text())
    load = "load.per_second.read_feed = 10\n"
    write("work/w.toml", f'system = "feed"\nimpls = ["mine.py:Lately"]\nsettings.read_within = "2m"\n{load}')
    [own] = contenders(None, workload="work/w.toml").values()
    assert (own.source, own.settings["read_within"]) == ("work/mine.py:Lately", 120)
    assert "read_within" not in contenders("push", workload="work/w.toml")["push"].settings


def test_an_installed_strategy_has_settings_too(write, tmp_path, fake_trials, redis_service):
    write("installed.py", EXAMPLE.read_text())
    env = installed_in(tmp_path, {"fanbench.feed_strategies": {"lately": "installed:Lately"}})
    flags = ["--impl", "LATELY", "--set", "sweep.read_within=[1m,1h]", "--out", "run"]
    summary_of("run", "feed/steady", *SMALL, *flags, env=env)
    assert [spec.contender.settings["read_within"] for spec in fake_trials.specs] == [60, 3600]


@pytest.mark.parametrize(
    ("text", "impl", "expected"),
    [
        (PLAIN, "Mine.py:Mine", "there is no file Mine.py"),
        (PLAIN, "mine.py:Mien", "unknown class in mine.py: 'Mien'; choose from: Mine"),
        (PLAIN, "mine.py", "as in mine.py:Mine"),
        (PLAIN, "mine:Mine", "is written FILE.py:CLASS"),
        (HEAD + "    def f(:\n", "mine.py:Mine", "SyntaxError at mine.py, line 3"),
        ("import json\njson.loads('')\n", "mine.py:Mine", "JSONDecodeError at mine.py, line 2"),
        ("import faulty\n", "mine.py:Mine", "ZeroDivisionError at faulty.py, line 2"),
        ("raise SystemExit(0)\n", "mine.py:Mine", "SystemExit at mine.py, line 1"),
        ("\nclass Mine: pass\n", "mine.py:Mine", "mine.py:Mine (line 2) cannot be used: it lacks layout"),
        ("Mine = 3\n", "mine.py:Mine", "it is not a class"),
        (HEAD + "    async def pushes_to(self, f, e): pass\n", "mine.py:Mine", "pushes_to must not be async"),
        (HEAD + "    class Settings:\n        n = 1\n", "mine.py:Mine", "n needs a type and a default"),
        (HEAD + "    class Settings:\n        n: list = []\n", "mine.py:Mine", "n must be a Duration"),
        (HEAD + "    class Settings:\n        n: Duration = 'soon'\n", "mine.py:Mine", "n cannot be 'soon'"),
        (HEAD + "    class Settings:\n        workers: int = 1\n", "mine.py:Mine", "workers, a name that is taken"),
        (HEAD + "    class Settings:\n        read_within: int = 1\n", f"mine.py:Mine,{LATELY}", "different types"),
    ],
)
def test_a_bad_strategy_is_refused_with_its_place(text, impl, expected, write):
    write("mine.py", text)
    write("faulty.py", "\n1 / 0\n")
    assert expected in refusal("run", "feed/steady", "--impl", impl)


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ("read_withn=1h", "did you mean 'read_within'?"),
        ("sweep.read_withn=[1,2]", "did you mean 'read_within'?"),
        ("read_within=soon", "settings.read_within: 'soon' is not a duration"),
    ],
)
def test_a_bad_setting_is_refused(assignment, expected):
    assert expected in refusal("run", "feed/steady", "--impl", LATELY, "--set", assignment)


@pytest.mark.parametrize("command", ["advise", "model"])
def test_the_model_says_why_it_takes_no_file(command):
    assert "only the built-in strategies" in refusal(command, "--impl", LATELY)


@slow
@pytest.mark.parametrize("method", ["async def plan(self, entry)", "def pushes_to(self, f, e)"])
def test_an_exception_in_a_trial_is_a_crash_that_names_its_line(method, write, tmp_path, redis_service):
    write("mine.py", HEAD + f"    {method}:\n        return 1 / 0\n")
    flags = ["--impl", "mine.py:Mine", "--set", "load.drain=1s", "--out", "run"]
    [trial] = summary_of("run", "feed/steady", *SMALL, *flags, status=1)["trials"]
    detail = trial["counterexamples"][0]["detail"]
    assert "ZeroDivisionError at mine.py, line 4" in detail
    assert "return 1 / 0" in Path("run", detail.split()[-1]).read_text()
    assert not any(str(tmp_path) in Path("run", name).read_text() for name in ("manifest.json", "summary.json"))


def test_a_run_is_not_resumed_once_a_neighbour_has_changed(write, fake_trials, redis_service):
    write("mine.py", BY_NEIGHBOUR)
    write("rules.py", "REACH = 5")
    command = ["run", "feed/steady", *SMALL, "--repeats", 2, "--impl", "mine.py:Mine", "--out", "run"]
    summary = summary_of(*command)
    write("run/summary.json", json.dumps(summary | {"complete": False, "trials": summary["trials"][:1]}))
    write("rules.py", "REACH = 6")
    assert "the code of Mine has changed" in refusal(*command)
    write("rules.py", "REACH = 5")
    assert len(summary_of(*command)["trials"]) == 2


@slow
def test_a_run_stops_when_its_file_changes(write, redis_service):
    edits = "    def __init__(self, parts):\n        super().__init__(parts)\n        open(__file__, 'a').write('#')\n"
    write("mine.py", HEAD + edits)
    done = fanbench("run", "feed/steady", *SMALL, "--repeats", 2, "--impl", "mine.py:Mine", "--out", "run")
    assert (done.returncode, "mine.py has changed since the run began" in done.stderr) == (2, True)


@slow
def test_each_side_of_a_gate_has_its_own_copy(write, tmp_path, redis_service):
    write("repository/ideas/mine.py", BY_NEIGHBOUR)
    write("repository/ideas/rules.py", "REACH = 100")
    for command in (["init"], ["add", "."], ["commit", "-m", "base"]):
        git(*IDENTITY, *command, folder=tmp_path / "repository")
    write("repository/ideas/rules.py", "REACH = 1000")
    write("repository/ideas/added.py", PLAIN.replace("Mine", "Added"))
    flags = [
        "--base",
        "HEAD",
        "--impl",
        "mine.py:Mine,added.py:Added",
        "--counts",
        "--users",
        300,
        "--duration",
        "500ms",
    ]
    found = summary_of("gate", "feed/gate", *flags, "--out", tmp_path / "gate", status=1, cwd="repository/ideas")
    assert "added.py:Added, which only the new code has" in found["not_judged"]
    saved = [Path("gate", side, "summary.json").read_text() for side in ("base", "new")]
    assert [json.loads(text)["trials"][0]["settings"]["reach"] for text in saved] == [100, 1000]
    assert not any("tree-" in text for text in saved)
    assert not list(Path("repository").rglob("__pycache__"))


@slow
def test_serve_takes_a_setting_and_prints_an_exception(write):
    plan = "    async def plan(self, entry):\n        raise ValueError(self.settings.n)\n"
    write("mine.py", HEAD + "    class Settings:\n        n: Count = 1\n" + plan)
    with running(
        "serve", "feed", "--impl", "mine.py:Mine", "--store", "memory", "--port", 0, "--set", "n=2k"
    ) as server:
        url = server.stdout.readline().split()[-1]
        with pytest.raises(urllib.error.HTTPError, match="500"):
            urllib.request.urlopen(urllib.request.Request(f"{url}/v1/posts", b'{"text": "a"}', {"X-User-Id": "1"}))
        assert server.stderr.readline() == "the strategy failed with ValueError at mine.py, line 6: 2000\n"


@slow
@pytest.mark.parametrize(
    ("workload", "base", "method", "flags"),
    [
        ("shortener/steady", "shortener.counter import Counter", "async def propose", ["--store", "memory"]),
        ("pastebin/steady", "pastebin.kv import KeyValue", "async def get", ["--store", "memory"]),
        ("crawler/discovery", "crawler import Priority", "def vote", ["--rate", 20]),
        ("social/stories", "feed import Push", "async def plan", ["--rate", 50, "--users", 100]),
    ],
)
def test_every_system_takes_a_file_with_settings(workload, base, method, flags, write, redis_service):
    call = f"{'await ' * method.startswith('async')}super().{method.split()[-1]}(*arguments)"
    lines = [f"from fanbench_impls.{base} as Base", "class Mine(Base):", "    class Settings:", "        n: int = 1"]
    lines += [f"    {method}(self, *arguments):", "        assert self.settings.n == 7", f"        return {call}"]
    write("mine.py", "\n".join(lines))
    flags = [*SMALL[:-2], *flags, "--impl", "mine.py:Mine", "--set", "n=7", "--out", "run"]
    trials = summary_of("run", workload, *flags)["trials"]
    assert {(trial["verdict"], trial["settings"]["n"]) for trial in trials} == {("valid", 7)}
