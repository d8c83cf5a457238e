"""`limits`. The cgroups of bare processes are made below those that the tests run in."""

import asyncio
import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from runner.process.cgroups.cgroup import Cgroup
from runner.process.cgroups.hierarchy import membership
from runner.process.command import Command
from runner.process.group import Group
from runner.process.limits import Limits
from runner.process.reaper import Reaper
from runner.services.places.here import Here
from runner.services.places.terms import Terms
from tests.services.places.test_containers import NOBODY, run, says
from tests.services.places.test_containers import scenario as in_container
from tests.support import Cli, eventually, need_own_networks, need_root

pytestmark = pytest.mark.slow
BOTH = {"cpu": 0.5, "memory": "32MiB"}
HOG = "awk 'BEGIN { for (s = \"x\";;) s = s s }'"
SPIN = "echo up; while :; do :; done & while :; do :; done"
CPU_SHARE = [
    {"start": "box"},
    {"id": "before", "run": "date +%s.%N"},
    {"id": "first", "scrape": {"process": "box"}},
    {"wait": {"process": "box", "until": "value.cpu_s > first.value.cpu_s + 0.2", "within": "60s"}},
    {"id": "after", "run": "date +%s.%N"},
    {"assert": "0.2 / (after.stdout | float - before.stdout | float) < 0.15"},
]


@pytest.fixture(autouse=True)
def _as_root():
    need_root()


@pytest.fixture(params=["podman", "docker"])
def store(request):
    return request.getfixturevalue(request.param)


def scenario(steps, **service):
    return json.dumps({"services": {"box": service}, "steps": steps}, indent=1)


def folders_of(pid):
    return {membership(controller, pid).folder for controller in BOTH}


def test_the_cpu_limit_holds_for_all_processes_together(cli):
    cli.run(scenario(CPU_SHARE, shell=SPIN, ready=says("up"), limits={"cpu": 0.1}))


@pytest.mark.parametrize("keys", [{}, {"user": "nobody"}, {"network": "own"}])
def test_running_out_of_memory_is_named(cli, keys):
    if "network" in keys:
        need_own_networks()
    steps = [{"start": "box"}, {"sleep": "60s"}]
    done = cli.run(scenario(steps, shell=f"exec {HOG}", cwd="/", limits=BOTH, **keys), code=1)
    assert "was killed for running out of memory" in done.markdown


def test_a_child_that_is_killed_for_memory_fails_the_cell(cli):
    script = f"echo up; read _ < go; {HOG}; echo > done; exec sleep 999"
    steps = [{"shell": "mkfifo go"}, {"start": "box"}, {"shell": "echo > go"}]
    steps += [{"wait": {"command": "ls", "until": "'done' in value", "every": "1ms", "within": "60s"}}]
    done = cli.run(scenario(steps, shell=script, ready=says("up"), limits=BOTH), code=1)
    assert "box was killed for running out of memory" in done.markdown


def test_a_kill_that_the_keeper_has_not_yet_seen_is_known_before_a_stop(tmp_path):
    script = f"until [ -e go ]; do sleep 0.01; done; {HOG}; echo > done; exec sleep 999"

    async def settled():
        async with Reaper() as reaper:
            place = Here(tmp_path / "box", Terms(limits=Limits(memory=32 * 2**20)))
            command = Command(["sh", "-c", script], tmp_path, os.environ, tmp_path / "log")
            process = await place.launch(command, Group(reaper))
            os.kill(process.keeper, signal.SIGSTOP)
            (tmp_path / "go").touch()
            eventually((tmp_path / "done").exists)
            asyncio.get_running_loop().call_soon(os.kill, process.keeper, signal.SIGCONT)
            await place.settle()
            return process.exit

    if membership("memory").version == 2:
        pytest.skip("it might move this process")
    assert asyncio.run(settled()).out_of_memory


