from pathlib import PurePosixPath

import msgspec
import numpy as np
import pytest
from markdown_it import MarkdownIt

from fanbench.analysis.profile_wording import describe_growth, profile_summary
from fanbench.analysis.profiles import DEEPEST_FRAME, MOST_FRAMES, SideProfile, with_findings
from fanbench.analysis.stacks import Frame, samples_of
from fanbench.core.comparison import Check, Comparison, Side
from fanbench.core.profile import ProfileDiff
from fanbench.core.requests import Journey, Step
from fanbench.core.workload import Load, Workload
from fanbench.exports.markdown import as_markdown
from fanbench.runner.profile_load import focused, operations_in, requests_in, shortened
from fanbench_dashboards.charts.flame import flame_boxes

SERVICE = {"main;search;score": 500, "main;home;score": 500, "main;cart;score": 500, "main;parse": 300, "main": 200}
LIBRARY = "/home/kim/.venv/lib/python3.12/site-packages"


def frame(name, checkout):
    """A name may say where its function is, as in `dumps@/lib/json.py` or `score@ranking.py`."""
    name, _, file = name.partition("@")
    return Frame(name, str(checkout / (file or "app.py")), sum(name.encode()) + (checkout.name == "tree-b"))


def sampled(stacks, checkout, ms_each=0.001, seed=None):
    random, checkout = np.random.default_rng(seed or 0), PurePosixPath("/scratch", checkout)
    thread = []
    for names, count in stacks.items():
        thread += [[frame(name, checkout) for name in names.split(";")]] * (random.poisson(count) if seed else count)
    random.shuffle(thread)
    return samples_of([thread], checkout, ms_each)


def diff(base, new, base_idle=None, new_idle=None, seed=None, new_ms_each=0.001, added_latency_ms=0.5):
    cpu = sampled(base, "tree-a", seed=seed), sampled(new, "tree-b", new_ms_each, seed and seed + 1_000)
    wall = (sampled(base | base_idle, "tree-a"), sampled(new | new_idle, "tree-b")) if base_idle else cpu
    return with_findings(
        ProfileDiff(contender="target", operations=["search"]), *map(SideProfile, cpu, wall), added_latency_ms
    )


def names(*arguments, **more):
    return [function.name for function in diff(*arguments, **more).functions]


def test_a_new_function_is_named_and_not_its_caller_or_the_helper_that_it_shares():
    for seed in range(1, 6):
        assert names(SERVICE, SERVICE | {"main;search;planted;score": 75}, seed=seed) == ["planted"]


def test_its_figures_are_per_request_and_its_line_is_the_new_one():
    profile = diff(SERVICE | {"main;search;planted": 100}, SERVICE | {"main;search;planted": 400})
    assert profile_summary(profile) == (
        "In target, search regressed. A profile shows that this function takes longer per search request:"
    )
    line = sum(b"planted") + 1
    assert list(map(describe_growth, profile.functions)) == [
        f"planted (app.py:{line}): +300 µs of CPU (from 100 µs to 400 µs)"
    ]


def test_noise_names_nothing():
    assert not any(names(SERVICE, SERVICE, seed=seed) for seed in range(1, 11))


def test_a_side_that_is_slower_throughout_names_nothing():
    assert names(SERVICE, {stack: round(1.4 * count) for stack, count in SERVICE.items()}) == []


def test_sides_that_were_sampled_at_different_rates_are_compared_in_time():
    base, new = {"main;search": 2_000}, {"main;search": 1_300}
    assert names(base, new, new_ms_each=0.002) == ["search"]
    assert names(base, {"main;search": 4_000}, new_ms_each=0.0005) == []


def test_one_stall_names_nothing():
    checkout = PurePosixPath("/scratch/tree-b")
    steady = [[frame(name, checkout)] for name in ["search", "parse"] * 500]
    base, new = (samples_of([steady + stall], checkout, 1) for stall in ([], [[frame("flush", checkout)]] * 60))
    assert not with_findings(ProfileDiff(contender=""), SideProfile(base, base), SideProfile(new, new), 1).functions


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("main;", "main;decorator;"),
        ("score", "score@ranking.py"),
        ("home;", "home;extracted;"),
        ("parse", "read@io.py"),
    ],
)
def test_work_that_only_moved_is_not_named(was, now):
    moved = {stack.replace(was, now): count for stack, count in SERVICE.items()}
    assert names(SERVICE, moved | {"main;planted": 100}) == ["planted"]


def test_a_new_decorator_is_named_for_its_own_work_alone():
    wrapped = {stack.replace("main;", "main;decorator;"): count for stack, count in SERVICE.items()}
    [function] = diff(SERVICE, wrapped | {"main;decorator": 200}).functions
    assert (function.name, function.base_ms, function.new_ms) == ("decorator", 0, 0.2)


def test_the_event_loop_is_not_named():
    loop = f"run@{LIBRARY}/asyncio/runners.py"
    assert names({loop: 2_000}, {loop: 3_000}) == []


def test_a_comprehension_counts_as_its_function():
    assert names(SERVICE, SERVICE | {"main;parse;parse.<locals>.<listcomp>": 300}) == ["parse"]


def test_a_library_is_named_with_its_caller_and_without_the_path_of_the_machine():
    profile = diff(SERVICE, SERVICE | {f"main;search;load@{LIBRARY}/yaml/main.py;tool@/home/kim/tool.py": 200})
    [function] = profile.functions
    assert (function.name, function.file) == ("load", "yaml/main.py")
    assert function.caller.startswith("search (app.py:")
    assert not any(part in msgspec.json.encode(profile) for part in (b"kim", b"scratch", b"tree-"))


