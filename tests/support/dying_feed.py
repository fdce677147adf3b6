"""A feed whose API process is killed in the middle of one author's post."""

import os
import signal

from fanbench_impls.feed import Push
from fanbench_impls.feed.stores.redis.jobs import RedisJobs

DOOMED = 666


def die():
    os.kill(os.getpid(), signal.SIGKILL)


class Dies(Push):
    """Dies as soon as the post is stored: before the job is queued, where that is a step of its own."""

    def __init__(self, parts):
        super().__init__(parts)
        publish = parts.store.posts.publish

        async def publish_and_die(entry, *rest):
            if entry[1] == DOOMED:
                RedisJobs.put = lambda *_: die()
            await publish(entry, *rest)
            if entry[1] == DOOMED:
                die()

        parts.store.posts.publish = publish_and_die


ENTRY_POINTS = {"fanbench.feed_strategies": {"dies": f"{__name__}:Dies"}}
