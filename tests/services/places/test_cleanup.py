"""`runner cleanup` and `--resume` remove what an agent could not, and nothing else."""

import asyncio
import json
import os
import signal
import subprocess
import uuid
from pathlib import Path

import psutil
import pytest

from runner.process.keeper import process_table
from runner.results.failures import Failure
from runner.results.folder import RunFolder
from runner.services.places import remains
from runner.services.places.containers.engine import LABEL
from runner.services.places.roots import is_root_of, new_root
from tests.stores import BUSYBOX
from tests.support import alive, eventually

slow = pytest.mark.slow


def begin(cli, service, env=None):
    """A run whose service is up, and that goes on until the file `go` is there."""
    steps = [{"start": "box"}, {"shell": "touch up; until [ -e go ]; do sleep 0.05; done"}]
    cli.write("scenario.yaml", json.dumps({"services": {"box": service}, "steps": steps}))
    process = cli.start("run", "scenario.yaml", "--out", "out", env=env)
    eventually(lambda: (cli.folder / "up").exists() or process.poll() is not None)
    assert process.poll() is None, process.communicate()
    return process


def root_of(cli):
    events = map(json.loads, (cli.folder / "out/events.jsonl").read_text().splitlines())
    return Path(next(event["root"] for event in events if event["event"] == "host_opened"))


def contained(store):
    container = {"engine": store.engine, "options": store.options}
    return {"image": BUSYBOX, "command": "sleep 999", "container": container, "stop": {"signal": "KILL"}}


def local_agent(root):
    return int((root / "agent").read_text().split()[0])


@pytest.fixture
def agents_folder(tmp_path):
    (root := new_root(tmp_path, "", "a run")).mkdir()
    return root


