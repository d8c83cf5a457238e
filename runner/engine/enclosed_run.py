"""A run inside its own network, which tells the process that started it what happens."""

import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from types import FrameType

from runner.engine.enclosing import END_AT_ONCE, Order
from runner.engine.planning.plan import make_plans
from runner.engine.run import run_here
from runner.engine.running.session import Observer
from runner.engine.running.signals import SIGNALS, Interrupts
from runner.load.control.counts import LoadCounts
from runner.results.history import Event, History
from runner.services.network.network import Enclosure
from runner.spec.problems import BadInput
from runner.steps.base import Progress


class _Forwarder(Observer):
    def __init__(self, channel: Connection) -> None:
        self._channel = channel

    def begin(self, history: History) -> None:
        self.send("begin", history)

    def event(self, event: Event) -> None:
        self.send("event", event)

    def progress(self, step: str, progress: Progress) -> None:
        self.send("progress", step, progress)

    def counted(self, cell: str, step: str, counts: LoadCounts) -> None:
        self.send("counted", cell, step, counts)

    def send(self, *message: object) -> None:
        with suppress(ConnectionError):  # after a second signal nobody listens
            self._channel.send(message)


class _PassedOn(Interrupts):
    """The other process counts the signals."""

    def handle(self, number: int, frame: FrameType | None) -> None:
        if number == END_AT_ONCE:
            self.received = self.received or signal.SIGTERM
            super().handle(number, frame)
        elif self.received is None:
            super().handle(number, frame)


def carry_out(channel: Connection, enclosure: Enclosure) -> None:
    order: Order = channel.recv()
    forwarder, interrupts = _Forwarder(channel), _PassedOn()
    signal.signal(END_AT_ONCE, interrupts.handle)
    with interrupts.handled():
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {*SIGNALS, END_AT_ONCE})
        try:
            (plan,) = make_plans([order.document], order.options)
            with plan.scenario.guarding_secrets():
                results = run_here(
                    plan, order.lacking, order.folder, forwarder, interrupts, enclosure, resuming=order.resuming
                )
        except BadInput as error:
            forwarder.send("refused", error.problems)
        else:
            forwarder.send("ended", results)
        finally:
            enclosure.outside.end_now()
