import numpy as np
import pyarrow as pa
import pytest

from fanbench.generator.trace_file import read_trace
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.systems.feed.api.seed import Seed
from fanbench.systems.feed.dataset import build_dataset
from fanbench.systems.feed.graph.synthetic import generate_graph
from fanbench.systems.feed.spec import DatasetSpec, Operation
from fanbench.systems.registry import SYSTEMS


def prepared_of(folder, name, *assignments):
    folder.mkdir(exist_ok=True)
    return SYSTEMS["feed"].prepare(resolve_workload(name, SYSTEMS, Adjustments(assignments, users=1_000)), folder)


def columns_of(prepared, folder):
    table = pa.Table.from_batches(list(read_trace(folder / "trace.arrows")))
    assert table.num_rows == prepared.trace.rows
    return {name: table[name].to_numpy() for name in table.column_names}


def test_the_graph_has_its_mean_its_celebrities_its_tail_and_its_heavy_readers():
    spec = DatasetSpec(users=10_000, mean_followers=40, celebrities=[8_000, 3_000])
    graph, celebrities = generate_graph(spec, np.random.default_rng(1))
    followers = graph.follower_counts()
    assert graph.follows == 400_000
    assert followers[celebrities].tolist() == [8_000, 3_000]
    assert np.median(followers) < 25 < 500 < np.sort(followers)[-20]
    assert np.count_nonzero(np.bincount(graph.followers) == 2_000) == 10
    assert not (graph.followers == graph.followees).any()
    assert len(np.unique(graph.followers.astype(np.int64) << 32 | graph.followees)) == graph.follows


@pytest.mark.parametrize(("users", "mean", "celebrities"), [(2, 1, []), (3, 1, [2]), (50, 49, []), (20, 1, [19, 19])])
def test_tiny_and_complete_graphs_can_be_made(users, mean, celebrities):
    graph, _ = generate_graph(
        DatasetSpec(users=users, mean_followers=mean, celebrities=celebrities), np.random.default_rng(1)
    )
    assert graph.follows == max(users * mean, sum(celebrities))


def test_activity_is_skewed_and_can_be_tied_to_degree():
    def correlation(power):
        dataset = build_dataset(DatasetSpec(users=3_000, mean_followers=20, activity_by_degree=power), 1)
        reading = np.sort(dataset.reading[dataset.users])
        assert reading[-600:].sum() > reading.sum() / 2
        followers = dataset.seed.follower_counts()[dataset.users]
        return np.corrcoef(np.log1p(followers), np.log(dataset.posting[dataset.users]))[0, 1]

    assert abs(correlation(0)) < 0.1 < 0.25 < correlation(1)


def test_the_seed_fixes_the_trace_and_settings_do_not_move_it(tmp_path):
    variants = [(), ("celebrity_threshold=7", "page_cache=1s"), ("seed=2",), ("dataset.history_days=1",)]
    hashes = [prepared_of(tmp_path / str(at), "feed/demo", *each).trace.sha256 for at, each in enumerate(variants)]
    assert hashes[0] == hashes[1]
    assert len(set(hashes)) == 3


def test_an_event_posts_on_time_and_its_surge_comes_from_the_followers(tmp_path):
    prepared = prepared_of(
        tmp_path, "feed/demo", "dataset.celebrities=[200000, 100000]", "events.0.read_surge.factor=5"
    )
    rows, seed = columns_of(prepared, tmp_path), Seed.load(prepared.dataset_file)
    assert (np.diff(rows["due_ns"]) >= 0).all()
    celebrities = rows["actor"][(rows["due_ns"] == 2.5e9) & (rows["operation"] == Operation.publish)]
    assert len(celebrities) == 2
    reads = rows["operation"] == Operation.read_feed
    surge = reads & (rows["due_ns"] >= 2.5e9) & (rows["due_ns"] < 4.5e9)
    assert surge.sum() == pytest.approx(700 * 5 * 2, rel=0.05)
    follows_one = np.isin(rows["actor"], seed.followers[np.isin(seed.followees, celebrities)])
    assert follows_one[surge].mean() > 0.8 > follows_one[reads & ~surge].mean()


def test_probe_readers_only_poll_and_are_spread_over_ids_and_follow_order(tmp_path):
    prepared = prepared_of(tmp_path, "feed/demo", "dataset.passive_users=0", "dataset.celebrities=[12000, 8000]")
    rows, seed = columns_of(prepared, tmp_path), Seed.load(prepared.dataset_file)
    probe = next(probe for probe in prepared.trace.probes if probe.kind == "celebrity")
    readers = [int(poll.split()[-1]) for poll in probe.polls]
    assert probe.needle in rows["request"][probe.row]
    assert not np.isin(readers, np.concatenate([rows["actor"], seed.followees])).any()
    followers = seed.followers[seed.followees == rows["actor"][probe.row]]
    for spread in (np.array(readers) / seed.id_limit, np.flatnonzero(np.isin(followers, readers)) / len(followers)):
        assert np.diff([0, *np.sort(spread), 1]).max() < 0.1


def test_references_point_at_distinct_earlier_rows_of_the_same_user(tmp_path):
    rows = columns_of(prepared_of(tmp_path, "feed/churn"), tmp_path)
    for operation, source in ((Operation.read_more, Operation.read_feed), (Operation.delete, Operation.publish)):
        needing = rows["operation"] == operation
        sources = rows["needs"][needing]
        assert len(set(sources)) == needing.sum() > 100
        assert (rows["operation"][sources] == source).all()
        assert (rows["actor"][sources] == rows["actor"][needing]).all()
        assert (rows["due_ns"][needing] - rows["due_ns"][sources]).min() > 0.5e9
