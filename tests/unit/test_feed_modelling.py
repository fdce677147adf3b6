from dataclasses import replace

import msgspec
import numpy as np
import pytest

from fanbench.advisor.forecast import COMPLETION, CPU, CPU_RATIO, MEMORY_FIGURE, Accuracy, Choice, ModelError
from fanbench.advisor.model.candidates import hybrid_at
from fanbench.advisor.model.costs import BUNDLED_STORES, FREE, Calibration, reference
from fanbench.advisor.model.evidence import error_factor
from fanbench.advisor.model.forecasting import forecast
from fanbench.advisor.model.population import of_dataset
from fanbench.advisor.model.presets import heavy_tailed
from fanbench.advisor.model.scenario import scenario_of, setup_of
from fanbench.advisor.model.work import WorkModel
from fanbench.core.errors import InputError
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.systems.feed.dataset import dataset_of
from fanbench.systems.registry import SYSTEMS
from support.asking import question_of
from support.cli import fanbench, summary_of


def burst(preset, impl, *assignments, **flags):
    scenario = question_of(*assignments, preset=preset, **flags).scenario
    return forecast(WorkModel(scenario), Choice(impl, impl), FREE).fan_out


def modelled(scenario, impl="push", store="redis", **settings):
    return forecast(WorkModel(scenario), Choice(impl, impl, settings, store), reference(store))


def demand(found, name):
    return next(each for each in found.demands if each.name == name)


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
    scenario = replace(scenario, limits_s={"freshness_ordinary.max": 5})
    unfair, fair = (
        forecast(WorkModel(scenario), Choice("", "grouped", {"fair_scheduling": is_fair}), FREE)
        for is_fair in (False, True)
    )
    assert fair.fan_out.completion_s > unfair.fan_out.completion_s >= 10
    assert (unfair.fan_out.holds_others_s, fair.fan_out.holds_others_s) == (unfair.fan_out.completion_s, 0)
    assert demand(unfair, "freshness_ordinary.max").verdict == "misses"
    assert [demand(each, "freshness_ordinary.max").value for each in (fair, unfair)] == [None, None]


def test_a_limit_on_p95_is_bounded_between_its_neighbours(star):
    found = modelled(replace(star, limits_s={f"read_feed.{part}": 1 for part in ("p90", "p95", "p99")}))
    p90, p95, p99 = (each.high for each in found.demands if each.name.startswith("read_feed"))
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
    ("flags", "least", "most"),
    [
        ({"users": "2000"}, 0, 0),
        ({"users": "2000", "store": "postgres"}, 1, 1),
        ({"preset": "news-feed"}, 0.8, 0.95),
        ({"preset": "news-feed", "store": "memory-log"}, 0, 0),
    ],
)
def test_pull_goes_to_the_store_for_the_timelines_that_its_cache_cannot_hold(flags, least, most):
    work = WorkModel(question_of(**flags).scenario).of(Choice("pull", "pull"))
    assert least <= work.total("looks") / work.total("follows_read") <= most


def test_an_overloaded_strategy_has_no_delays_and_names_what_ran_out(star):
    found = modelled(star.at_rates(1e6, 10))
    assert (found.verdict, found.falls_behind, found.slowest_post_ms, found.fan_out) == ("misses", True, None, None)
    assert found.tightest.name in ("API processes", "cores")
    assert demand(found, "read_feed.p99").verdict == "misses"


@pytest.mark.parametrize("store", BUNDLED_STORES)
def test_the_busiest_part_is_full_at_the_rate_where_it_is_said_to_saturate(star, store):
    times = modelled(star, "pull", store).saturates_at_per_s / 110
    full = modelled(star.at_rates(100 * times, 10 * times), "pull", store)
    assert max(each.value for each in full.demands if each.is_resource) == pytest.approx(100, rel=0.15)
    assert (full.verdict, demand(full, "read_feed.p99").verdict) == ("too_close", "too_close")


@pytest.mark.parametrize(
    ("store", "limit_s", "verdict"),
    [("redis", 0.5, "meets"), ("redis", 0.06, "too_close"), ("redis", 0.04, "misses"), ("memory-log", 0.04, "meets")],
)
def test_a_read_limit_is_judged_by_the_round_trip_and_has_no_value(star, store, limit_s, verdict):
    far = replace(star, setup=msgspec.structs.replace(star.setup, rtt_s=0.05), limits_s={"read_feed.p99": limit_s})
    found = modelled(far, "pull", store)
    limit = demand(found, "read_feed.p99")
    assert (limit.verdict, limit.value, found.read_p99_ms) == (verdict, None, None)


@pytest.fixture(scope="module")
def large():
    return question_of("api_processes=4", "stores=4", users="2M", celebrity="800k", reads="3000", posts="100").scenario


@pytest.mark.parametrize(
    ("times", "verdict"), [(5, "meets"), (1.05, "too_close"), (0.95, "too_close"), (0.2, "misses")]
)
def test_a_fan_out_within_the_models_error_of_its_limit_is_too_close_to_call(large, times, verdict):
    limit_s = times * modelled(large).fan_out.completion_s
    found = modelled(replace(large, limits_s={"freshness.p99": limit_s}))
    assert (found.verdict, found.meets_limits) == (verdict, verdict == "meets")


