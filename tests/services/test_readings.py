"""The `process` probe's PSS and storage figures."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from runner.process.tree import Tree
from tests.services.places.test_containers import NOBODY
from tests.support import Cli, need_root

MIB = 2**20


@pytest.mark.slow
def test_what_children_and_orphans_read_and_wrote_stays_counted_after_they_exit(cli):
    if subprocess.check_output(["stat", "-fc%T", cli.folder], text=True).strip() in ("tmpfs", "ramfs"):
        pytest.skip("the tests' folder is not on storage")
    cli.write(
        "work.sh",
        """
        dd if=/dev/zero of=child bs=1M count=8 conv=fsync
        dd if=child of=/dev/null bs=1M count=4 iflag=direct
        (dd if=/dev/zero of=orphan bs=1M count=16 &) | cat
        echo up
        exec sleep 999
        """,
    )
    outcome = cli.run("""
        services:
          box: {command: sh work.sh, ready: {log: self, until: "'up' in value"}}
        steps:
          - start: box
          - {id: now, wait: {process: box, until: value.processes == 1}}
    """)
    value = outcome.cell["steps"]["now"]["value"]
    assert 24 * MIB <= value["written_bytes"] < 27 * MIB
    assert 4 * MIB <= value["read_bytes"] < 8 * MIB
    assert 0 < value["pss_bytes"] == value["rss_bytes"]


@pytest.mark.slow
def test_what_another_users_process_hides_is_no_data():
    need_root()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chown(folder, 65534, 65534)
        cli = Cli(Path(folder))
        cli.warm, cli.command = None, [*NOBODY, *Cli.command]
        text = f"""
            steps:
              - {{id: now, scrape: {{process: {os.getpid()}}}}}
              - assert: now.value.rss_bytes > 0 and now.value | tojson is string
              - assert: now.value.written_bytes >= 0
        """
        done = cli.run(text, code=1, env={"HOME": folder})
        assert done.cell["steps"]["now"]["value"].keys() == {"cpu_s", "rss_bytes", "processes"}
        assert "1 had no data, 1 passed" in done.markdown


def test_a_parent_that_lets_the_kernel_drop_its_childrens_figures_has_none():
    with subprocess.Popen(["sleep", "999"], preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)) as parent:
        try:
            reading = Tree.at(parent.pid).reading()
        finally:
            parent.kill()
    assert reading.processes == 1 and reading.read_bytes is reading.written_bytes is None
