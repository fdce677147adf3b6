"""Faults planted in the reference services. A bundled workload must catch each, and pass the code without it."""

from typing import NamedTuple

import pytest

from support import broken_codes, broken_feeds
from support.cli import fanbench, installed_in, summary_of
from support.selection import slow_except

SMALL = ["--users", "200", "--rate", "300", "--duration", "0.6s", "--warmup", "0", "--repeats", "1"]
SMALL += ["--store", "memory", "--set", "audit.lag=30s", "--set", "load.timeout=60s"]
# With a cache, most reads would not reach the fault, and the final reads would see what the fault had left there.
NO_CACHE = ["--set", "cache=false"]
WITHOUT_CHURN = ["deletes", "follows", "unfollows", "mutes", "blocks", "second pages under load"]


class Run(NamedTuple):
    workload: str
    flags: list[str]
    unplanted: str
    mutants: dict[str, str]
    """Each with the kind of counterexample that it must get."""
    unchecked: list[str]


RUNS = {
    "pages": Run(
        "feed/steady",
        [],
        "push",
        {
            "shortpages": "wrong page size",
            "endsearly": "lost post",
            "emptypages": "lost post",
            "skips": "lost post",
            "cutstexts": "altered post",
            "loses": "lost post",
            "doubles": "doubled post",
            "reorders": "out of order",
        },
        WITHOUT_CHURN,
    ),
    "changes": Run(
        "feed/churn",
        ["--duration", "1.6s", "--set", "load.per_second.mute=40", "--set", "load.per_second.block=40"],
        "push",
        {
            "leaks": "leaked post",
            "ignoresfollows": "lost post",
            "ignoresmutes": "leaked post",
            "ignoresdeletes": "deleted post",
            "emptysecondpages": "lost post",
            "shortsecondpages": "wrong page size",
        },
        [],
    ),
    "staleness": Run("feed/steady", ["--duration", "3s"], "push", {"stalepages": "stale page"}, WITHOUT_CHURN),
    "celebrity": Run(
        "feed/ten-million-followers",
        ["--users", "50"],
        "grouped",
        {"skipsabatch": "lost post", "skipsthelastgroup": "lost post", "leavesittotheread": "missing inbox"},
        WITHOUT_CHURN,
    ),
    "every follower": Run(
        "feed/ten-million-followers",
        ["--users", "50", "--set", "dataset.followers_checked=all"],
        "push",
        {"skipsonefollower": "lost post"},
        WITHOUT_CHURN,
    ),
    "failures": Run(
        "feed/gate",
        ["--set", "load.drain=2s"],
        "push",
        {"stuck": "stuck backlog", "crashes": "crash"},
        WITHOUT_CHURN,
    ),
    "links": Run(
        "shortener/write-heavy",
        NO_CACHE,
        "counter",
        {
            "tidies": "altered",
            "clashes": "code clash",
            "forgets": "lost",
            "repeats": "not deduplicated",
            "invents": "false success",
            "mixesup": "altered",
        },
        [],
    ),
    "texts": Run(
        "pastebin/steady",
        NO_CACHE,
        "kv",
        {"trims": "altered", "cutspastes": "altered", "blankpastes": "altered"},
        ["expiry"],
    ),
    "expiry": Run(
        "pastebin/expiry",
        ["--duration", "2.5s", "--set", "dataset.life=1.2s", "--set", "dataset.revisit=2s"],
        "kv",
        {"lingers": "expired", "expiresearly": "lost"},
        [],
    ),
}
RUN_OF_MUTANT = {mutant: run for run in RUNS.values() for mutant in run.mutants}
# The unit tests of the feed's checker have the kinds of counterexample that the other feed mutants get.
QUICK_MUTANTS = ["stuck", "crashes", "tidies", "clashes", "forgets", "repeats", "lingers"]


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return installed_in(tmp_path_factory.mktemp("planted"), broken_feeds.ENTRY_POINTS | broken_codes.ENTRY_POINTS)


def trial_of(run, impl, out, **options):
    [trial] = summary_of("run", run.workload, *SMALL, *run.flags, "--impl", impl, "--out", out, **options)["trials"]
    return trial


@pytest.mark.parametrize("mutant", slow_except(RUN_OF_MUTANT, *QUICK_MUTANTS))
def test_a_mutant_is_wrong(mutant, planted, tmp_path):
    run = RUN_OF_MUTANT[mutant]
    trial = trial_of(run, mutant, tmp_path, env=planted, status=1)
    assert trial["verdict"] == "wrong"
    assert run.mutants[mutant] in [each["kind"] for each in trial["counterexamples"]]


@pytest.mark.slow
@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_the_unplanted_code_is_valid(run, tmp_path):
    trial = trial_of(run, run.unplanted, tmp_path)
    assert (trial["verdict"], trial["reasons"], trial["unchecked"]) == ("valid", [], run.unchecked)


def test_a_strategy_that_cannot_be_loaded_is_refused(planted, tmp_path):
    refused = fanbench("run", "feed/churn", *SMALL, "--impl", "unloadable", "--out", tmp_path, env=planted)
    assert (refused.returncode, "no_such_module" in refused.stderr) == (2, True)
