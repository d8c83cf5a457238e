"""Whenever the runner is killed, nothing stays on a host, in a store or in the temp folder.

KILL_SEEDS sets how many moments are tried.
"""

import json
import os
import random
import signal
import time

import pytest

from tests.hosts import assert_empties
from tests.stores import BUSYBOX
from tests.support import eventually

SEEDS = range(int(os.environ.get("KILL_SEEDS", "4")))
# It resists its stop signal, and has a child in a session of its own.
SERVER = "trap '' TERM HUP; setsid sleep 999 & test -s data && echo up; wait"
STEPS = [
    {"start": ["bare", "boxed", "local"]},
    {"at": "bare-1", "file": {"path": "note", "text": "text"}},
    {"at": "boxed", "run": {"command": "cat", "stdin": "text"}},
    {"pause": ["bare-2", "boxed", "local"]},
    {"kill": ["bare-1", "local"]},
    {"start": ["bare-1", "local"]},
    {"restart": {"target": ["bare", "boxed"], "fresh": True}},
]


def scenario(lab, podman):
    ready = {"log": "${{ self.name }}", "until": "'up' in value"}
    local = {"shell": SERVER, "upload": "data", "ready": ready, "stop": {"grace": "100ms"}}
    boxed = {"image": BUSYBOX, "container": {"engine": "podman", "options": podman.options}}
    services = {
        "bare": local | {"replicas": 2, "ssh": {"to": lab.names[:2], "config": str(lab.config)}},
        "boxed": local | boxed | {"ssh": {"to": lab.names[2], "config": str(lab.config)}},
        "local": local | boxed,
    }
    # A mark comes before each step and before the cell's end. The last one keeps the run from ending by itself.
    marked = [each for step in STEPS for each in ({"shell": "printf x >> marks"}, step)]
    steps = [*marked, {"shell": "printf x >> marks"}]
    return json.dumps({"services": services, "steps": steps, "teardown": [{"sleep": "3s"}]})


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_is_left(lab, podman, tmp_path, seed):
    """The seeds go through the phases, of which 0 is connecting. The moment within one is random."""
    phase, delay_s = seed * 7 % (len(STEPS) + 2), random.Random(seed).uniform(0, 0.8) ** 2
    number = signal.SIGINT if seed % 4 == 3 else signal.SIGKILL
    cli, temp, marks = lab.cli(tmp_path), tmp_path / "temp", tmp_path / "marks"
    temp.mkdir()
    marks.touch()
    (tmp_path / "data").write_bytes(bytes(2**23))
    path = cli.write("scenario.yaml", scenario(lab, podman))
    process = cli.start("run", path, "--out", "out", env=podman.env | {"TMPDIR": str(temp)})

    def has_begun():
        return len(marks.read_text()) >= phase if phase else any("ssh" in words for _, words in lab.processes())

    eventually(lambda: has_begun() or process.poll() is not None)
    time.sleep(delay_s)
    assert process.poll() is None, process.communicate()
    process.send_signal(number)
    cli.finish(process, code=130 if number == signal.SIGINT else -number)

    assert_empties(lambda: lab.leftovers() + lab.processes() + list(temp.iterdir()), timeout=30)
    assert podman.containers() == podman.volumes() == []
    assert list(podman.folder.glob("graph/overlay-containers/*/userdata")) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "step"), [("tar", "start: db"), ("mkdir", "{at: plain, file: {path: page, text: secret}}")]
)
def test_no_copy_stays_of_what_was_on_its_way_to_an_instance(cli, program, step):
    temp, stuck = cli.folder / "temp", cli.folder / "stuck"
    temp.mkdir()
    cli.write(f"bin/{program}", f"#!/bin/sh\ntouch {stuck}\nexec sleep 999\n").chmod(0o755)
    services = "{db: {command: sleep 999, upload: scenario.yaml}, plain: {command: sleep 999}}"
    path = cli.write("scenario.yaml", f"services: {services}\nsteps:\n  - {step}\n")
    process = cli.start("run", path, env={"TMPDIR": str(temp), "PATH": f"{cli.folder}/bin:{os.environ['PATH']}"})
    eventually(stuck.exists)
    process.kill()
    cli.finish(process)
    assert list(temp.iterdir()) == []
