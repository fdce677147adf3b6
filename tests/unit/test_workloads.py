import pytest

from fanbench.archive.folder import read_run
from fanbench.core.errors import InputError
from fanbench.core.units import parse_count, parse_duration
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.systems.registry import SYSTEMS

MINIMAL = 'system = "feed"\n[load]\nper_second = { read_feed = 90, publish = 10 }\n'


def resolved(*assignments, name="feed/celebrity-burst", **adjustments):
    return resolve_workload(str(name), SYSTEMS, Adjustments(assignments, **adjustments))


def test_durations_and_counts_as_people_write_them():
    assert list(map(parse_duration, ["500ms", "10s", "2m", " 1.5 H", "3d", "7"])) == [0.5, 10, 120, 5400, 259_200, 7]
    assert list(map(parse_count, ["23148", "23_148", "23k", "50M", "1.1K", "0.5"])) == [
        *(23_148, 23_148, 23_000, 50_000_000, 1_100, 0.5)
    ]


@pytest.mark.parametrize("text", ["", "k", "-1", "1,5", "nan", "1e999", "10 parsecs"])
def test_what_is_not_a_quantity(text):
    for parse in (parse_count, parse_duration):
        with pytest.raises(ValueError, match="write it like"):
            parse(text)


def test_set_takes_bare_settings_and_dotted_keys():
    workload = resolved("group_size=1k", "settings.workers = 2", "load.timeout=750ms", "limits.publish.p50=9ms")
    assert (workload.settings["group_size"], workload.settings["workers"]) == (1_000, 2)
    assert (workload.load.timeout_s, workload.limits["publish.p50"]) == (0.75, 0.009)
    assert resolved("store=memory").store.name == "memory"


def test_rate_scales_the_mix_and_duration_moves_the_events():
    workload = resolved(rate=422, flags={"load.duration": 3})
    assert workload.load.per_second == {"read_feed": 400, "publish": 20, "follow": 1, "unfollow": 1}
    assert [(event.at_s, event.read_surge.lasting_s) for event in workload.events] == [(0.5, 0.4), (1.8, 0.4)]


def test_users_scales_celebrities_and_the_settings_that_were_not_set():
    workload = resolved("group_size=77", users=25_000)
    assert workload.dataset["celebrities"] == [500_000, 300_000]
    assert workload.dataset["passive_users"] == 1_975_000
    assert (workload.settings["celebrity_threshold"], workload.settings["group_size"]) == (1_250, 77)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("celebrity_treshold=5", "did you mean 'celebrity_threshold'"),
        ("load.durration=5s", "did you mean 'load.duration'"),
        ("dataset.user=5", "did you mean 'dataset.users'"),
        ("load.per_second.read_fed=5", "did you mean 'read_feed'"),
        ("limits.read_fed.p99=5ms", "did you mean 'read_feed.p99'"),
        ("limits.delete.p99=5ms", "load.per_second has no delete"),
        ("load.arrivals=poison", "did you mean 'poisson'"),
        ("workers=0", "settings.workers: expected int >= 1"),
        ("workers=many", "settings.workers: 'many' is not a count"),
        ("load.duration=0", "at least 1ms"),
        ("load.timeout=inf", "not a finite number"),
        ("load.duration=300d", "over the limit"),
        ("dataset.users=100", "must stay below dataset.users"),
        ("dataset.passive_users=900k", "must stay below dataset.users and dataset.passive_users together"),
        ("dataset.users=9M", "over the limit"),
        ("events.0.at=99s", "after the end"),
        ("events.0.celebrities=[3]", "names celebrity 3"),
        ("events.7.at=1s", "no such place"),
        ("workers", "takes key=value"),
    ],
)
def test_a_bad_key_or_value_is_named(assignment, message):
    with pytest.raises(InputError, match=message):
        resolved(assignment)


def test_a_file_saved_on_windows_reads_the_same_and_finds_its_graph_beside_it(tmp_path):
    path = tmp_path / "mine.toml"
    text = MINIMAL + '[dataset]\ngraph = "follows.csv"\n'
    path.write_text(text)
    clean = resolved(name=path)
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert resolved(name=path) == clean
    assert (clean.name, clean.dataset["graph"]) == ("mine", str(tmp_path / "follows.csv"))


def test_a_recording_is_found_beside_its_workload(tmp_path):
    (tmp_path / "mine.toml").write_text('system = "http"\ndataset.recording = "access.log"\n')
    assert resolved(name=tmp_path / "mine.toml").dataset["recording"] == str(tmp_path / "access.log")


def test_a_dataset_flag_is_refused_by_a_system_without_that_key():
    with pytest.raises(InputError, match=r"--graph sets dataset\.graph, and a shortener workload has none"):
        resolved(name="shortener/steady", flags={"dataset.graph": "follows.csv"})


@pytest.mark.parametrize(
    ("name", "key", "shrunk"), [("feed/steady", "users", 500), ("shortener/steady", "links", 5_000)]
)
def test_a_dataset_shrinks_for_api_seeding_unless_its_size_was_set(name, key, shrunk):
    assert resolved(name=name, for_outside=True).dataset[key] == shrunk
    assert resolved(f"dataset.{key}=30k", name=name, for_outside=True).dataset[key] == 30_000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (MINIMAL.encode() + b"oops", "not valid TOML"),
        (MINIMAL.encode("utf-16"), "not UTF-8"),
        (b"", "system"),
        (b"a = " + b"[" * 100_000, "nested too deeply|not valid TOML"),
        (b"#" * 2_000_000, "over 1 MB"),
    ],
    ids=["syntax", "utf-16", "empty", "deep", "huge"],
)
def test_a_damaged_file_is_refused_by_name(content, message, tmp_path):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(InputError, match=rf"mine\.toml.*({message})"):
        resolved(name=tmp_path / "mine.toml")


@pytest.mark.parametrize(("content", "message"), [('{"format": 2}', "upgrade"), ('{"format": 1', "damaged")])
def test_a_run_from_the_future_or_cut_short_is_refused(content, message, tmp_path):
    (tmp_path / "manifest.json").write_text(content)
    with pytest.raises(InputError, match=message):
        read_run(tmp_path)
