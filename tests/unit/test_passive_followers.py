import json

import numpy as np
import pytest

from fanbench.core.deployment import Stats
from fanbench.core.errors import InputError
from fanbench.core.history import NoStatus
from fanbench.generator.scan import scan
from fanbench.generator.target import Target
from fanbench.generator.trace_file import read_schedules
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.systems.feed.api.seed import Seed
from fanbench.systems.feed.last_delivery import last_delivery
from fanbench.systems.feed.oracle import WRITE
from fanbench.systems.feed.passive_feeds import PassiveFeeds
from fanbench.systems.feed.spec import Operation
from fanbench.systems.registry import SYSTEMS
from support.cli import fanbench
from support.mock_server import after, mock_server


def prepared_of(folder, *assignments):
    small = ["dataset.users=400", "dataset.mean_followers=5", "load.duration=3s", "load.warmup=0", *assignments]
    prepared = SYSTEMS["feed"].prepare(resolve_workload("feed/celebrity-burst", SYSTEMS, Adjustments(small)), folder)
    return prepared, Seed.load(prepared.dataset_file)


def polled_by(prepared):
    probe = next(probe for probe in prepared.trace.probes if probe.kind == "celebrity")
    return [int(poll.split()[-1]) for poll in probe.polls]


def rows_of(folder):
    parts = list(read_schedules(folder / "trace.arrows"))
    actors, subjects = (np.concatenate([part.arguments[name] for part in parts]) for name in ("actor", "subject"))
    return np.concatenate([part.operations for part in parts]), actors, subjects


def test_fifty_million_followers_take_no_room_and_are_probed_to_the_last(tmp_path):
    prepared, seed = prepared_of(tmp_path, "dataset.passive_users=199999600", "dataset.celebrities=[50000000, 2000000]")
    assert seed.follower_counts()[seed.passive_authors].tolist() == [50_000_000, 2_000_000]
    assert seed.passive_counts.tolist() == [49_999_900, 1_999_996]
    assert prepared.dataset_file.stat().st_size < 300_000
    assert not np.isin(seed.followees[seed.probe_follows], seed.passive_authors).any()
    places = np.array(polled_by(prepared)) - seed.id_limit + 100 + 1
    assert places.tolist() == list(range(3_125_000, 50_000_001, 3_125_000))
    assert prepared.facts["Passive feeds checked"].startswith("1,000,003 of 49,999,900")


def test_active_followers_are_probed_in_proportion_and_no_request_ends_their_follows(tmp_path):
    churn = "load.per_second={read_feed=10, publish=500, unfollow=3000}"
    prepared, seed = prepared_of(tmp_path, "dataset.passive_users=400", "dataset.celebrities=[640, 20]", churn)
    star, (operations, actors, subjects) = seed.passive_authors[0], rows_of(tmp_path)
    active = [reader for reader in polled_by(prepared) if reader < seed.id_limit]
    assert len(active) == 8
    assert set(active) <= set(seed.followers[seed.followees == star])
    leavers = set(actors[(operations == Operation.unfollow) & (subjects == star)])
    assert len(leavers) > 250
    assert leavers.isdisjoint(active)
    assert np.isin(actors[operations == Operation.publish], seed.passive_authors).sum() == 3, "the events' posts alone"


@pytest.mark.parametrize("size", [1, 2, 1_999, 2_000, 49_999, 600_001])
def test_the_sample_holds_both_ends_and_leaves_out_no_hundred_in_a_row(size):
    users = range(700, 700 + size)
    feeds = PassiveFeeds(ranges=[users], limit=3, reads_all=False, sample_seed=1, inboxes_last=True)
    readers = list(feeds.readers(users))
    assert (readers[0], readers[-1], len(readers)) == (users[0], users[-1], feeds.count())
    assert all(0 < gap < 100 for gap in np.diff(readers))
    assert min(size, 1_000) <= len(readers) <= max(2_000, size / 50 + 3)


def test_pages_that_differ_only_in_their_cursors_are_kept_once():
    def answer_each(requests, at_once, take):
        for reader, _ in requests:
            items = [{"post_id": "7", "author_id": 1, "text": "a", "created_at": 0}] * (reader != 60)
            assert take(reader, 200, json.dumps({"items": items, "next_cursor": str(reader)}).encode())

    feeds = PassiveFeeds(ranges=[range(10, 110)], limit=3, reads_all=True, sample_seed=1, inboxes_last=True)
    _, *pages, _ = feeds.read(lambda *_: (404, b""), answer_each, 0)
    assert [(page.user, page.users) for page in pages] == [(10, 99), (60, 1)]


