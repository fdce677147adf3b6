"""Gates the example shop as it is, in a repository of its own."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from fanbench.machine.git import git
from support.cli import fanbench, strict_json

pytestmark = pytest.mark.slow

SHOP = Path(__file__).parents[2] / "examples" / "shop"
IDENTITY = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
RIGHT = "return self.reply(200, order)"
WRONG = """others = (each for each in list(orders.values()) if each["account"] != order["account"])
                return self.reply(200, next(others) if order["id"] % 10 == 0 else order)"""
# Each second has 200 browse requests and 50 checkouts.
BRIEF = ["--warmup", "0", "--rate", "250", "--set", "load.arrivals=constant"]
BRIEF += ["--set", "audit.lag=5s", "--set", "limits={}"]


def gate(folder, edit, *flags):
    shop = shutil.copytree(SHOP, folder / "shop")
    for command in ("init", "add .", "commit -m base"):
        git(*IDENTITY, *command.split(), folder=shop)
    (shop / "shop.py").write_text(edit((SHOP / "shop.py").read_text()))
    serve = f"{shlex.quote(sys.executable)} shop.py"
    flags = ["--base", "HEAD", "--serve", serve, *BRIEF, *flags, "--out", folder / "gate", "--json"]
    done = fanbench("gate", "shop.toml", *flags, cwd=shop, env={"SHOP_PASSWORD": 'open "sesame"'})
    assert done.stdout, done.stderr
    sides = (json.loads((folder / "gate" / side / "summary.json").read_text())["trials"] for side in ("base", "new"))
    return done.returncode, strict_json(done.stdout), *sides


def test_the_same_shop_is_not_regressed_and_every_trial_logs_in_anew(tmp_path):
    # The wide noise band keeps a busy machine's timings from deciding.
    flags = ["--duration", "2s", "--budget", "25s", "--noise", "100%"]
    status, comparison, base, new = gate(tmp_path, lambda code: code, *flags)
    assert (status, comparison["verdict"]) in ((0, "pass"), (4, "inconclusive"))
    assert len(base) == len(new) >= 2
    # Each trial starts a new shop, which answers 401 to the sessions of any other.
    for trial in (*base, *new):
        assert set(trial["statuses"]) == {"200", "201"}
        assert trial["requests"]["ok"] == trial["requests"]["scheduled"] == 700


def test_a_shop_that_returns_another_accounts_order_one_time_in_ten_fails_that_share(tmp_path):
    flags = ["--duration", "4s", "--budget", "1s"]
    status, comparison, base, new = gate(tmp_path, lambda code: code.replace(RIGHT, WRONG), *flags)
    assert (status, comparison["verdict"]) == (1, "regressed")
    assert [check["metric"] for check in comparison["checks"] if check["verdict"] == "regressed"] == ["errors"]
    assert not any(trial["failures"] for trial in base)
    for trial in new:
        failed = {name: each["requests"]["failed"] for name, each in trial["operations"].items()}
        assert failed == {"browse": 0, "checkout": 20, "cart": 0, "order": 0, "receipt": 20}
        assert trial["operations"]["receipt"]["statuses"] == {"200": 200}
        assert trial["failures"] == {"receipt: id is not the expected value": 20}
