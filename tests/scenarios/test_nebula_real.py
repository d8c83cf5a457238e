"""The real layer without Unity: its parsing on Nebula's captured output, and its choreography on the stand-in."""

import json
import os
import shlex
import socket
import sys

import pytest

from runner.process.ports import is_free
from tests.scenarios.nebula_checks import CAPTURES, SUITE, named, never_red, table

pytestmark = pytest.mark.slow

PYTHON = shlex.quote(sys.executable)
STANDIN = shlex.quote(str(SUITE / "standin"))
LOADGEN = "Packages/com.1by3.nebula/Services~/Nebula.LoadGen"
PLAYER = "Builds/Linux64/Nebula.x86_64"
SHORT = "-Workers 2 -Clients 8 -Seconds 7 -RampSeconds 1 -KillAfterSeconds 2 -SampleSeconds 1"
HEADER = (
    "t,connected,joined,reconnects,sessionChanges,pawnLosses,rejections,packetsIn,packetsOut,bytesIn,bytesOut,"
    "rttP50,rttP95,replicasAvg,replicasMax,bytesPerClientAvg,bytesPerClientMax,gateways"
)
ALL_IN = "Every client is in the mesh at the end"
TICK = "The worst worker tick is inside one tick period"
BANDWIDTH = "No client is sent more than the bandwidth bound"
PROFILED = "Every worker logged a profile after its boot"
OWNED = "Every container is owned again inside the budget"
KEPT = "No session changes and no pawn is lost"
IN_TIME = "The kill comes before the load ends"
VICTIM = "The victim is a worker that owns containers"
CONNECTED = "Clients are connected at the kill"
SOMETHING = "The mesh has containers to restore"
COMPILES = "The load client compiles and runs"
SAME = "The same containers come back"
AS_BASELINE = "The same containers come back as in the baseline"
IN_BUDGET = "Each step is inside the per-container budget"
FIRST_STEP = "Step 1 is close to the baseline's"
ONE_CURVE = "The baseline is one curve, with steps from 1 and seconds that never fall"
SAME_LAYER = "The baseline is of this layer"
BUGS = [
    ("worker-kill", "strand-leases", [OWNED]),
    ("mesh-restart", "strand-leases", [OWNED, SAME]),
    ("sustained", "slow-tick,flood,no-profile,spare-worker", [TICK, BANDWIDTH, PROFILED]),
    ("burst", "refuse-joins", [ALL_IN, "Nobody is refused"]),
    ("worker-kill", "lose-lease,drop-clients", [OWNED, "No client is disconnected"]),
    ("mesh-restart", "slow-import", [OWNED]),
]


