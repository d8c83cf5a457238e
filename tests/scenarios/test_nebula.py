"""The synthetic layer: it passes on the stand-in, and every check turns red when the stand-in is broken."""

import json
import runpy

import pytest

from tests.scenarios.nebula_checks import CAPTURES, SUITE, named, never_red, table
from tests.support import Cli, Outcome

pytestmark = pytest.mark.slow

SCENARIOS = sorted(path.stem for path in (SUITE / "synthetic").glob("*.yaml") if path.stem != "mesh")
SERVED = "Every client has a pawn and is still sent frames"
ONE_CURVE = "The baseline is one curve, with steps from 1 and seconds that never fall"
SAME_LAYER = "The baseline is of this layer"
SLOW_STEP = "Step 3 is close to the baseline's"
WATCHED = "Clients are watching the victim"
SMALL = {
    "sustained": "clients=8 workers=1 gateways=1 seconds=1",
    "burst": "clients=8 workers=1 gateways=1",
    "many-scopes": "clients=10 workers=1 gateways=1 seconds=1",
    "worker-kill": "clients=8 workers=2 gateways=1 containers=2",
    "control-plane-restart": "clients=4 workers=1 gateways=1",
    "mesh-restart": "clients=8 gateways=1",
}

# A scenario, the switches that are set together, and the checks that they must turn red. Others may follow.
BUGS = [
    ("sustained", "flood", ["No client is sent more than the bandwidth bound"]),
    ("sustained", "stray-state", ["No client is sent state for an entity that it does not hold"]),
    ("sustained", "double-view", ["No client is given a second view of an entity"]),
    ("sustained", "refuse-joins", ["Every client is in the mesh"]),
    (
        "burst",
        "refuse-joins",
        ["Nobody is refused", "Each client has its own session", "Each client has exactly one pawn", SERVED],
    ),
    ("burst", "share-session", ["Each client has its own session", "Each client has exactly one pawn"]),
    ("burst", "double-pawn", ["Each client has exactly one pawn"]),
    ("many-scopes", "leak-scopes", ["No client hears of an entity outside its scope"]),
    ("many-scopes", "flood", ["No client of any scope is sent more than the bandwidth bound"]),
    ("worker-kill", "keep-orphans", ["The gateways drop the dead worker's entities", "No entity comes back twice"]),
    ("worker-kill", "restore-twice", ["No entity comes back twice", "The world has as much scenery as before"]),
    ("worker-kill", "restore-others", ["Each piece of scenery comes back"]),
    ("worker-kill", "strand-leases", ["The restore is inside the per-container budget"]),
    ("worker-kill", "restore-half", ["The world has as much scenery as before"]),
    (
        "worker-kill",
        "slow-restore,drop-clients",
        ["The restore is inside the per-container budget", "No client is disconnected"],
    ),
    ("gateway-stop", "new-session", ["Every session is reclaimed within the bound", "Every session keeps its id"]),
    ("gateway-stop", "keep-claims", ["Every session is reclaimed within the bound", SERVED]),
    ("gateway-stop", "welcome-twice,lose-pawn", ["Every session is reclaimed within the bound"]),
    ("gateway-kill", "new-session", ["The sessions are all refused or all reclaimed"]),
    ("gateway-kill", "evict-dead-claims,welcome-twice,lose-pawn", ["The sessions are all refused or all reclaimed"]),
    ("control-plane-restart", "new-id,reregister-workers", ["The stall is inside the bound"]),
    ("control-plane-restart", "lose-lease", ["Every lease has the same owner, state and epoch"]),
    (
        "control-plane-restart",
        "bump-epochs,slow-import",
        ["Every lease has the same owner, state and epoch", "The stall is inside the bound"],
    ),
    ("control-plane-restart", "drop-clients,new-session", ["No client is disconnected", "No session id changes"]),
    ("control-plane-empty", "register-once,drop-clients", ["The gateways register again", "No client is disconnected"]),
    ("control-plane-empty", "new-id,reregister-workers", ["The gateways register again"]),
    ("mesh-restart", "strand-leases", ["The same containers come back as in the baseline"]),
    ("mesh-restart", "flap-lease", ["The curve is monotonic"]),
    ("mesh-restart", "lose-lease", ["The same containers come back as in the baseline"]),
    ("mesh-restart", "slow-restore", ["Each step is inside the per-container budget"]),
    ("autoscale-rebalance", "silent-move", ["Every move is explained: uneven load"]),
    ("autoscale-rebalance", "move-held", ["Nothing moves under a hold"]),
    (
        "autoscale-rebalance",
        "split-group",
        ["A group with a held member is not split", "The group moves as one once its hold ends"],
    ),
    (
        "autoscale-rebalance",
        "never-move,never-grow",
        [
            "A container leaves the busy worker",
            "The group moves as one once its hold ends",
            "The mesh grows when another worker would help",
        ],
    ),
    (
        "autoscale-rebalance",
        "untyped-saturation,grow-anyway",
        ["The saturated container is reported with its cause and component", "The mesh does not grow for it"],
    ),
    ("rolling-upgrade", "new-session", ["Every session is kept across the replacement"]),
    ("rolling-upgrade", "lose-pawn", ["Every session is kept across the replacement"]),
    ("rolling-upgrade", "ignore-drain", ["A drain moves every client off gw1 within the reclaim bound"]),
    ("rolling-upgrade", "refuse-joins", ["Protocol 18, the gateway's own, is admitted", "Every client is in the mesh"]),
]
GAPS = {
    "gateway-kill": ("evict-dead-claims", ["Every session is reclaimed after a hard loss"]),
    "control-plane-empty": ("reregister-workers", ["The workers register again"]),
    "rolling-upgrade": ("protocol-window", ["Protocol 17 is admitted", "Protocol 19 is admitted"]),
}


