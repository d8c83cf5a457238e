"""nebula/dotnet, with a `dotnet` command that replays what the real one wrote."""

import os
import shlex
from xml.etree import ElementTree

import pytest
import yaml

from tests.scenarios.nebula_checks import CAPTURES, SUITE, named, table, written_checks

pytestmark = pytest.mark.slow

SOLUTION = "Packages/com.1by3.nebula/Services~/Nebula.Services.slnx"
REBALANCE = "ARebalanceMovesNothingThatIsHeld"
KILL = "AWorkerKillOrphansItsContainers"
IGNORED = 'AFailoverLosesNothing("postgres")'
REPORTED = "The tests compile and report their results"
RAN = "At least one test ran"
ENDED = "dotnet test ends without an error"
WROTE = "The tests wrote a CSV"
ROWS = "layer,scenario,clients\nsynthetic,worker-kill,40\n"
WRITE_CSV = f"mkdir -p Logs/scale; printf '{ROWS}' > Logs/scale/synthetic-worker-kill.csv"


@pytest.fixture
def dotnet(cli):
    """Runs the scenario in a checkout, with a TRX for each capture that is named, and then `script`."""
    cli.folder /= "Mon jeu é"
    cli.write(SOLUTION, "")

    def run(captures, script=WRITE_CSV, flags="", code=0):
        files = shlex.join(str(CAPTURES / f"{name}.trx") for name in captures.split())
        cli.write(
            "bin/dotnet",
            f"""#!/bin/bash
            printf '%s\\n' "$@" > arguments
            while [ "$1" != --results-directory ]; do shift; done
            for file in {files}; do install -D -t "$2" "$file"; done
{script}
            """,
        ).chmod(0o755)
        env = {"PATH": f"{cli.folder / 'bin'}:{os.environ['PATH']}"}
        return cli.run("nebula/dotnet", "--", *flags.split(), code=code, env=env)

    return run


def kept(outcome):
    return sorted(str(path.relative_to(outcome.folder)) for path in outcome.folder.glob("*/1/*.csv"))


def test_each_test_is_a_check_with_its_time(dotnet):
    outcome = dotnet("no-match passed")
    assert named(outcome, "pass") == {REBALANCE, KILL, REPORTED, RAN, ENDED, WROTE}
    assert named(outcome, "skipped") == {IGNORED}
    assert [outcome.cell["values"][name] for name in ("passed", "skipped", "failed")] == [2, 1, 0]
    cases = ElementTree.parse(outcome.folder / "junit.xml").iter("testcase")
    assert {case.get("name"): case.get("time") for case in cases}[KILL] == "64.250"
    ignored, rebalance, _ = table(outcome.folder, "tests")
    assert (ignored["layer"], ignored["message"]) == ("synthetic", "no database")
    assert (rebalance["elapsed_s"], rebalance["output"]) == ("0.012", "[scale:synthetic] autoscale-rebalance: done")
    assert outcome.results["warnings"] == []


@pytest.mark.parametrize(
    ("flags", "chosen"), [("", "TestCategory=Scale"), ("-SkipSoak", "TestCategory=Scale&TestCategory!=Soak")]
)
def test_the_filter(cli, dotnet, flags, chosen):
    dotnet("passed", flags=flags)
    arguments = (cli.folder / "arguments").read_text().splitlines()
    assert (arguments[:2], arguments[-2:]) == (["test", SOLUTION], ["--filter", chosen])


def test_a_failed_test_shows_its_message_and_keeps_its_csv(dotnet):
    outcome = dotnet("failed", f"{WRITE_CSV}; exit 1", code=1)
    assert named(outcome, "fail") == {KILL, ENDED}
    assert "the restore took longer than the per-container budget" in outcome.stdout
    assert (outcome.folder / "synthetic/1/synthetic-worker-kill.csv").read_text() == ROWS


def test_only_the_csvs_of_this_run_are_kept_and_the_old_ones_stay(cli, dotnet):
    old = [cli.write(f"Logs/scale/{name}.csv", ROWS) for name in ("synthetic-worker-kill", "synthetic-burst", "a b")]
    os.utime(old[1], (2**32, 2**32))
    other = "printf 'layer,t\\nunity,1\\n' > 'Logs/scale/unity é.csv'"
    outcome = dotnet("passed", f"{WRITE_CSV}; {other}")
    assert kept(outcome) == ["synthetic/1/synthetic-worker-kill.csv", "unity/1/unity é.csv"]
    assert all(path.exists() for path in old)


def test_old_csvs_are_not_taken_for_new_ones(cli, dotnet):
    cli.write("Logs/scale/synthetic-worker-kill.csv", ROWS)
    outcome = dotnet("passed", "", code=1)
    assert (named(outcome, "fail"), kept(outcome)) == ({WROTE}, [])


def test_a_filter_that_matches_nothing_is_no_pass(dotnet):
    assert named(dotnet("no-match", code=1), "fail") == {RAN}


def test_tests_that_are_all_ignored_are_no_pass(dotnet):
    outcome = dotnet("passed", f'{WRITE_CSV}; sed -i s/=.Passed./=\\"NotExecuted\\"/ "$2"/*.trx', code=1)
    assert named(outcome, "fail") == {RAN}


def test_a_crash_fails_though_every_reported_test_passed(dotnet):
    outcome = dotnet("crashed", f"{WRITE_CSV}; echo Test host process crashed >&2; exit 1", code=1)
    assert named(outcome, "fail") == {ENDED}
    assert "Test host process crashed" in outcome.stdout


def test_a_failed_build_shows_the_compilers_message(dotnet):
    outcome = dotnet("", f"cat {shlex.quote(str(CAPTURES / 'build-failed.txt'))}; exit 1", code=1)
    assert named(outcome, "fail") == {REPORTED}
    assert "Program.cs(1,26): error CS0103: The name 'clients' does not exist" in outcome.stdout


def test_a_run_that_hangs_is_dnf_and_keeps_the_csvs_so_far(dotnet):
    outcome = dotnet("", f"{WRITE_CSV}; sleep 600", flags="-Timeout 5s", code=1)
    assert (outcome.cell["status"], kept(outcome)) == ("dnf", ["synthetic/1/synthetic-worker-kill.csv"])


def test_outside_a_checkout_it_says_where_to_run(cli, dotnet):
    assert "-Project DIR" in " ".join(dotnet("passed", flags="-Project bin", code=3).stdout.split())
    assert not (cli.folder / "arguments").exists()


def test_every_check_is_tried():
    assert written_checks(yaml.safe_load((SUITE / "dotnet.yaml").read_text())) == {"*", REPORTED, RAN, ENDED, WROTE}


def test_the_suites_name_alone_does_not_stand_for_this_scenario(cli):
    assert "nebula/dotnet" in cli("run", "nebula", code=2).stderr
