import pytest

from support.codes import STORES, Local
from support.feeds import FEED_STORES, VARIANTS, LocalFeed, urls_of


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
    """The quick tests run every variant on two stores, and the four plain strategies on all."""
    for item in items:
        given = getattr(getattr(item, "callspec", None), "params", {})
        is_plain = given.get("variant", "push") in ("push", "pull", "hybrid", "grouped")
        if not is_plain and given.get("store") not in (None, "memory", "redis"):
            item.add_marker(pytest.mark.slow)
