"""A differential flame graph, as boxes that the page places with CSS."""

from collections.abc import Sequence
from dataclasses import dataclass

from fanbench.analysis.profile_wording import short_time
from fanbench.core.profile import FlameFrame, ProfileDiff

_UNCHANGED, _GREW, _SHRANK = (230, 233, 238), (240, 112, 100), (110, 165, 230)
# A function that changed by this share of its time has the full colour, if that is also this share of all time.
_FULL_CHANGE, _FULL_SHARE = 0.4, 0.02


@dataclass(frozen=True)
class Box:
    name: str
    details: str
    depth: int
    left: float
    width: float
    """This and `left` are percentages of the graph's width."""
    colour: str
    is_named: bool


def flame_boxes(profile: ProfileDiff) -> list[Box]:
    if not profile.flame or not (total_ms := profile.flame[0].new_ms):
        return []
    named = {(each.name, f"{each.file}:{each.line}") for each in profile.functions}
    boxes, next_left = [], {0: 0.0}
    for frame in profile.flame:
        left, width = next_left[frame.depth], 100 * frame.new_ms / total_ms
        next_left[frame.depth], next_left[frame.depth + 1] = left + width, left
        colour, is_named = _colour(frame, total_ms), (frame.name, frame.place) in named
        boxes.append(Box(frame.name, _details(frame), frame.depth, round(left, 3), round(width, 3), colour, is_named))
    return boxes


def _details(frame: FlameFrame) -> str:
    name = f"{frame.name} ({frame.place})" if frame.place else frame.name
    return f"{name}: base {short_time(frame.base_ms)}, new {short_time(frame.new_ms)}"


def _colour(frame: FlameFrame, total_ms: float) -> str:
    change_ms = frame.new_ms - frame.base_ms
    full_ms = max(_FULL_CHANGE * max(frame.new_ms, frame.base_ms), _FULL_SHARE * total_ms)
    return _blend(_GREW if change_ms > 0 else _SHRANK, min(1, abs(change_ms) / full_ms))


def _blend(colour: Sequence[int], strength: float) -> str:
    parts = (round(plain + (full - plain) * strength) for plain, full in zip(_UNCHANGED, colour, strict=True))
    return f"#{bytes(parts).hex()}"
