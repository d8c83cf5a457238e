"""`runner stream`, and the driver and the audit through whole runs."""

import json
import re
import signal

import pytest

from tests.support import eventually

pytestmark = pytest.mark.slow

SHORT = ("-warmup", "0s", "-duration=500ms", "-json")


def kept_result(cli, verb):
    """The result of the load that ran with `-out VERB`. Its counts include the drain."""
    return json.loads((cli.folder / verb / "results.json").read_text())["cells"][0]["steps"][verb]


@pytest.mark.parametrize("kind", ["star", "redis", "nats"])
def test_append_read_subscribe_and_delete_count_what_the_server_counts(cli, stores, kind):
    server = getattr(stores, kind)()

    def stream(verb, *args):
        return json.loads(cli("stream", verb, "-addr", server.addr, *args, code=0).stdout)

    made = stream("append", *SHORT, "--streams", 2, "-rate", 40, "-batch", 3, "-size", "1KiB", "-keep", "-out=append")
    assert list(made) == [
        *("verb", "config", "duration_s", "records", "bytes", "throughput_mibps", "ops_per_s"),
        *("latency_ms", "errors", "kept_streams"),
    ]
    result = kept_result(cli, "append")
    assert (result["records"], result["bytes"], made["errors"]) == (120, 120 * 1024, {"append": 0})
    assert made["records"] == result["ended_in_window"]["records"] <= 120
    assert (server.records(), server.streams()) == (120, 2)
    ids = made["kept_streams"]
    stream("read", *SHORT, "-rate", 10, "-limit", 4, "-out=read", *ids)
    assert kept_result(cli, "read")["records"] == 40
    assert stream("subscribe", *SHORT, "-duration", "2s", *ids)["records"] == 120
    stream("delete", "-json", *ids)
    assert server.streams() == 0


# Every call takes 0.3 s, so the last ones of a window end in its drain.
SLOW_STORE = """
import asyncio, time

class Store:
    async def create(self, name, storage_class): return name
    async def delete(self, stream): pass
    async def bounds(self, stream): return 0, 1000
    async def append(self, stream, records): await asyncio.sleep(0.3)

    async def read(self, stream, position, limit):
        await asyncio.sleep(0.3)
        return [(position + n, time.time_ns(), bytes(1024)) for n in range(limit)]

    async def subscribe(self, stream, position):
        while stream != "idle":
            records = await self.read(stream, position, 3)
            position += 3
            yield records
        await asyncio.Event().wait()
"""


@pytest.mark.parametrize(
    ("words", "records_per_op"),
    [
        ("append -size 1KiB -batch 3 -window 2", 3),
        ("append -size 1KiB -batch 3 -window 2 -rate 10 -warmup 500ms", 3),
        ("append -size 1KiB -batch 3 -window 1 -streams 2 -processes 2", 3),
        ("read -limit 3 -window 2 s", 3),
        ("read -limit 3 -window 2 -rate 10 s", 3),
        ("subscribe s", 1),
    ],
)
def test_counts_and_rates_agree_and_credit_no_more_than_the_store_did(cli, words, records_per_op):
    cli.write("slow.py", SLOW_STORE)
    verb, *flags = words.split()
    made = json.loads(cli("stream", verb, "-addr=slow.py:Store", *SHORT, "-duration=2s", *flags, code=0).stdout)
    assert made["duration_s"] == 2
    assert made["records"] == made["ops_per_s"] * 2 * records_per_op
    assert made["bytes"] == made["records"] * 1024 == pytest.approx(made["throughput_mibps"] * 2 * 2**20, abs=2)
    assert 0 < made["records"] <= 2 * 7 * 3  # two workers, seven calls of each in the window, three records a call


def test_the_summary_counts_what_its_rates_do(cli):
    cli.write("slow.py", SLOW_STORE)
    text = cli("stream", "append", "-addr=slow.py:Store", "-warmup=0", "-duration=1s", "-batch=3", code=0).stdout
    rates = re.search(r"(\d+) appends/s, (\d+) records/s", text).groups()
    assert rates == re.search(r"(\d+) appends, (\d+) records", text).groups()


@pytest.mark.parametrize(("streams", "warned"), [(1, True), (2, False)])
def test_a_generator_without_a_stream_gets_a_warning(cli, streams, warned):
    cli.write("slow.py", SLOW_STORE)
    done = cli("stream", "append", "-addr=slow.py:Store", *SHORT, "-processes=2", "-streams", streams, code=0)
    assert ("of 2 generators will have a stream" in done.stderr) == warned


