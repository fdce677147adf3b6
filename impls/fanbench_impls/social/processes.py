"""Starts each kind of process that the features need."""

import gc
from functools import partial

from fanbench_impls.clients.redis_namespace import RedisMetadata
from fanbench_impls.feed.registry import STRATEGIES
from fanbench_impls.feed.strategy import Parts
from fanbench_impls.provider import Process
from fanbench_impls.serving.metadata import WorkReporter, check_namespace
from fanbench_impls.serving.scheduler import BackgroundTask, Scheduler
from fanbench_impls.serving.snowflake import Snowflakes
from fanbench_impls.serving.work import PERIODIC
from fanbench_impls.social.app import App
from fanbench_impls.social.assembly import Assembly, load_sidecar
from fanbench_impls.social.roles import DELIVERY_ROLE, SINK
from fanbench_impls.social.routes import SignallingFeed, SocialRoutes
from fanbench_impls.social.schema import SCRIPTS
from fanbench_impls.social.sidecars import EventQueue, listen
from fanbench_impls.social.storage import Storage

# These settings decide what is stored, as does each feature that is turned on.
_STORAGE_SETTINGS = ("counters", "counter_shards", "story_tray", "trending_method", "search_engine", "search_shards")


async def api_routes(process: Process, parts: Parts) -> SocialRoutes:
    assembly = await _assemble(process, parts, parts.settings.db_connections)
    feed = SignallingFeed(parts, STRATEGIES.of(process.deployment.contender), assembly.app)
    await assembly.add_for_api(feed.candidates)
    routes = SocialRoutes(parts, feed, assembly.app)
    if process.is_stepped:
        process.scheduler.after_each(assembly.deliveries.worker().drain)
        await _schedule_periodic_tasks(assembly.app, process.scheduler, routes.reporter)
    return routes


async def start_background(process: Process, parts: Parts) -> None:
    """Starts a delivery worker, or the process that runs the periodic tasks."""
    assembly = await _assemble(process, parts, connections=2)
    if process.role == DELIVERY_ROLE:
        process.tasks.create_task(assembly.deliveries.worker().run())
    else:
        reporter = WorkReporter(RedisMetadata(assembly.app.redis, assembly.app.keys.prefix))
        await _schedule_periodic_tasks(assembly.app, process.scheduler, reporter)
        process.tasks.create_task(reporter.keep_reporting())


async def start_sidecar(process: Process) -> None:
    name, storage = process.role, Storage(process.servers, process.deployment)
    sidecar = load_sidecar(name, storage)
    gc.freeze()
    redis = process.servers.redis(SCRIPTS)
    server = await process.servers.enter_async_context(await listen(sidecar, redis, storage.keys, name))
    if name != SINK:
        apply_events = partial(EventQueue(redis, storage.keys, name).drain_into, sidecar)
        process.scheduler.every(storage.settings.index_refresh_s, apply_events)
    process.tasks.create_task(server.serve_forever())


async def _assemble(process: Process, parts: Parts, connections: int) -> Assembly:
    storage = Storage(process.servers, process.deployment)
    settings, ids = storage.settings, Snowflakes(await parts.store.metadata.claim_machine_id(), parts.clock)
    assembly = Assembly(process, storage, parts, ids)
    config = [*sorted(set(settings.features)), *(f"{name}={getattr(settings, name)}" for name in _STORAGE_SETTINGS)]
    await check_namespace(RedisMetadata(assembly.app.redis, storage.keys.prefix), ", ".join(config))
    await assembly.add_shared(connections)
    return assembly


async def _schedule_periodic_tasks(app: App, scheduler: Scheduler, reporter: WorkReporter) -> None:
    """Each task also runs once now, so that the first request finds its result."""

    async def counted(task: BackgroundTask) -> None:
        reporter.work_counters.charge_to(PERIODIC)
        await task()

    for every_s, task in app.periodic_tasks:
        await task()
        scheduler.every(every_s, partial(counted, task))
