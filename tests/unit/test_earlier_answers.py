"""The capacities and the advice that an earlier release saved are still shown as they were."""

from pathlib import Path

from rich.console import Console

from fanbench.advisor.advice import Advice
from fanbench.archive.folder import read_document
from fanbench.cli.advice_output import show_advice
from fanbench.cli.capacity_output import show_capacities
from fanbench.core.capacity import Capacities
from fanbench.core.summary import Sweep, SweepPoint
from support.summaries import run_of, trial

SAVED = Path(__file__).parents[1] / "fixtures/answers-1"


def test_saved_capacities_open(tmp_path):
    found = read_document(SAVED / "capacity.json", Capacities)
    run = run_of([trial("a"), trial("b")], sweep=Sweep("rate", [SweepPoint("1,000", 1000, {"a": "a", "b": "b"})]))
    show_capacities(found, run, tmp_path / "page.html", None, Console(quiet=True))
    assert "a and b tie: their intervals overlap." in (tmp_path / "page.html").read_text()


def test_saved_advice_opens(tmp_path):
    show_advice(read_document(SAVED / "advice.json", Advice), tmp_path / "page.html", None, Console(quiet=True))
    assert "may take 141% more CPU" in (tmp_path / "page.html").read_text()
