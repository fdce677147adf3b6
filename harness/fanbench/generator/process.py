"""The generator's process: `python -m fanbench.generator.process CONFIG_FILE`."""

import asyncio
import gc
import sys
import time
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import msgspec
import uvloop

from fanbench.core.write_errors import WriteError, writing_to
from fanbench.generator.batches import load_batches
from fanbench.generator.config import (
    DRIVEN,
    FINISH_PROBES,
    INTERRUPT,
    READY,
    GeneratorConfig,
    GeneratorReport,
    standard_input,
)
from fanbench.generator.generator import Generator
from fanbench.generator.live import LiveFigures, also_ok_by_batch
from fanbench.generator.probes import Prober
from fanbench.generator.shortages import describe_shortages, raise_descriptor_limit

# Once told to finish, the probes get this long beyond one timeout for their last poll.
_LAST_POLL_S = 2.0


async def drive(config: GeneratorConfig, live_file: BinaryIO) -> GeneratorReport:
    trace = config.trace
    own_probes = [probe for probe in trace.probes if probe.row % config.shares == config.share]
    prober = Prober(config.target, own_probes, config.timeout_s, trace.freshness_limits_s)
    generator = Generator(config, prober.answered)
    journeys = generator.journeys
    commands = await standard_input()

    await generator.pool.prepare()
    await prober.prepare()
    # The first batch pays for lazy imports, which must not happen on the clock.
    list(islice(load_batches(trace, config.target, 0, config.share, config.shares), 1))
    gc.collect()
    gc.freeze()
    gc.set_threshold(100_000, 50, 1_000)
    print(READY, flush=True)
    origin_ns = int((await commands.readline()).split()[1])

    probing = asyncio.create_task(prober.run(origin_ns))

    async def handle_commands() -> None:
        while command := (await commands.readline()).decode().strip():
            if command == INTERRUPT:
                generator.interrupt()
                probing.cancel()
            elif command == FINISH_PROBES:
                prober.finish()
                asyncio.get_running_loop().call_later(config.timeout_s + _LAST_POLL_S, probing.cancel)

    handling = asyncio.create_task(handle_commands())
    also_ok = also_ok_by_batch(trace, config.share, config.shares)
    live = LiveFigures(also_ok, journeys.thinking if journeys else (), origin_ns - trace.warmup_ns)
    publishing = asyncio.create_task(live.keep_publishing(live_file.fileno()))
    cpu_before_s = time.process_time()
    # Buffered, since an unbuffered file takes part of a frame without an error when the disk is full.
    with writing_to(Path(config.spool_path)), Path(config.spool_path).open("wb") as spool:
        batches = load_batches(trace, config.target, origin_ns, config.share, config.shares)
        await generator.run(live.watching(batches), origin_ns, origin_ns + trace.duration_ns, spool)
    publishing.cancel()
    live_file.truncate(0)
    stopped_ns, cpu_s = time.monotonic_ns() - origin_ns, time.process_time() - cpu_before_s
    print(DRIVEN, flush=True)
    await asyncio.wait([probing])
    handling.cancel()
    if not probing.cancelled():
        probing.result()
    interrupted_ns = generator.interrupted_ns and generator.interrupted_ns - origin_ns
    # Closed sockets give their descriptors back on the loop's next iteration.
    await asyncio.sleep(0)
    return GeneratorReport(
        stopped_ns,
        interrupted_ns,
        prober.probe_results,
        cpu_s,
        shortages=[*describe_shortages(generator.shortages | prober.shortages), *(journeys.errors if journeys else ())],
        waited_for_pool=generator.waited_for_pool,
        most_connections=generator.pool.most_open,
        failure_examples=journeys.examples if journeys else {},
    )


def main(config_path: str) -> None:
    raise_descriptor_limit()
    config = msgspec.msgpack.decode(Path(config_path).read_bytes(), type=GeneratorConfig)
    try:
        with Path(config.live_path).open("wb") as live_file:
            report = uvloop.run(drive(config, live_file))
        with writing_to(path := Path(config.report_path)):
            path.write_bytes(msgspec.msgpack.encode(report))
    except WriteError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1])
