"""The implementations of each system."""

from fanbench.model.deployment import InstalledProvider
from fanbench_impls.feed.provider import FeedProvider
from fanbench_impls.pastebin.provider import PastebinProvider
from fanbench_impls.shortener.provider import ShortenerProvider

PROVIDERS: dict[str, InstalledProvider] = {
    "feed": FeedProvider(),
    "shortener": ShortenerProvider(),
    "pastebin": PastebinProvider(),
}
