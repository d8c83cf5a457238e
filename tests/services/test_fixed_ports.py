"""`ports` as a mapping."""

import socket
from contextlib import closing

import pytest

from runner.process.ports import Ports

SERVER = "${{ run.python }} -m http.server --bind 127.0.0.1 ${{ self.ports.http }}"
SCENARIO = f"""
    params: {{bind: ""}}
    services:
      web: &web
        ports: {{http: "${{{{ params.bind }}}}", spare: ""}}
        command: {SERVER}
        ready: {{tcp: "${{{{ self.addr.http }}}}"}}
      twin: *web
    steps:
      - start: web
      - restart: web
      - record: {{addr: services.web.addr.http, differ: services.web.ports.spare != services.web.ports.http}}
"""


@pytest.fixture
def port():
    with closing(Ports()) as ports:
        yield ports.take()


@pytest.mark.parametrize(("before", "host"), [("", "127.0.0.1"), (":", "127.0.0.1"), ("localhost:", "localhost")])
def test_a_port_or_an_address_is_taken_as_given(cli, port, before, host):
    assert cli.run(SCENARIO, f"--set=bind={before}{port}").cell["values"] == {"addr": f"{host}:{port}", "differ": True}


def test_empty_text_is_a_free_port(cli):
    assert cli.run(SCENARIO + "      - start: twin\n").cell["values"]["differ"]


def test_a_port_that_is_taken_is_refused_before_the_run(cli, port):
    with socket.create_server(("127.0.0.1", port)):
        run = cli.run(SCENARIO, f"--set=bind={port}", code=3)
        assert (f"port {port} is in use" in run.results["reason"], run.cells) == (True, [])
        cli.run(SCENARIO, f"--set=bind={port}", "--dry-run", code=3)


def test_a_port_that_is_taken_later_is_refused_at_the_start(cli, port):
    run = cli.run(SCENARIO + "      - start: twin\n", f"--set=bind={port}", code=None)
    assert run.cell["status"] == "error"
    assert f"twin did not start: port {port} is in use" in run.cell["reason"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("ports: {a: 0}", "not a port"),
        ("ports: {a: 'localhost:65536'}", "not a port"),
        ("ports: {a: 'http://localhost:80'}", "not a port"),
        ("ports: {a: '${{ cell.repetition }}'}", "'cell'"),
        ("ports: {a: 8080}, replicas: 2", "cannot share"),
    ],
)
def test_mistakes(cli, keys, message):
    assert message in cli.refused(f"services: {{s: {{command: sleep 1, {keys}}}}}\nsteps: [start: s]\n")


def test_a_bad_port_from_a_variable_is_bad_input(cli):
    scenario = "services: {s: {command: sleep 1, ports: {a: '${{ env.PORT }}'}}}\nsteps: [start: s]\n"
    assert "'web' is not a port" in cli.run(scenario, env={"PORT": "web"}, code=2).stderr
