"""What still works in a run with `network: own`, what it needs, and that it leaves the machine as it was."""

import json
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

import runner
from tests.builds.repos import GIT_ENV, Repo
from tests.support import alive, eventually

pytestmark = pytest.mark.slow

# A user without any capability, whoever runs the tests.
ORDINARY = ("unshare", "--map-user=1234", "--map-group=1234")
# A machine of the test's own, which has only a loopback.
MACHINE = ("unshare", "--map-root-user", "--net")

CUT = """
    include: nodes.yaml
    steps:
      - start: node
      - partition: node-1
      - {id: cut, call: cross}
      - assert: cut.heard.value['node-1'] == 'a'
      - {id: me, run: id -u}
      - record: {user: me.value}
"""
HELD = """
    include: nodes.yaml
    repetitions: 2
    steps:
      - start: node
      - partition: node-1
      - if: cell.repetition == 2
        shell: touch held; until test -e go; do sleep 0.05; done
      - {id: cut, call: cross}
      - assert: cut.heard.value['node-1'] == 'a'
    teardown:
      - shell: touch tearing; while test -e stuck; do sleep 0.05; done
"""


def held(cli):
    """A run that is in its second cell, with a partition in force, and all of its processes."""
    process = cli.start("run", cli.write("held.yaml", HELD).name, "--out", "out")
    eventually(lambda: (cli.folder / "held").exists() or process.poll() is not None)
    return process, psutil.Process(process.pid).children(recursive=True)


def network_of(pid):
    return os.readlink(f"/proc/{pid}/ns/net")


def test_an_ordinary_user_needs_no_rights_and_keeps_their_id(cli):
    cli.write("cut.yaml", CUT)
    outcome = cli.shell("PATH=${PATH//sbin/none} runner run cut.yaml --out .", *ORDINARY)
    assert outcome.code == 0, outcome.stderr
    assert outcome.cell["values"]["user"] == "1234"


@pytest.mark.parametrize("flag", ["--dry-run", "--out=out"])
def test_where_namespaces_are_refused_it_is_exit_3(cli, flag):
    cli.write("cut.yaml", CUT)
    # The limit is that of the test's own user namespace.
    script = f"echo 0 > /proc/sys/user/max_net_namespaces && runner run cut.yaml {flag}"
    outcome = cli.shell(script, *MACHINE)
    assert outcome.code == 3
    assert "`network: own` needs network and user namespaces" in outcome.stdout + outcome.stderr


def test_a_program_that_is_missing_or_fails_is_named(cli, monkeypatch):
    from runner.services.network import tools, trial

    cli.write("bin/nft", "#!/bin/sh\necho 'Error: Operation not supported' >&2; exit 1\n").chmod(0o755)
    outcome = cli.run(CUT, "--dry-run", code=3, env={"PATH": f"{cli.folder}/bin:{os.environ['PATH']}"})
    assert "nftables for bridges: `nft` could not set up the network: Error: Operation not supported" in outcome.stderr
    monkeypatch.setattr(tools, "find", {"ip": "/sbin/ip"}.get)
    assert trial.lacking() == ["the command nft: apt-get install nftables"]


def test_a_cluster_elsewhere_is_refused_and_a_local_one_reaches_the_instances(cli, serve):
    scenario = """
        include: nodes.yaml
        steps:
          - start: node-1
          - load: {http: "http://${{ services.node[0].addr.main }}/", count: 4, machines: 1}
    """
    elsewhere = cli.run(scenario, "--dry-run", f"--cluster=tcp://127.0.0.1:{serve().port}", code=3)
    assert "other machines cannot reach" in elsewhere.stderr
    cli.run(scenario, "--cluster=local")


def test_sigkill_leaves_nothing_and_the_run_can_be_resumed(cli):
    def machine():
        commands = (["ip", "-o", "link"], ["ip", "route"], ["ip", "rule"], ["nft", "list", "ruleset"])
        return [subprocess.run(command, capture_output=True).stdout for command in commands]

    before = machine()
    process, children = held(cli)
    networks = {network_of(child.pid) for child in children if "node.py" in " ".join(alive_cmdline(child))}
    assert len(networks - {network_of("self")}) == 3
    assert machine() == before
    process.kill()
    cli.finish(process)
    eventually(lambda: not any(alive(child.pid) for child in children))  # and a namespace goes with its last holder

    (cli.folder / "go").touch()
    cli("run", "held.yaml", "--resume", "out", code=0)
    assert [cell.status for cell in runner.load_results(cli.folder / "out").cells] == ["passed"] * 2


