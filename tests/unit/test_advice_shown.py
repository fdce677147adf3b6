"""Advice on the terminal, on its page and as Markdown."""

import html
import io
import re
from functools import cache
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from rich.console import Console

from fanbench.advisor.advice import Advice, CloseCall, Reason
from fanbench.advisor.answer import advice_of, untrusted
from fanbench.advisor.brief import conclusion_of
from fanbench.advisor.model.candidates import Candidates
from fanbench.advisor.model.costs import reference
from fanbench.advisor.model.work import STRATEGIES
from fanbench.archive.folder import read_document
from fanbench.cli.advice_markdown import advice_markdown
from fanbench.cli.advice_output import show_advice
from fanbench.cli.pages import check_markdown, write_markdown
from fanbench.core.errors import InputError
from fanbench.exports import kinds
from fanbench_dashboards.advice_page import render_advice
from fanbench_dashboards.charts.advice import cost_curve
from fanbench_dashboards.charts.choices import cpu_against_memory
from fanbench_dashboards.charts.winners import winners_map
from support.asking import question_of
from support.summaries import HOSTILE

FIXTURES = Path(__file__).parents[1] / "fixtures"
REVIEW = {"users": "2M", "celebrity": "800k", "reads": "3000", "posts": "100", "store_rtt": "0.5ms"}
QUESTIONS = {
    "review": REVIEW | {"latency": "100ms", "freshness": "5s"},
    "small": {"users": "1000", "reads": "300", "posts": "15"},
    "strict": REVIEW | {"freshness": "300ms", "store": "redis"},
    "impossible": REVIEW | {"memory": "100MB", "latency": "0.2ms", "store": "redis"},
    "preset": {"preset": "news-feed"},
}


@cache
def advised(name):
    question = question_of(**QUESTIONS[name]).with_rare_burst()
    calibrations = {store: reference(store) for store in question.stores}
    candidates = Candidates(question.scenario, STRATEGIES, calibrations, question.prices, question.to_size)
    return advice_of(question, candidates, reference().accuracy, "fanbench advise --no-trials")


def shown(advice, folder):
    """Returns the text of the terminal, and of the page's answer."""
    out = Console(file=io.StringIO(), width=1000)
    show_advice(advice, folder / "page.html", None, out)
    answer = re.search(r'<section id="answer">(.*?)</section>', (folder / "page.html").read_text(), re.DOTALL)[1]
    return out.file.getvalue(), text_of(answer)


def text_of(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def rendered(advice):
    return MarkdownIt("gfm-like", {"linkify": False}).render(advice_markdown(advice))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in ("review", "small"))) for name in QUESTIONS]
)
def test_the_markdown_is_a_whole_answer_in_under_300_words(name):
    advice = advised(name)
    text = text_of(rendered(advice))
    assert len(advice_markdown(advice).split()) < 290
    needed = ("Deployment", "Limits", "Runner-up", "Too close to call", "Think again")
    reasons = [each.text for each in advice.reasons if each.topic in needed or not advice.choice]
    assert reasons
    assert [each for each in (*reasons, *advice.given, *advice.assumptions) if each not in text] == []
    assert re.search(r"Modelled by fanbench, without trials.* error.* CPU \d+%", text)
    assert ("Unbeaten on both CPU and memory" in text) == bool(advice.choice)


def test_advice_that_nothing_meets_names_every_limit_that_binds():
    text = advice_markdown(advised("impossible"))
    assert re.search(r"its memory is about .*, and its read p99 is at least [\d.]+ ms, over the limit of 0.2 ms", text)
    assert "read p99 under 0.2 ms" in text.partition("Given")[2]


def test_all_three_forms_have_one_conclusion(tmp_path):
    advice = advised("review")
    terminal, page = shown(advice, tmp_path)
    conclusion, markdown = conclusion_of(advice).text, text_of(rendered(advice))
    assert conclusion.startswith(advice.headline)
    assert len(conclusion.split()) <= 60
    assert terminal.splitlines()[-1] == f"Conclusion: {conclusion}"
    assert page.split()[: 1 + len(conclusion.split())] == ["Conclusion", *conclusion.split()]
    assert markdown.startswith(f"Feed fan-out\n{conclusion}\nDeployment")
    assert all("saturates at about" in text for text in (terminal, page, markdown))


