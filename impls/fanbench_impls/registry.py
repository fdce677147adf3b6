"""The implementations of each system."""

from fanbench.model.deployment import Provider
from fanbench_impls.feed.provider import FeedProvider
from fanbench_impls.pastebin.provider import PastebinProvider
from fanbench_impls.shortener.provider import ShortenerProvider

PROVIDERS: dict[str, Provider] = {
    "feed": FeedProvider(),
    "shortener": ShortenerProvider(),
    "pastebin": PastebinProvider(),
}
