"""A fault is one event, reaches its target or says why not, and ends with its cell."""

import os
import signal
import subprocess
from types import SimpleNamespace

import pytest

from runner.process import volley
from runner.process.reach import Reach, ReachedProgram
from runner.process.tree import Tree, TreeMember
from runner.process.volley import Aim, Volley
from runner.results.failures import Failure
from runner.steps import misses
from tests.support import eventually

# It stands in for ssh, docker and their kin, and is always run by its path. It connects to nothing.
CLIENT = """
    #!/bin/bash
    {trap}
    echo up
    while true; do sleep 0.05; done
"""


def stand_in(cli, name, trap=""):
    path = cli.write(f"bin/{name}", CLIENT.format(trap=trap))
    path.chmod(0o755)
    return path


def warnings(outcome):
    return "\n".join(outcome.cell["warnings"])


def test_one_step_is_one_event_whatever_its_targets(cli):
    outcome = cli.run("""
        services:
          db: {command: sleep 600, replicas: 2}
          web: {command: sleep 600, ports: [http]}
          link: {proxy: "${{ services.web.addr.http }}", replicas: 2}
        steps:
          - start: [db, web, link]
          - pause: [db, web]
          - unpause: [db, web]
          - restart: [db, web]
          - kill: [db, web]
          - start: [db, web]
          - stop: [db, web]
          - shape: {target: link, delay: 1ms}
          - shape: {target: link, cut: reset}
          - shape: link
    """)
    servers, links = ["db-1", "db-2", "web"], ["link-1", "link-2"]
    assert [(fault["kind"], fault["targets"]) for fault in outcome.cell["faults"]] == [
        *((kind, servers) for kind in ("pause", "unpause", "restart", "start", "kill", "start", "stop")),
        *((kind, links) for kind in ("shape", "cut", "heal")),
    ]


def test_no_scan_of_processes_comes_between_the_signals_of_one_event(monkeypatch):
    def fields(parent, group):
        return [b"S", b"%d" % parent, b"%d" % group, *[b"0"] * 40]

    done = []
    table = {11: fields(10, 11), 12: fields(11, 11), 13: fields(11, 13), 21: fields(20, 21)}
    monkeypatch.setattr(volley, "process_table", lambda: done.append("scan") or table)
    monkeypatch.setattr(volley, "_kill", lambda pid, _: done.append(pid))
    Volley([Aim(signal.SIGKILL, keeper=10, group=11), Aim(signal.SIGKILL, keeper=20, group=21)]).send()
    assert done == ["scan", -11, -21, 13]


def test_a_stop_aimed_by_an_earlier_table_still_reaches_a_child_that_has_left_the_group_since(monkeypatch):
    def fields(parent, group):
        return [b"S", b"%d" % parent, b"%d" % group, *[b"0"] * 40]

    done, earlier = [], {11: fields(10, 11)}
    now = earlier | {12: fields(11, 12)}
    monkeypatch.setattr(volley, "process_table", lambda: done.append("scan") or now)
    monkeypatch.setattr(volley, "_kill", lambda pid, _: done.append(pid))
    (stop := Volley([Aim(signal.SIGSTOP, keeper=10, group=11)], earlier)).send()
    assert (done, stop.after_stop) == ([-11, "scan", 12, "scan"], now)


def program(line, caught=0):
    name, *arguments = line.split()
    return ReachedProgram(TreeMember(0, 0, 0, False, 0.0, 0, ignored=0, caught=caught), name, arguments)


@pytest.mark.parametrize(
    ("line", "is_client"),
    [
        ("ssh host server --port 1", True),
        ("ssh -p 22 -L 1:host:1 host server -N", True),
        ("ssh -N -L 1:host:1 host", False),
        ("ssh host -L 1:host:1 sleep 600", False),
        ("docker run --rm image", True),
        ("docker compose -f x.yaml up", True),
        ("docker exec db server", True),
        ("podman system service", False),
        ("kubectl exec pod -- proxy", True),
        ("kubectl -n x port-forward pod 1:1", False),
        ("systemd-run --wait server", True),
        ("systemd-run --scope server", False),
        ("gcloud compute ssh vm", True),
        ("gcloud beta emulators pubsub start", False),
        ("sshd -D", False),
        ("dockerd", False),
    ],
)
def test_which_programs_do_their_work_elsewhere(line, is_client):
    assert program(line).is_client is is_client


@pytest.mark.parametrize(
    ("line", "number", "passed_on"),
    [
        ("docker run image", signal.SIGTERM, True),
        ("docker run image", signal.SIGKILL, False),
        ("docker run --sig-proxy=false image", signal.SIGTERM, False),
        ("docker exec db server", signal.SIGTERM, False),
        ("docker compose up", signal.SIGHUP, False),
        ("ssh host server", signal.SIGTERM, False),
    ],
)
def test_which_signals_a_client_passes_on(line, number, passed_on):
    caught = 1 << (signal.SIGTERM - 1) | 1 << (signal.SIGHUP - 1)
    assert program(line, caught).passes_on(number) is passed_on


