"""What `ready` takes for its service, and what it says when it is not met."""

import pytest

from runner.probes.colours import without_colours

STRANGER = "held before it was started"


@pytest.mark.parametrize(
    "ready",
    [
        '{tcp: "127.0.0.1:PORT"}',
        pytest.param('{http: "http://127.0.0.1:PORT/"}', marks=pytest.mark.slow),
        pytest.param("{command: {shell: 'exec 3<>/dev/tcp/127.0.0.1/PORT'}}", marks=pytest.mark.slow),
        pytest.param("{file: scenario.yaml}", marks=pytest.mark.slow),
    ],
)
def test_a_probe_that_held_before_the_start_is_called_out(cli, serve, ready):
    outcome = cli.run(f"""
        services:
          web: {{command: sleep 600, ready: {ready.replace("PORT", str(serve().port))}}}
          honest:
            shell: echo up; exec sleep 600
            ready: {{log: self, until: "'up' in value"}}
          by_pid:
            command: sleep 600
            ready: {{file: "/proc/${{{{ self.pid }}}}/stat"}}
        steps: [start: [web, honest, by_pid], restart: [honest, by_pid]]
    """)
    (warning,) = outcome.cell["warnings"]
    assert f"`ready` of web {STRANGER}" in warning
    assert STRANGER in outcome.markdown


@pytest.mark.slow
def test_a_stranger_on_a_services_own_port_is_called_out(cli):
    outcome = cli.run("""
        services:
          web: {command: sleep 600, ports: [http]}
        steps:
          - id: old
            background: true
            run: ${{ run.python }} -m http.server -b 127.0.0.1 ${{ services.web.ports.http }}
          - wait: {tcp: "${{ services.web.addr.http }}"}
          - start: web
          - join: {id: old, stop: true}
    """)
    (warning,) = outcome.cell["warnings"]
    assert "before web was started" in warning


def test_colour_codes_are_taken_out():
    assert without_colours("\x1b[32mport\x1b(B\x1b[m \x1b[1;4m80\x1b[0m\x1b[K [1m", "text") == "port 80 [1m"


@pytest.mark.slow
def test_a_line_in_colour_matches_as_it_is_shown(cli):
    cli.write("line", "\x1b[32mready\x1b(B\x1b[m on port \x1b[1m8080\x1b[0m\x1b[K\n")
    outcome = cli.run(r"""
        services:
          web:
            shell: cat line; exec sleep 600
            ready: {log: self, until: "'ready on port 8080' in value"}
        steps:
          - start: web
          - {id: log, scrape: {log: web, parse: &port {regex: 'port (?P<port>\d+)$'}}}
          - {id: file, scrape: {file: line, parse: *port}}
          - {id: probe, scrape: {command: cat line, parse: *port}}
          - {id: step, run: {command: cat line, parse: *port}}
          - record: {ports: "[log.value[0].port, file.value[0].port, probe.value[0].port, step.value[0].port]"}
    """)
    assert outcome.cell["values"]["ports"] == [8080] * 4


@pytest.mark.parametrize("regex", [r"\x1b\[1m(\d+)", r"\033\[1m(\d+)", "\x1b.1m"])
def test_a_regex_that_spells_out_colour_codes_is_given_them(regex):
    assert without_colours("\x1b[1m80", {"regex": regex}) == "\x1b[1m80"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ready", "code", "said"),
    [
        ("command: test -f ready, timeout: 300ms", 3, "ran in {}. It takes neither `cwd` nor `env` from its service"),
        ("command: ./ready", 1, "The probe ran in {}."),
        ("file: ready, timeout: 300ms", 3, "starts from {}, not from its"),
    ],
)
def test_a_probe_that_ran_in_another_folder_than_its_service_says_so(cli, ready, code, said):
    cli.write("sub/ready", "")
    scenario = f"services:\n  a: {{command: sleep 600, cwd: sub, ready: {{{ready}}}}}\nsteps: [start: a]\n"
    assert said.format(cli.folder) in cli.run(scenario, code=code).cell["reason"]
