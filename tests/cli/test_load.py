import json
import re
import signal
import socket
from contextlib import closing

import numpy as np
import pytest

from runner.cli.latency_bars import MAX_ROWS, bars
from runner.cli.load_output import verdict
from runner.load.histogram import Histogram
from runner.results.records import Results
from tests.certificates import write_certificates
from tests.http2 import Http2Server
from tests.servers import OK, after, in_pieces
from tests.support import eventually

BROKEN = b"HTTP/1.1 500 Oops\r\nContent-Length: 6\r\n\r\n\x1b[2Jno"


def rows(text):
    found = re.findall(r"^  <= +([\d,.]+) ms +([\d,]+)(?:  (.+))?$", text, re.MULTILINE)
    return [(float(ms.replace(",", "")), int(count.replace(",", "")), bar) for ms, count, bar in found]


@pytest.fixture
def temporary(tmp_path_factory):
    return tmp_path_factory.mktemp("temporary")


@pytest.mark.parametrize(
    "times_ms", [[5], [0, 0], [1, 1, 2], [50.2, 50.9, 53], [0.04, 0.3, 0.31, 7, 12_000], [0.0004, 90_000_000]]
)
def test_each_row_of_the_histogram_counts_its_own_samples(times_ms):
    latency = Histogram()
    latency.record(np.array(times_ms) / 1000)
    found = rows("\n".join(bars(latency, 80, "utf-8")))
    assert len(found) <= MAX_ROWS
    assert found[0][1] and found[-1][1]
    below = -1
    for edge, count, bar in found:
        assert count == sum(below < each <= edge for each in times_ms)
        assert bool(bar) == bool(count)
        below = edge
    assert sum(count for _, count, _ in found) == len(times_ms)


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["-d", "10s"], "--duration 10s"),
        (["-d30"], "--duration 30s"),
        (["-t4"], "--processes"),
        (["-q", "5"], "--rate"),
        (["-h2"], "--http2"),
        (["-n", "5", "-z", "1s"], "keep one"),
        (["-d", "a", "--data-raw", "b"], "one body"),
        (["-d", "@absent"], "not a file"),
        (["-d", "\udcff"], "not UTF-8"),
        (["-H", "Bearer hunter2hunter2"], "'Name: value'"),
        (["-H", "A: b\r\nC: d"], "line break"),
        (["--allow-errors", "1"], "such as 1%"),
        (["--json", '{"password": "hunter2"}'], "Content-Type: application/json"),
        (["-H", "Authorization:", "Bearer", "hunter2"], "in quotes"),
    ],
)
def test_a_misleading_habit_gets_advice(cli, serve, flags, advice):
    server = serve()
    said = cli("load", server.url, *flags, code=2).stderr
    assert advice in said
    assert "hunter2" not in said
    assert server.connections == 0


