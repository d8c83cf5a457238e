"""A storm does what its seed says, undoes it whatever happens, and never passes for having done nothing."""

import signal

import pytest

from tests.engine.in_process import run
from tests.support import eventually, need_own_networks

SERVICES = {"db": {"command": "sleep 600", "replicas": 3}}
QUICK = {"of": "db", "hold": "0s", "rest": "0s"}
ALL_UP = {"always": True, "assert": "services.db | all(it.running)"}
NONE_PAUSED = {
    "always": True,
    "shell": "for pid in ${{ services.db | pluck(it.pid) }}; do test $(cut -d' ' -f3 /proc/$pid/stat) != T; done",
}


def storm(folder, *after, before=(), modifiers=None, **keys):
    step = {"id": "storm", "chaos": QUICK | keys} | (modifiers or {})
    (cell,) = run(folder, {"services": SERVICES, "steps": [{"start": "db"}, *before, step, *after]}).cells
    return cell


def events(cell):
    return [(fault.kind, fault.repair) for fault in cell.faults]


def logged(word):
    return {"shell": f"echo {word} ${{{{ self.name }}}} >> log"}


def log(folder):
    return [line.split()[0] for line in (folder / "log").read_text().splitlines()]


def test_each_round_does_its_fault_holds_it_and_undoes_it(tmp_path):
    after_each = [ALL_UP, NONE_PAUSED, logged("after")]
    cell = storm(
        tmp_path,
        faults=["kill", "pause", "restart"],
        count=12,
        hold={"from": "10ms", "to": "40ms"},
        after_each=after_each,
    )
    assert cell.status == "passed", cell.reason
    rounds = cell.steps["storm"]["rounds"]
    faults, repairs = cell.faults[::2], cell.faults[1::2]
    assert len(rounds) == 12
    assert [(each["fault"], each["target"], each["at_s"]) for each in rounds] == [
        (each.kind, each.target, each.at_s) for each in faults
    ]
    for each, repair in zip(rounds, repairs, strict=True):
        assert (repair.kind, repair.target) == ("unpause" if each["fault"] == "pause" else "start", each["target"])
        assert 0.01 <= each["hold_s"] <= 0.04
        assert each["fault"] == "restart" or repair.at_s - each["at_s"] >= each["hold_s"] - 0.002
    assert (tmp_path / "log").read_text().split()[1::2] == [each["target"] for each in rounds]


def test_a_partition_is_healed_and_one_that_dropped_nothing_gets_a_warning(cli):
    need_own_networks()
    scenario = """
        services: {db: {command: sleep 600, replicas: 2, network: own}}
        steps:
          - start: db
          - {id: storm, timeout: 2s, chaos: {of: db, faults: [partition], count: 2, hold: 10m}}
        """
    outcome = cli.run(scenario, "--seed", 5, code=1)
    (only,) = outcome.cell["steps"]["storm"]["rounds"]
    assert [(each["kind"], each["target"]) for each in outcome.cell["faults"]] == [
        ("partition", only["target"]),
        ("heal", only["target"]),
    ]
    assert "dropped nothing" in outcome.stdout
    assert outcome.results["seed"] == 5


def test_no_round_begins_after_the_duration_but_the_first_always_does(tmp_path):
    assert len(storm(tmp_path, faults=["pause"], duration="1ms", rest="10ms").steps["storm"]["rounds"]) == 1
    result = storm(tmp_path, faults=["pause"], duration="300ms", rest="100ms").steps["storm"]
    assert result["elapsed_s"] >= 0.3
    assert len(result["rounds"]) <= 3


