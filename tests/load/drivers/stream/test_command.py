"""`runner stream`, and the driver and the audit through whole runs."""

import json
import signal

import pytest

from tests.support import eventually

SHORT = ("-warmup", "0s", "-duration=500ms", "-json")


@pytest.mark.parametrize("kind", ["star", "redis", "nats"])
def test_append_read_subscribe_and_delete_count_what_the_server_counts(cli, stores, kind):
    server = getattr(stores, kind)()

    def stream(verb, *args):
        return json.loads(cli("stream", verb, "-addr", server.addr, *args, code=0).stdout)

    made = stream("append", *SHORT, "--streams", 2, "-rate", 40, "-batch", 3, "-size", "1KiB", "-keep")
    assert list(made) == [
        *("verb", "config", "duration_s", "records", "bytes", "throughput_mibps", "ops_per_s"),
        *("latency_ms", "errors", "kept_streams"),
    ]
    assert (made["records"], made["bytes"], made["errors"]) == (120, 120 * 1024, {"append": 0})
    assert (server.records(), server.streams()) == (120, 2)
    ids = made["kept_streams"]
    assert stream("read", *SHORT, "-rate", 10, "-limit", 4, *ids)["records"] == 40
    assert stream("subscribe", *SHORT, "-duration", "2s", *ids)["records"] == 120
    stream("delete", "-json", *ids)
    assert server.streams() == 0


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
    flags = ("-rate", 20, "-warmup", "0s", "-duration", "3s", "-drain", "100ms", "-keep", "-json")
    process = cli.start("stream", "append", "-addr", server.addr, *flags)
    eventually(server.records)
    with server.paused():
        made = json.loads(cli.finish(process, code=1).stdout)
    assert made["errors"]["append"] == 60 - made["records"] > 0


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
