"""All that one replica holds. The same records in the same order give every replica the same posts and relations."""

from collections import OrderedDict
from collections.abc import Iterator
from itertools import chain
from time import monotonic

from fanbench.core.units import format_size
from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.ports import END_OF_TIME, Align, FanOut, FanOutByGroup, UserId
from fanbench_impls.feed.stores.memory_log import parts
from fanbench_impls.feed.stores.memory_log.columns import Users
from fanbench_impls.feed.stores.memory_log.followers import LocalFollowers
from fanbench_impls.feed.stores.memory_log.inboxes import LocalInboxes
from fanbench_impls.feed.stores.memory_log.jobs import LocalJobs
from fanbench_impls.feed.stores.memory_log.posts import PostTable
from fanbench_impls.feed.stores.memory_log.records import Change, Delete, Publish, Record
from fanbench_impls.feed.stores.memory_log.relations import RelationTable
from fanbench_impls.serving.errors import StoreUnavailable


class LocalPages:
    """Each replica caches the pages that it has served."""

    def __init__(self) -> None:
        self.pages: OrderedDict[UserId, tuple[bytes, float]] = OrderedDict()
        self.size_bytes = 0

    async def get(self, reader: UserId) -> bytes | None:
        return self.pages[reader][0] if reader in self.pages else None

    async def put(self, reader: UserId, page: bytes, reclaim_after_ms: int) -> None:
        self.forget(reader)
        now = monotonic()
        while self.pages and self.pages[oldest := next(iter(self.pages))][1] < now:
            self.forget(oldest)
        self.pages[reader] = page, now + reclaim_after_ms / 1000
        self.size_bytes += len(page)

    async def drop(self, reader: UserId) -> None:
        self.forget(reader)

    def forget(self, reader: UserId) -> None:
        self.size_bytes -= len(self.pages.pop(reader, (b"", 0))[0])

    def clear(self) -> None:
        self.pages.clear()
        self.size_bytes = 0


class State:
    def __init__(self, settings: Settings) -> None:
        self._inbox_size, self._most_graph_bytes = settings.inbox_size, settings.graph_memory_bytes
        self.users = Users()
        self.jobs = LocalJobs(settings.job_lease_s)
        self.posts = PostTable(self.users)
        self.relations = RelationTable(self.users)
        self.followers = LocalFollowers(self.users, self.jobs)
        self.inboxes = LocalInboxes(self.users, self.posts, settings, self.check_graph_room)
        self.pages = LocalPages()
        self.is_listed = self.users.column("b")
        self.versions: dict[UserId, int] = {}
        """For each celebrity, the count of records at the last post or at the last load."""
        self._records = 0

    def clear(self, dense: int = 1) -> None:
        self.users.clear(dense)
        for each in (self.jobs, self.posts, self.relations, self.followers.table, self.inboxes, self.pages):
            each.clear()
        self.versions.clear()
        # Versions must go on rising, because the lists that they guard outlive a load.
        self._records += 1

    def size_bytes(self) -> int:
        tables = (self.users, self.relations, self.followers.table, self.inboxes)
        return sum(each.size_bytes() for each in tables) + self.posts.size_bytes + self.pages.size_bytes

    def check_graph_room(self) -> None:
        """Followers and inboxes need no bound of their own, since they grow only with what is counted here."""
        if self.users.others_bytes() + self.relations.size_bytes() >= self._most_graph_bytes:
            most = format_size(self._most_graph_bytes)
            raise StoreUnavailable(f"its users and their follows fill the {most} that graph_memory allows")

    def apply(self, record: Record, operation: str, is_own: bool) -> bool:
        """Says whether the record changed anything."""
        self._records += 1
        if type(record) is Publish:
            return self._publish(record, operation)
        if type(record) is Change:
            return self._change(record, operation, is_own)
        if type(record) is Delete:
            return self.posts.delete(record.entry)
        self.pages.clear()
        return True

    def _publish(self, record: Publish, operation: str) -> bool:
        _, author = record.entry
        if record.entry in self.posts.numbers:
            return False
        self.posts.add(record.entry, record.body)
        if record.listed or author in self.versions:
            self._list(author)
        if (job := record.job) is not None:
            self.jobs.put(job, operation, self.followers.total(author) if type(job) in (FanOut, FanOutByGroup) else 1)
        return True

    def _list(self, author: UserId) -> None:
        slot = self.users.claim(author)
        self.is_listed.cells[slot], self.versions[author] = True, self._records

    def _change(self, record: Change, operation: str, is_own: bool) -> bool:
        if not self.relations.change(record.reader, record.author, record.relation, record.on):
            return False
        self.pages.forget(record.reader)
        if (job := record.job) is not None:
            self.jobs.put(job, operation)
        if isinstance(job, Align) and job.reader != record.reader and not record.on and not is_own:
            # A follow is no longer pulled. The replica that decided so has filled only its own inbox beforehand.
            numbers = self.posts.by(job.author, END_OF_TIME, self._inbox_size + 1, 0)
            self.inboxes.write([job.reader], [self.posts.entries[number] for number in numbers], 0)
        return True

    def saved(self) -> Iterator[parts.Part | parts.Rows]:
        """The parts may be taken while records are applied. All but the inboxes are as they were at this call.

        An inbox can only have got further since, and the jobs that a replay repeats are safe to do twice.
        """
        return chain(
            [parts.Start(self.users.dense)],
            map(parts.OtherUsers, parts.slices(self.users.others[:])),
            self.posts.saved(),
            map(parts.Listed, parts.slices(list(self.versions))),
            self.relations.saved(),
            self.followers.table.saved(parts.FollowerRows),
            self.inboxes.saved(len(self.users), len(self.posts.entries)),
            self.jobs.saved(),
        )

    def load(self, part: parts.Part) -> None:
        match part:
            case parts.Start(dense):
                self.clear(dense)
            case parts.OtherUsers(users):
                for user in users:
                    self.users.claim(user)
            case parts.SavedPosts():
                self.posts.load(part)
            case parts.Listed(authors):
                for author in authors:
                    self._list(author)
            case parts.SourceRows() | parts.SameSources() | parts.Hidden():
                self.relations.load(part)
            case parts.FollowerRows():
                self.followers.table.load(part)
            case parts.SavedInboxes():
                self.inboxes.load(part)
            case parts.SameInboxes():
                self.inboxes.load_same(part)
            case parts.SavedJobs():
                self.jobs.load(part)
