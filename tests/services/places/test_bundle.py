"""The agent's code needs only itself and the standard library of Python 3.9."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import runner
from runner.services.places.bundle import MODULES
from tests.stores import BUSYBOX


def imports_of(name):
    """Also those inside functions. `from a import b` gives a.b if that is a module."""
    source = Path(runner.__file__).parent
    for node in ast.walk(ast.parse((source / f"{name}.py").read_text(), feature_version=(3, 9))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            is_package = (source.parent / node.module.replace(".", "/")).is_dir()
            yield from (f"{node.module}.{alias.name}" if is_package else node.module for alias in node.names)


def test_the_bundle_imports_only_itself_and_the_standard_library():
    own = {f"runner.{name.replace('/', '.')}" for name in MODULES}
    standard = sys.stdlib_module_names - {"tomllib"}
    imported = {module for name in MODULES for module in imports_of(name)}
    assert {"asyncio", "runner.process.keeper"} <= imported
    assert {module for module in imported - own if module.partition(".")[0] not in standard} == set()


@pytest.fixture
def old_python():
    """The program itself, since what is on PATH may be a version manager's script, which may lead nowhere."""
    asking = ["python3.9", "-c", "import sys; print(sys.executable)"]
    found = shutil.which("python3.9") and subprocess.run(asking, capture_output=True, text=True).stdout.strip()
    return found or pytest.skip("python3.9 is not on PATH")


@pytest.mark.slow
def test_an_agent_works_under_python_3_9(old_python, cli, podman):
    """In place of ssh stands a script that runs the agent's command here, where python3 is the old one."""
    (old := cli.folder / "old").mkdir()
    (old / "python3").symlink_to(old_python)
    script = '#!/bin/sh\ncase " $* " in *" -G "*) echo hostname 127.0.0.1; exit;; esac\n'
    cli.write("bin/ssh", script + f'for last; do :; done\nPATH="{old}:$PATH" exec sh -c "$last"\n').chmod(0o755)
    cli.write("up.txt", "uploaded")
    (hosts := cli.folder / "hosts").mkdir()
    common = {
        "ssh": {"to": "old", "dir": str(hosts)},
        "upload": "up.txt",
        "shell": "trap '' TERM; cp up.txt seen.txt; while :; do sleep 0.05; done",
        "stop": {"grace": "0.2s"},
        "ready": {"file": "${{ self.dir }}/s*.txt", "until": "'uploaded' in value"},
    }
    box = common | {"image": BUSYBOX, "container": {"engine": "podman", "options": podman.options}}
    both = ["bare", "box"]
    steps = [
        {"start": both},
        {"id": "version", "at": "bare", "shell": "readlink /proc/$(cut -d' ' -f1 ../../agent)/exe"},
        {"id": "inside", "at": "box", "run": "cat up.txt"},
        {"scrape": {"process": "bare"}},
        {"scrape": {"process": "box"}},
        {"pause": both},
        {"unpause": both},
        {"kill": both},
        {"start": both},
        {"restart": {"target": both, "fresh": True}},
        {"assert": ["'python3.9' in version.stdout", "inside.stdout == 'uploaded'"]},
    ]
    env = podman.env | {"PATH": f"{cli.folder}/bin:{os.environ['PATH']}"}
    done = cli.run(json.dumps({"services": {"bare": common, "box": box}, "steps": steps}, indent=1), env=env)
    assert "runner cleanup" not in done.stderr
    assert list(hosts.iterdir()) == podman.containers() == []