def run(cli, scenario, *settings, code=1):
    flags = [f"--set={setting}" for setting in (*SMALL.get(scenario, "").split(), *settings)]
    return cli.run(f"nebula/synthetic/{scenario}", *flags, code=code)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """One run of the whole folder, at its own shapes."""
    folder = Cli(tmp_path_factory.mktemp("nebula")).run("nebula/synthetic").folder
    return {name: Outcome(0, "", "", folder / name) for name in SCENARIOS}


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_scenario_passes_with_only_its_known_gaps_and_writes_its_csv(suite, name):
    outcome = suite[name]
    assert (outcome.results["status"], outcome.results["layer"]) == ("passed", "synthetic")
    assert named(outcome, "known_gap") == set(GAPS.get(name, ("", []))[1])
    assert named(outcome, "pass")
    assert not named(outcome, "skipped")
    assert list(table(outcome.folder, name)[0].items())[:2] == [("layer", "synthetic"), ("scenario", name)]


def test_the_suite_runs_at_the_stated_shapes(suite):
    values = {name: outcome.cell["values"] for name, outcome in suite.items()}
    assert (values["sustained"]["clients"], values["sustained"]["scenery"]) == (120, 480)
    assert values["sustained"]["client_mean_bytes_per_s"] > 1000
    assert values["burst"]["joined"] == 150
    assert values["gateway-stop"]["reclaimed"] == 24
    assert (values["gateway-kill"]["reclaimed"], values["gateway-kill"]["refused"]) == (0, 8)
    assert values["control-plane-empty"] == {"gateways": 1, "workers": 0, "leases": 0}
    scopes = table(suite["many-scopes"].folder, "many-scopes")
    assert [row["scope"] for row in scopes] == ["public", "scope-1", "scope-2", "scope-3", "scope-4"]
    assert all(row["clients"] == "20" and float(row["peakBytesPerSecAvg"]) > 0 for row in scopes)


@pytest.mark.parametrize(("scenario", "switches", "red"), BUGS, ids=[f"{bug[0]}:{bug[1]}" for bug in BUGS])
def test_a_planted_bug_turns_its_checks_red(cli, scenario, switches, red):
    outcome = run(cli, scenario, f"switches={switches}")
    assert named(outcome, "fail") >= set(red)
    assert not named(outcome, "gap_closed")


@pytest.mark.parametrize("scenario", GAPS)
def test_closing_a_gap_fails_the_run_as_gap_closed(cli, scenario):
    switch, checks = GAPS[scenario]
    outcome = run(cli, scenario, f"switches={switch}")
    assert named(outcome, "gap_closed") == set(checks)
    assert not named(outcome, "fail", "no_data", "known_gap", "skipped")


