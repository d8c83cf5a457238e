"""What tests share: running the real command on a scenario, and asking for real servers."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parent.parent
RUNNER = [sys.executable, "-m", "runner"]
TIMEOUT_S = 280


def need(*commands):
    """Skip when a real server is absent, or fail when REQUIRE_SERVERS=1."""
    missing = [command for command in commands if not shutil.which(command)]
    if missing:
        (pytest.fail if os.environ.get("REQUIRE_SERVERS") == "1" else pytest.skip)(f"not on PATH: {missing}")


def need_root():
    if os.geteuid() != 0:
        (pytest.fail if os.environ.get("REQUIRE_SERVERS") == "1" else pytest.skip)("this takes root")


def need_own_networks():
    """As `need`, for a machine that allows `network: own`."""
    need("ip", "nft", "unshare")
    if subprocess.run(["unshare", "--map-root-user", "--net", "ip", "link", "set", "lo", "up"]).returncode != 0:
        (pytest.fail if os.environ.get("REQUIRE_SERVERS") == "1" else pytest.skip)("user namespaces are refused")


def eventually(condition, timeout=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not met within {timeout} s"
        time.sleep(0.02)
    return value


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str
    folder: Path

    @property
    def results(self):
        return json.loads((self.folder / "results.json").read_text())

    @property
    def cells(self):
        return self.results["cells"]

    @property
    def cell(self):
        (only,) = self.cells
        return only

    @property
    def markdown(self):
        return (self.folder / "results.md").read_text()

    def rows(self, stored):
        """The rows of a file that results.json names."""
        return [json.loads(line) for line in (self.folder / stored["file"]).read_text().splitlines()]


class Cli:
    """The `runner` command, in a test's own folder.

    A command that the test only waits for is spared its imports (see warm_start.py), unless the test sets `warm`
    to None. `start` and `shell` always start a new Python.
    """

    warm = None  # conftest.py sets it
    command = RUNNER

    def __init__(self, folder):
        self.folder = folder
        self.runs = 0

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def start(self, *args, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.folder} | options
        return subprocess.Popen([*self.command, *map(str, args)], env=os.environ | (env or {}), text=True, **options)

    def finish(self, process, folder=None, code=None):
        try:
            stdout, stderr = process.communicate(timeout=TIMEOUT_S)
        finally:
            process.kill()
        return self._outcome(process.returncode, stdout, stderr, folder, code)

    def _complete(self, args, env, folder, code):
        whole_env = os.environ | (env or {})
        if self.warm is None or not self.warm.suits(whole_env):
            return self.finish(self.start(*args, env=env), folder, code)
        done = self.warm.run([*map(str, args)], self.folder, whole_env, TIMEOUT_S)
        return self._outcome(done.returncode, done.stdout, done.stderr, folder, code)

    def _outcome(self, code, stdout, stderr, folder, expected):
        assert "Traceback (most recent call last)" not in (stderr or "").replace("| Traceback", ""), stderr
        assert expected is None or code == expected, f"exit {code}\n{stderr}\n{stdout}"
        return Outcome(code, stdout, stderr, self.folder / (folder or "."))

    def __call__(self, *args, code=None, env=None):
        """Any command. With `code`, that exit code is asserted."""
        return self._complete(args, env, None, code)

    def shell(self, script, *wrapper):
        """A script in which `runner` is this command."""
        done = subprocess.run([*wrapper, "bash", "-c", script], cwd=self.folder, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return Outcome(done.returncode, done.stdout, done.stderr, self.folder)

    def run(self, scenario, *args, code=0, env=None):
        """`runner run` on YAML text (which has a line break), a path or a bundled name."""
        self.runs += 1
        if "\n" in str(scenario):
            scenario = self.write("scenario.yaml", scenario).name
        out = f"out{self.runs}"
        return self._complete(["run", scenario, "--out", out, *args], env, out, code)

    def refused(self, text):
        """What `runner validate` says of a bad scenario."""
        return self("validate", self.write("scenario.yaml", text).name, code=2).stderr
