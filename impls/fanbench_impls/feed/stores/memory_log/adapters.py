"""The ports that read a replica's state, and write through its log."""

from collections.abc import Sequence

from fanbench.core.units import format_size
from fanbench_impls.clients.redis import RedisClient
from fanbench_impls.clients.redis_namespace import RedisMetadata
from fanbench_impls.feed.ports import Entry, Job, Page, PostId, Relation, UserId
from fanbench_impls.feed.stores.memory_log.records import Change, Delete, Publish
from fanbench_impls.feed.stores.memory_log.replica import Replica
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.work import count


def too_many_posts(most_bytes: int) -> str:
    return f"its posts fill the {format_size(most_bytes)} that post_memory allows"


class LoggedPosts:
    """This is also the store's `Cache`, which lacks nothing and is never behind."""

    def __init__(self, replica: Replica, most_bytes: int) -> None:
        self._replica, self._most_bytes = replica, most_bytes
        self._posts, self._users = replica.state.posts, replica.state.users
        self._hidden = replica.state.relations.hidden

    async def publish(self, entry: Entry, body: bytes, job: Job | None, listed: bool) -> None:
        if self._posts.size_bytes >= self._most_bytes:
            raise StoreUnavailable(too_many_posts(self._most_bytes))
        await self._replica.write(Publish(entry, body, job, listed))

    async def delete(self, entry: Entry) -> bool:
        return self._posts.is_by(entry) and await self._replica.write(Delete(entry))

    async def exists(self, post_id: PostId) -> bool:
        return self._posts.exists(post_id)

    async def bodies(self, entries: Sequence[Entry]) -> list[bytes | None]:
        return self._posts.bodies_of(entries)

    async def latest(self, authors: Sequence[UserId]) -> list[Entry]:
        return [self._posts.entries[number] for number in map(self._posts.latest, authors) if number]

    async def by(self, authors: Sequence[UserId], page: Page, after: PostId = 0) -> list[Entry]:
        entries, by = self._posts.entries, self._posts.by
        return [entries[number] for author in authors for number in reversed(by(author, *page, after))]

    def hold_timelines(self) -> None:
        """It always holds them."""

    def catch_up(self) -> None:
        """The request was admitted only when the replica was current."""

    def may_hide(self, reader: UserId) -> bool:
        return reader in self._hidden

    async def newest(self, sources: Sequence[UserId], page: Page, floor: PostId) -> tuple[list[Entry], list[UserId]]:
        numbers, looked_at = self._posts.merged(self._users.find_all(sources), page, floor)
        count("entries_read", looked_at)
        return self._posts.entries_of(numbers), []


class LoggedRelations:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._relations, self._users = replica.state.relations, replica.state.users

    async def change(self, reader: UserId, author: UserId, relation: Relation, on: bool, job: Job | None) -> None:
        # A negative reader marks a follow that exists already as pulled, and a read must not fail for that.
        if on and reader > 0:
            self._replica.state.check_graph_room()
        await self._replica.write(Change(reader, author, relation.value, on, job))

    async def follows(self, reader: UserId, author: UserId) -> bool:
        return bool(self._relations.between(reader, author) & Relation.FOLLOW)

    async def sources(self, reader: UserId) -> Sequence[UserId]:
        return self._users.ids_of(self._relations.sources(reader))

    async def are_sources(self, reader: UserId, authors: Sequence[UserId]) -> Sequence[int]:
        return self._relations.are_sources(reader, authors)


class LocalCelebrities:
    def __init__(self, replica: Replica) -> None:
        self._state = replica.state

    async def includes(self, author: UserId) -> bool:
        return author in self._state.versions

    async def among_sources(self, reader: UserId) -> list[tuple[UserId, int]]:
        state = self._state
        versions, sources = state.versions, state.relations.sources(reader)
        listed = state.users.ids_of(sources.compress(state.is_listed.vector.take(sources)))
        return [(author, versions[author]) for author in listed]


class ReplicatedJobs:
    """Every replica does every job, and the backlog is that of the one that is furthest behind."""

    def __init__(self, replica: Replica) -> None:
        self._replica, self._jobs = replica, replica.state.jobs
        self.take, self.progress, self.finish = self._jobs.take, self._jobs.progress, self._jobs.finish

    async def backlog(self) -> int:
        await self._replica.barrier()
        self._replica.send_counts()
        return max(self._jobs.deliveries, self._replica.peers_backlog)


class ReplicaMetadata(RedisMetadata):
    def __init__(self, redis: RedisClient, prefix: bytes, replica: Replica) -> None:
        super().__init__(redis, prefix)
        self._replica = replica

    async def ping(self) -> None:
        await self._replica.catch_up()
