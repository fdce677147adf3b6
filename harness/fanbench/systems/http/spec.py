"""The `[dataset]` table of an HTTP workload, which names a recording to replay."""

from typing import Annotated

from msgspec import Meta, Struct, field

from fanbench.core.units import Duration, Rate
from fanbench.inputs.tables import FileName


class RecordingSpec(Struct, frozen=True, kw_only=True):
    recording: FileName | None = None
    """An access log or a HAR file."""
    hosts: list[str] = []
    """Whose requests are replayed. By default it is the first page's host in a HAR file, and every host in a log."""
    speed: Annotated[float, Meta(gt=0, le=1e9)] = 1.0
    rate: Rate | None = None
    """Requests a second, evenly paced in the recorded order, in place of the recorded timing."""
    max_gap_s: Duration | None = field(name="max_gap", default=None)
    """Longer pauses in the recording are cut to this, before `speed` applies."""
    headers: dict[str, str] = {}
    """These are added to every request, in place of a recorded header of the same name."""


class Settings(Struct, frozen=True):
    """A service of the user's own has none."""
