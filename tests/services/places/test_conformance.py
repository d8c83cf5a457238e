"""A service is the same wherever it runs. Each test runs one server in every place, and looks at it as a client."""

import json
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.hosts import assert_empties
from tests.stores import BUSYBOX
from tests.support import Cli, need, need_own_networks, need_root

pytestmark = pytest.mark.slow

PLACES = ["here", "own network", "user", "ssh", "podman", "docker", "podman over ssh"]
# What listens is a child, which a signal to the first process alone would miss.
SERVER = """
    trap 'echo reloaded' USR1
    trap 'echo flushed; exit 0' TERM
    printf x >> starts
    echo "starting as $(id -u) on $(hostname)"
    echo "to stderr" >&2
    sleep 0.1
    busybox httpd -f -p "$1" &
    until [ -e quit ]; do sleep 0.02 || :; done
    echo "last words"
    exit 7
"""
URL = "http://${{ services.web.addr.http }}"
CURL_CODES = {"answers": 0, "refuses": 7, "hangs": 28}
HOSTILE = "a 'b' \"c\" $(touch made) `touch made`; touch made & $HOME \\n * é\n-x #"


class Place:
    def __init__(self, name, request, folder, temp):
        self.name, self.temp, self.cli = name, temp, Cli(folder)
        self.keys, self.env, self.store, self.lab = {}, {"TMPDIR": str(temp)}, None, None
        if name == "own network":
            need_own_networks()
            self.keys["network"] = "own"
        if name == "user":
            need_root()
            self.keys["user"] = "nobody"
        if name.startswith(("podman", "docker")):
            self.store = store = request.getfixturevalue(name.split()[0])
            self.keys |= {"image": BUSYBOX, "container": {"engine": store.engine, "options": store.options}}
        if name.endswith("ssh"):
            self.lab = lab = request.getfixturevalue("lab")
            self.keys["ssh"], self.cli = {"to": lab.names[0], "config": str(lab.config)}, lab.cli(folder)
        elif self.store:
            self.env |= self.store.env
        self.has_agent = bool(self.store or self.lab)

    def run(self, steps, code=0, **keys):
        self.cli.write("server.sh", SERVER)
        web = {
            "ports": ["http"],
            "upload": ["server.sh", *keys.pop("upload", [])],
            "command": "busybox sh ${{ self.dir }}/server.sh ${{ self.addr.http }}",
            "cwd": "${{ self.dir }}",
            "ready": {"http": "http://${{ self.addr.http }}/starts"},
        }
        scenario = {"services": {"web": web | self.keys | keys}, "steps": steps}
        return self.cli.run(json.dumps(scenario, indent=1), code=code, env=self.env)

    def leftovers(self):
        found = [*self.temp.iterdir(), *(self.store.containers() + self.store.volumes() if self.store else [])]
        for each in psutil.process_iter():
            with suppress(psutil.Error):
                if Path(each.cwd()).is_relative_to(self.cli.folder) or each.cwd().startswith(str(self.temp)):
                    found.append(each.cmdline())
        return found + (self.lab.leftovers() + self.lab.processes() if self.lab else [])


@pytest.fixture(params=PLACES)
def place(request, tmp_path):
    need("busybox", "curl")
    with tempfile.TemporaryDirectory(dir="/tmp") as temp:
        Path(temp).chmod(0o755)
        yield (made := Place(request.param, request, tmp_path, Path(temp)))
        assert_empties(made.leftovers, timeout=10)


def client(name, expected, url=URL):
    """Steps in which one request, with no second try, must meet this. Its value has an x for each start."""
    command = f"curl -sf --noproxy '*' -m {0.3 if expected == 'hangs' else 30} {url}/starts"
    return [
        {"id": name, "run": {"command": command, "ok": list(CURL_CODES.values())}},
        {"assert": f"{name}.exit_code == {CURL_CODES[expected]}"},
    ]


def logged(text):
    return {"wait": {"log": "web", "until": f"'{text}' in value"}, "timeout": "30s"}


