"""Every kind of page opens with its conclusion and a chart, and says nothing against it further down."""

import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from fanbench.advisor.advice import Confirmation, Tried
from fanbench.advisor.answer import advice_of
from fanbench.advisor.model.candidates import Candidates
from fanbench.advisor.model.costs import reference
from fanbench.analysis.regression.verdict import compare
from fanbench.analysis.trends import trends_of
from fanbench.archive.folder import read_run
from fanbench.core.comparison import Criteria
from fanbench.core.summary import Run
from fanbench_dashboards.advice_page import render_advice
from fanbench_dashboards.before_and_after import render_comparison
from fanbench_dashboards.page import render_page
from fanbench_dashboards.trend_page import render_trends
from support import results
from support.asking import question_of
from support.browser import LAPTOP, PHONE, new_tab, visiting
from support.results import design, rivals

RELEASED = Path(__file__).parents[1] / "fixtures/format-1"
LONG_NAME = "hybrid on redis-cluster with a very long name that a team gave to its own strategy"


def comparison():
    base, new = rivals(design("push"), design("pull", 99)), rivals(design("hybrid", 20), design("pull", 1))
    new = Run(replace(new.manifest, commit="4567def"), new.summary)
    found = compare(base, new, Criteria(matches={"push": "hybrid"}), ("results/before", "results/after"))
    return render_comparison(found, base, new)


def trend():
    runs = []
    for number in range(120):
        run = rivals(
            design(LONG_NAME, (10 if number < 80 else 14) + number % 3 / 20), design(f"another {LONG_NAME}", 20)
        )
        committed = {
            "commit": f"{number:03}{'f' * 37}",
            "committed_at": f"2025-01-01T{number // 60:02}:{number % 60:02}:00",
        }
        runs.append(
            (f"results/nightly/a-long-folder-name-{number}", replace(run, manifest=replace(run.manifest, **committed)))
        )
    return render_trends(trends_of(runs, ["get.p99", "cpu"]))


def advice():
    question = question_of(users="300", reads="100", posts="10", store="redis")
    candidates = Candidates(question.scenario.with_rare_burst(), ["pull", "push"], {"redis": reference()})
    passed = {
        "trials": 3,
        "passed": 3,
        "wrong": False,
        "meets_limits": True,
        "causes": [],
        "limited_ms": {"read_feed.p99": 3},
    }
    first, second = (each.choice for each in candidates.leaders)
    tried = [
        Tried(choice=first, **passed, cpu_ms=0.3, cpu_interval_ms=(0.29, 0.31), memory_mb=90, cost=1.1),
        Tried(choice=second, **passed, cpu_ms=0.45, cpu_interval_ms=(0.44, 0.46), memory_mb=150, cost=1.7),
    ]
    tried[1] = replace(tried[1], ratio=1.5, ratio_interval=(1.4, 1.6), outcome="worse")
    trials = Confirmation(seeds=[1], repeats=3, machine="Some CPU", tried=tried)
    return render_advice(advice_of(question, candidates, reference().accuracy, "fanbench advise", trials=trials))


# How each is drawn, how its conclusion begins, its tone, and what the page must not say.
PAGES = {
    "decided": (lambda: render_page([results.decided()]), "Use hybrid. It beats push", "good", "hybrid misses"),
    "undecided": (
        lambda: render_page([results.undecided()]),
        "No design is shown",
        "plain",
        "is lowest, at 1[01]|beaten by",
    ),
    "overloaded": (
        lambda: render_page([results.overloaded()]),
        "Overloaded: no design",
        "alarm",
        "is lowest|(?<!No contender) meets? every",
    ),
    "wrong": (
        lambda: render_page([results.wrong()]),
        "Do not rely on these figures",
        "alarm",
        "is lowest|(?<!No contender) meets? every",
    ),
    "sweep": (
        lambda: render_page([results.threshold_sweep()]),
        "Use hybrid with threshold 300 to 3,000",
        "plain",
        "threshold=",
    ),
    "comparison": (comparison, "hybrid against push: ", "alarm", r"pull|push \(new\)|hybrid \(base\)|No regression"),
    "trend": (trend, "There is 1 change point, for the worse", "alarm", "got better"),
    "advice": (advice, r"Use (push|pull) on redis \(measured\)", "good", "No trial has checked|without trials"),
    "released": (lambda: render_page([read_run(RELEASED)]), "Use pull for celebrity post", "plain", "1 authors"),
}
CASES = [
    pytest.param(name, width, marks=[pytest.mark.slow] * ((name, width) != ("decided", LAPTOP)))
    for name in PAGES
    for width in (LAPTOP, PHONE)
]


@pytest.fixture(scope="module")
def tab():
    with new_tab() as page:
        yield page


@pytest.mark.parametrize(("name", "width"), CASES)
def test_the_first_screen_has_the_conclusion_and_the_rest_agrees(name, width, tab, tmp_path):
    render, beginning, tone, contradiction = PAGES[name]
    (path := tmp_path / f"{name}.html").write_text(render(), encoding="utf-8")
    assert path.stat().st_size < 2_000_000
    with visiting(tab, path, width) as seen:
        page, conclusion = seen.page, seen.page.locator(".conclusion")
        assert (seen.complaints, seen.requests) == ([], [path.as_uri()])
        text = conclusion.locator("p").inner_text()
        assert re.match(beginning, text)
        assert len(text.split()) <= 60
        assert conclusion.get_attribute("class") == f"conclusion {tone}"
        chart = page.locator(".opening .chart")
        assert chart.locator(".cartesianlayer .trace").count() > 0
        for box in (each.bounding_box() for each in [conclusion, *[chart] * (width == LAPTOP)]):
            assert box["y"] + box["height"] <= 800

        page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
        assert not re.search(contradiction, page.locator("main").inner_text())
        assert page.locator(".good:has-text('undecided'), .good:has-text('limit'):not(.conclusion)").count() == 0
        if tone == "alarm":
            assert page.locator(".good").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
        for figure in page.locator("figure").all():
            assert figure.locator(".tools > :visible").all_text_contents() == ["Link", "PNG", "CSV"]


def test_a_comparison_of_two_contenders_says_which_is_the_base():
    page = comparison()
    assert "<strong>Base:</strong> push, in results/before (0123abc)" in page
    assert "<strong>New:</strong> hybrid, in results/after (4567def)" in page
    assert set(re.findall(r"(?:push|pull|hybrid) \((?:base|new)\)", page)) == {"push (base)", "hybrid (new)"}
