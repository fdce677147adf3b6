"""Implementations from a checkout of the source, in place of those that are installed."""

import os
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from fanbench.core.deployment import Deployment, Provider
from fanbench.core.errors import InputError, ServiceError
from fanbench.core.footprint import DatasetSize, Footprint
from fanbench.core.summary import Profile
from fanbench.core.workload import Contender
from fanbench.machine.processes import Child, Supervisor

_CALL_TIMEOUT_S = 3_600
_DEEPEST_ROOT = 4


def source_roots(checkout: Path, packages: Collection[str]) -> list[Path]:
    """The folders from which these top-level packages or modules are imported, each the shallowest of its name."""
    roots = []
    for package in packages:
        for depth in range(_DEEPEST_ROOT):
            above = "*/" * depth
            found = [path.parents[1] for path in checkout.glob(f"{above}{package}/__init__.py")]
            found += [path.parent for path in checkout.glob(f"{above}{package}.py")]
            if found := [root for root in sorted(found) if not (root / "__init__.py").exists()]:
                roots.append(found[0])
                break
    return list(dict.fromkeys(roots))


class CheckoutProvider:
    """Seeding goes straight to the store, so it too has to be the checkout's own code, in a process."""

    def __init__(self, side: str, roots: Sequence[Path], arguments: Sequence[str], supervisor: Supervisor) -> None:
        """`arguments` follow `python` in the command of that process."""
        self._side = side
        self._supervisor = supervisor
        path = os.pathsep.join([*map(str, roots), *filter(None, [os.environ.get("PYTHONPATH")])])
        self._in_checkout = ["env", f"PYTHONPATH={path}"]
        self.process: Child = supervisor.start(f"{side} code's", [*self._in_checkout, sys.executable, *arguments])
        self._may_restore = self._may_shard = False
        self.copies: dict[str, str] = {}
        """For each FILE.py:CLASS whose file is in the repository, the same in this checkout."""

    @staticmethod
    def restore_if_all_can(providers: Sequence["CheckoutProvider"]) -> None:
        """An older checkout can only seed. Then every side seeds, so that they are measured on equal terms."""
        can = all(provider._knows("can_restore") for provider in providers)
        for provider in providers:
            provider._may_restore = can

    @staticmethod
    def shard_if_all_can(providers: Sequence["CheckoutProvider"]) -> None:
        """An older checkout would use the first shard alone."""
        can = all(provider._knows("can_shard") for provider in providers)
        for provider in providers:
            provider._may_shard = can

    def implementations(self) -> Mapping[str, str]:
        return msgspec.convert(self._call("implementations"), dict[str, str])

    def completed(self, contender: Contender) -> Contender:
        if self._knows_own_strategies:
            source = contender.source and self.copies.get(contender.source, contender.source)
            return msgspec.convert(self._call("completed", replace(contender, source=source)), Contender)
        if contender.source:
            raise InputError(f"the {self._side} code is of a fanbench that cannot load {contender.source} from a file")
        return contender

    def stores(self) -> Mapping[str, tuple[str, ...]]:
        return msgspec.convert(self._call("stores"), dict[str, tuple[str, ...]])

    def services(self, contender: Contender) -> tuple[str, ...]:
        return tuple(self._call("services", contender))

    def can_shard(self, contender: Contender) -> bool:
        return self._may_shard and bool(self._call("can_shard", contender))

    def footprints(self, contender: Contender, size: DatasetSize) -> Mapping[str, Footprint]:
        if self._knows_footprints:
            return msgspec.convert(self._call("footprints", contender, size), dict[str, Footprint])
        if size.recent_keys:
            raise InputError(
                f"the {self._side} code is older than {', '.join(size.recent_keys)}, and would be measured on "
                "a smaller dataset; use a workload without it, such as feed/gate"
            )
        return {}

    def embedded_roles(self, contender: Contender) -> Mapping[str, str]:
        return dict(self._call("embedded_roles", contender)) if self._knows("embedded_roles") else {}

    def seeded_names(self, contender: Contender, dataset_file: Path) -> Sequence[str]:
        return list(self._call("seeded_names", contender, dataset_file))

    def profile(self, contender: Contender, dataset_file: Path) -> Profile:
        return msgspec.convert(self._call("profile", contender, dataset_file), Profile)

    def commands(self, deployment: Deployment, saved_at: Path) -> list[tuple[str, list[str]]]:
        return [(role, self._in_checkout + command) for role, command in self._call("commands", deployment, saved_at)]

    def seed(self, deployment: Deployment) -> None:
        self._call("seed", deployment)

    def can_restore(self, contender: Contender) -> bool:
        return self._may_restore and bool(self._call("can_restore", contender))

    def seed_shared(self, deployment: Deployment) -> None:
        self._call("seed_shared", deployment)

    def seed_repeat(self, deployment: Deployment) -> None:
        self._call("seed_repeat", deployment)

    def stored_bytes(self, deployment: Deployment) -> int | None:
        stored: int | None = self._call("stored_bytes", deployment)
        return stored

    def drop_cache(self, deployment: Deployment) -> bool:
        return bool(self._call("drop_cache", deployment))

    def clean(self, deployment: Deployment) -> None:
        self._call("clean", deployment)

    @cached_property
    def _knows_own_strategies(self) -> bool:
        return self._knows("completed")

    @cached_property
    def _knows_footprints(self) -> bool:
        return self._knows("footprints")

    def _knows(self, method: str) -> bool:
        """This asks in a process of its own, since a call of an unknown method ends the one that takes the calls."""
        question = f"from {Provider.__module__} import Provider; Provider.{method}"
        command = [*self._in_checkout, sys.executable, "-P", "-c", question]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    def _call(self, method: str, *arguments: object) -> Any:
        path = self._supervisor.new_path("answer.json")
        self.process.tell(msgspec.json.encode([method, arguments, path], enc_hook=str).decode())
        self.process.wait_until(path.exists, _CALL_TIMEOUT_S)
        answer = msgspec.json.decode(path.read_bytes())
        path.unlink()
        if "error" in answer:
            message = answer["error"]
            for given, copy in self.copies.items():
                message = message.replace(copy.rpartition(":")[0], given.rpartition(":")[0])
            raise ServiceError(f"in the {self._side} code: {message}")
        return answer["result"]
