import json
import subprocess
import sys
from contextlib import ExitStack

import pytest

from fanbench.machine.kernel import own_cores
from support.cli import eventually, running

BURN = "import time\nuntil = time.monotonic() + 120\nwhile time.monotonic() < until: pass"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the evidence comes from /proc")
def test_a_trial_beside_a_neighbour_that_takes_every_core_is_disturbed(tmp_path):
    def trials():
        summary = json.loads(saved.read_text()) if (saved := tmp_path / "run/summary.json").exists() else {}
        return summary.get("discarded") or summary.get("trials")

    flags = ["--impl", "pull", "--store", "memory", "--users", 300, "--rate", 1_000, "--duration", "2s", "--warmup", 0]
    with ExitStack() as stack:
        for _ in range(2 * len(own_cores())):
            neighbour = stack.enter_context(subprocess.Popen([sys.executable, "-I", "-S", "-c", BURN]))
            stack.callback(neighbour.kill)
        stack.enter_context(running("run", "feed/steady", *flags, "--repeats", 1, "--out", tmp_path / "run"))
        trial = eventually(trials, timeout_s=120)[0]
    assert (trial["verdict"], trial["disturbed"]) == ("invalid", True)
    assert "other programs took" in trial["reasons"][0]
    assert trial["machine"]["servers_wait_s"] > 0
