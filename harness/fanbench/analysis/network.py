"""Judges the relays that add `store.rtt`, and words what was measured through them."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from fanbench.core.network import Network
from fanbench.core.summary import Trial
from fanbench.core.units import format_number
from fanbench.core.workload import Audit

_RELAY = "the relay that delays"
_MOST_BUSY = 0.85
_TOLERATED_SHARE = 0.2
# Waking a process twice can take this long on an idle machine.
_TOLERATED_MS = 0.1


def audit_relays(network: Network | None, audit: Audit, latency_p99_ms: float | None) -> Iterator[str]:
    """Yields the reasons why the delay was not the one asked for. The tail is judged as the generator's lag is."""
    if network is None:
        return
    if network.relays and not any(relay.connections for relay in network.relays):
        yield "the services made no connection through the relay, so store.rtt had no effect"
    for relay in network.relays:
        name = f"{_RELAY} {relay.server}"
        if relay.busiest_share > _MOST_BUSY:
            yield f"{name} could not keep up: it took {relay.busiest_share:.0%} of a core; lower the rate"
        elif 2 * relay.late_p50_ms > max(_TOLERATED_SHARE * network.rtt_ms, _TOLERATED_MS):
            yield f"{name} was late: it made the median round trip {format_number(2 * relay.late_p50_ms)} ms too long"
        elif relay.late_p99_ms > max(audit.lag_s * 1000, audit.lag_share * (latency_p99_ms or 0)):
            yield (
                f"{name} was late: its lag p99 is {format_number(relay.late_p99_ms)} ms, over both "
                f"{audit.lag_s * 1000:g} ms and {audit.lag_share:.0%} of latency p99"
            )


def relay_fell_behind(trial: Trial) -> bool:
    """The services' work then waited for the relay, so even a backlog that did not drain is not their doing."""
    return any(reason.startswith(_RELAY) for reason in trial.reasons)


def measured_round_trip_ms(trials: Sequence[Trial]) -> float | None:
    measured = [each.network.measured_ms for each in trials if each.network and each.network.measured_ms]
    return statistics.median(measured) if measured else None


def network_facts(trials: Sequence[Trial]) -> dict[str, str]:
    by_rtt: dict[float, list[Trial]] = defaultdict(list)
    busiest = 0.0
    for trial in trials:
        if trial.network and trial.network.measured_ms:
            by_rtt[trial.network.rtt_ms].append(trial)
            busiest = max([busiest, *(relay.busiest_share for relay in trial.network.relays)])
    if not by_rtt:
        return {}
    measured = ", ".join(
        f"{format_number(measured_round_trip_ms(by_rtt[rtt_ms]) or 0)} ms at store.rtt = {format_number(rtt_ms)} ms"
        for rtt_ms in sorted(by_rtt)
    )
    cost = f"A relay took up to {busiest:.0%} of a core, which is charged to no contender"
    return {"Store round trip": f"Measured as {measured}. {cost}"}
