"""Chooses the hosts of a recording whose requests are replayed, and counts them all."""

from collections import Counter
from collections.abc import Mapping, Sequence

from fanbench.core.errors import InputError
from fanbench.systems.http.recordings.recorded import OTHER_HOSTS, Recorded, host_name

ANOTHER_HOST = "sent to another host"

_MAX_HOSTS = 1000


class Hosts:
    """Without names, it takes the first page's host, or every host if the recording has no page."""

    def __init__(self, names: Sequence[str]) -> None:
        self._wanted = {host_name(name.strip()) for name in names}
        if self._wanted & {"", OTHER_HOSTS}:
            raise InputError("--host (dataset.hosts) takes a name such as shop.test or localhost:3000, not a URL")
        self.were_named = bool(names)
        self._found: set[str] = set()
        self.replayed: dict[str, int] = {}
        self.left_out: dict[str, int] = {}

    def admits(self, record: Recorded) -> bool:
        if not record.host and not self._wanted:
            return True
        name = host_name(record.host)
        if self._wanted:
            # A name without a port stands for all of its ports.
            matches = self._wanted & {name, name.rpartition(":")[0]}
            self._found |= matches
            is_chosen = bool(matches)
        else:
            is_chosen = not record.third_party
        if name:
            counts = self.replayed if is_chosen else self.left_out
            if name not in counts and len(counts) >= _MAX_HOSTS:
                name = OTHER_HOSTS
            counts[name] = counts.get(name, 0) + 1
        return is_chosen

    @property
    def counts(self) -> dict[str, int]:
        return dict((Counter(self.replayed) + Counter(self.left_out)).most_common())

    def problem(self) -> str:
        """Says why the choice does not fit the recording that was read, if it does not."""
        if missing := ", ".join(sorted(self._wanted - self._found)):
            if not self.counts:
                return "it has no request that names its host, so leave out --host (dataset.hosts)"
            return f"it has no request to replay for {missing}; its hosts are {counted(self.counts)}"
        if self.left_out and not self.replayed:
            return f"it has no request to replay for its first page's host; give --host for {counted(self.left_out)}"
        return ""


def counted(counts: Mapping[str, int], most: int = 10) -> str:
    shown = ", ".join(f"{name} ({count:,})" for name, count in Counter(counts).most_common(most))
    return f"{shown} and {len(counts) - most:,} more" if len(counts) > most else shown
