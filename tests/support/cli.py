"""Calls the command in the test's own process, or in a new one for what only a real process shows."""

import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest

from fanbench.__main__ import main

COMMAND = [sys.executable, "-m", "fanbench"]
TIMEOUT_S = 300
# A test machine may be busy, and these tests are not about the generator's lag.
SMALL = ["--users", "400", "--rate", "300", "--duration", "1s", "--warmup", "0", "--repeats", "1"]
SMALL += ["--set", "audit.lag=5s", "--set", "workers=2"]


def fanbench(*arguments, env=None, cwd=None, page=False):
    """Calls the command in this process, from the main thread. An uncaught exception fails the test.

    Charts are slow to draw, so a run's page has its charts and tables only with `page=True`, or from `report`.
    """
    words, env, status = list(map(str, arguments)), env or {}, 0
    assert "PYTHONHASHSEED" not in env, "only a new process reads it; use fanbench_process"
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        with ExitStack() as stack:
            for context in (
                patch.object(sys, "argv", ["fanbench", *words]),
                patch.dict(os.environ, {name: str(value) for name, value in env.items()}),
                # It remembers TMPDIR.
                patch.object(tempfile, "tempdir", None),
                chdir(cwd or "."),
                _importing_from(env.get("PYTHONPATH", "")),
                _redirected("stdout", 1, out),
                _redirected("stderr", 2, err),
                _signals_restored(),
                _garbage_collected(),
            ):
                stack.enter_context(context)
            if not page and words[:1] != ["report"]:
                stack.enter_context(patch("fanbench_dashboards.page.sections_of", return_value=[]))
            try:
                main()
            except SystemExit as end:
                status = int(end.code or 0)
        out.seek(0)
        err.seek(0)
        return _without_traceback(subprocess.CompletedProcess(words, status, out.read(), err.read()))


def fanbench_process(*arguments, env=None, cwd=None, before_exec=None):
    """For signals, resource limits, PYTHONHASHSEED and start-up."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        cwd=cwd,
        preexec_fn=before_exec,
        timeout=TIMEOUT_S,
        check=False,
    )
    return _without_traceback(done)


def _without_traceback(done):
    assert "Traceback" not in done.stderr, done.stderr
    return done


@contextmanager
def _importing_from(python_path):
    added = [folder for folder in python_path.split(os.pathsep) if folder and folder not in sys.path]
    known = set(sys.modules)
    importlib.invalidate_caches()
    try:
        with patch.object(sys, "path", [*added, *sys.path]):
            yield
    finally:
        # The next test may have another module of the same name.
        for name in sys.modules.keys() - known:
            if added and (getattr(sys.modules[name], "__file__", None) or "").startswith(tuple(added)):
                del sys.modules[name]


@contextmanager
def _redirected(name, descriptor, file):
    """The descriptor too, since hooks and /dev/stdout write to it."""
    saved = os.dup(descriptor)
    os.dup2(file.fileno(), descriptor)
    errors = "backslashreplace" if name == "stderr" else "strict"
    try:
        with open(descriptor, "w", 1, errors=errors, closefd=False) as stream, patch.object(sys, name, stream):
            yield
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)


@contextmanager
def _signals_restored():
    """Also ends a command that hangs."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM)}
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"the command did not end within {TIMEOUT_S} s"))
    left_s = signal.alarm(TIMEOUT_S)
    try:
        yield
    finally:
        signal.alarm(left_s)
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def _garbage_collected():
    """A run folder stays locked until its object is freed. Freezing the older objects makes the collection quick."""
    gc.freeze()
    try:
        yield
    finally:
        gc.collect()
        gc.unfreeze()


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def summary_of(*arguments, status=0, process=False, **options):
    done = (fanbench_process if process else fanbench)(*arguments, "--json", **options)
    assert done.returncode == status, done.stderr
    return strict_json(done.stdout)


def start(*arguments, env=None):
    return psutil.Popen(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | (env or {}),
    )


@contextmanager
def running(*arguments, env=None):
    process = start(*arguments, env=env)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
        process.communicate(timeout=60)


@contextmanager
def serving(*arguments, env=None):
    """The process of `fanbench serve`, once it is ready, with its `url` if it has one."""
    with running("serve", *arguments, env=env) as process:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        process.url = line.split()[-1]
        yield process


def eventually(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def children_with(process, word):
    found = []
    for child in process.children(recursive=True):
        try:
            if any(word in part for part in child.cmdline()):
                found.append(child)
        except psutil.Error:
            pass
    return found


def is_driving(process):
    """The generator opens its spool when the clock starts."""
    try:
        drivers = children_with(process, "fanbench.generator.process")
        return any(file.path.endswith("spool") for driver in drivers for file in driver.open_files())
    except psutil.Error:
        return False


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def accounted_for(requests):
    return requests["scheduled"] == requests["ok"] + requests["failed"] + requests["timed_out"] + requests["dropped"]


def installed_in(folder, entry_points):
    """The environment in which fanbench finds a package with these entry points."""
    info = folder / "broken-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: broken\nVersion: 1.0\n")
    lines = []
    for group, targets in entry_points.items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in targets.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    return {"PYTHONPATH": f"{folder}:{Path(__file__).parents[1]}"}
