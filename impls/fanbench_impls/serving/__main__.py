"""One process of a deployment: `python -m fanbench_impls.serving ROLE DEPLOYMENT.json`."""

import gc
import os
import sys
import time
import traceback
from pathlib import Path

import msgspec
import uvloop

from fanbench.core.deployment import RESTARTED_VARIABLE, Deployment
from fanbench_impls.registry import PROVIDERS
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.strategy_files import OWN_CODE
from fanbench_impls.serving.worker import RETRY_S


def main(role: str, saved_at: str) -> None:
    deployment = msgspec.json.decode(Path(saved_at).read_bytes(), type=Deployment)
    provider = PROVIDERS[deployment.system]
    # Requests leave almost no cycles, and frequent collections would show in the tail.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    while True:
        try:
            uvloop.run(provider.run(role, deployment))
            break
        except* StoreUnavailable:
            if RESTARTED_VARIABLE not in os.environ:
                raise
            time.sleep(RETRY_S)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        traceback.print_exception(error)
        OWN_CODE.report(error)
        sys.exit(1)
