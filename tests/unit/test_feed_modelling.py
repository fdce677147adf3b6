import math
from dataclasses import replace

import pytest

from fanbench.advisor.forecast import Choice
from fanbench.advisor.model.candidates import Candidates, hybrid_at
from fanbench.advisor.model.costs import FREE, reference
from fanbench.advisor.model.forecasting import forecast
from fanbench.advisor.model.presets import heavy_tailed
from fanbench.advisor.model.provision import provisioned
from fanbench.advisor.model.work import STRATEGIES, WorkModel
from fanbench.core.errors import InputError
from support.asking import question_of
from support.cli import fanbench, summary_of


def burst(preset, impl, *assignments, **flags):
    scenario = question_of(*assignments, preset=preset, **flags).scenario
    return forecast(WorkModel(scenario), Choice(impl, impl), FREE, simulated=True).fan_out


def test_a_broadcast_to_100m_followers_takes_2000_workers_ten_seconds():
    found = summary_of("model", "--preset", "broadcast")
    [fan_out] = [each["fan_out"] for each in found["forecasts"]]
    assert found["figures"] == found["forecasts"][0]["figures"] == fan_out["figures"] == "modelled"
    assert (fan_out["deliveries"], fan_out["jobs"], fan_out["sent_bytes"]) == (100e6, 10_001, 50e9)
    assert fan_out["completion_s"] == pytest.approx(10, rel=0.01)
    assert fan_out["worker_s"] == pytest.approx(20_000, rel=0.01)


@pytest.mark.parametrize(("zones", "seconds"), [(1, 40), (10, 4)])
def test_with_workers_to_spare_the_links_bind(zones, seconds):
    found = burst("broadcast", "grouped", f"group_zones={zones}", "delivery_cap=0")
    assert found.completion_s == pytest.approx(seconds, rel=0.01)


@pytest.mark.parametrize(("impl", "seconds"), [("push", 20 * 60), ("grouped", 1.2)])
def test_2m_writes_of_600_microseconds_in_series_and_a_thousand_at_a_time(impl, seconds):
    assert burst("bluesky", impl).completion_s == pytest.approx(seconds, rel=0.001)


def test_a_last_round_that_few_workers_share_takes_as_long_as_a_full_one():
    assert burst("bluesky", "grouped", "workers=1999").completion_s == pytest.approx(1.2)


def test_keen_readers_are_served_first():
    done_s = burst("bluesky", "grouped", "group_tiers=on", "workers=10").tiers_done_s
    assert done_s["enthusiastic"] < done_s["active"] < done_s["dormant"] == pytest.approx(120, rel=0.01)


def test_ordinary_posts_wait_behind_a_grouped_burst_unless_scheduling_is_fair():
    scenario = question_of("workers=20", "delivery_cap=5000", users="5M", celebrity="1M", posts="20").scenario
    unfair, fair = (
        forecast(WorkModel(scenario), Choice("", "grouped", {"fair_scheduling": is_fair}), FREE, simulated=True).fan_out
        for is_fair in (False, True)
    )
    assert fair.completion_s > unfair.completion_s >= 10
    assert unfair.ordinary_ms.p99 > 3 * fair.ordinary_ms.p99


@pytest.mark.parametrize("subject", ["read_feed", "freshness_ordinary"])
def test_a_limit_on_p95_is_forecast_between_its_neighbours(subject):
    scenario = question_of("workers=20", "delivery_cap=5000", users="5M", celebrity="1M", posts="20").scenario
    scenario = replace(scenario, limits_s={f"{subject}.{part}": 1 for part in ("p90", "p95", "p99")})
    costs = FREE if subject == "freshness_ordinary" else reference().costs
    found = forecast(WorkModel(scenario), Choice("", "grouped"), costs, simulated=costs is FREE)
    p90, p95, p99 = (each.value for each in found.demands if each.name.startswith(subject))
    assert p90 < p95 < p99


@pytest.fixture(scope="module")
def star(tmp_path_factory):
    """A hundred users, who each follow the first and the next."""
    path = tmp_path_factory.mktemp("graph") / "star.csv"
    follows = {(user, 1) for user in range(2, 101)} | {(user, user % 100 + 1) for user in range(1, 101)}
    path.write_text("follower,followee\n" + "".join(f"{a},{b}\n" for a, b in sorted(follows)))
    return question_of(graph=path, reads="100", posts="10").scenario