def test_faults_of_your_own_go_by_weight_and_are_on_the_timeline_once(tmp_path):
    faults = {
        "never": {"do": [logged("never")], "weight": 0},
        "rare": {"do": [{"sleep": "0s"}], "weight": 1},
        "usual": {"do": [{"let": {"n": "n + 1", "mine": "self.name"}}, {"sleep": "0s"}], "weight": 9},
    }
    faults["usual"]["undo"] = [{"assert": "mine == self.name"}]
    cell = storm(tmp_path, {"record": {"n": "n"}}, before=[{"let": {"n": 0}}], faults=faults, count=150)
    assert cell.status == "passed", cell.reason
    kinds = [fault.kind for fault in cell.faults]
    assert (
        110 < kinds.count("usual") == kinds.count("undo usual") == cell.values["n"] == 150 - kinds.count("rare") < 150
    )
    assert {fault.target for fault in cell.faults} == {"db-1", "db-2", "db-3"}


def test_steps_that_are_on_the_timeline_get_no_second_event(tmp_path):
    wipe = {
        "do": [logged("first"), {"kill": "${{ self }}"}],
        "undo": [{"start": {"target": "${{ self }}", "fresh": True}}],
    }
    assert events(storm(tmp_path, faults={"wipe": wipe}, count=1)) == [("kill", False), ("start", True)]
    named = {"do": [logged("do") | {"fault": {"kind": "full disk", "target": "${{ self }}"}}]}
    assert events(storm(tmp_path, faults={"fill": named}, count=1)) == [("full disk", False)]


def test_the_built_in_faults_take_a_weight_and_may_come_from_an_expression(tmp_path):
    weighed = storm(tmp_path, faults={"kill": {"weight": 0}, "pause": {}}, count=3)
    computed = storm(tmp_path, faults="${{ ['pause'] }}", count=3)
    assert events(weighed) == events(computed) == [("pause", False), ("unpause", True)] * 3


def test_it_stops_at_the_first_failed_check_even_if_the_same_one_failed_before(tmp_path):
    before = [{"let": {"n": 0}}, {"assert": "n == 1"}]
    after_each = [{"let": {"n": "n + 1"}}, {"assert": "n == 1"}]
    cell = storm(tmp_path, ALL_UP, before=before, faults=["kill"], count=9, after_each=after_each)
    assert (cell.status, len(cell.steps["storm"]["rounds"])) == ("failed", 2)
    assert [check.verdict for check in cell.checks] == ["fail", "pass", "fail", "pass"]


@pytest.mark.parametrize(
    ("step", "status"),
    [
        ({"assert": "false"}, "failed"),
        ({"gate": "false"}, "invalid"),
        ({"run": "false"}, "error"),
        ({"sleep": "10m", "timeout": "10ms"}, "dnf"),
    ],
)
def test_a_fault_whose_steps_go_wrong_is_undone_without_its_hold(tmp_path, step, status):
    fault = {"do": [logged("do"), step], "undo": [logged("undo")]}
    cell = storm(tmp_path, faults={"own": fault}, count=3, hold="10m", after_each=[{"assert": "true"}])
    assert (cell.status, log(tmp_path)) == (status, ["do", "undo"])
    assert cell.checks[-1].verdict == "skipped"


def test_an_undo_that_fails_ends_the_cell_after_its_other_steps_and_is_no_repair(tmp_path):
    cell = storm(tmp_path, faults={"own": {"do": [logged("do")], "undo": [{"run": "false"}, logged("undo")]}}, count=3)
    assert (cell.status, log(tmp_path), events(cell)) == ("error", ["do", "undo"], [("own", False)])


@pytest.mark.parametrize(("fault", "repair"), [("kill", "start"), ("pause", "unpause")])
def test_a_timeout_undoes(tmp_path, fault, repair):
    cell = storm(tmp_path, ALL_UP, NONE_PAUSED, faults=[fault], count=2, hold="10m", modifiers={"timeout": "200ms"})
    assert (cell.status, cell.later_errors, events(cell)) == ("dnf", [], [(fault, False), (repair, True)])
    assert (len(cell.steps["storm"]["rounds"]), cell.checks[0].verdict) == (1, "pass")