@pytest.fixture
def sleeper():
    started = []

    def start(**options):
        started.append(subprocess.Popen(["sleep", "999"], **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_a_folders_name_holds_for_one_run_host_and_parent():
    root = new_root(Path("/var/tmp"), "db1", "run")
    assert is_root_of(root, "db1", "run")
    assert not is_root_of(root, "db2", "run")
    assert not is_root_of(root, "db1", "another run")
    assert not is_root_of(Path("/srv", root.name), "db1", "run")
    assert not is_root_of(root.parent, "db1", "run")


def test_only_the_very_process_that_was_noted_is_ended(agents_folder, sleeper):
    noted, reused, rebooted = sleeper(), sleeper(), sleeper()
    for process in (noted, reused, rebooted):
        remains.Ledger(agents_folder).note_command(process.pid)
    lines = [line.split() for line in (agents_folder / "commands").read_text().splitlines()]
    lines[1][1], lines[2][2] = str(int(lines[1][1]) - 1), str(uuid.uuid4())
    (agents_folder / "commands").write_text("".join(" ".join(line) + "\n" for line in lines))
    with (agents_folder / "3.0").open("w") as output, (agents_folder / "3.0").open() as followed:
        daemon, reader = sleeper(stdout=output), sleeper(stdin=followed, cwd=agents_folder)
    asyncio.run(remains.remove(agents_folder, {}, 0))
    assert [each.poll() for each in (noted, daemon, reused, rebooted, reader)] == [-9, -9, None, None, None]
    assert not agents_folder.exists()


def test_an_agent_that_goes_on_serving_is_left_alone(agents_folder, sleeper):
    ledger, service = remains.Ledger(agents_folder), sleeper()
    remains._note(agents_folder / "agent", sleeper().pid)
    ledger.note_command(service.pid)
    with pytest.raises(Failure, match="still serves a run"):
        asyncio.run(remains.remove(agents_folder, {}, 0.1))
    assert service.poll() is None
    assert ledger.agent(process_table())


def test_the_agent_itself_refuses_a_link_and_any_other_folder(tmp_path):
    (other := tmp_path / "data").mkdir()
    (link := new_root(tmp_path, "", "a run")).symlink_to(other)
    for path in (other, link):
        with pytest.raises(Failure, match="no agent's folder"):
            asyncio.run(remains.remove(path, {}, 0))
    assert other.exists()


@slow
@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_a_killed_agents_container_goes_and_a_neighbours_stays(cli, request, engine):
    store = request.getfixturevalue(engine)
    (neighbour := new_root(cli.folder, "", "another run")).mkdir()
    store("create", f"--label={LABEL}={neighbour.name}", "--network=host", *store.options, BUSYBOX, "true")
    theirs, env = store.containers(), store.env | {"TMPDIR": str(cli.folder)}
    try:
        running = begin(cli, contained(store), env)
        root = root_of(cli)
        assert "still at work" in cli("cleanup", "out", code=2, env=env).stderr
        os.kill(local_agent(root), signal.SIGKILL)
        done = cli.finish(running, "out")
        assert done.code != 0
        for text in (done.stderr, done.results["warnings"][-1]):
            assert f"{root} on this machine may be left. To remove them: runner cleanup {done.folder}" in text
        assert "runner cleanup" in done.markdown
        assert str(root) in cli("cleanup", "out", "--dry-run", code=0, env=env).stdout

        journal = done.folder / "events.jsonl"
        cli.write("edited/events.jsonl", journal.read_text().replace(root.name, neighbour.name))
        assert "left alone" in cli("cleanup", "edited", code=1, env=env).stderr
        cli.write("moved/events.jsonl", journal.read_text().replace('"machine": "', '"machine": "far-'))
        assert "so clean up there" in cli("cleanup", "moved", code=1, env=env).stderr
        assert root.exists() and len(store.containers()) == 2

        # The store is that of the run, whatever the environment says by now.
        (cli.folder / "empty.conf").write_text(
            f'[storage]\ndriver = "vfs"\ngraphroot = "{cli.folder}/graph"\nrunroot = "{cli.folder}/run"\n'
        )
        later = {"DOCKER_HOST": f"unix://{cli.folder}/absent", "CONTAINERS_STORAGE_CONF": f"{cli.folder}/empty.conf"}
        assert "1 of 1 done" in cli("cleanup", "out", code=0, env=env | later).stdout
        assert store.containers() == theirs
        assert list(cli.folder.glob("runner-*")) == [neighbour]
        assert "Nothing is left" in cli("cleanup", "out", code=0, env=env).stdout
        cli("report", "out")
        assert "runner cleanup" not in done.markdown
    finally:
        store("rm", "--force", *store.containers())


@slow
def test_resume_ends_a_stopped_agent_first(cli, podman):
    running = begin(cli, contained(podman), podman.env)
    root = root_of(cli)
    agent = psutil.Process(local_agent(root))
    left = [agent, *agent.children(recursive=True)]
    agent.suspend()
    running.kill()
    cli.finish(running)
    assert any("runner cleanup" in text for text in RunFolder(cli.folder / "out").read().results.warnings)
    (cli.folder / "go").touch()
    done = cli("run", "scenario.yaml", "--resume", "out", code=0, env=podman.env)
    assert "runner cleanup" not in done.stderr + (cli.folder / "out/results.md").read_text()
    eventually(lambda: not any(alive(each.pid) for each in left))
    assert not root.exists() and podman.containers() == []


@slow
def test_an_unplugged_host_is_named_and_a_later_cleanup_finishes(lab, tmp_path):
    cli, host = lab.cli(tmp_path), lab.hosts[0]
    (neighbour := new_root(host.var_tmp, host.name, "another run")).mkdir()
    service = {"ssh": {"to": host.name, "config": str(lab.config)}, "shell": "sleep 998 >&- 2>&- & sleep 999"}
    running = begin(cli, service)
    # The agent and its keepers die together, as by a kill of every Python there.
    ours = [psutil.Process(pid) for pid, words in host.processes() if " -I -S " in words]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in ours:
            process.send_signal(number)
    assert f"on {host.name} may be left" in cli.finish(running).stderr
    host.unplug()
    try:
        assert f"cannot use the host {host.name}" in cli("cleanup", "out", code=1).stderr
    finally:
        host.plug()
    assert {"sleep 998", "sleep 999"} <= {words for _, words in host.processes()}
    lab.ip("neighbour", "flush", "all")
    cli("cleanup", "out", code=0)
    eventually(lambda: host.leftovers() == [neighbour])
    neighbour.rmdir()