def test_a_url_without_a_scheme_is_shown_with_one(cli):
    assert "as in http://me:***@127.0.0.1:1/x" in cli("load", "me:hunter2@127.0.0.1:1/x", code=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize("plain", [{"PYTHONIOENCODING": "ascii"}, {"LC_ALL": "C"}])
def test_the_summary_has_what_the_server_saw_also_when_narrow_and_in_ascii(cli, serve, temporary, plain):
    server = serve(after(0.02))
    env = {"COLUMNS": "40", "TMPDIR": str(temporary), **plain}
    cli.warm = None
    said = cli("load", server.url, "-n", "40", "-c", "4", "--assert", "load.ok == 40", code=0, env=env).stdout
    assert (len(server.seen), server.connections) == (40, 4)
    assert "40 ok" in said and "200: 40" in said and "pass: load.ok == 40" in said and said.endswith("PASSED\n")
    assert sum(count for _, count, _ in rows(said)) == 40
    assert rows(said)[0][0] >= 19 and "#" in said and "\\" not in said
    assert max(map(len, said.splitlines())) <= 40
    assert [*cli.folder.iterdir(), *temporary.iterdir()] == []


@pytest.mark.slow
def test_errors_fail_it_whatever_is_asserted(cli, serve):
    said = cli("load", serve(BROKEN).url, "-n", "5", "--assert", "load.ops == 5", code=1).stdout
    assert "5 failed (100%)" in said and "no data" in said and "FAILED: 5 of 5" in said
    assert "--allow-errors" in said and "\x1b" not in said and not rows(said)


@pytest.mark.slow
def test_what_save_takes_for_a_credential_is_masked_everywhere_and_still_sent(cli, serve):
    server = serve(b"HTTP/1.1 403 No\r\nContent-Length: 16\r\n\r\nbad hunter2-auth")
    query = "?sig=hunter2%2b/x%3D&key=hunter2-of-twenty-letters&page=seventeen"
    flags = ["-n", "1", "-H", "X-Auth: hunter2-auth", "-d", "otp=hunter2${{ x }}", "--out", "kept"]
    done = cli("load", server.url.rstrip("/") + "/" + query, *flags, code=1)
    written = [path.read_text() for path in (cli.folder / "kept").rglob("*") if path.is_file()]
    assert "hunter2" not in "".join([done.stdout, done.stderr, *written])
    assert "?sig=***&key=***&page=seventeen" in done.stderr
    assert server.seen[0].target == "/" + query


@pytest.mark.slow
def test_a_redirect_passes_with_a_warning(cli, serve):
    async def answer(seen, writer):
        return b"HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n" % (200, 302, 304, 307)[seen.number % 4]

    assert "warning: 2 of the replies redirected" in cli("load", serve(answer).url, "-n4", "-c1", code=0).stdout


@pytest.mark.slow
def test_json_is_the_result_alone_and_a_false_check_fails_it(cli, serve):
    async def one_in_ten(seen, writer):
        return OK if seen.number % 10 else BROKEN

    flags = ["-R", "100", "-z", "200ms", "--allow-errors", "10%", "--allow-saturated", "--json"]
    done = cli("load", serve(one_in_ten).url, *flags, "--assert", "load.errors == 0", code=1)
    load = json.loads(done.stdout)
    assert (load["ops"], load["error_kinds"], load["offered_per_s"]) == (20, {"http_500": 2}, 100)
    assert sum(row["ok"] for row in load["timeline"]) == 18
    assert "cells/" not in done.stdout
    assert "FAIL: load.errors == 0 (load.errors = 2)\nFAILED\n" in done.stderr


def test_a_late_mistake_names_no_file_that_the_user_never_saw():
    results = Results(status="failed", reason="/tmp/runner-x/scenario.yaml:7:13: raise `processes`")
    assert list(verdict(results, has_numbers=False)) == ["no numbers: raise --processes"]


@pytest.mark.slow
def test_http2_is_spoken_and_saved_and_never_falls_back(cli, serve):
    with closing(Http2Server()) as server:
        cli("load", server.url, "--http2", "-n", "3", "--save", "saved.yaml", code=0)
        assert cli.run("saved.yaml").cell["steps"]["load"]["ok"] == 3
    plain = serve(in_pieces(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n", close=True))
    assert "leave out --http2" in cli("load", plain.url, "--http2", "-n", "3", code=3).stderr


@pytest.mark.slow
def test_a_server_that_is_not_there_gives_no_numbers(cli):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = cli("load", f"http://127.0.0.1:{unused.getsockname()[1]}", "--json", code=3)
    assert done.stdout == "" and "no numbers" in done.stderr


@pytest.mark.slow
def test_ctrl_c_gives_the_figures_so_far(cli, serve, temporary):
    async def fifty(seen, writer):
        return OK if seen.number < 50 else None

    server = serve(fifty)
    process = cli.start("load", server.url, "-c", "2", "-z", "5m", "--timeout", "5m", env={"TMPDIR": str(temporary)})
    eventually(lambda: len(server.seen) == 52)
    process.send_signal(signal.SIGINT)
    said = cli.finish(process, code=130).stdout
    assert "50 ok, 0 failed, 2 cut off" in said and "INTERRUPTED" in said and rows(said)
    assert list(temporary.iterdir()) == []


@pytest.mark.slow
def test_a_second_signal_leaves_no_temporary_folder(cli, temporary):
    script = """
        import signal
        from runner.engine.running.signals import Interrupts
        interrupts = Interrupts()
        with interrupts.handled(), interrupts.temporary_folder():
            signal.raise_signal(signal.SIGINT)
            signal.raise_signal(signal.SIGINT)
    """
    assert cli.shell(f"TMPDIR={temporary} python {cli.write('twice.py', script)}").code == 130
    assert list(temporary.iterdir()) == []


def sent(seen):
    return seen.method, seen.target, seen.headers, seen.body


@pytest.mark.slow
def test_a_saved_scenario_sends_the_same_text_and_holds_no_credential(cli, serve):
    server = serve()
    body = '{"password": "hunter2-body", "note": "${{ 1 + 1 }} é"}'
    flags = ["-X", "PUT", "-d", body, "-H", "Authorization: Bearer hunter2-head", "-H", "X-A: ${{ env.HOME }}"]
    flags += ["-H", "x-a: 2", "-n", "1", "--assert", "load.ok == 1", "--save", "saved.yaml", "--out", "kept"]
    said = cli("load", server.url + "/${{7*7}}?api_key=hunter2-query", *flags, code=0)
    method, target, headers, content = sent(server.seen[0])
    assert (method, target, content) == ("PUT", "/$%7B%7B7*7%7D%7D?api_key=hunter2-query", body.encode())
    assert (headers["x-a"], headers["authorization"]) == ("${{ env.HOME }}, 2", "Bearer hunter2-head")
    assert (cli.folder / "kept/report.html").exists()
    assert [path for path in cli.folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == []
    assert "hunter2" not in said.stdout + said.stderr
    parts = {"PASSWORD": "body", "AUTHORIZATION": "head", "API_KEY": "query"}
    env = {f"SCENARIO_{name}": f"hunter2-{part}" for name, part in parts.items()}
    assert all(name in said.stderr for name in env)
    assert [check["verdict"] for check in cli.run("saved.yaml", env=env).cell["checks"]] == ["pass"]
    assert sent(server.seen[1]) == sent(server.seen[0])


@pytest.mark.slow
def test_a_file_is_sent_as_it_is_and_only_k_trusts_a_stranger(cli, serve):
    server = serve(ssl=write_certificates(cli.folder))
    (cli.folder / "${{ a }}.bin").write_bytes(content := b"\xff\x00\r\n${{ 1 }}")
    assert "certificate" in cli("load", server.url, "-n", "1", code=3).stderr
    cli("load", server.url, "-n", "1", "-k", "-d", "@${{ a }}.bin", "--save", "deep/saved.yaml", code=0)
    cli.run("deep/saved.yaml")
    assert (server.seen[0].method, server.seen[0].body) == ("POST", content)
    assert sent(server.seen[1]) == sent(server.seen[0])


@pytest.mark.slow
def test_save_overwrites_nothing_and_writes_nothing_that_is_invalid(cli, serve):
    server, mine = serve(), cli.write("mine.yaml", "mine")
    assert "exists" in cli("load", server.url, "--save", "mine.yaml", code=2).stderr
    assert ".yaml" in cli("load", server.url, "--save", "load.json", code=2).stderr
    assert "latency_ms" in cli("load", server.url, "--assert", "load.latency < 1", "--save", "new.yaml", code=2).stderr
    assert (list(cli.folder.iterdir()), mine.read_text(), server.connections) == ([mine], "mine", 0)
