"""A fault that reaches only a client, such as ssh, would let a failure test pass without a failure."""

import signal
from collections.abc import Mapping, Sequence

from runner.process.reach import SHELLS, Reach, ReachedProgram
from runner.results.failures import Failure
from runner.services.instance import Instance
from runner.services.places import here
from runner.steps.base import Context

_ADVICE = "Give the service `ssh` or `image` instead, or send the fault there with a `run` step"


async def reaches(instances: Sequence[Instance]) -> dict[Instance, Reach]:
    """Of those that run and that the runner holds itself. An agent tells of its own as it signals them."""
    local = {instance.place: instance for instance in instances if isinstance(instance.place, here.Here)}
    return {local[place]: reach for place, reach in (await here.reaches(list(local))).items()}


def hit(met: Mapping[Instance, Reach | None]) -> dict[Instance, Reach]:
    """What `signal_all` gave, if every signal met its instance."""
    if missed := [instance.name for instance, reach in met.items() if not reach]:
        raise Failure(f"{missed[0]} is not running")
    return {instance: reach for instance, reach in met.items() if reach}


def check_signal(ctx: Context[object], name: str, reach: Reach, number: int, *, certain: bool = True) -> None:
    """Without `certain`, the client itself may be what the step is meant for."""
    _refuse(ctx, name, reach, [client for client in reach.clients if not client.passes_on(number)], certain=certain)
    for program in reach.workers:
        if not program.may_be_signalled and number in (signal.SIGKILL, signal.SIGSTOP):
            raise Failure(f"{name} runs `{program.name}` as another user, whom the runner may not signal")


def check_stop(ctx: Context[object], instance: Instance, reach: Reach) -> None:
    deaf = [each for each in reach.clients if not each.passes_on(instance.stop_signal) and not each.hangs_up]
    _refuse(ctx, instance.name, reach, deaf)


def check_forced(ctx: Context[object], instance: Instance, reach: Reach) -> None:
    """The stop ended in KILL, which no client passes on."""
    _refuse(ctx, f"{instance.name} did not stop within `stop.grace`. It", reach, reach.clients)


def check_gone(instances: Sequence[Instance]) -> None:
    if left := [instance.name for instance in instances if instance.running]:
        raise Failure(f"{', '.join(left)} was still there after KILL: it may run as another user, or be stuck in I/O")


def check_first(ctx: Context[object], name: str, reach: Reach, number: signal.Signals) -> None:
    """The signal goes to the first process alone."""
    behind = [*reach.workers, *reach.clients]
    if reach.wrappers and behind and (first := reach.wrappers[0]).name in SHELLS and not first.member.catches(number):
        ctx.warn(
            f"{number.name} went to the shell of {name}, and not to `{behind[0].name}`: "
            "have the script start it with `exec`"
        )


def _refuse(
    ctx: Context[object], name: str, reach: Reach, missed: Sequence[ReachedProgram], *, certain: bool = True
) -> None:
    if not missed:
        return
    client = missed[0].name
    problem = f"{name} runs `{client}`, and a signal reaches only that client, not what it runs elsewhere. {_ADVICE}"
    # Beside a worker the fault does hit something, and after the cell's end a step only tidies up.
    if reach.workers or ctx.late or not certain:
        ctx.warn(problem)
    else:
        raise Failure(problem)
