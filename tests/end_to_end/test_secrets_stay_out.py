"""Plants a distinct secret in every part of a request, and looks for it in every output."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fanbench.analysis.combining import differences
from fanbench.archive.redaction import redacted_run
from fanbench.cli.saved import read_saved
from support.cli import fanbench
from support.mock_server import mock_server

# Made by the first release, from the workload and the log beside them.
EARLIER = Path(__file__).parents[1] / "fixtures/format-1-http"
SECRETS = [
    *("plantedbody", "plantedquery", "plantedheader", "plantedagent", "plantedpassword", "plantedreset"),
    *(
        "plantedserve",
        "plantedset",
        "plantedcell",
        "plantedsegmentofmanyword",
        "plantedprefixinurl",
        "plantedinthelogpath",
    ),
    *("plantedenv", "plantedexpected", "plantedregex", "plantedtoken", "plantedcookie", "plantedreply"),
    *("73915528", "73915529", "73915530", "482913", "\x1b", "\u202e"),
]
LENIENT = ["--set", "audit.lag=5s"]


def leaks(folder, *commands):
    """Each secret that is there, with where it is."""
    texts = {f"terminal {at}": done.stdout + done.stderr for at, done in enumerate(commands)}
    for path in filter(Path.is_file, folder.rglob("*")):
        if path.suffix == ".parquet":
            texts[path.name] = "\n".join(map(str, _without_numbers(pq.read_table(path)).to_pylist()))
        else:
            texts[str(path.relative_to(folder))] = path.read_text()
    return [(secret, name) for name, text in texts.items() for secret in SECRETS if secret in text]


def _without_numbers(table):
    """A time may have a secret's digits by chance."""
    return table.drop_columns([field.name for field in table.schema if pa.types.is_integer(field.type)])


def succeeded(*arguments, statuses=(0,), **options):
    done = fanbench(*arguments, page=True, **options)
    assert done.returncode in statuses, done.stderr
    return done


def reports_of(base, new, out):
    files = ["--markdown", out / "a.md", "--junit", out / "a.xml", "--html", out / "a.html"]
    (renamed := out / "new\x1b[2J").symlink_to(new)
    return [
        succeeded("report", base, "--out", out / "report.html"),
        succeeded("compare", base, renamed, *files, statuses=(0, 1, 4)),
        succeeded("export", base, "--format", "csv", "--out", out / "a.csv"),
    ]


def test_load(tmp_path):
    with mock_server() as mock:
        url = mock.url.replace("://", "://me:plantedpassword@") + "/v1/users/73915528/orders/plantedsegmentofmanyword"
        flags = ["-H", "X-Who: plantedheader", "-HUser-Agent: plantedagent", "--body", "user=bob&pw=plantedbody"]
        flags += ["--set", "requests.0.headers.X-Set=plantedset", "--rate", 20, "--duration", "0.2s", *LENIENT]
        done = succeeded("load", f"{url}?pw=482913&q=plantedquery", *flags, "--out", tmp_path)
    assert mock.requests[0].body == b"user=bob&pw=plantedbody"
    assert list(read_saved(tmp_path).summary.trials[0].operations) == ["POST /v1/users/{id}/orders/{id}"]
    assert leaks(tmp_path, done) == []


JOURNEY = """
system = "http"
repeats = 1
load = { rate = 40, duration = "0.5s", warmup = 0, arrivals = "constant" }
variables.account.csv = "accounts.csv"
[[setup]]
path = "/login?pw=plantedquery&as=${account.id}"
body = "plantedpassword ${env.KEY}"
extract.token = { json = "token", regex = "plantedregex|.+" }
[[requests]]
name = "plain"
path = "/plain/${token}"
expect.contains = "token"
[[journeys]]
name = "visit"
[[journeys.steps]]
path = "/first/plantedsegmentofmanyword"
headers = { Key = "plantedheader ${env.KEY}", Cookie = "a=plantedcookie" }
extract.next.json = "text"
[[journeys.steps]]
path = "/second/${next}"
expect = { contains = ["${next}"], json = { text = { inner = ["plantedexpected ${account.id}"] } } }
"""


