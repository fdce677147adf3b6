"""Real servers for tests."""

import os
from contextlib import ExitStack

import pytest

from fanbench.model.errors import ServiceMissing
from fanbench.services.registry import SERVICES
from fanbench.services.service import Setup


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