def test_a_timeout_does_not_cut_an_undo_short(tmp_path):
    fault = {"do": [{"sleep": "0s"}], "undo": [{"sleep": "600ms"}, logged("undo")]}
    cell = storm(tmp_path, faults={"own": fault}, count=2, modifiers={"timeout": "300ms"})
    assert (cell.status, log(tmp_path)) == ("dnf", ["undo"])


@pytest.mark.parametrize(
    ("ending", "status"), [({"join": {"id": "storm", "stop": True}}, "passed"), ({"run": "false"}, "error")]
)
def test_a_storm_in_the_background_undoes_when_it_is_stopped_or_its_cell_ends(tmp_path, ending, status):
    cell = storm(tmp_path, ending, faults=["kill"], duration="1h", hold="10m", modifiers={"background": True})
    assert (cell.status, events(cell)) == (status, [("kill", False), ("start", True)])


@pytest.mark.parametrize("background", ["true", "false"])
@pytest.mark.parametrize("where", ["", ", {sleep: 10m}"], ids=["hold", "do"])
def test_ctrl_c_undoes(cli, background, where):
    cli.write(
        "s.yaml",
        f"""
        services: {{db: {{command: sleep 600}}}}
        steps:
          - start: db
          - background: {background}
            chaos:
              of: db
              count: 2
              hold: 10m
              faults:
                own: {{do: [kill: db, shell: touch done{where}], undo: [start: db, shell: touch undone]}}
        """,
    )
    process = cli.start("run", "s.yaml", "--out", "out")
    eventually((cli.folder / "done").exists)
    process.send_signal(signal.SIGINT)
    outcome = cli.finish(process, "out", code=130)
    assert (cli.folder / "undone").exists()
    assert [fault["kind"] for fault in outcome.cell["faults"]] == ["kill", "start"]


def test_a_killed_instance_is_ready_again_before_the_round_goes_on(tmp_path):
    service = {"shell": "sleep 0.2; touch up; exec sleep 600", "ready": {"command": "test -e up"}}
    chaos = QUICK | {"faults": ["kill"], "count": 2, "after_each": [{"run": "rm up"}]}
    results = run(
        tmp_path, {"services": {"db": service}, "steps": [{"start": "db"}, {"run": "rm up"}, {"chaos": chaos}]}
    )
    assert results.passed, results.reason


@pytest.mark.parametrize("faults", [["kill"], ["restart"], {"own": {"do": [{"sleep": "0s"}]}}])
def test_an_instance_that_is_down_is_an_error(tmp_path, faults):
    cell = storm(tmp_path, before=[{"stop": "db"}], faults=faults, count=1)
    assert cell.status == "error"
    assert "would hit nothing" in cell.reason


def test_a_fault_of_your_own_may_act_on_what_a_service_left_behind(tmp_path):
    chaos = QUICK | {"faults": {"own": {"do": [logged("do")]}}, "count": 1}
    steps = [{"start": "db"}, {"wait": {"command": "true", "until": "not services.db.running"}}, {"chaos": chaos}]
    results = run(tmp_path, {"services": {"db": {"command": "true", "may_exit": True}}, "steps": steps})
    assert (results.status, log(tmp_path)) == ("passed", ["do"])


def test_a_round_has_the_time_of_the_fault_on_its_own_instance(tmp_path):
    other = {"sleep": "5ms", "fault": {"kind": "other", "target": "elsewhere"}}
    cell = storm(tmp_path, faults={"own": {"do": [other, {"pause": "${{ self }}"}]}}, count=1)
    assert cell.steps["storm"]["rounds"][0]["at_s"] == cell.faults[1].at_s