class Project:
    """A Nebula project, with `nebula` and `dotnet` commands that note their arguments and run the stand-in."""

    def __init__(self, cli):
        self.cli, self.root = cli, cli.folder / "Mon jeu é"
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
            self.dashboard, self.gateway = one.getsockname()[1], two.getsockname()[1]
        self.write("nebula.json", json.dumps({"mesh": {"dashboardPort": self.dashboard, "gatewayPort": self.gateway}}))
        self.write(f"{LOADGEN}/Nebula.LoadGen.csproj", "")
        self.write(PLAYER, "")
        self.command("nebula", f'exec {PYTHON} {STANDIN}/nebula.py "$@"')
        self.command("dotnet", f'shift 6; exec {PYTHON} {STANDIN}/loadgen.py "$@"')

    def write(self, name, text):
        return self.cli.write(self.root / name, text)

    def command(self, name, script):
        self.write(f"bin/{name}", f'#!/bin/bash\necho "{name} $*" >> calls\n{script}\n').chmod(0o755)

    def calls(self, command):
        return [line for line in (self.root / "calls").read_text().splitlines() if line.startswith(command)]

    def run(self, scenario, flags="", *, code=0, switches="", options=()):
        where = ["-Project", self.root, "-DashboardPort", self.dashboard, "-GatewayPort", self.gateway]
        env = {"PATH": f"{self.root / 'bin'}:{os.environ['PATH']}", "STANDIN_SWITCHES": switches}
        return self.cli.run(
            f"nebula/real/{scenario}".rstrip("/"), *options, "--", *where, *flags.split(), code=code, env=env
        )

    def replay(self, state, *, log=None, client="sleep 1"):
        """Serve captures in place of the stand-in. The load client's CSV is made up, in the real columns."""
        self.write("web/api/state", json.dumps(state))
        self.write("web/api/cost", (CAPTURES / "api-cost.json").read_text())
        (self.root / "capture.log").write_bytes(log or (CAPTURES / "w1.log").read_bytes())
        self.write(
            "rows.csv",
            f"{HEADER}\n1,8,8,0,0,0,0,9,9,9,9,1.0,2.5,12.0,20,900,23000,a=8\n2,8,8,0,0,0,0,9,9,9,9,1.0,3.5,14.5,20,9,70,a=8\n",
        )
        self.command(
            "nebula",
            f"""
            [ "$1" = start ] || {{ [ ! -e next.json ] || mv next.json web/api/state; exit 0; }}
            mkdir -p Builds/Linux64/Logs
            for n in 1 2 3 4; do cp capture.log Builds/Linux64/Logs/w$n.log; done
            [ -e serving ] || {PYTHON} -m http.server -b 127.0.0.1 -d web {self.dashboard} &> serving &
            """,
        )
        self.command("dotnet", f'cp rows.csv "${{@: -1}}"; {client}')


@pytest.fixture
def project(cli):
    return Project(cli)


@pytest.fixture
def state():
    """The captured /api/state. Its pids mean nothing here, so they become one that no process can have."""
    captured = json.loads((CAPTURES / "api-state.json").read_text())
    for worker in captured["workers"]:
        worker["pid"] = 2**30
    return captured


def columns(row, names):
    return [row[name] for name in names.split()]


def test_the_captures_become_the_csvs(project, state):
    # A slow boot tick must not count, and a Windows build writes CRLF.
    log = (CAPTURES / "w1.log").read_bytes().replace(b"13.6ms", b"93.6ms").replace(b"\n", b"\r\n")
    project.replay(state, log=log)
    outcome = project.run("sustained", "-Clients 8")
    assert outcome.cell["values"] == {
        "joined": 8,
        "replicas_mean": 14.5,
        "rtt_p95_ms": 3.5,
        "client_peak_bytes_per_s": 23000,
        "worst_tick_ms": 5.2,
    }
    sample = table(outcome.folder, "sustained-state")[0]
    assert columns(sample, "layer scenario desiredWorkers liveWorkers players bots containers") == [
        "real",
        "sustained",
        "4",
        "4",
        "0",
        "8",
        "40",
    ]
    assert columns(sample, "tickMsMax utilizationMax scale error") == ["0.205", "0.012", "none/", ""]
    cost = table(outcome.folder, "sustained-cost")[0]
    assert columns(cost, "hottestContainer worker dominant saturation") == ["cell_3_0_1", "w1", "simulation", "0.8"]
    profile = table(outcome.folder, "sustained-profile")
    assert [row["worker"] for row in profile] == [f"w{n}" for n in (1, 2, 3, 4) for _ in range(4)]
    assert columns(profile[1], "sample avgMs maxMs ticks authoritative ghosts") == ["3", "0.1", "5.2", "300", "3", "0"]
    assert list(table(outcome.folder, "sustained-loadgen")[0])[3:] == HEADER.split(",")
    assert (outcome.folder / "mesh-logs/1/w4.log").read_bytes() == log


def test_a_slow_tick_in_a_log_and_the_load_clients_exit_code_fail(project, state):
    project.replay(state, log=(CAPTURES / "w1.log").read_bytes().replace(b"5.2ms", b"16.8ms"), client="sleep 1; exit 1")
    assert named(project.run("burst", "-Clients 8", code=1), "fail") == {TICK, KEPT}


