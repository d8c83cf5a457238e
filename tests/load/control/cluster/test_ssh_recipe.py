"""The commands under "Hosts over ssh" in docs/cluster.md, with the lab's addresses and a smaller load."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from tests.hosts import RUNNER_ADDRESS, assert_empties
from tests.load.control.cluster.network import end
from tests.load.control.cluster.witness import Witness
from tests.support import ROOT, TIMEOUT_S, need

PAGE = (ROOT / "docs/cluster.md").read_text()
INSTALLED = Path(sys.executable).parent


def block(language, text):
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


def changed(text, changes):
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.fixture
def workers(lab):
    """Two hosts that have runner on their PATH, and a home of their own for what scp brings."""
    hosts = lab.hosts[:2]
    for host in hosts:
        (passwd := host.folder / "passwd").write_text(
            re.sub(r"(?m)^root:.*", f"root:x:0:0::{host.folder}:/bin/bash", Path("/etc/passwd").read_text())
        )
        host.run("mount", "--bind", passwd, "/etc/passwd")
        host.on_login(f"PATH={INSTALLED}:$PATH; export TMPDIR={host.folder}")
    yield hosts
    for host in hosts:
        host.on_login("")
        host.run("umount", "/etc/passwd")


@pytest.fixture
def target(lab, tmp_path):
    need("nginx")
    (folder := tmp_path / "nginx").mkdir()
    witness = Witness(folder, f"{RUNNER_ADDRESS}:8080")
    process = subprocess.Popen([*lab.enter, *witness.command], start_new_session=True)
    try:
        witness.wait()
        yield witness
    finally:
        end(process)


@pytest.mark.slow
def test_the_load_comes_from_both_hosts_and_no_worker_is_left(lab, workers, target, tmp_path):
    need("openssl", "scp")
    cli = lab.cli(tmp_path)
    for name in ("ssh", "scp"):
        cli.write(f"bin/{name}", f'#!/bin/sh\nexec {shutil.which(name)} -F {lab.config} "$@"\n').chmod(0o755)
    smaller = {"http://10.0.0.5:8080": target.url, "100000": "100", "1024": "8", "duration: 1m": "duration: 2s"}
    cli.write("load.yaml", changed(block("yaml", PAGE), smaller))
    addresses = {"10.0.0.11": workers[0].address, "10.0.0.12": workers[1].address, "10.0.0.1": RUNNER_ADDRESS}
    commands = re.sub(r"(?m)^[$>] ", "", changed(block("console", PAGE.partition("## Hosts over ssh")[2]), addresses))

    script = f"set -e; PATH={tmp_path}/bin:{INSTALLED}:$PATH; export TMPDIR={tmp_path}\n{commands}"
    with (said := tmp_path / "said").open("w") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        shell = subprocess.Popen([*lab.enter, "bash", "-c", script], cwd=tmp_path, start_new_session=True, **streams)
    try:
        assert shell.wait(TIMEOUT_S) == 0, said.read_text()
        assert_empties(lambda: [*lab.leftovers(), *(each for each in lab.processes() if "dask" in each[1])])
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()

    assert Counter(request.client for request in target.requests()) == {host.address: 100 for host in workers}
    (results,) = tmp_path.glob("results/load/2*/results.json")
    (cell,) = json.loads(results.read_text())["cells"]
    assert [(load["ops"], load["ok"]) for load in cell["steps"].values()] == [(200, 200)]
    assert "without TLS" not in said.read_text()
    assert [path for host in workers for path in host.folder.glob("tls.*")] == []
