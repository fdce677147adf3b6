"""Sends a script's set-up before a trial: once, or once for each account."""

import asyncio

import uvloop
from msgspec.structs import replace

from fanbench.core.errors import ServiceError
from fanbench.core.history import PASSED, describe_status
from fanbench.core.script import Script, Session
from fanbench.generator.checks import describe_reply
from fanbench.generator.fetcher import Fetcher
from fanbench.generator.steps import CompiledStep, JourneyState, links_of
from fanbench.generator.target import Target
from fanbench.generator.templates import link_key

_AT_ONCE = 8
# Logging in is slow by design, and a service may only just have started.
_LEAST_TIMEOUT_S = 30.0


def after_setup(script: Script, target: Target, timeout_s: float) -> Script:
    """Returns the script with the values and cookies of each session. Raises ServiceError at the first failure."""
    links = links_of(script)
    steps = [CompiledStep(step, target, own_hosts=True, links=links) for step in script.setup]
    extracted = {name for each in script.setup for name in each.step.extract}
    extracted |= set(map(link_key, extracted & links))
    sessions, environment = list(script.sessions), script.environment | script.setup_environment
    pending = iter(range(len(sessions)))

    async def set_up(fetcher: Fetcher) -> None:
        for number in pending:
            state = JourneyState(steps, environment | sessions[number].values, [])
            for step in steps:
                _, reply = await fetcher.fetch_reply(request := state.request())
                if (cause := state.take_reply(request, reply)) != PASSED:
                    whose = f" for account {number + 1:,} of {script.accounts_file}" if script.accounts_file else ""
                    got = describe_reply(reply) if reply.status > 0 else describe_status(reply.status)
                    detail = f"{cause} (it got {got})" if cause else got
                    raise ServiceError(f"the set-up of {target.url} failed at {step.name!r}{whose}: {detail}")
            sessions[number] = Session({name: state.values[name] for name in extracted}, state.jar)

    async def set_up_all() -> None:
        fetcher = Fetcher(target, _AT_ONCE, max(timeout_s, _LEAST_TIMEOUT_S))
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(_AT_ONCE):
                    group.create_task(set_up(fetcher))
        except* ServiceError as errors:
            raise errors.exceptions[0] from None
        finally:
            fetcher.pool.close()

    uvloop.run(set_up_all())
    return replace(script, setup=[], setup_environment={}, sessions=sessions)