@pytest.mark.parametrize(
    ("reply", "timeout_s", "expected"),
    [
        (b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", 30, [(key, 200) for key in range(1, 301)]),
        (
            b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
            30,
            [(key, 200) for key in range(1, 301)],
        ),
        (b"", 0.1, [(0, NoStatus.timed_out)]),
    ],
)
def test_a_scan_reports_every_reply_or_else_the_silence(reply, timeout_s, expected):
    taken = []
    with mock_server(after(0, reply)) as mock:
        requests = ((key, b"GET / HTTP/1.1\r\n\r\n") for key in range(1, 301))
        scan(Target.parse(mock.url), timeout_s, requests, 4, lambda key, status, _: not taken.append((key, status)))
    assert sorted(taken) == expected


@pytest.mark.parametrize(
    ("sizes", "inbox_writes", "expected"),
    [
        ([0, 0, 900, 500, 100, 0, 7, 0], 1_000, {"last_delivery": 3_500, "last_delivery_floor": 1_500}),
        ([0, 0, 0, 900, 500, 100, 7, 0], 1_000, {"last_delivery": 5_500, "last_delivery_floor": 3_500}),
        ([0, 0, 900, 500, 100, 90, 80, 70], 1_000, {}),
        ([0, 0, 3, 0, 0, 0, 0, 0], 40, {}),
    ],
)
def test_the_last_delivery_lies_between_two_samples_of_the_backlog(sizes, inbox_writes, expected):
    seed = Seed(*[np.zeros(9, np.int32)] * 6, passive_authors=np.array([5]), passive_counts=np.array([1_000]))
    writes = np.array([(0, Operation.publish, 5, 0, 1.5e9, 1.6e9, 77)], WRITE)
    assert last_delivery(seed, writes, list(enumerate(sizes)), Stats(0, {"inbox_writes": inbox_writes})) == expected


@pytest.mark.parametrize(
    ("sizes", "high", "low"),
    [([0, 900, 600, 300, 990, 600, 200, 0], 6_500, 1_500), ([0, 900, 600, 300, 0], 3_500, 1_500)],
)
def test_a_later_post_does_not_shorten_a_delivery_that_it_overlaps(sizes, high, low):
    seed = Seed(*[np.zeros(9, np.int32)] * 6, passive_authors=np.array([5]), passive_counts=np.array([1_000]))
    writes = np.array([(0, Operation.publish, 5, 0, at, at + 1e8, 77) for at in (0.5e9, 3.5e9)], WRITE)
    found = last_delivery(seed, writes, list(enumerate(sizes)), Stats(0, {"inbox_writes": 2_000}))
    assert found == {"last_delivery": high, "last_delivery_floor": low}


@pytest.mark.parametrize(("inbox_writes", "is_timed"), [(1_800, False), (2_800, True)])
def test_ordinary_posts_do_not_pass_for_a_celebritys_deliveries(inbox_writes, is_timed):
    seed = Seed(*[np.zeros(9, np.int32)] * 6, passive_authors=np.array([5]), passive_counts=np.array([1_000]))
    writes = np.array([(0, Operation.publish, author, 0, 1e8, 2e8, 77) for author in [5, *[0] * 200]], WRITE)
    found = last_delivery(seed, writes, list(enumerate([0, 9, 0])), Stats(0, {"inbox_writes": inbox_writes}))
    assert bool(found) == is_timed


@pytest.mark.parametrize(("store", "what"), [("redis", "memory"), ("postgres", "disk")])
def test_a_dataset_that_cannot_fit_is_refused_with_the_figure(store, what, fake_trials, tmp_path):
    huge = ["dataset.passive_users=1000M", "dataset.celebrities=[1000000000]", "dataset.posts_per_day=100"]
    flags = [part for each in [*huge, "dataset.users=1000"] for part in ("--set", each)]
    done = fanbench("run", "feed/ten-million-followers", *flags, "--store", store, "--out", tmp_path / "run")
    assert (done.returncode, (tmp_path / "run").exists()) == (2, False)
    assert f" TB of {what}" in done.stderr
    assert f"with push on {store}" in done.stderr


def test_a_server_of_the_users_takes_none_of_this_machines_memory(redis_url, fake_trials, tmp_path):
    flags = ["--set", "dataset.passive_users=1000M", "--set", "dataset.celebrities=[1000000000]", "--repeats", 1]
    flags += ["--set", "dataset.users=300", "--set", f"store.url={redis_url}", "--impl", "push", "--duration", "1s"]
    assert fanbench("run", "feed/ten-million-followers", *flags, "--out", tmp_path).returncode == 0


def test_a_service_of_the_users_gets_few_enough_to_seed():
    dataset = resolve_workload("feed/ten-million-followers", SYSTEMS, Adjustments(for_outside=True)).dataset
    assert (dataset["users"], dataset["celebrities"]) == (500, [10_125])


def test_the_model_and_the_social_product_refuse_them_and_a_graph_file_replaces_them(tmp_path):
    assert "passive followers" in fanbench("model", "feed/celebrity-burst").stderr
    with pytest.raises(InputError, match="passive_users is for"):
        resolve_workload("social/twitter", SYSTEMS, Adjustments(["dataset.passive_users=5"]))
    (tmp_path / "follows.csv").write_text("follower,followee\na,b\nc,b\nb,a\n")
    _, seed = prepared_of(tmp_path, f"dataset.graph={tmp_path}/follows.csv")
    assert not seed.passive_ranges()
