"""The shortener as the runner sees it."""

import msgspec
from msgspec.structs import replace

from fanbench.core.deployment import USER_HEADER
from fanbench.core.routes import ContractRoute
from fanbench.core.summary import Metric
from fanbench.core.workload import Workload
from fanbench.systems.codes.spec import Items
from fanbench.systems.codes.system import CodedSystem, cost_metrics
from fanbench.systems.common import latency_metrics
from fanbench.systems.shortener.api.contract import OPERATIONS
from fanbench.systems.shortener.api.settings import Settings
from fanbench.systems.shortener.links import DatasetSpec, Links


class Shortener(CodedSystem):
    names = OPERATIONS
    size_key = "links"
    content_name = "url"
    full_scale = "3.6B new links a year, and about 10 GB of cache"
    dataset: type[msgspec.Struct] = DatasetSpec
    settings: type[msgspec.Struct] = Settings
    metrics: tuple[Metric, ...] = (
        *latency_metrics("redirect", "redirect"),
        *latency_metrics("shorten", "shorten"),
        *cost_metrics("redirect", "shorten"),
    )

    def items(self, workload: Workload) -> Items:
        return Links(msgspec.convert(workload.dataset, DatasetSpec), workload.settings["deduplicate"], workload.seed)

    def creating_routes(self, workload: Workload, create: ContractRoute) -> list[ContractRoute]:
        return [replace(create, values={"url": "json.url", "user": f"header.{USER_HEADER}"}, optional=["user"])]
