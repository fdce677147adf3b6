from fanbench.systems.feed.dataset import PRESENT_MS
from fanbench_impls.serving.snowflake import Snowflakes, created_at


def test_an_id_holds_its_time_and_machine():
    post_id = Snowflakes(1023, lambda: PRESENT_MS + 7).next()
    assert (created_at(post_id), post_id >> 12 & 1023, post_id & 4095) == ("2026-01-01T00:00:00.007Z", 1023, 0)


def test_ids_rise_through_a_spent_sequence_and_a_clock_that_steps_back():
    times = iter([PRESENT_MS] * 5_000 + [PRESENT_MS - 1_000] * 10)
    ids = Snowflakes(1, lambda: next(times))
    made = [ids.next() for _ in range(5_010)]
    assert made == sorted(set(made))
    assert {post_id >> 12 & 1023 for post_id in made} == {1}