def test_a_kill_that_reaches_only_a_client_is_an_error_and_nothing_is_undone(tmp_path):
    (tmp_path / "ssh").write_text("#!/bin/bash\necho up\nwhile true; do sleep 0.05; done\n")  # it connects to nothing
    (tmp_path / "ssh").chmod(0o755)
    service = {"command": f"{tmp_path}/ssh host server", "ready": {"log": "db", "until": "'up' in value"}}
    steps = [{"start": "db"}, {"chaos": QUICK | {"faults": ["kill"], "count": 1}}]
    (cell,) = run(tmp_path, {"services": {"db": service}, "steps": steps}).cells
    assert (cell.status, cell.later_errors, cell.faults) == ("error", [], [])
    assert "reaches only that client" in cell.reason


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"of": "${{ services.db[:0] }}"}, "`of` is empty"),
        ({"count": "${{ cell.repetition - 1 }}"}, "at least 1"),
        ({"faults": "${{ services.db[:0] }}"}, "must not be empty"),
        ({"faults": {"kill": {"weight": "${{ cell.repetition - 1 }}"}}}, "no round"),
        ({"faults": "${{ {'own': {'do': [{'sleep': '1s'}]} } }}"}, "must be written out"),
        ({"of": "${{ services.db }}", "faults": ["partition"]}, "for the fault `partition`"),
    ],
)
def test_a_storm_with_no_round_is_an_error(tmp_path, keys, reason):
    cell = storm(tmp_path, **{"faults": ["kill"], "count": 1, "after_each": [{"assert": "true"}]} | keys)
    assert (cell.status, [check.verdict for check in cell.checks]) == ("error", ["skipped"])
    assert reason in cell.reason


@pytest.mark.parametrize("step", [{"sleep": "0s"}, {"pause": "${{ self }}"}])
def test_rounds_that_hit_nothing_are_not_counted(tmp_path, step):
    def with_condition(condition):
        fault = {"do": [{"let": {"n": "n + 1"}}, step | {"if": condition}], "undo": [logged("undo")]}
        return storm(tmp_path, before=[{"let": {"n": 0}}], faults={"own": fault}, count=3)

    never, once = with_condition("n == 0"), with_condition("n == 2")
    assert (never.status, never.faults) == ("failed", [])
    assert "3 of its 3 rounds hit nothing" in never.reason
    assert (once.status, len(once.steps["storm"]["rounds"]), log(tmp_path)) == ("passed", 1, ["undo"])
    assert "2 of its 3 rounds hit nothing" in once.warnings[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("of: db, faults: [kill]", "needs one of duration, count"),
        ("of: db, faults: [kill], count: 0", "at least 1"),
        ("of: db, faults: [kill], duration: 0s", "above zero"),
        ("of: db, faults: [], count: 1", "must not be empty"),
        ("of: dv, faults: [kill], count: 1", "there is no service 'dv'"),
        ("of: db, faults: [kill, partition], count: 1", "give it `network: own`"),
        ("of: db, faults: [kil], count: 1", "kill"),
        ("of: db, faults: {kil: {}}, count: 1", "needs `do`"),
        ("of: db, faults: {kill: {undo: [sleep: 1s]}}, count: 1", "needs a `do` too"),
        ("of: db, faults: {kill: {weight: 0}}, count: 1", "no round"),
        ("of: db, faults: [kill], count: 1, hold: {from: 2s, to: 1s}", "`from` must not be above `to`"),
        ("of: db, faults: [kill], count: 1, after_each: [assert: self.runing]", "running"),
        ("of: db, faults: {a: {do: [sleep: 1s], undo: [assert: nope]}}, count: 1", "unknown name 'nope'"),
    ],
)
def test_mistakes_are_found_before_the_run(cli, keys, message):
    assert message in cli.refused(f"services: {{db: {{command: sleep 600}}}}\nsteps: [chaos: {{{keys}}}]")


def test_the_plan_shows_each_list_of_steps(cli):
    scenario = """
        services: {db: {command: sleep 600}}
        steps:
          - chaos: {of: db, count: 2, faults: {own: {do: [run: ls], undo: [run: pwd]}}, after_each: [sleep: 1s]}
        """
    shown = " ".join(cli.run(scenario, "--dry-run").stdout.split())
    assert "chaos db: own; count 2 do own: run ls undo own: run pwd after_each: sleep 1s" in shown
