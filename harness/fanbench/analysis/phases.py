"""Adds up where the time of the answered requests went."""

import numpy as np
from numpy.typing import NDArray

from fanbench.analysis.percentiles import Histogram
from fanbench.core.phases import PHASES, Phase


class PhaseTally:
    def __init__(self) -> None:
        self._times = {name: Histogram() for name in PHASES}

    def add(
        self,
        latency_ns: NDArray[np.int64],
        service_ns: NDArray[np.int64],
        connect_ns: NDArray[np.int64],
        tls_ns: NDArray[np.int64],
        body_ns: NDArray[np.int64],
    ) -> None:
        self._times["waiting"].add(latency_ns - service_ns - connect_ns - tls_ns)
        self._times["first_byte"].add(service_ns - body_ns)
        for name, times_ns in (("connect", connect_ns), ("tls", tls_ns), ("body", body_ns)):
            self._times[name].add(times_ns[times_ns > 0])

    def summary(self) -> dict[str, Phase]:
        if not (answered := self._times["first_byte"].samples):
            return {}
        return {
            name: Phase(
                requests=times.samples,
                p50_ms=times.at_ms(50),
                p99_ms=times.at_ms(99),
                mean_ms=round((times.mean_ms() or 0) * times.samples / answered, 6),
            )
            for name, times in self._times.items()
        }
