"""The probes that the features add: of stories, of the search index, and of notifications."""

from fanbench.core.trace import Probe
from fanbench.core.units import NS_PER_S
from fanbench.generator.encoding import uncounted
from fanbench.systems.feed.probing import ORDINARY, ProbePlan
from fanbench.systems.feed.requests import without_body
from fanbench.systems.feed.texts import TRACED
from fanbench.systems.social.api.settings import Settings
from fanbench.systems.social.dataset import Dataset

KINDS = STORY, SEARCH, NOTIFICATION, BROADCAST = "story", "search", "notification", "broadcast"

_STORIES_PER_S, _MOST_STORIES = 4, 400


def _polls(target: str, readers: list[int]) -> list[bytes]:
    return [uncounted(without_body(f"GET {target}".encode(), reader)) for reader in readers]


class FeatureProbes:
    def __init__(self, dataset: Dataset, settings: Settings, probe_plan: ProbePlan, duration_s: float) -> None:
        self._dataset, self._settings, self._probe_plan = dataset, settings, probe_plan
        self._gap_ns = round(max(1 / _STORIES_PER_S, duration_s / _MOST_STORIES) * NS_PER_S)
        self._next_ns = 0
        self._in_trays = {*dataset.engagement.story_authors.tolist(), *dataset.feed.celebrities}
        self.probes: list[Probe] = []

    def follow_post(self, probe: Probe, author: int) -> None:
        """Probes a post in notifications and search too, if it is probed in feeds."""
        readers, is_ordinary = self._probe_plan.readers_of[author], probe.kind == ORDINARY
        if self._settings.has("notifications"):
            kind, polls = NOTIFICATION if is_ordinary else BROADCAST, _polls("/v1/notifications?limit=100", readers)
            self.probes.append(Probe(probe.row, probe.due_ns, kind, probe.needle, polls))
        if self._settings.has("search") and is_ordinary and author not in self._dataset.private:
            polls = _polls(f"/v1/search?q={TRACED}{probe.row}", readers[:1])
            self.probes.append(Probe(probe.row, probe.due_ns, SEARCH, probe.needle, polls))

    def offer_story(self, row: int, due_ns: int, author: int) -> None:
        """A tray names authors, so only an author's first story can be told from outside."""
        if due_ns >= self._next_ns and author not in self._in_trays:
            self._next_ns = (due_ns // self._gap_ns + 1) * self._gap_ns
            polls = _polls("/v1/stories/tray?limit=1000", self._probe_plan.readers_for(author, ORDINARY))
            self.probes.append(Probe(row, due_ns, STORY, b'"author_id":%d,' % author, polls))
        self._in_trays.add(author)