def test_each_strategy_writes_and_reads_what_the_graph_says(star):
    work_model, authors = WorkModel(star), star.population.authors
    top_share = authors.share[star.population.top_celebrity]
    per_s = {
        choice.label: forecast(work_model, choice, FREE).work_per_s
        for choice in (Choice("push", "push"), Choice("pull", "pull"), Choice("grouped", "grouped"), hybrid_at(50))
    }
    assert per_s["push"]["inbox_writes"] == pytest.approx(10 * (99 * top_share + 1 - top_share), rel=1e-3)
    assert per_s["grouped"]["inbox_writes"] == per_s["push"]["inbox_writes"]
    assert per_s["hybrid at 50"]["inbox_writes"] == pytest.approx(10 * (1 - top_share), rel=1e-3)
    assert (per_s["pull"]["inbox_writes"], per_s["pull"]["jobs"], per_s["push"]["jobs"]) == (0, 0, 10)
    assert 190 < per_s["pull"]["follows_read"] <= 200


@pytest.mark.parametrize(
    ("flags", "share"),
    [({"users": "2000"}, 0), ({"users": "2000", "store": "postgres"}, 1), ({"preset": "news-feed"}, 1)],
)
def test_pull_goes_to_the_store_for_the_timelines_that_its_cache_cannot_hold(flags, share):
    work = WorkModel(question_of(**flags).scenario).of(Choice("pull", "pull"))
    assert work.total("looks") / work.total("follows_read") == pytest.approx(share, abs=0.01)


def test_an_overloaded_strategy_has_no_delays_and_names_what_ran_out(star):
    found = forecast(WorkModel(star.at_rates(1e6, 10)), Choice("push", "push"), reference().costs, simulated=True)
    assert (found.meets_limits, found.read_p99_ms, found.slowest_post_ms, found.fan_out) == (False, None, None, None)
    assert found.tightest.name in ("API processes", "cores")


@pytest.mark.parametrize(("users", "mean", "top"), [(200_000_000, 200, 50_000_000), (50_000, 10, 900)])
def test_a_generated_histogram_has_the_users_and_follows_that_were_asked_for(users, mean, top):
    found = heavy_tailed(users, mean, top)
    assert (found.users, found.followers.max()) == (users, top)
    assert found.accounts @ found.followers == pytest.approx(users * mean, rel=0.01)


def test_the_news_feed_preset_does_the_work_that_its_plan_states():
    question = provisioned(question_of(preset="news-feed"), reference().costs)
    candidates = Candidates(question.scenario, STRATEGIES, reference().costs)
    assert candidates["push"].work_per_s["inbox_writes"] == pytest.approx(231_481, rel=0.02)
    assert candidates["push"].slowest_post_ms >= 1000 * 50e6 / 5000
    assert candidates.winners
    assert all(math.isfinite(each.cpu_ms) for each in candidates.forecasts)


def test_the_costs_that_come_with_fanbench_state_their_error():
    done = fanbench("model", "--users", "2000", "--impl", "push")
    assert done.returncode == 0
    for words in ("every figure is modelled", "The model's error on", "fan-out completion", "inbox_writes"):
        assert words in done.stdout
    assert "leans against pushing" in " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"preset": "twitter"}, "news-feed"),
        ({"preset": "timeline", "histogram": "h.csv"}, "give one of them"),
        ({"preset": "bluesky", "reads": "10"}, "no rates"),
        ({"users": "1000", "celebrity": "5000"}, "give --users"),
        ({"users": "1.5"}, "whole number"),
        ({"memory": "8"}, "needs its unit"),
        ({"store": "memory"}, "with a server"),
        ({"workload": "shortener/steady"}, "not a workload of the feed"),
        ({"posts": "0"}, "--posts"),
    ],
)
def test_a_question_that_makes_no_sense_is_refused_with_the_cause(flags, cause):
    with pytest.raises(InputError, match=cause):
        question_of(**flags)


def test_a_presets_rates_and_history_follow_its_users():
    for users, posts_per_s in [(None, 6000), ("2000M", 120_000)]:
        scenario = question_of(preset="timeline", users=users).scenario
        authors = scenario.population.authors
        assert scenario.posts_per_s == pytest.approx(posts_per_s)
        assert authors.many @ authors.history == pytest.approx(posts_per_s * 3 * 86_400, rel=0.02)
    assert scenario.reads_per_s == pytest.approx(2_000_000)