def alive_cmdline(process):
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []


def test_a_signal_to_both_processes_is_one_signal(cli):
    (cli.folder / "stuck").touch()
    process, children = held(cli)
    process.terminate()
    eventually((cli.folder / "tearing").exists)
    children[0].terminate()
    (cli.folder / "stuck").unlink()
    results = cli.finish(process, "out", code=143).results
    assert (results["reason"], results["teardown"]["status"]) == ("interrupted by SIGTERM", "passed")


def test_a_second_signal_ends_everything_at_once(cli):
    (cli.folder / "stuck").touch()
    process, children = held(cli)
    process.send_signal(signal.SIGINT)
    eventually((cli.folder / "tearing").exists)
    process.send_signal(signal.SIGINT)
    assert cli.finish(process, "out", code=130).results["reason"] == "ended at once by a second signal"
    assert not any(alive(child.pid) for child in children)


def test_the_loss_of_the_inner_process_is_no_pass(cli):
    process, children = held(cli)
    children[0].kill()
    assert "the process that ran the scenario was ended by signal 9" in cli.finish(process, "out", code=1).markdown
    eventually(lambda: not any(alive(child.pid) for child in children))


def test_python_gets_the_results_and_stays_on_its_network(cli):
    cli.write("cut.yaml", "\n    params: {words: []}" + CUT + "      - record: {words: params.words}\n")
    cli.write(
        "program.py",
        """
        import os, threading, runner
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        here = lambda: [os.readlink(f"/proc/self/ns/{kind}") for kind in ("net", "user")]
        before = here()
        run = runner.run("cut.yaml", {"words": ["a", "b"]})
        assert run.passed and run.cells[0].values["words"] == ["a", "b"] and here() == before
        """,
    )
    outcome = cli.shell(f"{sys.executable} program.py", *ORDINARY)
    assert (outcome.code, outcome.stdout, outcome.stderr) == (0, "", "")


def test_a_later_scenario_is_on_the_machines_network_and_params_go_where_they_belong(cli):
    cli.write("cut.yaml", CUT)
    cli.write(
        "plain.yaml", "params: {n: 1}\nsteps: [{id: net, run: readlink /proc/self/ns/net}, {record: {net: net.value}}]"
    )
    runs = json.loads(cli("run", "cut.yaml", "plain.yaml", "--set=n=2", "--json", code=0).stdout)["runs"]
    assert runs[1]["cells"][0]["values"]["net"] == network_of("self")


def test_a_message_has_its_line_and_no_secret(cli):
    scenario = """
        include: nodes.yaml
        params: {token: {secret: true}}
        steps:
          - run: echo ${{ params.token }}
          - assert: 1 == 2
    """
    outcome = cli.run(scenario, "--set=token=hunter2hunter2", code=1)
    assert "scenario.yaml:5" in outcome.stdout
    assert "hunter2" not in outcome.stdout + outcome.stderr + (outcome.folder / "events.jsonl").read_text()


def test_services_with_and_without_their_own_network_reach_each_other(cli):
    cli.run("""
        include: nodes.yaml
        repetitions: 2
        services:
          plain:
            ports: [main]
            command: ${{ run.python }} node.py ${{ self.host }} ${{ self.ports.main }}
            ready: {tcp: "${{ self.addr.main }}"}
          link: {proxy: "${{ services.node[0].addr.main }}"}
        setup:
          - start: node-1
        steps:
          - start: [plain, link]
          - let: {node: "services.node[0].addr.main", plain: services.plain.addr.main}
          - request: {http: "http://${{ node }}/dial?to=${{ plain }}"}
          - request: {http: "http://${{ plain }}/dial?to=${{ node }}"}
          - request: {http: "http://${{ services.link.addr.proxy }}/send?to=${{ plain }}&tag=u"}
          - {id: heard, scrape: {http: "http://${{ plain }}/take", parse: json}}
          - {id: inside, at: node-2, run: ip -o -4 address show eth0}
          - assert: [heard.value == 'u', "services.plain.host == '127.0.0.1'", "services.node[1].host in inside.value"]
    """)