def test_a_journey_whose_check_fails_and_a_set_up_that_fails(tmp_path):
    (tmp_path / "w.toml").write_text(JOURNEY)
    (tmp_path / "accounts.csv").write_text("id\nplantedcell\n")
    out, env = tmp_path / "out", {"KEY": "plantedenv"}

    async def answer(request):
        body = b'{"token": "plantedtoken", "text": "plantedreply"}'
        return b"HTTP/1.1 200 OK\r\nSet-Cookie: s=plantedcookie\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)

    with mock_server(answer) as mock:
        run = ["run", tmp_path / "w.toml", "--target", mock.url, *LENIENT]
        run += ["--set", "journeys.0.steps.0.body=plantedset", "--set=requests.0.headers={Key='plantedset'}"]
        done = succeeded(*run, "--out", out / "run", env=env, statuses=(0, 1))
        run += ["--set", "setup.0.expect.contains=plantedexpected", "--out", out / "refused"]
        refused = succeeded(*run, env=env, statuses=(2,))
    assert mock.requests[0].body == b"plantedpassword plantedenv"
    assert "lacks the expected text" in " ".join(refused.stderr.split())
    [trial] = read_saved(out / "run").summary.trials
    assert trial.failures == {"GET /second/${next}: the reply has no text.inner": 10}
    page = succeeded("report", out / "run", "--out", out / "report.html")
    assert leaks(out, done, refused, page) == []


@pytest.mark.parametrize("kind", ["run", "replay"])
def test_a_run_of_today_and_one_of_the_first_release_are_alike_and_show_nothing(kind, tmp_path):
    # The first release had these bounds on the pool as its defaults.
    arguments = {
        "run": ["shop.toml", "--reset", "true plantedreset", "--set", "load.connections=256"],
        "replay": ["access.log", "--rate", 50, "--connections", 1024],
    }[kind]
    with mock_server() as mock:
        target = f"{mock.url}/plantedprefixinurl"
        done = succeeded(kind, *arguments, "--target", target, *LENIENT, "--out", tmp_path / "new", cwd=EARLIER)
    assert leaks(EARLIER / kind) != []
    assert leaks(tmp_path, done, *reports_of(EARLIER / kind, tmp_path / "new", tmp_path)) == []

    earlier, new = read_saved(EARLIER / kind), read_saved(tmp_path / "new")
    assert differences([earlier, new]) == []
    [before], [after] = earlier.summary.trials, new.summary.trials
    assert (before.trace_sha256, list(before.operations)) == (after.trace_sha256, list(after.operations))
    assert {"GET /cart", "GET /api/search"} < set(after.operations)
    assert [redacted_run(earlier), redacted_run(new)] == [earlier, new]
    assert new.manifest.workload == json.loads((tmp_path / "new/manifest.json").read_text())["workload"]


def test_the_command_that_a_gate_serves_and_what_it_prints_before_it_crashes(tmp_path):
    checkout, out = tmp_path / "checkout", tmp_path / "out"
    checkout.mkdir()
    shutil.copy(EARLIER / "shop.toml", checkout)
    shutil.copy(EARLIER / "rows.csv", checkout)
    (checkout / "serve.py").write_text(
        "import os, http.server as h\n"
        "class Ok(h.BaseHTTPRequestHandler):\n"
        "    protocol_version = 'HTTP/1.1'\n"
        "    def do_GET(self):\n"
        "        self.rfile.read(int(self.headers['Content-Length'] or 0))\n"
        "        print('Traceback', self.path, os.environ['API_TOKEN'], flush=True)\n"
        "        if self.command == 'POST': os._exit(1)\n"
        "        self.wfile.write(b'HTTP/1.1 204 No Content\\r\\n\\r\\n')\n"
        "    do_POST = do_GET\n"
        "h.ThreadingHTTPServer(('127.0.0.1', int(os.environ['PORT'])), Ok).serve_forever()\n"
    )
    for words in (["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "a"]):
        subprocess.run(["git", *words], cwd=checkout, check=True, capture_output=True)
    flags = ["--base", "HEAD", "--serve", f"API_TOKEN=plantedserve {sys.executable} serve.py", "--budget", "1s"]
    flags += ["--turn", 0, *LENIENT, "--out", out, "--markdown", out / "a.md", "--junit", out / "a.xml"]
    done = succeeded("gate", "shop.toml", *flags, statuses=(0, 1, 3, 4), cwd=checkout)
    assert "the service process ended with status 1" in (out / "new/summary.json").read_text()
    assert leaks(out, done) == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "feed/steady", "--store", "redis://:plantedpassword@127.0.0.1:1"],
        ["serve", "feed", "--impl", "push", "--store", "redis://:plantedpassword,b@127.0.0.1:1"],
        ["replay", "http://me:plantedpassword@127.0.0.1:1/a.log?pw=482913", "--dry-run"],
        ["load", "http://127.0.0.1:1", "--rate", "1", "--duration", "1", "-H", "Authorization:", "plantedheader"],
        ["run", "absent\x1b[2J\u202e.toml"],
    ],
    ids=["store", "serve", "file", "unquoted", "escapes"],
)
def test_a_refusal(arguments, tmp_path):
    assert leaks(tmp_path, succeeded(*arguments, statuses=(2,), cwd=tmp_path)) == []