def test_a_round_trip_slows_one_job_by_a_trip_for_each_batch(large):
    far = question_of(
        "store.rtt=2ms", "store.shards=4", "api_processes=4", users="2M", celebrity="800k", reads="3000", posts="100"
    ).scenario
    assert far.setup.stores == 4
    added_s = modelled(far).fan_out.completion_s - modelled(large).fan_out.completion_s
    assert added_s == pytest.approx(800_000 / 500 * 0.002, rel=0.05)


def test_each_replica_of_the_log_repeats_the_fan_out_and_holds_all_the_data(large):
    one, two = (modelled(large, store="memory-log", api_processes=count) for count in (1, 2))
    assert two.work_per_s["inbox_writes"] == pytest.approx(2 * one.work_per_s["inbox_writes"])
    assert two.memory_by_role_mb["api"] == pytest.approx(2 * one.memory_by_role_mb["api"], rel=0.001)
    assert two.memory_by_role_mb["store"] == one.memory_by_role_mb["store"]
    assert (two.cores["worker"], two.work_per_s["store_calls"]) == (0, pytest.approx(100))
    assert demand(two, "post_memory").verdict == "misses"


def test_bounds_widen_beyond_the_trials_and_few_trials_do_not_narrow_them(star, large):
    bundled = reference()
    inside = error_factor(bundled, CPU, star)
    assert 1 + bundled.accuracy.error_of(CPU).worst <= inside < error_factor(bundled, CPU, large)
    for trials, factor in [(2, Accuracy("", "", []).error_of(CPU).worst_factor), (20, 1.01)]:
        own = Calibration(bundled.costs, Accuracy("", "", [ModelError(CPU, trials, 0.01, 0.01)]))
        assert error_factor(own, CPU, star) == factor


@pytest.mark.parametrize("figure", [CPU, CPU_RATIO, MEMORY_FIGURE, COMPLETION])
def test_an_error_that_was_not_measured_is_the_larger_of_the_bundled_ones(figure):
    bundled = [
        error.worst for store in BUNDLED_STORES for error in reference(store).accuracy.misses if error.figure == figure
    ]
    assert (len(bundled), Accuracy("", "", []).error_of(figure).worst) == (2, max(bundled))


def test_passive_followers_get_their_celebritys_post_and_take_memory():
    def scenario(passive_users, followers):
        sizes = ["dataset.users=1000", f"dataset.passive_users={passive_users}", f"dataset.celebrities=[{followers}]"]
        workload = resolve_workload("feed/ten-million-followers", SYSTEMS, Adjustments(assignments=sizes))
        return scenario_of(workload, of_dataset(dataset_of(workload)), setup_of(workload.settings, "redis"))

    few, many = modelled(scenario(3000, 1000)), modelled(scenario(3_999_000, 1_000_000))
    assert (few.fan_out.deliveries, many.fan_out.deliveries) == (1000, 1_000_000)
    assert 200 < many.memory_mb - few.memory_mb < 600


@pytest.mark.parametrize(
    "choice", [Choice("", "pull"), Choice("", "adaptive"), hybrid_at(100)], ids=lambda each: each.impl
)
def test_a_condensed_graph_does_nearly_the_work_of_the_whole(choice):
    question = question_of("dataset.mean_followers=60", users="5000")
    dataset = dataset_of(question.workload)
    is_user = np.isin(np.arange(dataset.seed.id_limit), dataset.users)
    whole = of_dataset(dataset, 10**7, (dataset.reading * is_user, dataset.posting * is_user))
    exact, condensed = (
        forecast(WorkModel(each), choice, reference())
        for each in (replace(question.scenario, population=whole), question.scenario)
    )
    assert len(question.scenario.population.authors.many) < len(whole.authors.many) / 4
    assert (condensed.cpu_ms, condensed.memory_mb) == pytest.approx((exact.cpu_ms, exact.memory_mb), rel=0.03)
    assert condensed.work_per_s == pytest.approx(exact.work_per_s, rel=0.08)


@pytest.mark.parametrize(("users", "mean", "top"), [(200_000_000, 200, 50_000_000), (50_000, 10, 900)])
def test_a_generated_histogram_has_the_users_and_follows_that_were_asked_for(users, mean, top):
    found = heavy_tailed(users, mean, top)
    assert (found.users, found.followers.max()) == (users, top)
    assert found.accounts @ found.followers == pytest.approx(users * mean, rel=0.01)


def test_the_news_feed_preset_does_the_work_that_its_plan_states():
    found = modelled(question_of("api_processes=20", "workers=200", "stores=20", preset="news-feed").scenario)
    assert found.work_per_s["inbox_writes"] == pytest.approx(231_481, rel=0.02)
    assert found.slowest_post_ms >= 1000 * 50e6 / 5000


@pytest.mark.parametrize("store", BUNDLED_STORES)
def test_the_costs_that_come_with_fanbench_state_their_error(store):
    done = fanbench("model", "--users", "2000", "--impl", "push", "--store", store)
    assert done.returncode == 0
    for words in ("every figure is modelled", f"trials on {store}", "The model's error on", "fan-out completion"):
        assert words in " ".join(done.stdout.split())


def test_every_strategy_is_modelled_on_the_store_that_is_named():
    found = summary_of("model", "--users", "2000", "--store", "memory-log")["forecasts"]
    assert [(each["choice"]["store"], each["work_per_s"]["store_calls"]) for each in found] == [("memory-log", 50)] * 5


def test_a_capped_fan_out_lasts_as_long_as_its_largest_group():
    found = burst("bluesky", "grouped", "group_size=1500k", "write_latency=0", "delivery_cap=100k")
    assert found.completion_s == pytest.approx(15)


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
