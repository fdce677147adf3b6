import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from fanbench.model.errors import ServiceMissing
from fanbench.services.processes import Nursery
from fanbench.services.registry import SERVICES
from fanbench.services.service import Setup

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def nursery():
    with Nursery() as nursery:
        yield nursery


def located(name, nursery):
    service = SERVICES[name]()
    try:
        service.locate(nursery, print)
    except ServiceMissing as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
    return service


def started(service, nursery):
    with ExitStack() as stack:
        yield service.start(Setup(nursery, stack))[1]


@pytest.fixture(scope="session")
def redis_service(nursery):
    return located("redis", nursery)


@pytest.fixture(scope="session")
def redis_url(redis_service, nursery):
    yield from started(redis_service, nursery)


@pytest.fixture(scope="session")
def postgres_url(nursery):
    yield from started(located("postgres", nursery), nursery)


@pytest.fixture(scope="session")
def redis_cluster_url(nursery):
    yield from started(located("redis-cluster", nursery), nursery)


@pytest.fixture(scope="session")
def cassandra_url(nursery):
    yield from started(located("cassandra", nursery), nursery)


@pytest.fixture(scope="session")
def s3_url(nursery):
    yield from started(located("s3", nursery), nursery)


@pytest.fixture
def anyio_backend():
    return "asyncio", {"use_uvloop": True}
