"""One trial, from top to bottom. Each step takes values and returns one; `protocols` has their types."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from fanbench.core.summary import Drain, Trial
from fanbench.runner.drive.time_slices import in_alternate_slices
from fanbench.runner.protocols import ActiveLoad, Environment, Sent, TrialSpec
from fanbench.runner.steps import check_answers, read_final_state, save_history, summarise


def run_trial(spec: TrialSpec, env: Environment) -> Trial:
    """The answers are checked after the servers stop, so that checking cannot slow them."""
    with env.deployer.start(spec, env.show) as (target, prepared):  # fresh store, seeded, processes up
        spec = replace(spec, prepared=prepared)
        warm_up = env.warm_up.run(spec, target)  # until the contender stops getting faster
        with env.driver.start(spec, target) as load:
            sent = load.send_trace()  # its own warm-up, then the measured requests and any injected faults
            drain = load.wait_for_drain()  # the freshness probes go on polling meanwhile
            recording = load.stop(sent, drain)
        env.show("final reads", 1)
        tally = save_history(spec, recording)
        final = read_final_state(spec, target, recording)
    env.show("checking", 1)
    answers = check_answers(spec, target, recording, final)
    return summarise(spec, warm_up, recording, tally, final, answers)  # decides valid, invalid or wrong


def run_sliced_trials(specs: Sequence[TrialSpec], envs: Sequence[Environment], slice_ns: int) -> list[Trial]:
    """The same steps for a gate's two sides, which are up together and get their requests in alternate time slices."""

    def drive(load: ActiveLoad, start_ns: int) -> tuple[Sent, Drain | None]:
        return load.send_trace(start_ns), load.wait_for_drain()

    with ExitStack() as servers:
        started = [servers.enter_context(e.deployer.start(s, e.show)) for s, e in zip(specs, envs, strict=True)]
        targets = [target for target, _ in started]
        specs = [replace(spec, prepared=prepared) for spec, (_, prepared) in zip(specs, started, strict=True)]
        # Both sides or neither, since even a second more of warm-up could show in their ratio.
        always = any(env.warm_up.is_needed(spec) for spec, env in zip(specs, envs, strict=True))
        warm_ups = [envs[at].warm_up.run(specs[at], targets[at], always) for at in (0, 1)]
        with ExitStack() as generators:
            first, second = (generators.enter_context(envs[at].driver.start(specs[at], targets[at])) for at in (0, 1))
            driven = in_alternate_slices([partial(drive, first), partial(drive, second)], slice_ns, generators)
            recordings = [first.stop(*driven[0]), second.stop(*driven[1])]
        tallies = list(map(save_history, specs, recordings))
        finals = list(map(read_final_state, specs, targets, recordings))
    answers = map(check_answers, specs, targets, recordings, finals)
    return list(map(summarise, specs, warm_ups, recordings, tallies, finals, answers))