def test_the_captured_leases_count_again_only_on_new_workers(project, state):
    project.replay(state)
    project.write("next.json", json.dumps(state).replace(str(2**30), str(2**30 + 1)))
    outcome = project.run("mesh-restart")
    assert outcome.cell["values"]["containers"] == 40
    assert columns(table(outcome.folder, "mesh-restart-curve")[-1], "containersOwned liveWorkers") == ["40", "4"]
    curve = table(outcome.folder, "mesh-restart")
    assert [row["step"] for row in curve] == [str(n) for n in range(1, 41)]
    assert {row["container"] for row in curve} == {container["id"] for container in state["containers"]}

    project.replay(state)
    project.write("next.json", json.dumps(state).replace(str(2**30), str(2**30 + 1)))
    (project.root / "serving").unlink()
    again = project.run("mesh-restart", f"-Baseline {outcome.folder.name}/mesh-restart.csv")
    assert {AS_BASELINE, IN_BUDGET, "Step 40 is close to the baseline's"} <= named(again, "pass")


def baseline(project, containers, step_s):
    rows = [f"{n},{container},{n * step_s}\n" for n, container in enumerate(containers.split(), 1)]
    project.cli.write("baseline.csv", "step,container,seconds\n" + "".join(rows))
    return "-Workers 1 -Baseline baseline.csv"


def test_a_slow_restore_fails_against_the_baseline_though_the_total_is_in_budget(project):
    outcome = project.run("mesh-restart", baseline(project, "c0 c1 c2 c3 c4 c5", 0.3), switches="slow-restore", code=1)
    assert named(outcome, "fail") == {IN_BUDGET, FIRST_STEP}
    seconds = [float(row["seconds"]) for row in table(outcome.folder, "mesh-restart")]
    assert seconds == sorted(seconds)


def test_a_baseline_of_as_many_other_containers_fails(project):
    outcome = project.run("mesh-restart", baseline(project, "c0 c1 c2 c3 c4 c9", 1), code=1)
    assert named(outcome, "fail") == {AS_BASELINE}


@pytest.mark.parametrize(
    ("text", "red"),
    [
        ("layer,step,container,seconds\nsynthetic,1,c0,0.3\n", SAME_LAYER),
        ("step,container,seconds\n2,c0,1\n", ONE_CURVE),
    ],
)
def test_a_bad_baseline_is_refused_before_the_mesh_starts(project, text, red):
    project.cli.write("bad.csv", text)
    assert named(project.run("mesh-restart", "-Baseline bad.csv", code=1), "fail") == {red}
    assert not (project.root / "calls").exists()


@pytest.mark.parametrize("scenario", ["sustained", "worker-kill"])
def test_a_load_client_that_does_not_compile_shows_the_compilers_message(project, state, scenario):
    project.replay(state | {"gateways": [{"ready": True, "activeClients": 0}]})
    errors = shlex.quote(str(CAPTURES / "build-failed.txt"))
    project.command("dotnet", f"cat {errors}; echo The build failed. >&2; exit 1")
    outcome = project.run(scenario, code=1)
    assert (outcome.cell["status"], named(outcome, "fail")) == ("invalid", {COMPILES})
    assert "Program.cs(1,26): error CS0103: The name 'clients' does not exist" in outcome.stdout
    assert "loadgen.csv" not in outcome.stdout
    assert project.calls("nebula")[-1] == "nebula stop --yes"


def test_a_mesh_without_containers_is_invalid_to_restart(project, state):
    project.replay(state | {"containers": []})
    outcome = project.run("mesh-restart", code=1)
    assert (outcome.cell["status"], named(outcome, "fail")) == ("invalid", {SOMETHING})


def test_an_unknown_victim_is_invalid_and_the_mesh_is_stopped(project, state):
    project.replay(state)
    outcome = project.run("worker-kill", "-KillWorker w9 -KillAfterSeconds 0 -Clients 8", code=1)
    assert (outcome.cell["status"], named(outcome, "fail")) == ("invalid", {VICTIM})
    assert project.calls("nebula")[-1] == "nebula stop --yes"


