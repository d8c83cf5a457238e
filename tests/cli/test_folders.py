import re
import subprocess
import sys

import pytest

import runner


@pytest.fixture
def suite(cli):
    cli.write("suite/good.yaml", "include: shared.yaml\nsteps: [assert: 1 < 2]")
    cli.write("suite/shared.yaml", "include: deeper.yml")
    cli.write("suite/deeper.yml", "params: {n: 1}")
    cli.write("suite/indented.yaml", "include: its-own.yaml\nparams:\n  n: 1\n  steps: [assert: 1 > 2]")
    cli.write("suite/its-own.yaml", "params: {n: 1}")
    cli.write("suite/list.yml", "- assert: 1 > 2")
    cli.write("suite/.linter.yaml", "rules: []")
    return cli.folder / "suite"


def named(text):
    return re.findall(r"passed over \S*suite/(\S+):", text)


def test_run_and_validate_name_what_they_pass_over_and_nothing_includes(cli, suite):
    cli.write("suite/.hidden.yaml", "steps: [assert: 1 > 2]")
    cli.write("suite/inner/a.yaml", "steps: [assert: 1 > 2]")
    assert named(cli.run("suite").stderr) == [".hidden.yaml", "indented.yaml", "list.yml", "inner/a.yaml"]
    both = cli("validate", "suite", "suite/inner", "suite/.hidden.yaml", code=0)
    assert named(both.stderr) == ["indented.yaml", "list.yml"]
    assert named(cli("validate", "--skip-others", *suite.glob("[!.]*.yaml"), code=0).stderr) == ["indented.yaml"]


def test_a_bundled_scenario_does_not_silently_stand_in_for_a_folder_of_its_name(cli):
    cli.write("quickstart/mine.yaml", "params:\n  steps: [assert: 1 > 2]")
    assert "passed over quickstart/mine.yaml" in cli("validate", "quickstart", code=0).stderr


def test_the_python_api_logs_them(cli, suite, caplog):
    assert runner.run(suite, out=cli.folder / "out").passed
    assert named(caplog.text) == ["indented.yaml", "list.yml"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["--collect-only"], ["indented.yaml", "list.yml"]),
        (["-n1", "-k", "nothing"], ["indented.yaml", "list.yml"]),
        (["--collect-only", "suite/good.yaml"], []),
    ],
)
def test_the_pytest_plugin_names_them(cli, suite, args, expected):
    command = [sys.executable, "-m", "pytest", "-p", "runner.pytest_plugin", *args]
    done = subprocess.run(command, cwd=cli.folder, capture_output=True, text=True)
    assert done.returncode in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED), done.stdout
    assert named(done.stdout) == expected
