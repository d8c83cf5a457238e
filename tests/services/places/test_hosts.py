"""What is particular to other hosts: reaching them, and losing them. test_conformance.py has what all places share."""

import json
import os
import signal
import socket
import subprocess
from contextlib import closing, suppress

import pytest

from tests.hosts import SUBNET, Lab, assert_empties
from tests.stores import BUSYBOX
from tests.support import eventually

slow = pytest.mark.slow
SAYS_WHERE = {
    "shell": "echo on $(hostname); exec sleep 999",
    "ready": {"log": "${{ self.name }}", "until": "'on ' in value"},
}


@pytest.fixture
def remote(lab, tmp_path):
    """The command, on the lab's network. Nothing may be left on either side."""
    yield lab.cli(tmp_path)
    for host in lab.hosts:
        host.on_login("")
    assert_empties(lambda: lab.leftovers() + lab.processes(), timeout=10)


def scenario(to, config, steps=({"start": "db"},), **keys):
    service = SAYS_WHERE | {"ssh": {"to": to, "config": str(config)}} | keys
    return json.dumps({"services": {"db": service}, "steps": steps}, indent=1)


def config_with(lab, cli, lines):
    """ssh takes the first value that it finds."""
    return cli.write("ssh_config", f"{lines}\nHost *\n{lab.config.read_text()}")


def log_of(done, name):
    return (done.folder / f"cells/001-r1/{name}.log").read_text()


def meanwhile():
    """Steps that wait for the test, from the file `waiting` to the file `go`."""
    return [{"run": "touch waiting"}, {"wait": {"file": "go", "parse": "text", "until": "true"}}]


def start_waiting(cli, text, env=None):
    process = cli.start("run", cli.write("scenario.yaml", text), "--out", "out", env=env)
    eventually(lambda: (cli.folder / "waiting").exists() or process.poll() is not None)
    assert process.poll() is None, process.communicate()
    return process


@slow
def test_replicas_take_hosts_in_turn_over_one_connection_to_each(lab, remote):
    before = [host.logins() for host in lab.hosts]
    steps = [
        {"start": "db"},
        {"pause": "db"},
        {"kill": "db"},
        {"start": "db"},
        {"at": "db-2", "run": "true"},
        {"record": {"hosts": "services.db | pluck(it.host)"}},
    ]
    text = scenario(["host1", "host2", ""], lab.config, steps, replicas=4)
    done = remote.run(text, "--reps", "2")
    places = ["host1", "host2", socket.gethostname(), "host1"]
    assert [log_of(done, f"db-{n}") for n in range(1, 5)] == [f"on {place}\n" * 2 for place in places]
    addresses = [f"{SUBNET}.1", f"{SUBNET}.2", "127.0.0.1", f"{SUBNET}.1"]
    assert [cell["values"]["hosts"] for cell in done.cells] == [addresses] * 2
    assert [host.logins() - count for host, count in zip(lab.hosts, before, strict=True)] == [1, 1, 0]


@slow
@pytest.mark.parametrize("empty", ["", []])
def test_an_empty_ssh_is_this_machine_and_needs_no_client(cli, empty):
    cli.write("bin/ssh", f"#!/bin/sh\ntouch {cli.folder}/called\n").chmod(0o755)
    text = json.dumps({"services": {"db": SAYS_WHERE | {"ssh": empty}}, "steps": [{"start": "db"}]}, indent=1)
    done = cli.run(text, env={"PATH": f"{cli.folder}/bin:{os.environ['PATH']}"})
    assert log_of(done, "db") == f"on {socket.gethostname()}\n"
    assert not (cli.folder / "called").exists()


@slow
def test_a_jump_host_and_a_login_script_that_prints_change_nothing(lab, remote):
    jump, target = lab.hosts[:2]
    target.on_login("echo Welcome; echo 'no tty' >&2; printf 'no line break \\377'")
    steps = [{"start": "db"}, {"id": "step", "at": "db", "shell": "hostname"}]
    done = remote.run(scenario("host2", config_with(lab, remote, "Host host2\n  ProxyJump host1"), steps))
    assert log_of(done, "db") == "on host2\n"
    assert [done.cell["steps"]["step"][key] for key in ("stdout", "stderr")] == ["host2\n", ""]
    accepted = [line for line in (target.folder / "sshd.log").read_text().splitlines() if "Accepted" in line]
    assert f"from {jump.address} " in accepted[-1]