def test_replicas_may_share_a_fixed_port_even_one_that_the_machine_uses(cli, serve):
    server = serve()
    outcome = cli.run(f"""
        services:
          node:
            replicas: 2
            network: own
            ports: {{main: {server.port}}}
            command: ${{{{ run.python }}}} node.py 0.0.0.0 {server.port}
            ready: {{http: "http://${{{{ self.addr.main }}}}/"}}
        steps:
          - start: node
    """)
    assert not server.seen
    assert "warning" not in outcome.stderr


def test_a_service_that_listens_on_its_own_loopback_is_told(cli):
    scenario = """
        services:
          node:
            network: own
            ports: [main]
            command: ${{ run.python }} node.py 127.0.0.1 ${{ self.ports.main }}
            ready: {tcp: "${{ self.addr.main }}", timeout: 4s}
        steps:
          - start: node
    """
    assert "have it listen on `self.host`" in cli.run(scenario, code=3).results["reason"]


def test_a_server_on_the_machines_loopback_is_reached_while_it_listens(cli, serve):
    server = serve()
    cli.write(
        "scenario.yaml",
        f"""
        include: nodes.yaml
        steps:
          - request: {{http: "{server.url}/first"}}
          - load: {{http: "{server.url}/load", count: 3}}
          - run: touch reached
          - wait: {{command: "bash -c '! : </dev/tcp/127.0.0.1/{server.port}'"}}
          - run: touch refused
          - wait: {{http: "{server.url}/again"}}
        """,
    )
    process = cli.start("run", "scenario.yaml", "--out", "out")
    eventually((cli.folder / "reached").exists)
    server.stop()
    eventually((cli.folder / "refused").exists)
    server.start()
    assert "warning" not in cli.finish(process, code=0).stderr
    assert [seen.target for seen in server.seen] == ["/first", *["/load"] * 3, "/again"]


def test_a_port_that_is_promised_to_a_service_is_not_given_to_a_server_on_the_machine(cli, serve):
    later = serve()
    later.stop()
    scenario = """
        include: nodes.yaml
        params: {later: ""}
        services:
          plain:
            ports: [main]
            command: ${{ run.python }} node.py 127.0.0.1 ${{ self.ports.main }}
            ready: {http: "http://${{ self.addr.main }}/", timeout: 20s}
        steps:
          - shell: echo ${{ services.plain.ports.main }} > draft; mv draft port
          - wait: {http: "${{ params.later }}"}
          - start: plain
    """
    process = cli.start("run", cli.write("scenario.yaml", scenario).name, f"--set=later={later.url}")
    eventually((cli.folder / "port").exists)
    with socket.create_server(("127.0.0.1", int((cli.folder / "port").read_text()))):
        later.start()  # once this is reached, the relay has seen the other too
        assert "warning" not in cli.finish(process, code=0).stderr


def test_builds_stay_on_the_machines_network_and_steps_do_not(cli):
    Repo(cli.folder / "source").commit("1")
    scenario = """
        include: nodes.yaml
        builds:
          source: source
          refs: [main]
          cache: cache
          shell: readlink /proc/self/ns/net > ${{ build.dir }}/net
        steps:
          - {id: built, run: "cat ${{ builds[0].dir }}/net"}
          - {id: step, run: readlink /proc/self/ns/net}
          - record: {built: built.value, step: step.value}
    """
    values = cli.run(scenario, env=GIT_ENV).cell["values"]
    assert values["built"] == network_of("self") != values["step"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
def test_a_service_has_both_its_user_and_its_network(cli):
    cli.run("""
        services:
          box:
            network: own
            user: nobody
            cwd: /
            shell: id -un; ip -o -4 address show eth0; exec sleep 60
            ready: {log: box, until: "'nobody' in value and self.host in value", timeout: 20s}
        steps:
          - start: box
    """)