def test_each_fault_hits_the_server_and_is_on_the_timeline(place):
    steps = [
        *client("unstarted", "refuses"),
        {"start": "web"},
        *client("started", "answers"),
        {"id": "pause", "pause": "web"},
        *client("paused", "hangs"),
        {"id": "unpause", "unpause": "web"},
        *client("unpaused", "answers"),
        {"id": "signal", "kill": {"target": "web", "signal": "USR1"}},
        logged("reloaded"),
        *client("signalled", "answers"),
        {"id": "kill", "kill": "web"},
        *client("killed", "refuses"),
        {"assert": ["not services.web.running", "services.web.pid == none"]},
        {"id": "killed_log", "scrape": {"log": "web"}},
        {"id": "start", "start": "web"},
        *client("again", "answers"),
        {"id": "pause_again", "pause": "web"},
        {"id": "restart", "restart": "web"},
        *client("restarted", "answers"),
        {"id": "fresh", "restart": {"target": "web", "fresh": True}},
        *client("emptied", "answers"),
        {"id": "stop", "stop": "web"},
        *client("stopped", "refuses"),
    ]
    done = place.run(steps)
    results = done.cell["steps"]
    starts = [results[name]["value"] for name in ("started", "unpaused", "signalled", "again", "restarted", "emptied")]
    assert starts == ["x", "x", "x", "xx", "xxx", "x"]
    log = (done.folder / "cells/001-r1/web.log").read_text()
    assert [log.count(text) for text in ("starting as", "to stderr", "reloaded", "flushed")] == [4, 4, 1, 3], log
    assert "to stderr" in results["killed_log"]["value"] and "flushed" not in results["killed_log"]["value"]
    assert done.cell["warnings"] == []

    causes = ["pause", "unpause", "signal", "kill", "start", "pause_again", *["restart"] * 2, *["fresh"] * 2, "stop"]
    faults = done.cell["faults"]
    assert [at for at, fault in enumerate(faults) if fault["repair"]] == [1, 4, 7, 9]
    for name, fault in zip(causes, faults, strict=True):
        earliest, latest = fault["at_s"] - fault["uncertainty_s"], fault["at_s"] + fault["uncertainty_s"]
        assert results[name]["started_s"] - 1e-5 <= earliest <= latest <= results[name]["ended_s"] + 1e-5, fault
        assert fault["targets"] == ["web"]
        assert fault["kind"] == "start" or (fault["uncertainty_s"] > 0) == place.has_agent, fault


def test_chaos_breaks_one_replica_at_a_time_and_mends_it(place):
    url = "http://${{ self.addr.http }}"
    faults = {
        "freeze": {
            "do": [{"pause": "${{ self }}"}, *client("paused", "hangs", url)],
            "undo": [{"unpause": "${{ self }}"}],
        }
    }
    storm = {"of": "web", "count": 1, "hold": "0s", "rest": "0s", "after_each": client("mended", "answers", url)}
    steps = [
        {"start": "web"},
        {"id": "kills", "chaos": storm | {"faults": ["kill"]}},
        {"chaos": storm | {"faults": faults}},
        *client("first", "answers", "http://${{ services.web[0].addr.http }}"),
        *client("second", "answers", "http://${{ services.web[1].addr.http }}"),
    ]
    cell = place.run(steps, replicas=2).cell
    targets = [each["target"] for each in cell["steps"]["kills"]["rounds"]]
    starts = [len(cell["steps"][name]["value"]) for name in ("first", "second")]
    assert starts == [1 + targets.count("web-1"), 1 + targets.count("web-2")] and sum(starts) == 3
    assert [fault["kind"] for fault in cell["faults"]] == ["kill", "start", "pause", "unpause"]


