"""Post-to-visible delay, from what the probes saw."""

from collections.abc import Sequence

from fanbench.analysis.percentiles import histogram_of
from fanbench.model.history import Sighting
from fanbench.model.summary import Freshness

_CURVE = [1.0, *map(float, range(5, 100, 5)), 99.0, 100.0]


def freshness_of(sightings: Sequence[Sighting]) -> Freshness:
    delay = histogram_of([sighting.seen_ns for sighting in sightings])
    return Freshness(
        delay_ms=delay.percentiles(),
        earliest_ms=histogram_of([sighting.missed_ns for sighting in sightings]).percentiles(),
        posts=len({sighting.row for sighting in sightings}),
        samples=len(sightings),
        never_seen=sum(not sighting.seen for sighting in sightings),
        resolution_ms=histogram_of([s.seen_ns - s.missed_ns for s in sightings if s.seen]).percentiles(),
        curve_ms=delay.curve(_CURVE),
    )


def by_kind(sightings: Sequence[Sighting]) -> dict[str, list[Sighting]]:
    kinds: dict[str, list[Sighting]] = {}
    for sighting in sightings:
        kinds.setdefault(sighting.kind, []).append(sighting)
    return dict(sorted(kinds.items(), reverse=True))