def test_a_subscriber_that_got_nothing_fails_with_advice_for_the_command_line(cli):
    cli.write("slow.py", SLOW_STORE)
    done = cli("stream", "subscribe", "-addr=slow.py:Store", *SHORT, "idle", code=1)
    assert json.loads(done.stdout)["records"] == 0
    assert "run a writer beside the subscriber" in done.stderr
    assert "`id`" not in done.stderr


def test_a_writer_names_its_streams_while_it_runs_so_that_a_subscriber_can_follow(cli, stores):
    addr = stores.star().addr
    writer = cli.start("stream", "append", "-addr", addr, "-rate", 50, "-json")
    try:
        stream = next(line.split()[1] for line in writer.stderr if line.startswith("streams:"))
        made = json.loads(cli("stream", "subscribe", "-addr", addr, *SHORT, "-duration=2s", stream, code=0).stdout)
    finally:
        writer.send_signal(signal.SIGINT)
        cli.finish(writer)
    assert made["latency_ms"]["p50"] > 0


def test_a_setup_failure_is_exit_3_with_no_numbers(cli, stores):
    assert cli("stream", "read", "-addr", stores.star().addr, *SHORT, "absent", code=3).stdout == ""
    assert cli("stream", "append", "-addr", f"127.0.0.1:{stores.ports.take()}", *SHORT, code=3).stdout == ""


def test_ctrl_c_deletes_the_streams(cli, stores):
    server = stores.redis()
    process = cli.start("stream", "append", "-addr", server.addr, "-rate", 50, "-streams", 2)
    eventually(server.records)
    process.send_signal(signal.SIGINT)
    cli.finish(process, code=130)
    assert server.streams() == 0


def test_acks_pending_at_the_drains_end_are_errors(cli, stores):
    server = stores.redis()
    flags = ("-rate", 20, "-warmup", "0s", "-duration", "3s", "-drain", "100ms", "-keep", "-json", "-out=append")
    process = cli.start("stream", "append", "-addr", server.addr, *flags)
    eventually(server.records)
    with server.paused():
        made = json.loads(cli.finish(process, code=1).stdout)
    assert made["errors"]["append"] == 60 - kept_result(cli, "append")["records"] > 0


PLANTER = """
import sys, redis
client = redis.Redis("127.0.0.1", int(sys.argv[1]))
(key,) = client.keys()
entries = client.xrange(key)
client.xdel(key, entries[3][0], entries[10][0])
for _, fields in (entries[10], entries[20], entries[21]):
    client.xadd(key, fields)
"""


def test_the_audit_finds_a_planted_loss_reorder_and_duplicates(cli, stores):
    server = stores.redis()
    cli.write("plant.py", PLANTER)
    outcome = cli.run(f"""
        steps:
          - {{id: writes, load: {{stream: {{addr: "{server.addr}", verb: append, size: 64B}}, count: 50}}}}
          - {{id: before, audit: writes}}
          - run: ${{{{ run.python }}}} plant.py {server.ports[0]}
          - {{id: after, audit: writes}}
    """)
    keys = ("acked", "lost", "reordered", "duplicated", "unacked_present")
    steps = outcome.cell["steps"]
    assert [[steps[name][key] for key in keys] for name in ("before", "after")] == [[50, 0, 0, 0, 0], [50, 1, 1, 2, 0]]
    assert server.streams() == 0


def test_a_stream_that_is_broken_for_good_stops_only_its_own_worker(cli, stores):
    server = stores.star()
    outcome = cli.run(f"""
        steps:
          - id: writes
            background: true
            load:
              stream: {{addr: "{server.addr}", verb: append, streams: 2, rate_per_stream: 50}}
              allow_errors: true
          - run: runner stream delete -addr {server.addr} ${{{{ writes.streams[0] }}}}
          - {{id: before, scrape: &metrics {{http: "http://127.0.0.1:{server.ports[1]}/metrics"}}}}
          - wait:
              <<: *metrics
              until: value | metric('star_records_total') > before.value | metric('star_records_total') + 30
          - join: {{id: writes, stop: true}}
    """)
    assert outcome.cell["steps"]["writes"]["errors"] >= 20
    assert "stopped early" in outcome.markdown