def test_advice_of_the_first_release_shows_no_modelled_read_p99_and_no_modelled_green(tmp_path):
    advice = read_document(FIXTURES / "answers-1/advice.json", Advice)
    terminal, _ = shown(advice, tmp_path)
    assert advice.model.leaders[0].read_p99_ms == 3.57
    assert "3.57" not in terminal + (tmp_path / "page.html").read_text().partition("</main>")[0]
    assert '<td class="good">meets' not in render_advice(advice)


def test_green_does_not_mark_what_is_too_close_to_call():
    advice = advised("small")
    options = [replace(each, verdict="too_close", limit="memory", is_unbeaten=False) for each in advice.options]
    call = CloseCall(choice=advice.choice, limit="memory", trial="", command=None)
    settled = replace(advice, basis="measured", warnings=[])
    assert 'class="conclusion good"' in render_advice(replace(settled, close_calls=[], outcome="recommended"))
    for changes in ({"close_calls": [call]}, {"outcome": "undecided"}, {"outcome": "nothing"}, {"basis": "modelled"}):
        assert 'class="conclusion good"' not in render_advice(replace(settled, **changes))
    page = render_advice(replace(advice, options=options))
    assert page.count('<td class="close">too close to call <small>memory') == len(options)
    points = [each for each in cpu_against_memory(replace(advice, options=options)).figure.data if each.hovertext]
    assert {each.marker.symbol[0].endswith("-open") for each in points} == {True}


def test_the_charts_show_what_the_advice_compared():
    advice = advised("review")
    front = next(each for each in cpu_against_memory(advice).figure.data if each.name == "unbeaten")
    assert sorted(front.y) == sorted(each.deployment.used_cores for each in advice.options if each.is_unbeaten)

    name = f"{advice.choice.impl} on {advice.choice.store}"
    costs = [each.y for each in cost_curve(advice).figure.data if each.name == name][-1]
    assert pytest.approx(advice.deployment.used_cost, abs=0.01) in costs

    *winners, own = winners_map(advice).figure.data
    (under,) = (each.name for each in winners if (own.x[0], own.y[0]) in zip(each.x, each.y, strict=True))
    assert (own.name, under) == ("your case", name)


def test_users_text_stays_text_in_the_markdown():
    text = f"{HOSTILE} [a](b) *c* | `d`\n# e \x1b[31m"
    advice = advised("small")
    call = CloseCall(choice=advice.choice, limit="memory", trial="", command=f"fanbench advise '```\n{HOSTILE}'")
    reasons = [Reason("Too close to call", text, "modelled")]
    markup = rendered(
        replace(advice, headline=text, reasons=reasons, close_calls=[call], warnings=[text], given=[text])
    )
    assert set(re.findall(r"<(\w+)", markup)) == {"h2", "p", "strong", "pre", "code"}
    assert text_of(markup).count(HOSTILE) == 5
    assert "\x1b" not in markup


def test_markdown_replaces_earlier_advice_and_nothing_else(tmp_path):
    path, advice = tmp_path / "advice.md", advised("small")
    for each in (untrusted(advice), read_document(FIXTURES / "answers-1/advice.json", Advice), advice, advice):
        write_markdown(path, advice_markdown(each), kinds.ADVICE_MARKDOWN)
    text = path.read_text()
    assert text == advice_markdown(advice)
    assert not kinds.MARKDOWN.matches(path)
    edited = [f"# Design\n\n{text}", f"{text}\nWe agree.\n", text.replace("**Limits", "We agree.\n\n**Limits")]
    for content in [*edited, (FIXTURES / "outputs-1/markdown").read_text()]:
        path.write_text(content)
        with pytest.raises(InputError, match="not overwritten"):
            check_markdown(path, None, kinds.ADVICE_MARKDOWN)
