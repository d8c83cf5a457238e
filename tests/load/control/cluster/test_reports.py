"""A report that cannot be taken loses its machine."""

import asyncio
import gc
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from runner.load.codec import encode
from runner.load.control.cluster import clock
from runner.load.control.cluster.link import Link
from runner.load.control.cluster.pool import Borrowed, Door
from runner.load.control.cluster.roster import Roster, Worker
from runner.load.control.cluster.session import Session
from runner.load.control.cluster.wire import Kind
from runner.load.control.cluster.worker import agent
from runner.load.plan import LoadPlan, Work
from runner.load.protocol import Failed, Finished, Ready, SecondTally, StartOrder
from runner.load.tally import Tally
from runner.results.failures import Invalid

READY, DONE = encode(Ready(1)), encode(Finished(1.5, 1.6))


def second(n):
    return encode(SecondTally(n, Tally()))


def events(*frames, shard=0):
    return [(shard, serial, Kind.FRAME, shard, frame) for serial, frame in enumerate(frames)]


class Client:
    """Dask's, for workers that do nothing."""

    def __init__(self, workers):
        self.workers = workers

    async def run(self, function, *arguments, workers, **_):
        if function is agent.order:
            raise TimeoutError
        return dict.fromkeys(workers, clock.read())

    async def nthreads(self):
        return self.workers


async def launched(machines=1, warmup_s=0.0, pool=None):
    """A session, and a function that hands it an event as Dask does."""
    workers = [Worker(f"tls://host{n}:1", f"host{n}") for n in range(machines)]
    link = Link(Client([worker.address for worker in workers]), "tls://scheduler:1")
    plan = LoadPlan("http", Work(None, ()), warmup_s=warmup_s, generators=machines)
    session = Session(Roster(link, pool or Borrowed(Door("")), 1), workers, plan)
    await session.launch()
    (name,) = link.listeners
    return session, lambda event: link._route((0.0, [name, *event]))


def last_report(sent, act=lambda session: None, **options):
    async def run():
        session, deliver = await launched(**options)
        for event in sent:
            deliver(event)
        act(session)
        while not isinstance(report := (await session.receive())[1], Failed | Finished):
            pass
        return report

    return asyncio.run(run())


WHOLE = events(READY, second(0), second(1), DONE)


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        (
            events(READY, pickle.dumps(SecondTally(0, Tally(busy=[np.zeros((1, 2))]))), second(1), DONE),
            "Unportable: numpy",
        ),
        (events(READY, second(0)[:-9], second(1), DONE), "could not be read"),
        (events(READY, encode("hello"), second(0), second(1), DONE), "unexpected report"),
        (events(READY, encode(SecondTally(0, None)), second(1), DONE), "unexpected report"),
        (events(READY, encode(Failed("why")), DONE), "unexpected report"),
        (events(READY, READY, second(0), second(1), DONE), "unexpected report"),
        (events(second(0), second(1), DONE), "unexpected report"),
        (events(READY, second(1), DONE), "second 1 came when 0 was due"),
        (events(READY, second(0), second(0), second(1), DONE), "second 0 came when 1 was due"),
        (events(READY, second(0), DONE), "without that of second 1"),
        (events(READY, DONE), "without that of second 0"),
        (events(READY, encode(Finished(None, None))), "could not be taken (TypeError"),
        ([WHOLE[n] for n in (0, 1, 3)], "did not arrive"),
        ([WHOLE[n] for n in (0, 2, 1, 3)], "did not arrive"),
        ([WHOLE[n] for n in (0, 1, 1, 2, 3)], "came twice"),
        ([*WHOLE[:3], (0, 4, Kind.ALIVE, -1, b"")], "did not arrive"),
        ([*WHOLE[:3], (0, 3, Kind.ENDED, 0, b"exited with 0\n")], "exited with 0"),
        ([WHOLE[0], (0, 1), *WHOLE[1:]], "could not be taken (TypeError"),
        ([WHOLE[0], (7, *WHOLE[1][1:]), *WHOLE[1:]], "could not be taken (IndexError"),
        ([WHOLE[0], (0, 1, 99, 0, second(0)), *WHOLE[2:]], "could not be taken (ValueError"),
        ([WHOLE[0], (0, 1, Kind.FRAME, 5, second(0)), *WHOLE[2:]], "generator that it does not have"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_report_that_cannot_be_taken(sent, reason):
    failure = last_report(sent).failure
    assert isinstance(failure, Invalid) and reason in str(failure) and "host0" in str(failure)


def test_whole_reports_are_taken_also_of_a_load_that_is_stopped_in_its_warmup():
    assert last_report(WHOLE) == Finished(1.5, 1.6)
    assert last_report(events(READY, second(-3), encode(Finished(0, 0))), warmup_s=2.5) == Finished(0, 0)


def test_a_loss_is_told_even_if_its_cause_cannot_be_looked_up():
    async def fate(name):
        raise KeyError(name)

    assert "did not arrive" in str(last_report(WHOLE[1:], pool=SimpleNamespace(fate=fate)).failure)


def test_an_order_that_is_never_confirmed():
    assert "could not be told" in str(last_report(WHOLE[:1], lambda session: session.send(StartOrder(0))).failure)


def test_a_watch_that_crashes():
    def spoil(session):
        session.members[0].heard_at = "never"

    assert "could not watch it (TypeError" in str(last_report(WHOLE[:1], spoil).failure)


def test_a_burst_of_reports_is_decoded_one_at_a_time_and_none_is_kept():
    def tallies():
        return sum(type(each) is Tally for each in gc.get_objects())

    async def run():
        session, deliver = await launched(machines=50)
        gc.collect()
        before = tallies()
        for shard in range(50):
            for event in events(READY, second(0), second(1), shard=shard):
                deliver(event)
        held = [tallies() - before]
        for n in range(150):
            await session.receive()
            if n % 50 == 49:
                held.append(tallies() - before)
        return held

    assert asyncio.run(run()) == [0, 0, 0, 0]


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "lost"), [(["--cluster", "local"], "machine local-1"), ([], "generator 1")])
def test_no_cell_passes_whose_real_generators_spoil_a_report(cli, flags, lost):
    cli.write(
        "driver.py",
        """
        from runner.load import protocol

        whole = protocol.frame
        SPOIL = {
            "none": lambda frame: frame,
            "garbled": lambda frame: frame[:8] + bytes(len(frame) - 8),
            "missing": lambda frame: b"",
            "twice": lambda frame: frame * 2,
        }

        async def call(op):
            spoil = SPOIL[op.row["how"]]
            protocol.frame = lambda m: spoil(whole(m)) if getattr(m, "second", None) == 0 else whole(m)
        """,
    )
    for how in ("none", "garbled", "missing", "twice"):
        cli.write(f"{how}.csv", f"how,n\n{how},1\n")
    scenario = """
        matrix: {how: [garbled, missing, twice, none]}
        steps:
          - load: {python: "driver.py:call", data: "${{ matrix.how }}.csv", rate: 20, duration: 1s, machines: 1}
    """
    cells = {cell["matrix"]["how"]: cell for cell in cli.run(scenario, *flags, code=1).cells}
    assert cells.pop("none")["status"] == "passed"
    assert [(cell["status"], lost in cell["reason"]) for cell in cells.values()] == [("invalid", True)] * 3
