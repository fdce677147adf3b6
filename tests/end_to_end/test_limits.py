"""Absolute limits, through --enforce and through the pytest fixture."""

import pytest

from support.cli import fanbench
from support.fakes import Behaviour
from support.mock_server import OK, mock_server

WORKLOAD = """
system = "http"
load = { duration = "300ms", warmup = 0, rate = 60 }
requests = [
    { name = "home", path = "/" },
    { name = "broken", path = "/broken" },
    { name = "idle", path = "/idle", weight = 1e-9 },
]
repeats = 1
audit.lag = "5s"
[limits]
"""


@pytest.fixture
def url():
    async def answer(request):
        return OK.replace(b"200", b"500") if request.target == "/broken" else OK

    with mock_server(answer) as server:
        yield server.url


@pytest.fixture
def limited(tmp_path):
    def write(limit):
        (tmp_path / "limited.toml").write_text(WORKLOAD + limit)
        return tmp_path / "limited.toml"

    return write


@pytest.mark.parametrize(("operation", "status"), [("hoem", 2), ("idle", 1), ("broken", 1)])
def test_a_limit_on_an_operation_without_data_does_not_pass_and_it_is_named(
    operation, status, url, limited, fake_trials, tmp_path
):
    fake_trials.play(Behaviour(status={"broken": 500}))
    workload = limited(f'{operation}.p99 = "1m"')
    done = fanbench("run", workload, "--target", url, "--enforce", "--out", tmp_path / "run")
    assert done.returncode == status
    assert f"{operation}.p99" in done.stdout + done.stderr


def test_the_fixture_returns_the_summary_of_a_run_within_its_limits(fanbench_run, url, limited):
    summary = fanbench_run(limited('home.p99 = "1m"'), target=url, duration="500ms", set={"seed": 3})
    assert summary["trials"][0]["operations"]["home"]["requests"]["scheduled"] > 0
    assert summary["trials"][0]["duration_s"] == 0.5


@pytest.mark.parametrize(
    ("limit", "cause"),
    [('home.p99 = "1us"', "misses home.p99"), ("", "nothing to assert"), ('hoem.p99 = "1s"', "hoem.p99")],
)
def test_the_fixture_fails_with_the_cause(limit, cause, fanbench_run, url, limited):
    with pytest.raises(pytest.fail.Exception, match=cause):
        fanbench_run(limited(limit), target=url)