def test_uploads_and_steps_reach_the_instance_and_its_own_exit_ends_the_cell(place):
    odd_name = "-a 'b' $(c);é.txt"
    place.cli.write(f"site/deep/{odd_name}", "uploaded")
    place.cli.write("tool", '#!/bin/sh\nprintf %s "$1"\n').chmod(0o755)
    place.cli.write("hostile.txt", HOSTILE)
    own = {"cwd": "${{ services.web.dir }}"}
    steps = [
        {"id": "text", "scrape": {"file": "hostile.txt", "parse": "text"}},
        {"start": "web"},
        {"id": "listed", "at": "web", "shell": {"command": "cd site/deep; echo *; cat ./*"} | own},
        {"id": "argument", "at": "web", "run": {"command": "${{ services.web.dir }}/tool ${{ text.value }}"} | own},
        {"id": "script", "at": "web", "shell": {"command": "printf %s ${{ text.value }}"} | own},
        {"at": "web", "file": {"path": "${{ services.web.dir }}/new/page", "text": "${{ text.value }}"}},
        {"id": "page", "scrape": {"http": f"{URL}/new/page", "parse": "text"}},
        {"id": "variable", "at": "web", "run": {"command": "env", "env": {"ODD": "${{ text.value }}"}} | own},
        {"id": "who", "at": "web", "shell": {"command": 'test ! -e made; echo "as $(id -u) on $(hostname)"'} | own},
        {"id": "failing", "at": "web", "shell": {"command": "echo out; echo err >&2; exit 9", "ok": 9} | own},
        {"at": "web", "file": {"path": "${{ services.web.dir }}/quit", "text": ""}},
        {"sleep": "60s"},
    ]
    done = place.run(steps, code=1, upload=["site", "tool"])
    cell, results = done.cell, done.cell["steps"]
    assert cell["status"] == "error" and "web exited with code 7, and no step caused that" in cell["reason"]
    assert "last words" in cell["log_tail"]
    assert results["listed"]["stdout"] == f"{odd_name}\nuploaded"
    assert results["argument"]["stdout"] == results["script"]["stdout"] == results["page"]["value"] == HOSTILE
    assert f"ODD={HOSTILE}\n" in results["variable"]["stdout"]
    assert [results["failing"][key] for key in ("exit_code", "stdout", "stderr")] == [9, "out\n", "err\n"]
    assert not list(place.cli.folder.rglob("made"))
    assert f"starting {results['who']['value']}\n" in cell["log_tail"]
    assert results["who"]["value"].startswith("as 65534 ") == (place.name == "user")
    if not place.store:
        assert results["who"]["value"].endswith(f" on {'host1' if place.lab else socket.gethostname()}")


def test_a_step_that_is_stopped_ends_where_it_runs_and_the_server_goes_on(place):
    url, own = "http://${{ services.web.addr.side }}", {"cwd": "${{ services.web.dir }}"}
    script = "trap 'echo asked; exit' TERM; busybox httpd -f -p ${{ services.web.addr.side }} & wait"
    steps = [
        {"start": "web"},
        {"id": "side", "at": "web", "background": True, "shell": {"command": script} | own},
        {"wait": {"http": f"{url}/starts"}, "timeout": "30s"},
        {"join": {"id": "side", "stop": True}},
        *client("stopped", "refuses", url),
        *client("server", "answers"),
    ]
    assert place.run(steps, ports=["http", "side"]).cell["steps"]["side"]["stdout"] == "asked\n"


def test_usage_is_the_servers_own(place):
    """The server says what the kernel has counted for it. It holds more memory than any client or agent."""
    script = """
        BEGIN {
            held = sprintf("%1024s", ""); for (n = 0; n < 16; n++) held = held held
            do { getline < "/proc/self/stat"; close("/proc/self/stat") } while ($14 + $15 < 25)
            print "ticks", $14 + $15; fflush(); system("sleep 999")
        }
    """
    place.cli.write("work.awk", script)
    steps = [{"start": "web"}, {"id": "now", "scrape": {"process": "web"}}, {"kill": "web"}, {"start": "web"}]
    ready = {"log": "web", "until": "'ticks' in value"}
    done = place.run(steps, command="busybox awk -f work.awk", upload=["work.awk"], ready=ready)
    first, second = (int(word) / 100 for word in (done.folder / "cells/001-r1/web.log").read_text().split()[1::2])
    now, usage = done.cell["steps"]["now"]["value"], done.cell["usage"]["web"]
    assert first - 0.02 <= now["cpu_s"] < first + 0.15
    assert first + second - 0.04 <= usage["cpu_s"] < first + second + 0.3
    assert 2**26 <= now["rss_bytes"] < 2**28 and 2**26 <= usage["max_rss_bytes"] < 2**28