@pytest.mark.parametrize(
    ("script", "clients", "workers"),
    [
        ("exec bin/ssh host server", ["ssh"], []),
        ("timeout 600 env X=1 bin/ssh host server | cat; true", ["ssh"], []),
        ("bin/ssh host server & exec tail -f /dev/null", ["ssh"], []),
        ("bin/ssh -N -L 1:host:1 host; true", [], ["ssh"]),
    ],
)
def test_a_client_is_seen_through_wrappers(cli, script, clients, workers):
    stand_in(cli, "ssh")
    with subprocess.Popen(["bash", "-c", script], cwd=cli.folder, stdout=subprocess.PIPE, process_group=0) as process:

        def seen():
            reach = Reach.of(Tree.at(process.pid), process.pid)
            return [each.name for each in reach.clients], [each.name for each in reach.workers]

        try:
            process.stdout.readline()
            eventually(lambda: seen() == (clients, workers), timeout=20)
        finally:
            for group in {process.pid, *(member.group for member in Tree.at(process.pid).members)}:
                os.killpg(group, signal.SIGKILL)  # `timeout` makes one of its own


def remote(command, step):
    return f"""
        services:
          db:
            shell: {command}
            ready: {{log: db, until: "'up' in value"}}
        steps:
          - start: db
          - {step}
    """


@pytest.mark.parametrize(
    ("command", "step"),
    [
        ("bin/ssh host server", "kill: db"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("bin/docker run image | cat", "pause: db"),
                ("bin/ssh host server", "stop: db"),
                ("bin/ssh host server", "restart: db"),
                ("bin/ssh host server", "kill: {target: db, signal: HUP}"),
                ("bin/ssh host server", 'kill: {pid: "${{ services.db.pid }}"}'),
                ("bin/kubectl exec pod -- server", "kill: db"),
            ]
        ),
    ],
)
def test_a_fault_that_would_reach_only_a_client_is_an_error(cli, command, step):
    name = command.split()[0].removeprefix("bin/")
    stand_in(cli, name)
    cell = cli.run(remote(command, step), code=1).cell
    assert f"db runs `{name}`, and a signal reaches only that client" in cell["reason"]
    assert cell["faults"] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "step"),
    [
        ("bin/docker run image", "restart: db"),
        ("bin/ssh -N -L 1:host:1 host", "kill: db"),
        ("bin/ssh -tt host server", "stop: db"),
        ("bin/ssh host server", "assert: services.db.running"),
    ],
)
def test_a_client_may_be_signalled_where_that_does_reach_its_work(cli, command, step):
    stand_in(cli, "ssh")
    stand_in(cli, "docker", "trap exit TERM")
    assert warnings(cli.run(remote(command, step))) == ""


@pytest.mark.slow
def test_a_stop_that_ends_in_the_kill_of_a_client_is_an_error(cli):
    stand_in(cli, "docker", "trap : TERM")
    scenario = remote("bin/docker run image\n            stop: {grace: 100ms}", "stop: db")
    assert "did not stop within `stop.grace`. It runs `docker`" in cli.run(scenario, code=1).cell["reason"]


@pytest.mark.slow
def test_a_signal_that_only_a_shell_gets_is_called_out(cli):
    command = "${{ run.python }} -uc 'import time; print(\"up\"); time.sleep(600)'; true"
    assert "went to the shell of db" in warnings(cli.run(remote(command, "kill: {target: db, signal: WINCH}")))


@pytest.mark.parametrize(
    ("setup", "steps", "usual"),
    [
        ("", ["shape: {target: link, cut: reset}", "pause: db"], {"open": True, "paused": False}),
        pytest.param(
            "shape: {target: link, cut: reset}, pause: db",
            ["restart: link", "unpause: db"],
            {"open": False, "paused": True},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_shape_or_a_pause_does_not_leak_into_the_next_cell(cli, serve, setup, steps, usual):
    cli.write("get.sh", 'exec 3<>/dev/tcp/127.0.0.1/$1; printf "GET / HTTP/1.1\\r\\n\\r\\n" >&3; head -c 4 <&3')
    outcome = cli.run(f"""
        services:
          db: {{command: sleep 600}}
          link: {{proxy: "127.0.0.1:{serve().port}"}}
        setup: [start: [db, link], {setup}]
        repetitions: 2
        steps:
          - {{id: get, run: {{command: "bash get.sh ${{{{ services.link.ports.proxy }}}}", ok: any}}}}
          - {{id: state, scrape: {{file: "/proc/${{{{ services.db.pid }}}}/stat"}}}}
          - record: {{open: get.stdout == 'HTTP', paused: "') T ' in state.value"}}
          - {steps[0]}
          - {steps[1]}
    """)
    assert [cell["values"] for cell in outcome.cells] == [usual, usual]


@pytest.mark.parametrize(
    ("workers", "late", "certain"), [([program("server")], False, True), ([], True, True), ([], False, False)]
)
def test_a_missed_client_is_a_warning_beside_a_worker_in_tidying_up_or_by_a_foreign_pid(workers, late, certain):
    said = []
    reach = Reach([], [program("ssh host server")], workers)
    misses.check_signal(SimpleNamespace(late=late, warn=said.append), "db", reach, signal.SIGKILL, certain=certain)
    assert len(said) == 1 and said[0].startswith("db runs `ssh`")


def test_a_worker_that_the_runner_may_not_signal_is_an_error(monkeypatch):
    def refuse(pid, number):
        raise PermissionError

    with monkeypatch.context() as patch, pytest.raises(Failure, match="db runs `.*` as another user"):
        patch.setattr(os, "kill", refuse)
        misses.check_signal(
            None, "db", Reach([], [], [ReachedProgram.of(Tree.at(os.getpid()).members[0])]), signal.SIGSTOP
        )


def test_an_instance_that_outlives_kill_is_an_error():
    with pytest.raises(Failure, match=r"^db was still there"):
        misses.check_gone([SimpleNamespace(name="db", running=True), SimpleNamespace(name="web", running=False)])
