import shlex
import sys

import psutil
import pytest

from fanbench.machine.git import git
from support.cli import fanbench, strict_json

pytestmark = pytest.mark.slow

IDENTITY = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
SERVICE = """
import http.server, os, time

def spin(ms):
    until = time.thread_time() + ms / 1000
    while time.thread_time() < until:
        sum(range(1000))

def planted():
    PLANTED

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        spin(2)
        if self.path == "/search":
            planted()
        self.send_response(204)
        self.end_headers()

server = http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler)
if os.fork():
    os.wait()
server.serve_forever()
"""
WORKLOAD = """
system = "http"
load = { duration = "1s", warmup = "100ms", rate = 60, arrivals = "constant" }
requests = [{ name = "home", path = "/" }, { name = "search", path = "/search" }, { name = "cart", path = "/cart" }]
audit.lag = "5s"
"""
SECRET = "hunter2-in-the-command"


def gate(tmp_path, planted):
    """Returns what was printed and the profile, having checked what must hold whatever that says."""
    (folder := tmp_path / "repository").mkdir()
    (folder / "app.py").write_text(SERVICE.replace("PLANTED", "pass"))
    for command in (["init"], ["add", "."], ["commit", "-m", "base"]):
        git(*IDENTITY, *command, folder=folder)
    (folder / "app.py").write_text("# Every line has moved.\n" + SERVICE.replace("PLANTED", planted))
    (tmp_path / "shop.toml").write_text(WORKLOAD)
    serve = f"{shlex.join([sys.executable, 'app.py', str(tmp_path), SECRET])}; exit"
    flags = ["--base", "HEAD", "--serve", serve, "--metric", "search.p50", "--markdown", tmp_path / "comment.md"]
    done = fanbench("gate", tmp_path / "shop.toml", *flags, "--out", tmp_path / "gate", cwd=folder)
    assert done.returncode == 1, done.stdout + done.stderr
    assert not [each for each in psutil.process_iter(["cmdline"]) if str(tmp_path) in (each.info["cmdline"] or ())]
    saved = (tmp_path / "gate/comparison.json").read_text()
    assert not any(text in saved for text in (SECRET, "tree-b", sys.base_prefix))

    return done.stdout, strict_json(saved)["profile"]


@pytest.mark.parametrize(("planted", "waiting"), [("spin(4)", False), ("time.sleep(0.05)", True)])
def test_the_gate_names_the_operation_and_the_function_that_grew(planted, waiting, tmp_path):
    printed, profile = gate(tmp_path, planted)
    first = profile["functions"][0]
    assert (first["name"], first["file"], first["line"]) == ("planted", "app.py", 10)
    # On an overloaded machine, work is mostly a wait for a core.
    assert first["waiting"] or not waiting
    assert profile["operations"] == ["search"]
    for text in (printed, (tmp_path / "comment.md").read_text(), (tmp_path / "gate/comparison.html").read_text()):
        assert "search regressed" in text
        assert "planted (app.py:10): +" in text
