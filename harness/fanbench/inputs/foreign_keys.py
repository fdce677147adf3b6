"""Refuses keys that other load testers have, and says what to write instead."""

import re
from collections.abc import Mapping
from typing import Any

from fanbench.core.errors import InputError
from fanbench.core.summary import LIMIT_PERCENTILES

_CLOSED_LOOP_KEYS = ("vus", "maxVUs", "preAllocatedVUs", "concurrency")
_ERROR_RATE = re.compile(r"error|fail|checks", re.IGNORECASE)


def refuse_foreign_keys(workload: Mapping[str, Any]) -> None:
    """The workload's limits must have been flattened."""
    load, limits = (table if isinstance(table := workload.get(key), dict) else {} for key in ("load", "limits"))
    for key in _CLOSED_LOOP_KEYS:
        if key in load:
            raise InputError(
                f"there is no load.{key}: the load is an open loop, with no virtual users. "
                "Give load.rate, the requests or journeys that arrive each second"
            )
    for name, limit in limits.items():
        last = name.rpartition(".")[2]
        if last not in LIMIT_PERCENTILES and (_ERROR_RATE.search(last) or str(limit).endswith("%")):
            raise InputError(
                "there is no separate limit on errors: a request that is not ok counts as infinitely slow, "
                'so a p99 limit such as limits.latency.p99 = "500ms" allows 1% of errors, p95 5% and max none'
            )
