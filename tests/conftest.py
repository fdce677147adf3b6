import os

import pytest
from hypothesis import HealthCheck, settings

from fanbench.model.errors import ServiceMissing
from fanbench.services.processes import Nursery
from fanbench.services.redis import Redis

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def nursery():
    with Nursery() as nursery:
        yield nursery


@pytest.fixture(scope="session")
def redis_service(nursery):
    service = Redis()
    try:
        service.locate(nursery, print)
    except ServiceMissing as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
    return service


@pytest.fixture(scope="session")
def redis_url(redis_service, nursery):
    server, url = redis_service.start(nursery, None)
    with server:
        yield url
