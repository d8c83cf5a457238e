"""`requires.python`."""

import os

import pytest

from runner.engine.planning import imports
from runner.engine.planning.requires import Requirement, _module_complaint
from tests.support import alive


def requiring(cli, entries, *args, code, **modules):
    """A run in which each keyword is a module on the path that `env_file` sets."""
    for name, source in modules.items():
        cli.write(f"lib/{name}.py", source)
    cli.write(".env", "PYTHONPATH=lib")
    return cli.run(f"env_file: .env\nrequires: {{python: {entries}}}\nsteps: [sleep: 1ms]", *args, code=code)


@pytest.fixture(autouse=True)
def no_path_of_ours(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


def test_modules_are_imported_apart_from_the_runner_and_from_each_other(cli):
    first = """
        import sys, threading, time
        assert "runner" not in sys.modules
        print("noise")
        open("imported", "w").close()
        threading.Thread(target=time.sleep, args=[600]).start()
    """
    second = "import sys; assert 'first' not in sys.modules"
    outcome = requiring(cli, "[xml.dom, first, second]", code=0, first=first, second=second)
    assert (cli.folder / "imported").exists()
    assert "noise" not in outcome.stdout + outcome.stderr


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("import its_dependency", "ModuleNotFoundError: No module named 'its_dependency'"),
        ("raise SystemExit(0)", "SystemExit: 0"),
        ("import os; os._exit(0)", "Python exited with code 0"),
        ("import os; os.kill(os.getpid(), 9)", "Python was ended by signal 9 (Killed)"),
    ],
)
def test_a_module_that_is_there_but_cannot_be_imported_is_not_met(cli, source, why):
    outcome = requiring(cli, "[{name: broken, hint: mend it}]", code=3, broken=source)
    assert f"the Python module broken cannot be imported ({why}): mend it" in outcome.results["reason"]


@pytest.mark.parametrize(
    ("entries", "code", "said"),
    [
        ("no_such_module", 3, "No module named 'no_such_module'"),
        ("[lib]", 3, "No module named 'lib'"),
        ("[{name: no_such_module, warn: true}]", 0, "No module named 'no_such_module'"),
        ("[{name: no_such_module, if: 1 > 2}]", 0, "PASSED"),
        ("[{name: no_such_module, absent: true}]", 0, "PASSED"),
        ("[{name: json, absent: true}]", 3, "json can be imported"),
        ("""["${{ ['json', 'no_such_module'] }}"]""", 3, "no_such_module cannot be imported"),
        ("""["${{ 'flask-cors' }}"]""", 2, "is not a module's name"),
    ],
)
def test_the_long_form(cli, entries, code, said):
    outcome = requiring(cli, entries, code=code, unused="")
    assert said in outcome.stdout + outcome.stderr


def test_a_dry_run_checks_modules(cli):
    assert "no_such_module cannot be imported" in requiring(cli, "[no_such_module]", "--dry-run", code=3).stderr


def test_validate_refuses_a_name_that_is_no_modules(cli):
    said = cli.refused("requires: {python: [json, flask-cors]}\nsteps: [sleep: 1ms]")
    assert "scenario.yaml:1:27: 'flask-cors' is not a module's name" in said


@pytest.mark.parametrize("absent", [False, True])
def test_an_import_that_hangs_is_ended_and_proves_nothing(tmp_path, monkeypatch, absent):
    monkeypatch.setattr(imports, "LIMIT_S", 1.0)
    (tmp_path / "hangs.py").write_text("import os, time; os.mkdir(f'pid-{os.getpid()}'); time.sleep(600)")
    requirement = Requirement("hangs", absent=absent, warn=False, hint=None)
    assert "did not finish in 1 s" in _module_complaint(requirement, tmp_path, os.environ | {"PYTHONPATH": "."})
    assert not any(alive(path.name.removeprefix("pid-")) for path in tmp_path.glob("pid-*"))


def test_an_entry_may_name_several(cli):
    scenario = "requires: {env: [{name: [PATH, NOT_SET, NOR_THIS], hint: set it}]}\nsteps: [sleep: 1ms]\n"
    reason = cli.run(scenario, code=3).results["reason"]
    assert [f"{name} is not set: set it" in reason for name in ("PATH", "NOT_SET", "NOR_THIS")] == [False, True, True]
