"""Says how a recording was read."""

from fanbench.core.summary import Note
from fanbench.core.units import format_duration
from fanbench.systems.http.hosts import counted
from fanbench.systems.http.replay import Replay

_TOP_ROUTES = 10


def in_one_line(replay: Replay) -> str:
    parts = [f"{_size(replay)} ({replay.format})"]
    if replay.hosts.replayed:
        parts[0] += f" to {counted(replay.hosts.replayed, 3)}"
    parts.append(counted(replay.methods))
    if replay.skipped:
        parts.append(f"skipped {sum(replay.skipped.values()):,}: {counted(replay.skipped, 3)}")
    if replay.hosts.left_out:
        parts.append(f"hosts left out: {counted(replay.hosts.left_out, 3)}")
    return "; ".join(parts)


def in_full(replay: Replay) -> list[str]:
    routes, hosts = list(replay.route_counts.items()), replay.hosts.replayed
    width = len(f"{routes[0][1]:,}")
    return [
        f"{replay.format}: {_size(replay)}",
        f"Replaying it would take {format_duration(replay.duration_s)}",
        f"Hosts: {counted(hosts) if hosts else 'not recorded'}",
        f"Methods: {counted(replay.methods)}",
        *(note.text for note in notes_on(replay)),
        "Top routes:" if len(routes) > _TOP_ROUTES else "Routes:",
        *(f"  {count:>{width},}  {name}" for name, count in routes[:_TOP_ROUTES]),
        *[f"  and {len(routes) - _TOP_ROUTES} more, which --json lists"] * (len(routes) > _TOP_ROUTES),
    ]


def notes_on(replay: Replay) -> list[Note]:
    notes = [
        Note(f"Skipped {count:,}: {reason} (the first is number {replay.first_skipped[reason]:,} in the file).")
        for reason, count in replay.skipped.items()
    ]
    hosts = replay.hosts
    if hosts.left_out:
        notes.append(Note(f"Hosts left out: {counted(hosts.left_out, 30)}. Name each host to replay with --host."))
    elif len(hosts.replayed) > 1 and not hosts.were_named:
        text = f"The requests of {len(hosts.replayed):,} hosts all go to the one target. Choose among them with --host."
        notes.append(Note(text, "warning"))
    return notes


def _size(replay: Replay) -> str:
    return f"{replay.requests:,} request{'s' * (replay.requests != 1)} over {format_duration(replay.span_s)}"
