"""The pastebin as the runner sees it."""

import msgspec
from msgspec.structs import replace

from fanbench.core.errors import InputError
from fanbench.core.routes import NOT_FOUND, ContractRoute
from fanbench.core.summary import Metric
from fanbench.core.workload import Workload
from fanbench.systems.codes.spec import Items, Operation
from fanbench.systems.codes.system import CodedSystem, cost_metrics
from fanbench.systems.common import latency_metrics
from fanbench.systems.pastebin.api.contract import OPERATIONS
from fanbench.systems.pastebin.api.settings import Settings
from fanbench.systems.pastebin.pastes import DatasetSpec, Pastes

_SMALLEST = 100


class Pastebin(CodedSystem):
    names = OPERATIONS
    size_key = "pastes"
    content_name = "text"
    full_scale = "360M pastes and 457 GB after three years"
    backlog_unit = "expired pastes"
    dataset: type[msgspec.Struct] = DatasetSpec
    settings: type[msgspec.Struct] = Settings
    metrics: tuple[Metric, ...] = (
        *latency_metrics("read_paste", "paste read"),
        *latency_metrics("create_paste", "paste write"),
        *cost_metrics("read_paste", "create_paste"),
        Metric("work.object_calls", "object store calls per request", "", kind="work", headline=True),
    )

    def items(self, workload: Workload) -> Items:
        return Pastes(msgspec.convert(workload.dataset, DatasetSpec), workload.seed)

    def creating_routes(self, workload: Workload, create: ContractRoute) -> list[ContractRoute]:
        lasting = replace(create, values={"text": "json.text"})
        why = (
            "because some of this workload's pastes expire. For a service with fixed expiry times, "
            "--set dataset.expiring_share=0 leaves expiry out, unchecked"
        )
        expiring = replace(
            lasting,
            name="create_expiring_paste",
            values=lasting.values | {"expires_in_s": "json.expires_in_s"},
            operations=[],
            needed_for=why if msgspec.convert(workload.dataset, DatasetSpec).expiring_share else "",
            replies_like=lasting.name,
        )
        return [expiring, lasting]

    def also_ok(self) -> dict[int, int]:
        """A new paste may have expired. The checker says whether it had."""
        return {int(Operation.READ_NEW): NOT_FOUND}

    def validate(self, workload: Workload) -> None:
        spec = msgspec.convert(workload.dataset, DatasetSpec)
        if not _SMALLEST <= spec.mean_size <= spec.largest <= workload.settings["max_paste_size"]:
            raise InputError(
                f"sizes must rise in this order: {_SMALLEST} bytes, dataset.mean_size, dataset.largest, max_paste_size"
            )
        super().validate(workload)