def test_a_kill_in_a_mesh_that_its_clients_have_left_is_invalid(project):
    project.command("dotnet", f'shift 6; exec {PYTHON} {STANDIN}/loadgen.py "$@" --seconds 2')
    outcome = project.run("worker-kill", f"{SHORT} -KillAfterSeconds 5", code=1)
    assert named(outcome, "fail") == {CONNECTED}


def test_a_kill_after_the_load_is_refused_before_anything_starts(project):
    assert named(project.run("worker-kill", "-Seconds 20", code=1), "fail") == {IN_TIME}
    assert not (project.root / "calls").exists()


def test_a_dry_run_names_all_that_is_missing(project):
    for name in (PLAYER, f"{LOADGEN}/Nebula.LoadGen.csproj", "bin/nebula"):
        (project.root / name).unlink()
    with socket.create_server(("127.0.0.1", project.dashboard)):
        said = project.run("sustained", options=["--dry-run"], code=3).stderr
    for words in (
        "nebula is not on PATH",
        "-Build",
        "nebula/synthetic",
        "Nebula.LoadGen.csproj",
        f"port {project.dashboard} is in use",
    ):
        assert words in " ".join(said.split())


def test_an_open_editor_is_only_a_warning_and_build_stands_for_the_player(project):
    project.write("Temp/UnityLockfile", "")
    (project.root / PLAYER).unlink()
    assert "Unity Editor" in project.run("", "-Build", options=["--dry-run"]).stderr
    assert not (project.root / "calls").exists()


@pytest.mark.parametrize("scenario", ["sustained", "burst", "worker-kill", "mesh-restart"])
def test_the_choreography_on_the_stand_in(project, scenario):
    (project.root / PLAYER).unlink()
    outcome = project.run(scenario, f"{SHORT} -Build")
    cycle = ["nebula start --workers 2 --bots 0 --yes", "nebula stop --yes"]
    assert project.calls("nebula") == ["nebula build", *cycle * (2 if scenario == "mesh-restart" else 1)]
    assert is_free(project.dashboard)
    if scenario == "mesh-restart":
        assert table(outcome.folder, "mesh-restart-curve")[-1]["containersOwned"] == "6"
        return
    (client,) = project.calls("dotnet")
    flags = f"--gateway 127.0.0.1:{project.gateway} --clients 8 --seconds 7 --ramp {int(scenario != 'burst')} --bot"
    assert client.startswith(
        f"dotnet run --project {LOADGEN} -c Release -- {flags} --name-prefix scale-{scenario} --csv "
    )
    live = [row["liveWorkers"] for row in table(outcome.folder, f"{scenario}-state")]
    assert (live[0], live[-1]) == ("2", "1" if scenario == "worker-kill" else "2")


@pytest.mark.parametrize(("scenario", "switches", "red"), BUGS, ids=[f"{bug[0]}:{bug[1]}" for bug in BUGS])
def test_a_planted_bug_turns_its_checks_red(project, scenario, switches, red):
    assert named(project.run(scenario, SHORT, switches=switches, code=1), "fail") == set(red)


def test_every_check_is_tried():
    red = [(scenario, name) for scenario, _, names in BUGS for name in names]
    red += [
        ("burst", KEPT),
        ("sustained", COMPILES),
        *(("mesh-restart", name) for name in (SOMETHING, AS_BASELINE, IN_BUDGET, FIRST_STEP, ONE_CURVE, SAME_LAYER)),
        *(("worker-kill", name) for name in (IN_TIME, VICTIM, CONNECTED)),
    ]
    assert never_red("real", red) == []


def test_a_dry_run_names_a_baseline_that_is_not_there(project):
    assert "gone.csv" in project.run("mesh-restart", "-Baseline gone.csv", options=["--dry-run"], code=3).stderr
