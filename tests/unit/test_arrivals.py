import numpy as np
import pytest

from fanbench.generator.arrivals import Mix, RatePhase, Stream, arrivals


def due_s(phase, random=None):
    return np.concatenate([np.empty(0), *arrivals(phase, random)]) / 1e9


@pytest.mark.parametrize(("per_s", "seconds", "count"), [(30, 3, 90), (0.5, 4, 2), (0.1, 30, 3), (23_148, 2, 46_296)])
def test_a_constant_rate_gives_exactly_its_count_evenly(per_s, seconds, count):
    assert due_s(RatePhase(0, seconds, per_s, per_s)) == pytest.approx(np.arange(count) / per_s, abs=1e-9)


def test_poisson_gaps_are_exponential():
    gaps = np.diff(due_s(RatePhase(0, 100, 1000, 1000), np.random.default_rng(1)))
    assert (gaps.mean(), gaps.std(), np.median(gaps)) == pytest.approx((1e-3, 1e-3, np.log(2) / 1e3), rel=0.02)


@pytest.mark.parametrize(("start", "end", "by_second"), [(0, 400, [50, 150, 250, 350]), (400, 0, [350, 250, 150, 50])])
def test_a_ramp_follows_its_line(start, end, by_second):
    assert np.bincount(due_s(RatePhase(0, 4, start, end)).astype(int)).tolist() == by_second


def test_a_stream_hands_out_every_arrival_once():
    phase = RatePhase(-1, 3, 9_000, 9_000)
    stream = Stream(arrivals(phase, None))
    windows = [stream.before(second * 10**9) for second in range(5)]
    assert list(map(len, windows)) == [9_000] * 4 + [0]
    assert np.array_equal(np.concatenate(windows) / 1e9, due_s(phase))


def test_an_even_mix_keeps_its_weights_in_every_run_of_choices():
    mix = Mix([95, 4, 1], None)
    for _ in range(5):
        assert np.bincount(mix.choose(1_000)) == pytest.approx([950, 40, 10], abs=3)
