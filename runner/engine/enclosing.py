"""Handing a run to a process that leaves the machine's network, as `network: own` needs. enclosed.py is that process.

An ordinary user cannot come back from such a network, and the caller may have more to do: another scenario, or a
program of its own. So the caller stays, shows the run's events, and passes signals on.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, Pipe

from runner.engine.planning.plan import Options, Plan
from runner.engine.planning.requires import Unmet
from runner.engine.running.session import Observer
from runner.engine.running.signals import SIGNALS, Interrupts
from runner.process.command import Exit, module_argv
from runner.results.folder import RunFolder
from runner.results.history import History
from runner.results.records import Results
from runner.spec.problems import BadInput
from runner.spec.scenario import Document

# Stands for a second signal. A repeated TERM cannot: a supervisor sends its first to both processes.
END_AT_ONCE = signal.SIGRTMIN


@dataclass(frozen=True)
class Order:
    """What the other process makes the same plan from. `lacking` was found here, on the machine's network."""

    document: Document
    options: Options
    lacking: list[Unmet]
    folder: RunFolder
    resuming: bool


class Lost(Exception):
    """The other process ended before the run did."""


def run_enclosed(
    plan: Plan, lacking: list[Unmet], folder: RunFolder, observer: Observer, interrupts: Interrupts, *, resuming: bool
) -> Results:
    document = replace(plan.scenario.document)  # without what it has cached
    params = {name: value for name, value in plan.options.params.items() if name in document.params}
    limits = {name: value for name, value in plan.options.thresholds.items() if name in plan.thresholds}
    options = replace(plan.options, params=params, thresholds=limits, seed=plan.seed)
    order = Order(document, options, lacking, folder, resuming)
    ours, theirs = Pipe()
    with theirs:
        child = _start(theirs)

    def end_at_once() -> None:
        child.send_signal(END_AT_ONCE)
        ours.close()  # nothing reads it any more, and the child must not wait to write
        with suppress(ChildProcessError):
            os.waitpid(child.pid, 0)

    interrupts.on_first = lambda: child.send_signal(interrupts.received or signal.SIGTERM)
    interrupts.kill = end_at_once
    try:
        if interrupts.received:
            interrupts.on_first()
        ours.send(sys.path)
        ours.send(order)
        results = _follow(ours, observer)
        child.wait()
        return results
    except (EOFError, ConnectionError):
        raise Lost(f"the process that ran the scenario {Exit(child.wait(), 0, 0, 0)}") from None
    finally:
        interrupts.on_first = interrupts.kill = lambda: None
        child.kill()
        child.wait()
        ours.close()


def _start(channel: Connection) -> subprocess.Popen[bytes]:
    """In a session of its own, so that Ctrl-C comes to it once. Signals wait until it can handle them."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {*SIGNALS, END_AT_ONCE})
    try:
        argv = [*module_argv("runner.engine.enclosed"), str(channel.fileno()), str(os.getpid())]
        return subprocess.Popen(argv, stdin=subprocess.DEVNULL, pass_fds=[channel.fileno()], start_new_session=True)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _follow(channel: Connection, observer: Observer) -> Results:
    history = History()
    while True:
        match channel.recv():
            case "begin", History() as history:
                observer.begin(history)
            case "event", event:
                history.apply(event)
                observer.event(event)
            case "progress", step, progress:
                observer.progress(step, progress)
            case "counted", cell, step, counts:
                observer.counted(cell, step, counts)
            case "refused", problems:
                raise BadInput(problems)
            case "ended", Results() as results:
                return results