def test_a_program_that_is_missing_is_named(cli):
    done = cli.run(scenario([{"start": "box"}], command="absent", limits=BOTH), code=3)
    assert "cannot run 'absent': it is not on PATH" in done.markdown


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL])
def test_only_the_command_is_inside_and_the_cgroup_is_removed(cli, ending):
    steps = [{"start": "box"}, {"wait": {"command": "ls", "until": "'finish' in value", "within": "60s"}}]
    script = "echo $$ $PPID > new; mv new pids; exec sleep 999"
    cli.write("limited.yaml", scenario(steps, shell=script, limits=BOTH))
    runner = cli.start("run", "limited.yaml")
    eventually((cli.folder / "pids").exists)
    pid, keeper = (cli.folder / "pids").read_text().split()
    folders, memory = folders_of(pid), membership("memory", pid)
    assert not folders & folders_of(keeper)
    if memory.version == 1:
        assert {each.parent for each in folders} == folders_of("self")
        assert (memory.folder / "memory.swappiness").read_text() == "0\n"
    else:
        assert (memory.folder / "memory.swap.max").read_text() == "0\n"
    if ending:
        runner.send_signal(ending)
    else:
        cli.write("finish", "")
    runner.communicate()
    assert ending or runner.returncode == 0
    eventually(lambda: not any(each.exists() for each in folders))


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_user_who_may_not_make_cgroups_is_refused_before_the_run(flags):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chown(folder, 65534, 65534)
        cli = Cli(Path(folder))
        cli.warm, cli.command = None, [*NOBODY, *Cli.command]
        text = scenario([{"shell": "touch ran"}, {"start": "box"}], command="sleep 999", limits=BOTH)
        done = cli.run(text, *flags, code=3, env={"HOME": folder})
        assert "`limits` cannot be enforced" in done.stdout + done.stderr
        assert "as root" in done.stdout + done.stderr
        assert not Path(folder, "ran").exists()


def test_a_higher_limit_does_not_lift_the_runners_own(cli):
    outer = Cgroup(Limits(memory=200 * 2**20))
    if membership("memory").version == 2:
        pytest.skip("it would move this process")
    outer.make(os.getpid())
    try:
        enter = ["sh", "-c", f'echo 0 > {outer.folders[0]}/cgroup.procs && exec "$@"', "sh"]
        cli.warm, cli.command = None, [*enter, *Cli.command]
        command = "${{ run.python }} -S -c 'held = b\"x\" * (300 * 2**20)'"
        done = cli.run(
            scenario([{"start": "box"}, {"sleep": "60s"}], command=command, limits={"memory": "1GiB"}), code=1
        )
        assert "was killed for running out of memory" in done.markdown
    finally:
        eventually(lambda: outer.remove() or not os.path.exists(outer.folders[0]))


def test_an_agent_enforces_them_and_refuses_what_it_cannot(lab, tmp_path):
    cli, ssh = lab.cli(tmp_path), {"to": lab.names[0], "config": str(lab.config)}
    steps = [{"start": "box"}, {"sleep": "60s"}]
    done = cli.run(scenario(steps, shell=f"{HOG}; exec sleep 999", ssh=ssh, limits=BOTH), code=1)
    assert "was killed for running out of memory" in done.markdown
    lab.hosts[0].run("mount", "-t", "tmpfs", "none", "/sys/fs/cgroup")  # in that host's own mount namespace
    try:
        done = cli.run(scenario(steps, command="sleep 999", ssh=ssh, limits=BOTH), "--dry-run", code=3)
    finally:
        lab.hosts[0].run("umount", "/sys/fs/cgroup")
    assert "no cgroup with the cpu controller is mounted" in done.stdout + done.stderr


def test_a_containers_cpu_limit_holds(cli, store):
    run(cli, store, CPU_SHARE, shell=SPIN, ready=says("up"), limits={"cpu": 0.1})


def test_a_child_in_a_container_that_is_killed_for_memory_is_noticed(cli, store):
    steps = [{"start": "box"}, {"sleep": "60s"}]
    done = run(cli, store, steps, code=1, shell=f"{HOG}; exec sleep 999", limits=BOTH)
    assert "was killed for running out of memory" in done.markdown


def test_a_container_that_the_engine_started_without_its_limits_is_refused(cli, podman):
    forgetful = cli.write(
        "bin/podman",
        f"""
        #!/bin/sh
        for word; do shift; case $word in --cpus=*) ;; *) set -- "$@" "$word";; esac; done
        exec {shutil.which("podman")} "$@"
        """,
    )
    forgetful.chmod(0o755)
    text = in_container(podman, [{"start": "box"}], command="sleep 999", limits=BOTH)
    done = cli.run(text, code=3, env=podman.env | {"PATH": f"{forgetful.parent}:{os.environ['PATH']}"})
    assert "no cgroup holds it to" in done.markdown
    assert podman.containers() == []