def test_every_check_and_every_switch_is_tried():
    red = [(scenario, name) for scenario, _, names in BUGS for name in names]
    red += [(scenario, name) for scenario, (_, names) in GAPS.items() for name in names]
    red += [("mesh-restart", ONE_CURVE), ("mesh-restart", SAME_LAYER), ("worker-kill", WATCHED)]
    red += [("mesh-restart", SLOW_STEP)]
    assert len(SCENARIOS) == 11
    assert never_red("synthetic", red) == []
    tried = {name for bug in BUGS for name in bug[1].split(",")} | {switch for switch, _ in GAPS.values()}
    real_layer_only = {"slow-tick", "no-profile", "spare-worker"}
    assert tried | real_layer_only == set(runpy.run_path(SUITE / "standin/switches.py")["Switch"])


def test_a_users_scenario_can_include_the_mesh_and_read_its_routines(cli):
    outcome = cli.run(f"""
        include: {SUITE}/synthetic/mesh.yaml
        params: {{clients: 2, workers: 1}}
        steps:
          - call: crowd_first_gateway
          - call: all_active
          - {{id: served, call: still_served}}
          - {{id: now, call: observe}}
          - record:
              met: served.served.met
              workers: now.state.value.totals.liveWorkers
              joined: now.totals.value.joined
              first: now.clients.value[0].name
        """)
    assert outcome.cell["values"] == {"met": True, "workers": 1, "joined": 2, "first": "load0"}


def test_a_kill_that_nobody_watches_is_invalid(cli):
    outcome = run(cli, "worker-kill", "containers=1")
    assert (outcome.cell["status"], named(outcome, "fail")) == ("invalid", {WATCHED})


def test_the_soak_tag_leaves_out_the_long_scenarios(cli):
    said = cli("run", "nebula/synthetic", "--skip-tag", "soak", "--dry-run", code=0)
    left_out = {name for name in SCENARIOS if name not in said.stdout + said.stderr}
    assert left_out == {"sustained", "many-scopes", "gateway-kill", "control-plane-empty"}


def test_nebulas_own_baseline_is_read_as_a_spreadsheet_saves_it(cli):
    header, *rows = (CAPTURES / "mesh-restart.csv").read_text().replace(",", ";").splitlines()
    saved = cli.folder / "ligne de référence.csv"
    saved.write_text("\r\n".join([header, *reversed(rows), ";;", ""]), encoding="utf-8-sig")
    outcome = run(cli, "mesh-restart", f"baseline={saved.name}", code=0)
    assert [row["baselineSeconds"] for row in table(outcome.folder, "mesh-restart")] == [
        "0.312",
        "0.624",
        "0.937",
        "1.25",
    ]


def test_a_step_far_slower_than_the_baselines_fails_inside_the_budget(cli):
    # The stand-in's restore takes over 0.3 s, and the floor allows 6 × 0.05 s.
    cli.write("fast.csv", "step,container,seconds\n1,c0,1\n2,c1,2\n3,c2,2.01\n4,c3,3\n")
    assert named(run(cli, "mesh-restart", "baseline=fast.csv"), "fail") == {SLOW_STEP}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("step,container,seconds\n1,c0,0.3\n1,c0,0.3\n", ONE_CURVE),
        ("step,container,seconds\n1,c0,0.6\n2,c1,0.3\n", ONE_CURVE),
        ("layer,step,container,seconds\nreal,1,c0,0.3\n", SAME_LAYER),
        ("step;container;seconds\n1;c0;0,312\n", "0,312"),
        ("step,container,time\n1,c0,0.3\n", "seconds"),
    ],
    ids=["two runs", "falling", "other layer", "decimal comma", "no seconds"],
)
def test_a_bad_baseline_is_refused_before_the_mesh_starts(cli, text, said):
    cli.write("bad.csv", text)
    outcome = run(cli, "mesh-restart", "baseline=bad.csv")
    assert said in json.dumps(outcome.cell["reason"])
    assert not list(outcome.folder.rglob("orchestrator*.log"))
