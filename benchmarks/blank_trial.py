"""A trial with no figures, which the simulations fill in."""

from fanbench.core.summary import Percentiles, Requests, Trial

_RATES = dict.fromkeys(("duration_s", "offered_per_s", "sent_per_s", "goodput_per_s"), 0)
_TIMES = dict.fromkeys(("latency_ms", "service_ms", "lag_ms"), Percentiles())
BLANK_TRIAL = Trial(
    contender="", impl="", store="", trace_sha256="", requests=Requests(1_000, 1_000), **_RATES, **_TIMES
)
