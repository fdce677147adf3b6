"""The size of a default pool, against simulated servers on a virtual clock."""

import heapq
import random
from collections import deque
from types import SimpleNamespace

import pytest

from fanbench.generator.saturation import PoolLimit, Totals

TICK_S = 0.005


def simulate(rate, work_s, workers=None, timeout_s=5, duration_s=20, ceiling=14_000, seed=1):
    """`work_s` takes the random generator and the time. A server with `workers` queues, and finishes what timed out."""
    draw, limit = random.Random(seed), PoolLimit(ceiling, rate, round(timeout_s * 1e9), 0)
    free_at, in_flight, waiting = [0.0] * (workers or 0), [], deque()
    seen = SimpleNamespace(limit=limit, held_back=0, most=0, replied_at=[], timeouts=0)
    service_s, next_due = 0.0, 0.0

    def send(now):
        while waiting and len(in_flight) < limit.most:
            if now - (due := waiting.popleft()) < 0.4 * timeout_s:
                begins = max(now, free_at[0]) if workers else now
                done = begins + work_s(draw, begins)
                if workers:
                    heapq.heapreplace(free_at, done)
                heapq.heappush(in_flight, (min(done, due + timeout_s), done, now))

    for tick in range(1, round(duration_s / TICK_S)):
        until = tick * TICK_S
        while (now := min(next_due, in_flight[0][0] if in_flight else next_due)) < until:
            if now == next_due:
                waiting.append(now)
                seen.held_back += len(in_flight) >= limit.most
                next_due += draw.expovariate(rate)
            elif (ended := heapq.heappop(in_flight))[1] == now:
                service_s += now - ended[2]
                seen.replied_at.append(now)
            else:
                seen.timeouts += 1
            send(now)
        counts = len(seen.replied_at), round(service_s * 1e9), seen.timeouts, len(in_flight), len(waiting)
        limit.update(Totals(round(until * 1e9), *counts))
        send(until)
        seen.most = max(seen.most, len(in_flight))
    seen.goodput = lambda start, end: sum(start <= at < end for at in seen.replied_at) / (end - start)
    return seen


KEEPING_UP = {
    "constant": lambda draw, at: 1,
    "near the timeout": lambda draw, at: 4.5,
    "uniform": lambda draw, at: draw.uniform(0, 2),
    "exponential": lambda draw, at: draw.expovariate(2),
    "normal": lambda draw, at: abs(draw.gauss(1, 0.2)),
    "long tail": lambda draw, at: draw.lognormvariate(-2, 1.5),
    "a slow tenth": lambda draw, at: draw.uniform(0, 4) if draw.random() < 0.1 else 0.001,
    "half hang": lambda draw, at: draw.choice([0.001, 60]),
    "turns slow": lambda draw, at: 0.2 if at < 3 else 1.5,
    "turns uneven": lambda draw, at: 0.2 if at < 3 else draw.uniform(0.5, 2.5),
    "stalls": lambda draw, at: 0.001 + (5 - at if 3 < at < 5 else 0),
}


@pytest.mark.parametrize("rate", [20, 400, 2_000])
@pytest.mark.parametrize("server", KEEPING_UP)
def test_the_pool_never_holds_back_a_server_that_keeps_up(server, rate):
    seen = simulate(rate, KEEPING_UP[server], duration_s=10)
    assert (seen.held_back, seen.limit.needs_more_room) == (0, False)


@pytest.mark.parametrize(
    ("rate", "workers", "work_s", "timeout_s"),
    [(12_000, 1, 1 / 3_000, 2), (3_300, 1, 1 / 3_000, 2), (400, 1, 0.01, 1), (100, 1, 0.05, 2), (2_000, 500, 1, 10)],
)
def test_a_saturated_server_keeps_its_goodput_on_few_connections(rate, workers, work_s, timeout_s):
    seen = simulate(rate, lambda draw, at: work_s * draw.uniform(0.5, 1.5), workers, timeout_s, 10 * timeout_s)
    assert seen.goodput(5 * timeout_s, 10 * timeout_s) > 0.9 * workers / work_s
    assert seen.most < rate * timeout_s / 2
    assert not seen.limit.needs_more_room


