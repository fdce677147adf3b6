"""Opens the generator's connections at a measured pace, within the limit that `saturation` decides."""

from time import monotonic_ns

from fanbench.core.history import NoStatus
from fanbench.core.units import NS_PER_MS, NS_PER_S
from fanbench.generator.config import GeneratorConfig
from fanbench.generator.pool import Pool
from fanbench.generator.saturation import PoolLimit, Totals
from fanbench.generator.shortages import SHORTAGE_STATUSES

CHECK_NS = 5 * NS_PER_MS
"""How often `update_limit` and `grow` are to be called."""
# Connecting costs ten requests' time, so a brief stall must not open many connections at once.
_CONNECTS_PER_CHECK = 16
# A queue that has lasted this long is more than a brief stall.
_LASTING_QUEUE_NS, _CONNECTS_PER_CHECK_FOR_LASTING_QUEUE = 100 * NS_PER_MS, 96
_CONNECTS_AHEAD_PER_CHECK = 4


class PoolGrowth:
    def __init__(self, pool: Pool, config: GeneratorConfig, errno_beyond_room: int) -> None:
        self._pool, self._least_connections = pool, config.least_connections
        self._errno_beyond_room = errno_beyond_room
        per_s, timeout_ns = config.trace.requests_per_s / config.shares, round(config.timeout_s * NS_PER_S)
        self._limit = None if config.connections else PoolLimit(pool.most, per_s, timeout_ns, monotonic_ns())
        self._replies = self._total_service_ns = self._queue_empty_ns = 0
        self.service_times_ns: list[int] = []
        """The caller adds each reply's."""
        self.timeouts = 0

    def update_limit(self, now: int, waiting: int) -> NoStatus | None:
        """Returns what this machine has run out of, if the requests that wait must be dropped for that."""
        pool, limit = self._pool, self._limit
        self._replies += len(self.service_times_ns)
        self._total_service_ns += sum(self.service_times_ns)
        self.service_times_ns.clear()
        if limit is None:
            return None
        # Those that wait are about to take the connections whose replies have just been read.
        taken = min(waiting, len(pool.idle))
        in_flight, waiting = len(pool.open) - len(pool.idle) + taken, waiting - taken
        limit.update(Totals(now, self._replies, self._total_service_ns, self.timeouts, in_flight, waiting))
        pool.most = limit.most
        if not limit.needs_more_room:
            return None
        pool.shortages.add(self._errno_beyond_room)
        return SHORTAGE_STATUSES[self._errno_beyond_room] if in_flight >= pool.most else None

    def grow(self, now: int, waiting: int, due_soon: int, is_busy: bool) -> None:
        pool, limit = self._pool, self._limit
        if waiting:
            lasting = now - self._queue_empty_ns > _LASTING_QUEUE_NS and not is_busy
            if limit is None:
                most_new = _CONNECTS_PER_CHECK
            elif lasting and not limit.replies_have_slowed:
                most_new = _CONNECTS_PER_CHECK_FOR_LASTING_QUEUE
            else:
                # At a fast server that is falling behind, connecting would take the time that both sides need.
                most_new = max(1, _CONNECTS_PER_CHECK - round(limit.queued_replies_per_ns * CHECK_NS / 2))
            pool.grow(waiting, most_new)
            return
        self._queue_empty_ns = now
        if (lacking := self._least_connections - len(pool.open)) > 0:
            # Only for requests that are about to be due, so that none is left silent.
            pool.grow(min(lacking, due_soon), _CONNECTS_AHEAD_PER_CHECK)
