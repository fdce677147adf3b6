"""The feed's trace, with the features' operations among its own."""

from collections.abc import Iterator
from functools import partial
from types import MappingProxyType

import numpy as np

from fanbench.core.trace import UPLOAD_URL, Schedule
from fanbench.core.workload import Workload
from fanbench.generator.arrivals import Stream
from fanbench.generator.pacing import surge_arrivals
from fanbench.systems.feed import traffic as feed
from fanbench.systems.feed.api.seed import Index
from fanbench.systems.feed.requests import encode_rows
from fanbench.systems.feed.spec import Operation as FeedOperation
from fanbench.systems.feed.traffic import Rows, new_rows
from fanbench.systems.repeats import traffic_random
from fanbench.systems.social import requests
from fanbench.systems.social.api.settings import Settings
from fanbench.systems.social.dataset import Dataset
from fanbench.systems.social.probing import FeatureProbes
from fanbench.systems.social.spec import LIKE_STORM, READS, Operation
from fanbench.systems.social.texts import TAGS_OF_A_TOPIC, TOPICS

SAMPLED_OF_EACH_READ = 300

_BY_PREFERENCE = [Operation.like, Operation.comment, Operation.share, Operation.save, Operation.read_post]
_BY_AUTHORS = [Operation.post_story, Operation.request_upload, Operation.upload]


class Traffic(feed.Traffic):
    """Reactions and views go to the history's posts and stories, whose ids are known beforehand."""

    operations = (*FeedOperation, *Operation)
    sources = MappingProxyType(
        {
            **feed.Traffic.sources,
            Operation.ranked_more: (Operation.read_ranked, "next_cursor"),
            Operation.upload: (Operation.request_upload, UPLOAD_URL),
        }
    )

    def __init__(self, workload: Workload, dataset: Dataset, settings: Settings, repeat: int = 0) -> None:
        super().__init__(workload, dataset.feed, repeat)
        load, seed = workload.load, dataset.feed.seed
        self._social, self._chance = dataset, traffic_random(workload.seed, 6, repeat)
        self._feature_probes = FeatureProbes(dataset, settings, self.probe_plan, load.duration_s)
        if load.per_second.get(Operation.upload.name):
            self.bound_fields = (*self.bound_fields, UPLOAD_URL)
        self._followers = Index.of(seed.followees, seed.followers, seed.id_limit)
        self._storm_users, self._storm_likes = self._chance.permutation(dataset.feed.users), 0
        self._storms: list[tuple[Stream, Operation]] = []
        for event in (event for event in workload.events if event.kind == LIKE_STORM):
            for operation, surge in ((Operation.like, event.write_surge), (Operation.read_post, event.read_surge)):
                if surge is not None and surge.lasting_s:
                    stream = surge_arrivals(load, operation.name, event.at_s, surge, self._chance.spawn(1)[0])
                    self._storms.append((stream, operation))
        self._kept_share = np.zeros(len(self.operations))
        self._kept_share[Operation.post_story] = 1
        for read in READS:
            expected = load.per_second.get(read.name, 0) * (load.duration_s + load.warmup_s)
            self._kept_share[read] = SAMPLED_OF_EACH_READ / max(1, expected)

    def schedules(self) -> Iterator[Schedule]:
        yield from super().schedules()
        self.probe_plan.probes += self._feature_probes.probes
        self.probe_plan.probes.sort(key=lambda probe: probe.due_ns)

    def _window(self, start_ns: int, end_ns: int) -> Rows:
        steady = super()._window(start_ns, end_ns)
        rows = np.concatenate([steady, *(self._storm(*storm, end_ns) for storm in self._storms)])
        rows = rows[np.argsort(rows["due_ns"], kind="stable")]
        own = rows["operation"] >= Operation.like
        rows["keep"][own] = self._chance.random(own.sum()) < self._kept_share[rows["operation"][own]]
        return rows

    def _storm(self, stream: Stream, operation: Operation, end_ns: int) -> Rows:
        rows = new_rows(stream.before(end_ns), operation)
        rows["subject"], rows["actor"] = self._social.hot_post, self._readers.draw(len(rows), self._chance)
        if operation is Operation.like:
            # Each like is somebody else's. When the users run out, new ones sign up.
            numbers, users = self._storm_likes + np.arange(len(rows)), self._storm_users
            new_users = self._dataset.seed.id_limit + numbers
            rows["actor"] = np.where(numbers < len(users), users[numbers % len(users)], new_users)
            self._storm_likes += len(rows)
        return rows

    def _choose_users(self, rows: Rows) -> Rows:
        rows, random, dataset = super()._choose_users(rows), self._chance, self._social

        def those(*operations: Operation) -> np.ndarray:
            return np.flatnonzero(np.isin(rows["operation"], operations))

        at = those(*_BY_PREFERENCE, Operation.unlike)
        rows["actor"][at], rows["subject"][at] = dataset.preferences.liked(len(at), random)
        at = those(Operation.unlike)
        if len(dataset.likes):
            undone = random.choice(dataset.likes, len(at))
            rows["actor"][at], rows["subject"][at] = undone["user"], undone["post"]
        at = those(*_BY_AUTHORS)
        rows["actor"][at] = self._authors.draw(len(at), random)
        at = those(Operation.read_profile)
        rows["subject"][at] = random.choice(dataset.feed.seed.followees, len(at))
        at = those(Operation.read_hashtag)
        rows["subject"][at] = random.integers(TOPICS * TAGS_OF_A_TOPIC, size=len(at))
        at = those(Operation.view_story)
        rows["subject"][at] = random.integers(len(dataset.engagement.story_ids), size=len(at))
        authors, starts = dataset.engagement.story_authors[rows["subject"][at]], self._followers.starts
        followed = starts[authors] < starts[authors + 1]
        places = random.integers(starts[authors[followed]], starts[authors[followed] + 1])
        rows["actor"][at[followed]] = self._followers.values[places]
        return rows

    def _refer_back(self, window: Rows, earlier: Rows, first_earlier_row: int) -> None:
        """Whoever has uploaded something then posts it."""
        super()._refer_back(window, earlier, first_earlier_row)
        posts = np.flatnonzero((window["operation"] == FeedOperation.publish) & ~window["is_event"])
        uploads = earlier[earlier["operation"] == Operation.upload][: len(posts)]
        posts = posts[len(posts) - len(uploads) :]
        window["actor"][posts], window["subject"][posts] = uploads["actor"], uploads["subject"] + 1

    def _encode(self, rows: Rows, first_row: int) -> Schedule:
        probes_before = len(self.probe_plan.probes)
        schedule = super()._encode(rows, first_row)
        for probe in self.probe_plan.probes[probes_before:]:
            self._feature_probes.follow_post(probe, int(rows["actor"][probe.row - first_row]))
        for at in np.flatnonzero(rows["operation"] == Operation.post_story).tolist():
            self._feature_probes.offer_story(first_row + at, int(rows["due_ns"][at]), int(rows["actor"][at]))
        return schedule

    def _requests(self, rows: Rows, first_row: int) -> list[bytes]:
        encoder = partial(requests.encode, self._social)
        return encode_rows(first_row, rows["due_ns"], rows["operation"], rows["actor"], rows["subject"], encoder)