@slow
@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_each_host_that_cannot_be_used_is_exit_3_with_its_cause(lab, remote, flags):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", remote.folder / "other"], check=True)
    unknown = remote.write("unknown", "")
    changed = remote.write("changed", f"{SUBNET}.1 {(remote.folder / 'other.pub').read_text()}")
    askpass = remote.write("askpass", f"#!/bin/sh\ntouch {remote.folder}/asked\necho yes\n")
    askpass.chmod(0o755)
    lab.hosts[1].on_login("PATH=/nowhere")
    lab.hosts[2].on_login("echo 'Please log in as the user admin.'; exit")
    cases = {
        "closed": ("Port 23", "Connection refused"),
        "absent": (f"HostName {SUBNET}.99", "No route to host"),
        "stranger": (f"UserKnownHostsFile {unknown}", "Host key verification failed"),
        "impostor": (f"UserKnownHostsFile {changed}", "Host key verification failed"),
        "behind": ("ProxyJump stranger", "Host key verification failed"),
        "locked": ("PubkeyAuthentication no", "needs a key or an agent"),
        "nobody": ("User no-such-user", "Permission denied"),
        "host2": ("", "needs Python 3.9 or later"),
        "host3": ("", "Please log in as the user admin."),
    }
    lines = [f"Host {name}\n  {line}\n  HostName {SUBNET}.1" for name, (line, _) in cases.items() if line]
    steps = [{"run": "touch ran"}, {"start": "db"}]
    text = scenario(["host1", *cases], config_with(lab, remote, "\n".join(lines)), steps, replicas=len(cases) + 1)
    env = {"SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force"}
    done = remote.run(text, *flags, code=3, env=env)
    said = dict(part.split(": ", 1) for part in (done.stderr + done.stdout).split("cannot use the host ")[1:])
    assert said.keys() == cases.keys()
    for name, (_, cause) in cases.items():
        assert cause in said[name]
    assert unknown.read_text() == ""
    assert not (remote.folder / "ran").exists() and not (remote.folder / "asked").exists()


@slow
def test_a_login_script_that_prints_without_end_is_refused(lab, remote):
    lab.hosts[0].on_login("exec yes again")
    assert "prints more than 64 KiB; it printed: …" in remote.run(scenario("host1", lab.config), code=3).stdout


@slow
def test_no_secret_is_on_a_command_line_on_either_side(lab, remote, podman):
    secret, own = f"secret-{os.urandom(8).hex()}", f"own-{os.urandom(8).hex()}"
    ssh, env = {"to": "host1", "config": str(lab.config)}, {"TOKEN": "${{ env.API_TOKEN }}"}
    bare = {"ssh": ssh, "env": env, "shell": 'echo "$TOKEN" ${{ env.API_TOKEN }} "[$OWN]" > got; sleep 999 & wait'}
    boxed = bare | {"image": BUSYBOX, "container": {"engine": "podman", "options": podman.options}}
    script = "until [ -s got ]; do sleep 0.02; done; : ${{ env.API_TOKEN }}; sleep 0.5; echo $(cat got page)"
    steps = [{"start": ["bare", "boxed"]}]
    for name in ("bare", "boxed"):
        steps += [
            {"at": name, "file": {"path": "page", "text": "${{ env.API_TOKEN }}"}},
            {"id": name, "at": name, "shell": script},
            {"assert": f"{name}.value == [env.API_TOKEN, env.API_TOKEN, '[]', env.API_TOKEN] | join(' ')"},
        ]
    path = remote.write("scenario.yaml", json.dumps({"services": {"bare": bare, "boxed": boxed}, "steps": steps}))
    process, seen = remote.start("run", path, "--out", "out", env={"API_TOKEN": secret, "OWN": own}), set()
    while process.poll() is None:
        seen |= {words for _, words in lab.processes() + lab.hosts[0].processes()}
    remote.finish(process, code=0)
    assert all(any(sign in words for words in seen) for sign in ("ssh -F", "podman exec", "cat got page"))
    assert [words for words in seen if secret in words] == []


def end_session(host):
    for pid, words in host.processes():
        if words.startswith("sshd"):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


