"""The Nova scenarios: they pass on real servers, and each of their checks can fail."""

import csv
import re
import shutil
import sys

import pytest

from tests.load.drivers.stream.conftest import stores as stores
from tests.support import ROOT

NOVA = ROOT / "scenarios/nova"
SHORT = ("-duration=500ms", "-warmup=0s")


def ladder(outcome):
    with (outcome.folder / "ladder.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["stand-in", "redis", "nats"])
def test_the_ladder(cli, stores, kind):
    server = kind != "stand-in" and getattr(stores, kind)()
    outcome = cli.run("nova/ladder", "--", "-duration=1s", "-warmup=200ms", f"-addr={server.addr if server else ''}")
    assert outcome.results["layer"] == ("real" if server else "synthetic")
    assert [bool(re.fullmatch(r"\d+", row["backlog_stalls"])) for row in ladder(outcome)] == [not server] * 8
    assert not server or server.streams() == 0


@pytest.mark.slow
def test_the_ladder_through_a_novabench_command(cli):
    outcome = cli.run("nova/novabench", "--", "-command=runner,stream", "-duration=1s", "-warmup=200ms")
    assert [row["errors"] for row in ladder(outcome)] == ["0"] * 7


@pytest.mark.slow
def test_cold_read(cli):
    assert cli.run("nova/cold-read").cell["steps"]["found"]["acked"] == 4000


def failed(outcome):
    return [check["name"] for check in outcome.cell["checks"] if check["verdict"] not in ("pass", "skipped")]


def planted(cli, file, right, wrong):
    """A copy of the folder, with one change."""
    folder = shutil.copytree(NOVA, cli.folder / "nova")
    text = (folder / file).read_text()
    assert text.count(right) == 1
    (folder / file).write_text(text.replace(right, wrong))
    return folder


def metrics(serve, fail_from=None):
    """The URL of a counter that reads 0, 1, 4, 9 and so on."""

    async def answer(seen, writer):
        body = b"nova_chain_backlog_stall_total %d\n" % seen.number**2
        status = 500 if fail_from and seen.number >= fail_from else 200
        return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)

    return serve(answer).url


@pytest.mark.slow
def test_each_load_has_its_own_stalls_and_those_that_overlap_share_theirs(cli, stores, serve):
    flags = (f"-addr={stores.star().addr}", f"-metrics={metrics(serve)}", "-records=100", "-p99-ms=0", "-lag-ms=0")
    outcome = cli.run("nova/ladder", "--", *SHORT, *flags, code=1)
    rows = ladder(outcome)
    assert [int(row["backlog_stalls"]) for row in rows] == [1, 3, 5, 7, 9, 11, 13, 13]
    assert "they share one figure" in outcome.markdown
    assert int(rows[0]["records"]) == float(rows[0]["ops_per_s"]) / 2
    assert failed(outcome) == ["Appends at a fixed rate are fast enough", "Deliveries are prompt enough"]


NOVABENCH = """
import json, sys
verb = sys.argv[1]
print(*sys.argv[1:], file=open(__file__ + ".calls", "a"))
print(json.dumps({
    "records": 0 if verb == "subscribe" else 5, "ops_per_s": 5, "throughput_mibps": 1, "kept_streams": ["a", "b"],
    "latency_ms": {"p50": 1, "p99": 300, "max": 400}, "errors": {verb: int("express" in sys.argv)},
}))
sys.exit("random" in sys.argv)
"""


@pytest.fixture
def novabench(cli):
    """The flags for a program that reports errors, a failure, no records and a slow append."""
    return f"-command={sys.executable},{cli.write('novabench.py', NOVABENCH)}", "-addr=unused"


def calls(cli):
    return (cli.folder / "novabench.py.calls").read_text().splitlines()


def test_what_novabench_reports_is_judged(cli, serve, novabench):
    outcome = cli.run("nova/novabench", "--", *novabench, f"-metrics={metrics(serve)}", code=1)
    assert failed(outcome) == [
        *("No append failed", "No read failed", "Catching up: records moved"),
        "Appends at a fixed rate are fast enough",
    ]
    assert [int(row["backlog_stalls"]) for row in ladder(outcome)] == [1, 5, 9, 13, 17, 21, 25]
    assert calls(cli)[-3:] == [
        "read -addr unused -json -warmup 1s -duration 4s -pattern random -limit 10 a b",
        "subscribe -addr unused -json -warmup 1s -duration 4s -warmup 0s a b",
        "delete -addr unused a b",
    ]


def test_the_kept_streams_are_deleted_when_their_row_cannot_be_written(cli, serve, novabench):
    outcome = cli.run("nova/novabench", "--", *novabench, f"-metrics={metrics(serve, fail_from=7)}", code=1)
    assert outcome.cell["status"] == "error"
    assert "-keep" in calls(cli)[-2]
    assert calls(cli)[-1] == "delete -addr unused a b"


def test_nothing_is_deleted_when_nothing_was_kept(cli, serve, novabench):
    outcome = cli.run("nova/novabench", "--", *novabench, f"-metrics={metrics(serve, fail_from=1)}", code=1)
    assert " delete " not in outcome.stderr
    assert [call.split()[0] for call in calls(cli)] == ["append"]


def test_the_first_releases_steps_work_with_todays_routines(cli, serve, novabench):
    released = (ROOT / "tests/released/598dde9/scenarios/nova/novabench.yaml").read_text()
    mine = cli.write("mine.yaml", f"include: {NOVA}/novabench.yaml\n{released[released.index('steps:') :]}")
    outcome = cli.run(mine, "--", *novabench, f"-metrics={metrics(serve)}", code=1)
    assert [int(row["backlog_stalls"]) for row in ladder(outcome)] == [1, 3, 5, 7, 9, 11, 13]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "right", "wrong", "check"),
    [
        ("standin/star.py", "default=512", "default=0", "hot reads came from memory"),
        ("cold-read.yaml", "  - kill: star\n  - start: star\n", "", "cold reads came from the bucket"),
        ("standin/log.py", "in sorted(keys))]", "in sorted(keys)[:-1])]", "the restart lost nothing"),
        (
            "standin/log.py",
            "timestamp_ns=timestamp, data=data)\n        return b",
            "timestamp_ns=timestamp, data=data)\n        message.records.reverse()\n        return b",
            "every record is there once and in order",
        ),
    ],
    ids=["no-memory", "no-restart", "last-segment-lost", "segments-reversed"],
)
def test_cold_read_finds_a_planted_bug(cli, file, right, wrong, check):
    scenario = planted(cli, file, right, wrong) / "cold-read.yaml"
    assert failed(cli.run(scenario, "--", *SHORT, "-records=200", code=1)) == [check]