@pytest.mark.parametrize("seed", range(3))
def test_a_heavily_overloaded_server_that_replies_in_waves_is_held_early(seed):
    def work_s(draw, at):
        return draw.uniform(0.05, 0.2) if draw.random() < 0.01 else 0.0001

    seen = simulate(4_000, work_s, workers=1, timeout_s=2, duration_s=4, seed=seed)
    assert seen.most < 3_000


def test_a_fast_server_that_stalled_under_overload_is_soon_back_on_few_connections():
    stall = iter([0.4])
    seen = simulate(12_000, lambda draw, at: next(stall, 0.0002) if at > 0.3 else 0.00005, 1, 2, duration_s=4)
    assert seen.most > 2_000
    assert seen.limit.most < 500


def test_a_pool_that_grows_slowly_is_held_on_a_machine_whose_speed_drifts():
    """The server makes about 7,000 replies a second, in waves, and gets a new connection each millisecond."""
    for seed in range(30):
        draw, limit = random.Random(seed), PoolLimit(14_000, 24_000, 2 * 10**9, 0)
        replies = service_ns = in_flight = wave = began = ends = 0
        slowness = 1
        for tick in range(1, 1_000):
            in_flight = min(in_flight + 5, limit.most)
            slowness = draw.uniform(0.6, 1.6) if draw.random() < 0.02 else slowness
            if tick >= ends:
                replies += wave
                service_ns += round(wave * (tick - began) * 5e6 * max(1, in_flight / 1_024))
                wave, began = min(in_flight, 1_024), tick
                ends = tick + wave / 7_000 * slowness * draw.uniform(0.8, 1.2) / TICK_S
            limit.update(Totals(tick * 5_000_000, replies, service_ns, 0, in_flight, 80 * tick))
            assert in_flight < 3_000


def test_a_limit_that_the_pool_has_not_reached_is_not_raised():
    """The server makes 10,000 replies a second. Once held, the pool gets no further connection."""
    limit, service_ns, in_flight, limits = PoolLimit(14_000, 20_000, 2 * 10**9, 0), 0, 0, []
    for tick in range(1, 1_000):
        in_flight = in_flight + 10 if limit.most == 14_000 else min(in_flight, limit.most)
        service_ns += 50 * in_flight * 100_000
        limit.update(Totals(tick * 5_000_000, 50 * tick, service_ns, 0, in_flight, 5_000))
        limits.append(limit.most)
    assert max(limits[200:]) < 1_000


@pytest.mark.parametrize(("queues", "replies_per_s"), [(True, 10_000), (False, 0)])
def test_replies_that_slow_as_the_pool_grows_suggest_a_queue(queues, replies_per_s):
    limit, service_ns = PoolLimit(14_000, 20_000, 2 * 10**9, 0), 0
    for step, in_flight in enumerate([300, 400], 1):
        service_ns += 1_000 * (in_flight if queues else 300) * 100_000
        limit.update(Totals(step * 100_000_000, 1_000 * step, service_ns, 0, in_flight, 5_000))
    assert limit.queued_replies_per_ns * 1e9 == pytest.approx(replies_per_s)


def test_the_pool_grows_again_when_the_server_recovers():
    seen = simulate(1_000, lambda draw, at: 0.004 if at < 5 else 0.0002, workers=1, duration_s=10)
    assert (seen.held_back > 0, seen.limit.most) == (True, 14_000)


def test_a_server_that_hangs_is_not_blamed_on_the_machine():
    seen = simulate(5_000, lambda draw, at: 1e9, timeout_s=2, duration_s=6, ceiling=4_000)
    assert (seen.limit.most, seen.limit.needs_more_room) == (1_024, False)


def test_a_stall_that_fills_the_pool_is_not_blamed_on_the_machine():
    stall = iter([3])
    seen = simulate(1_000, lambda draw, at: next(stall, 0.0006) if at > 2 else 0.0006, workers=1, ceiling=900)
    assert (seen.most, seen.limit.needs_more_room) == (900, False)


@pytest.mark.parametrize("server", ["constant", "uniform", "turns slow"])
def test_a_server_that_needs_more_connections_than_there_is_room_for(server):
    assert simulate(1_000, KEEPING_UP[server], ceiling=500, duration_s=10).limit.needs_more_room
