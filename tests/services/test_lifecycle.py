import pytest

from runner.process.ports import is_free
from tests.support import alive


def test_ports_and_the_folder_survive_a_restart_and_fresh_empties_it(cli):
    outcome = cli.run("""
        services:
          db:
            replicas: 2
            ports: [a, b]
            shell: echo >> ${{ self.dir }}/starts; echo "up ${{ self.ports.a }}"; exec sleep 600
            ready: {log: db, until: "'up ' ~ self.ports.a in value"}
        steps:
          - let: {ports: "services.db | fill('{ports.a}') + services.db | fill('{ports.b}')"}
          - start: db
          - let: {pid: "services.db[0].pid"}
          - kill: db-1
          - assert: services.db | map(attribute='running') == [false, true]
          - start: db
          - restart: {target: db-2, fresh: true}
          - {id: starts, scrape: {of: db, file: "${{ self.dir }}/starts", select: value | length}}
          - assert:
              - ports | unique | length == 4
              - ports[:2] == services.db | fill('{ports.a}')
              - services.db[0].pid != pid
          - record: {starts: starts.value}
    """)
    assert outcome.cell["values"] == {"starts": {"db-1": 2, "db-2": 1}}
    faults = [(fault["kind"], fault["target"], fault["repair"]) for fault in outcome.cell["faults"]]
    assert faults == [
        ("kill", "db-1", False),
        ("start", "db-1", True),
        ("restart", "db-2", False),
        ("start", "db-2", True),
    ]


def test_replicas_start_before_any_is_awaited(cli):
    cli.run("""
        services:
          peer:
            replicas: 3
            shell: touch up-${{ self.index }}; sleep 600
            ready: {command: test -e up-1 -a -e up-2 -a -e up-3}
        steps: [start: peer]
    """)


def test_a_stale_ready_line_does_not_count(cli):
    outcome = cli.run(
        """
        services:
          once:
            shell: test -e seen || echo READY; touch seen; sleep 600
            ready: {log: self, until: "'READY' in value", timeout: "${{ limit }}"}
        steps:
          - let: {limit: "'60s'"}
          - start: once
          - wait: {file: seen}
          - let: {limit: "'500ms'"}
          - restart: once
        """,
        code=1,
    )
    assert "was not ready in 0.5 s" in outcome.cell["reason"]


@pytest.mark.parametrize(
    ("service", "said"),
    [("shell: echo bad flag; exit 2", "bad flag"), ("command: no-such-program", "not on PATH")],
)
def test_a_first_start_that_fails_is_exit_3_and_says_why(cli, service, said):
    scenario = f"services:\n  a:\n    {service}\n    ready: {{file: never}}\nsteps: [start: a]\n"
    outcome = cli.run(scenario, code=3)
    assert said in outcome.stdout
    assert said in outcome.markdown


@pytest.mark.parametrize(("may_exit", "code"), [("false", 1), ("true", 0)])
def test_an_exit_that_no_step_caused_is_an_error(cli, may_exit, code):
    outcome = cli.run(
        f"""
        services:
          a: {{shell: "until test -e go; do sleep 0.01; done; echo panic; exit 9", may_exit: {may_exit}}}
        steps:
          - start: a
          - run: touch go
          - wait: {{until: not services.a.running}}
        """,
        code=code,
    )
    assert ("panic" in outcome.cell["log_tail"]) == bool(code)


def test_a_child_that_ignores_term_and_outlives_its_leader_is_gone_and_its_port_free(cli):
    outcome = cli.run("""
        services:
          a:
            ports: [http]
            shell: |
              (trap '' TERM; exec ${{ run.python }} -m http.server -b 127.0.0.1 ${{ self.ports.http }}) &
              echo $! > child
              wait
            ready: {tcp: "${{ self.addr.http }}"}
            stop: {grace: 200ms}
        steps:
          - start: a
          - {id: stopped, stop: a}
          - record: {port: services.a.ports.http, forced: stopped.forced}
    """)
    assert outcome.cell["values"]["forced"] is True
    assert is_free(outcome.cell["values"]["port"])
    assert not alive((cli.folder / "child").read_text())


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ("kill: a", "not running"),
        ("start: a, kill: a, pause: a", "not running"),
        ("kill: '${{ [] }}'", "empty"),
        ("start: a, start: a", "running already"),
        ("kill: {pid: 4194305}", "no process"),
    ],
)
def test_a_fault_that_would_hit_nothing_is_an_error(cli, steps, said):
    assert said in cli.run(f"services: {{a: {{command: sleep 600}}}}\nsteps: [{steps}]\n", code=1).cell["reason"]


def test_pause_freezes_and_other_signals_arrive(cli):
    cli.run("""
        services:
          a:
            shell: trap 'echo reloaded' HUP; echo up; while true; do sleep 0.01; done
            ready: {log: a, until: "'up' in value"}
        steps:
          - start: a
          - pause: a
          - {id: state, scrape: {file: "/proc/${{ services.a.pid }}/stat"}}
          - assert: "') T ' in state.value"
          - unpause: a
          - {id: reload, kill: {target: a, signal: HUP}}
          - {id: heard, wait: {log: a, since: reload, until: "'reloaded' in value"}}
          - assert: "'up' not in heard.value and services.a.running"
          - kill: {target: a, signal: TERM}
          - start: a
    """)


def test_what_a_command_leaves_running_can_be_killed_by_pid_or_ends_with_the_cell(cli):
    outcome = cli.run("""
        steps:
          - {id: first, shell: {command: "setsid sleep 600 & echo $!", parse: json}}
          - {id: second, shell: {command: "setsid sleep 600 & echo $!", parse: json}}
          - kill: {pid: "${{ first.value }}"}
          - {id: gone, wait: {process: "${{ first.value }}", within: 50ms}}
          - {id: there, scrape: {process: "${{ second.value }}"}}
          - assert: not gone.met and there.value.processes == 1
    """)
    assert not alive(outcome.cell["steps"]["second"]["value"])


def test_setups_service_is_shared_and_each_cell_has_its_own_usage(cli):
    cli.write(
        "work.py",
        """
        import os, time
        while not os.path.exists("go"):
            time.sleep(0.01)
        held, until = b"x" * 100_000_000, time.process_time() + 0.5
        while time.process_time() < until:
            pass
        del held
        print("done", flush=True)
        time.sleep(600)
        """,
    )
    outcome = cli.run("""
        services: {a: {command: "${{ run.python }} work.py"}}
        setup: [start: a]
        repetitions: 2
        steps:
          - run: touch go
          - {id: done, wait: {log: a, until: "'done' in value", within: "${{ 60 if cell.repetition == 1 else 0.1 }}s"}}
          - record: {pid: services.a.pid, done: done.met}
          - pause: a
    """)
    first, second = outcome.cells
    assert first["values"]["pid"] == second["values"]["pid"]
    assert (first["values"]["done"], second["values"]["done"]) == (True, False)
    assert second["usage"]["a"]["cpu_s"] < 0.1 < 0.45 < first["usage"]["a"]["cpu_s"]
    assert second["usage"]["a"]["max_rss_bytes"] < 5e7 < 1e8 < first["usage"]["a"]["max_rss_bytes"]


def test_a_cell_does_not_run_on_what_an_earlier_one_killed(cli):
    outcome = cli.run(
        "services: {a: {command: sleep 600}}\nsetup: [start: a]\nrepetitions: 2\n"
        "steps: [{if: cell.repetition == 1, kill: a}]\n",
        code=1,
    )
    assert "earlier cell" in outcome.cells[1]["reason"]
