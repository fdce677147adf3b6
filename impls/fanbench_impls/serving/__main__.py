"""One process of a deployment: `python -m fanbench_impls.serving ROLE DEPLOYMENT.json`."""

import gc
import sys
from pathlib import Path

import msgspec
import uvloop

from fanbench.model.deployment import Deployment
from fanbench_impls.registry import PROVIDERS


def main(role: str, saved_at: str) -> None:
    deployment = msgspec.json.decode(Path(saved_at).read_bytes(), type=Deployment)
    # Requests leave almost no cycles, and frequent collections would show in the tail.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    uvloop.run(PROVIDERS[deployment.system].run(role, deployment))


if __name__ == "__main__":
    main(*sys.argv[1:])
