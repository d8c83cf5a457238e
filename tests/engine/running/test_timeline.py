"""The modifiers `fault` and `repair`."""

import pytest

from tests.engine.in_process import everything_written, run


def events(cell):
    return [(fault.kind, fault.targets, fault.repair) for fault in cell.faults]


def test_an_outage_is_charged_to_the_step(cli):
    cell = cli.run("""
        services:
          web:
            ports: [http]
            command: ${{ run.python }} -m http.server --bind 127.0.0.1 ${{ self.ports.http }}
            ready: {tcp: "${{ self.addr.http }}"}
        steps:
          - start: web
          - {id: reads, background: true, load: {http: "http://${{ services.web.addr.http }}/", rate: 20}}
          - wait: {log: web, until: "'GET' in value"}
          - id: freeze
            shell: kill -STOP ${{ services.web.pid }}; sleep 1
            fault: {kind: freeze, target: "${{ services.web }}"}
          - id: thaw
            shell: kill -CONT ${{ services.web.pid }}
            repair: {kind: thaw, target: web}
          - join: {id: reads, stop: true}
        """).cell
    (fault, repair), steps = cell["faults"], cell["steps"]
    assert [(each["kind"], each["target"], each["repair"]) for each in (fault, repair)] == [
        ("freeze", "web", False),
        ("thaw", "web", True),
    ]
    assert steps["freeze"]["started_s"] <= fault["at_s"] <= steps["freeze"]["ended_s"] - 1
    assert steps["thaw"]["started_s"] <= repair["at_s"] <= steps["thaw"]["ended_s"]
    (effect,) = steps["reads"]["faults"]
    assert (effect["kind"], effect["outage_s"] > 0.9) == ("freeze", True)


def test_a_step_is_one_event_and_a_target_may_be_any_name(tmp_path):
    (cell,) = run(
        tmp_path,
        """
        services: {db: {command: sleep 600, replicas: 2}}
        steps:
          - start: db
          - {kill: db, fault: {kind: power cut, target: [db, rack 7]}}
          - {sleep: 0s, fault: {kind: reboot, target: vm}, repair: {kind: booted, target: vm}}
        """,
    ).cells
    assert events(cell) == [
        ("power cut", ["db-1", "db-2", "rack 7"], False),
        ("reboot", ["vm"], False),
        ("booted", ["vm"], True),
    ]


@pytest.mark.parametrize(
    "step",
    [
        "sleep: 0s, if: false, fault: {kind: a, target: b}",
        "run: 'false'",
        "call: fails",
        "sleep: 10m, timeout: 10ms",
        "call: hangs, timeout: 10ms",
    ],
)
def test_a_step_that_is_skipped_or_fails_repairs_nothing(tmp_path, step):
    routines = "routines: {fails: [run: 'false'], hangs: [sleep: 10m]}"
    (cell,) = run(tmp_path, f"{routines}\nsteps: [{{{step}, repair: {{kind: a, target: b}}}}]").cells
    assert cell.faults == []


def test_an_empty_target_keeps_the_step_from_running(tmp_path):
    services = "services: {db: {command: sleep 600, replicas: 0}}"
    (cell,) = run(tmp_path, services + "\nsteps: [{run: touch ran, repair: {kind: a, target: db}}]").cells
    assert "the target of `repair` is empty" in cell.reason
    assert not (tmp_path / "ran").exists()


def test_a_secret_is_masked(tmp_path):
    scenario = """
        params: {host: {secret: true}}
        steps: [{sleep: 0s, fault: {kind: "cut ${{ params.host }}", target: ["${{ params.host }}", hunter2.example]}}]
        """
    results = run(tmp_path, scenario, host="hunter2.example")
    assert results.cells[0].faults
    assert "hunter2" not in everything_written(results)


@pytest.mark.parametrize(
    ("event", "message"),
    [("{kind: a}", "needs `target`"), ("cut", "must be a mapping"), ("{kind: a, target: '${{ b }}'}", "unknown name")],
)
def test_mistakes_are_found_before_the_run(cli, event, message):
    assert message in cli.refused(f"steps: [{{sleep: 1s, fault: {event}}}]")
