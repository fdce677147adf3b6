"""The implementations of each system."""

from fanbench.model.deployment import Provider
from fanbench_impls.feed.provider import FeedProvider

PROVIDERS: dict[str, Provider] = {"feed": FeedProvider()}
