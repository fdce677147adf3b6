import asyncio

import pytest

from fanbench_impls.serving import worker


def test_a_worker_is_held_to_its_cap_and_pays_nothing_for_skipped_inboxes(monkeypatch):
    now = [1_000.0]

    async def sleep(seconds):
        now[0] += seconds

    async def deliver(skipped):
        pace, started = worker.Pace(1_000), now[0]
        for _ in range(100):
            await pace.spend(100)
            pace.refund(skipped)
        return now[0] - started

    monkeypatch.setattr(worker, "time", type("Clock", (), {"monotonic": staticmethod(lambda: now[0])}))
    monkeypatch.setattr(worker, "asyncio", type("Loop", (), {"sleep": staticmethod(sleep)}))
    assert [asyncio.run(deliver(skipped)) for skipped in (0, 60)] == pytest.approx([10, 4], abs=0.1)
