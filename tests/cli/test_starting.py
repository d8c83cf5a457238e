import gc
import subprocess
import sys
from pathlib import Path

import click
import pytest

from runner.cli.commands import runner
from tests.support import RUNNER

# Sends Ctrl-C as a module is imported. Python drops an exception in `__del__`, as in the import lock's own callback.
HOOK = """
    import os, sys

    def interrupt():
        os.kill(os.getpid(), 2)
        for _ in range(1000):
            pass

    class Dropped:
        def __del__(self):
            interrupt()

    def hook(event, args):
        if event == "import" and args[0] == os.environ.get("AT"):
            del os.environ["AT"]
            interrupt() if args[0] == "signal" else Dropped()

    sys.addaudithook(hook)
    if os.environ["AT"] == "exit":
        import atexit
        atexit.register(interrupt)
"""
SCRIPT = [str(Path(sys.executable).with_name("runner"))]


@pytest.mark.parametrize(
    ("command", "moment"),
    [
        (RUNNER, "signal"),
        (RUNNER, "jinja2"),
        (SCRIPT, "signal"),
        (SCRIPT, "click"),
        (SCRIPT, "runner.engine.planning.plan"),
        (SCRIPT, "runner.cli.running"),
    ],
)
def test_ctrl_c_at_the_start_is_exit_130_and_no_word(cli, monkeypatch, command, moment):
    cli.write("s.yaml", "steps: [run: touch started]")
    done = interrupted(cli, monkeypatch, moment, *command, "run", "s.yaml")
    assert (done.returncode, done.stderr) == (130, "")
    assert not (cli.folder / "started").exists()


def test_ctrl_c_as_a_short_command_ends(cli, monkeypatch):
    done = interrupted(cli, monkeypatch, "exit", *SCRIPT, "--version")
    assert (done.returncode, done.stderr) == (130, "")


def test_an_ignored_ctrl_c_stays_ignored(cli, monkeypatch):
    done = interrupted(cli, monkeypatch, "click", "env", "--ignore-signal=INT", *SCRIPT, "--version")
    assert (done.returncode, done.stderr) == (0, "")


def interrupted(cli, monkeypatch, moment, *command):
    monkeypatch.setenv("PYTHONPATH", str(cli.write("hook/sitecustomize.py", HOOK).parent))
    monkeypatch.setenv("AT", moment)
    command = ["env", "--default-signal=INT", *command]  # A shell's background job starts with it ignored.
    return subprocess.run(command, cwd=cli.folder, capture_output=True, text=True)


def test_the_collector_skips_what_a_command_imports_and_then_works_again():
    gc.unfreeze()
    try:
        runner.get_command(click.Context(runner), "validate")
        assert gc.get_freeze_count() > 0
        assert gc.isenabled()
    finally:
        gc.unfreeze()