@slow
@pytest.mark.parametrize("last_step", [{"sleep": "60s"}, {"kill": "db"}, {"run": "true"}], ids=str)
def test_a_closed_connection_is_no_dead_service_and_the_host_cleans_itself(lab, remote, last_step):
    steps = [{"start": "db"}, {"pause": "db-2"}, *meanwhile(), last_step]
    process = start_waiting(remote, scenario("host1", lab.config, steps, may_exit=True, replicas=2))
    end_session(lab.hosts[0])
    remote.write("go", "")
    cell = remote.finish(process, "out", code=1).cell
    assert cell["status"] == "invalid" and "the host host1 was lost" in cell["reason"]
    assert [fault["kind"] for fault in cell["faults"]] == ["pause"]


@slow
def test_a_silent_host_is_named_within_10_s_and_cleans_itself(tmp_path, podman):
    """Each run loses a host of its own, and all do so at once, since silence takes time."""
    last_steps = [
        [{"sleep": "60s"}],
        [{"kill": "db"}],
        [{"wait": {"command": "true", "until": "not services.db.running"}}],
        [],  # the cell is over before the loss can be known
    ]
    boxed = {"image": BUSYBOX, "container": {"engine": "podman", "options": podman.options}}
    with closing(Lab(len(last_steps), tmp_path, podman.env)) as lab:
        runs = []
        for host, last in zip(lab.hosts, last_steps, strict=True):
            cli, steps = lab.cli(tmp_path / host.name), [{"start": "db"}, *meanwhile(), *last]
            text = scenario(host.name, lab.config, steps, may_exit=True, **({} if runs else boxed))
            runs.append((host, cli, start_waiting(cli, text)))
        for host, cli, _ in runs:
            host.unplug()
            cli.write("go", "")
        for host, cli, process in runs:
            cell = cli.finish(process, "out", code=1).cell
            assert cell["status"] == "invalid" and f"the host {host.name} was lost" in cell["reason"]
            assert cell["faults"] == [] and "db " not in str(cell["later_errors"])
            (waited,) = [step for step in cell["history"] if step["name"] == "wait-3"]
            assert cell["elapsed_s"] - waited["ended_s"] < 10
        assert_empties(lambda: [each for each in lab.leftovers() if "sshd" not in str(each)] + lab.processes())
        assert podman.containers() == []


@slow
def test_the_cells_after_a_loss_do_not_pass_on_what_setup_started(lab, remote):
    text = json.loads(scenario("host1", lab.config, meanwhile(), may_exit=True)) | {"setup": [{"start": "db"}]}
    process = start_waiting(remote, json.dumps(text | {"repetitions": 2}))
    end_session(lab.hosts[0])
    remote.write("go", "")
    cells = remote.finish(process, "out", code=1).cells
    assert [(cell["status"], "host1 was lost" in cell["reason"]) for cell in cells] == [("invalid", True)] * 2


@pytest.mark.parametrize(
    ("keys", "step", "message"),
    [
        ("ssh: [a, b], replicas: 2", "partition: db-1", "network: own"),
        ("ssh: [a, b], replicas: 2, network: own", "partition: db-1", "cannot reach other hosts"),
        ("ssh: a, replicas: 2, ports: {http: 80}", "start: db", "replicas on one host cannot share a fixed port"),
        ("ssh: -oProxyCommand=x", "start: db", "is no ssh destination"),
        ("ssh: 'a b'", "start: db", "is no ssh destination"),
        ("ssh: 'a:22'", "start: db", "write ssh://a:22"),
        ("ssh: 'ssh://me:word@a'", "start: db", "takes no password"),
        ("ssh: {to: [a, b], address: c}", "start: db", "cannot share an `address`"),
        ("ssh: {to: a, dir: here}", "start: db", "is a whole path"),
        ("ssh: {config: a}", "start: db", "needs `to`"),
        ("ssh: '${{ services.db.host }}'", "start: db", "`ssh` cannot read services"),
    ],
)
def test_validate_names_what_cannot_work(cli, keys, step, message):
    assert message in cli.refused(f"services:\n  db: {{command: x, {keys}}}\nsteps:\n  - {step}\n")


def test_validate_refuses_a_host_beside_an_own_network_and_a_proxy_on_a_host(cli):
    services = "services:\n  a: {command: x, ssh: h}\n  b: {command: x, network: own}\nsteps:\n  - start: a\n"
    assert "cannot reach other hosts" in cli.refused(services)
    assert "a proxy takes no `ssh`" in cli.refused("services:\n  a: {proxy: 'b:1', ssh: h}\nsteps:\n  - start: a\n")