def test_a_lazy_import_is_start_up():
    assert names(SERVICE, SERVICE | {f"main;search;_load_unlocked@{LIBRARY}/importlib/_bootstrap.py": 300}) == []


def test_waiting_is_told_from_work_and_laid_to_the_function_in_the_checkout():
    waits = {"main;idle": 1_500, f"main;search;planted;acquire@{LIBRARY}/locks.py": 500}
    profile = diff(SERVICE, SERVICE, {"main;idle": 2_000}, waits)
    assert [(each.name, each.waiting) for each in profile.functions] == [("planted", True)]
    assert "waiting, not CPU" in describe_growth(profile.functions[0])
    assert profile.flame_includes_waiting


def test_work_that_explains_the_delay_is_not_called_waiting_on_a_busy_machine():
    busy = {"main;idle": 100, "main;search;planted": 9_000}
    [function] = diff(SERVICE, SERVICE | {"main;search;planted": 300}, {"main;idle": 9_000}, busy).functions
    assert (function.name, function.waiting) == ("planted", False)


def test_work_is_not_called_waiting_when_all_work_takes_long():
    new = SERVICE | {"main;search;planted": 100}
    sides = [(SERVICE, "tree-a"), (new, "tree-b")]
    profiles = [SideProfile(sampled(*side), sampled(*side, ms_each=0.03)) for side in sides]
    [function] = with_findings(ProfileDiff(contender=""), *profiles, added_latency_ms=10).functions
    assert (function.name, function.waiting) == ("planted", False)


def test_a_side_without_samples_names_nothing():
    assert names({}, SERVICE) == names(SERVICE, {}) == []
    assert flame_boxes(diff(SERVICE, {})) == []


def test_each_box_stands_on_its_caller_and_is_coloured_by_its_change():
    profile = diff({"main;a": 500, "main;b;c": 500}, {"main;a": 250, "main;b;c": 500, "main;b;d": 250})
    boxes = {box.name: box for box in flame_boxes(profile)}
    assert {name: (box.depth, box.left, box.width) for name, box in boxes.items()} == {
        "all": (0, 0, 100),
        "main": (1, 0, 100),
        "a": (2, 0, 25),
        "b": (2, 25, 75),
        "c": (3, 25, 50),
        "d": (3, 75, 25),
    }
    redness = {name: int(box.colour[1:3], 16) - int(box.colour[5:], 16) for name, box in boxes.items()}
    assert redness["a"] < redness["c"] == redness["all"] < redness["b"] < redness["d"]
    assert boxes["a"].details.endswith("base 500 µs, new 250 µs")


def test_the_flame_graph_is_bounded():
    stacks = {f"main;f{at};g;{'h' * 1_000}": 1 for at in range(300)} | {";".join(["deep"] * 300): 50}
    flame = diff(stacks, stacks).flame
    assert (len(flame), max(each.depth for each in flame)) == (MOST_FRAMES, DEEPEST_FRAME)
    assert max(len(each.name) for each in flame) < 200


def test_names_stay_text_in_the_comment():
    name, side = "# <img src=x> [a](b) *c*", Side("a", None, "")
    profile = diff(SERVICE, SERVICE | {f"main;{name}@__init__.py": 300})
    comparison = Comparison(
        verdict="regressed", name="n", base=side, new=side, kind="sequential", noise=0.05, method="", profile=profile
    )
    html = MarkdownIt().render(as_markdown(comparison))
    assert "<li>Function # &lt;img src=x&gt; [a](b) *c* (__init__.py:" in html


def test_the_extra_trial_sends_mostly_the_operation_that_regressed():
    workload = Workload(system="http", load=Load(per_second={"home": 90, "search": 90, "cart": 90}))
    load = focused(shortened(workload), ["search"], []).load
    assert load.per_second == pytest.approx({"home": 5, "search": 90, "cart": 5})
    assert (load.duration_s, load.warmup_s) == (4, 0)


def with_journey(**per_second):
    steps = [Step(name=name, path="/") for name in ("page", "page", "ticket")]
    return Workload(system="http", load=Load(per_second=per_second), journeys=[Journey(name="triage", steps=steps)])


@pytest.mark.parametrize("others", [{}, {"home": 90}])
@pytest.mark.parametrize(
    ("regressed", "said"),
    [
        (["latency", "ticket"], "In target, ticket regressed."),
        (["triage", "ticket"], "In target, ticket regressed."),
        (["triage"], "In target, triage regressed."),
        (["latency"], ""),
    ],
)
def test_the_step_that_regressed_is_named_and_not_its_journey(regressed, said, others):
    checks = [Check(contender="target", metric=f"{name}.p50", label="", verdict="regressed") for name in regressed]
    operations = operations_in(checks, with_journey(triage=90, **others))
    assert profile_summary(ProfileDiff(contender="target", operations=operations)) == said


def test_a_step_is_profiled_through_its_journey_and_counted_by_its_own_requests():
    workload = with_journey(triage=90, home=90)
    assert focused(workload, ["ticket"], []).load.per_second == pytest.approx({"triage": 90, "home": 10})
    asked = [["ticket"], ["page"], ["triage"], ["home"], []]
    assert [requests_in({"triage": 10, "home": 7}, each, workload) for each in asked] == [10, 20, 30, 7, 37]
