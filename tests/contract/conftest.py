import pytest

from support.codes import STORES, Local
from support.feeds import FEED_STORES, VARIANTS, LocalFeed, urls_of

# Between them, hybrid and grouped use nearly every call of a store.
QUICK_IN_PROCESS = {
    "memory": VARIANTS,
    "redis": ["push", "pull", "hybrid", "grouped"],
    "memory-log": ["hybrid", "grouped"],
    "redis-cluster": ["hybrid", "grouped"],
    "postgres": ["hybrid", "grouped"],
}
QUICK_OVER_HTTP = {"memory": ["push", "pull", "adaptive"], "redis": ["hybrid", "grouped"], "postgres": ["hybrid"]}


@pytest.fixture(scope="module", params=FEED_STORES)
def store(request):
    """The store's name, and the URLs of its servers."""
    return request.param, urls_of(request, request.param)


@pytest.fixture(scope="module", params=list(VARIANTS))
def variant(request):
    return request.param


@pytest.fixture
def open_feed(store):
    feeds = []

    def open_feed(variant, **settings):
        feeds.append(LocalFeed(variant, *store, **settings))
        return feeds[-1]

    yield open_feed
    for feed in feeds:
        feed.close()


@pytest.fixture(params=STORES)
async def local(request):
    async with Local(request, request.param) as local:
        yield local


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks as slow each pair of a variant and a store that `make test` leaves to `make test-full`."""
    for item in items:
        given = getattr(getattr(item, "callspec", None), "params", {})
        if "variant" in given and "store" in given:
            quick = QUICK_OVER_HTTP if "api" in item.fixturenames else QUICK_IN_PROCESS
            if given["variant"] not in quick.get(given["store"], ()):
                item.add_marker(pytest.mark.slow)
