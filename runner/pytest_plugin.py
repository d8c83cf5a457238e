"""Scenario files as pytest tests. It has no entry point: turn it on with `-p runner.pytest_plugin`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from runner.api import run
from runner.spec.finding import SUFFIXES, is_scenario, passed_over
from runner.spec.problems import BadInput
from runner.spec.scenario import Document, load

_UNUSED_SETS = pytest.StashKey[set[str]]()
_OTHER_FILES = pytest.StashKey[list[Path]]()
_USED_FILES = pytest.StashKey[list[Path]]()
_PASSED_OVER = pytest.StashKey[list[str]]()
# As tags, these would change what pytest does with the test, and `skip` or `xfail` would hide a failure.
_OWN_MARKS = frozenset({"skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings", "timeout"})


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("runner")
    group.addoption("--runner-set", action="append", default=[], metavar="NAME=VALUE", help="give a scenario's param")
    group.addoption("--runner-out", type=Path, metavar="DIR", help="a run folder for each scenario goes here")
    parser.addini("runner_files", "patterns of the scenario files", type="args", default=[f"*{s}" for s in SUFFIXES])


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "scenario: a runner scenario file")
    config.stash[_UNUSED_SETS] = set(_given(config))
    config.stash[_OTHER_FILES], config.stash[_USED_FILES], config.stash[_PASSED_OVER] = [], [], []


def _given(config: pytest.Config) -> dict[str, str]:
    pairs = [text.partition("=") for text in config.getoption("runner_set")]
    if not all(name and equals for name, equals, _ in pairs):
        raise pytest.UsageError("--runner-set takes NAME=VALUE")
    return {name: value for name, _, value in pairs}


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not any(map(file_path.match, parent.config.getini("runner_files"))):
        return None
    if is_scenario(file_path):
        return ScenarioFile.from_parent(parent, path=file_path)
    if not file_path.name.startswith(".") and _asked_for(file_path, parent.session):
        parent.config.stash[_OTHER_FILES].append(file_path)
    return None


def _asked_for(path: Path, session: pytest.Session) -> bool:
    """To find one file that it was given, pytest looks at all the files beside it."""
    return any(map(session.isinitpath, (path, *path.parents)))


def pytest_collection_finish(session: pytest.Session) -> None:
    stash = session.config.stash
    stash[_PASSED_OVER] = passed_over(stash[_OTHER_FILES], stash[_USED_FILES])
    if hasattr(session.config, "workeroutput"):
        session.config.workeroutput["runner_passed_over"] = stash[_PASSED_OVER]
    if not session.testsfailed and (unused := session.config.stash[_UNUSED_SETS]):
        raise pytest.UsageError(f"--runner-set: no collected scenario has the param '{min(unused)}'")


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    """Under pytest-xdist only the workers collect, and each of them collects everything."""
    if lines := getattr(node, "workeroutput", {}).get("runner_passed_over"):
        node.config.stash[_PASSED_OVER] = lines


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter", config: pytest.Config) -> None:
    """These are not Python's warnings, which a project may have turned into errors."""
    for line in config.stash[_PASSED_OVER]:
        terminalreporter.write_line(f"runner: {line}", yellow=True)


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            document = load(self.path)
        except BadInput as error:
            raise self.CollectError(str(error)) from None
        self.config.stash[_USED_FILES] += document.files
        self.config.stash[_UNUSED_SETS] -= document.section("params").keys()
        item = Scenario.from_parent(self, name=document.name, document=document)
        for mark in ("scenario", *(re.sub(r"\W", "_", tag).lstrip("_") for tag in document.tags)):
            mark = f"tag_{mark}" if mark in _OWN_MARKS or not mark else mark
            self.config.addinivalue_line("markers", f"{mark}: a scenario's tag")
            item.add_marker(mark)
        yield item


class Scenario(pytest.Item):
    def __init__(self, *, document: Document, **given: Any) -> None:
        super().__init__(**given)
        self.document = document

    def runtest(self) -> None:
        params = {name: value for name, value in _given(self.config).items() if name in self.document.params}
        out = self.config.getoption("runner_out")
        try:
            results = run(self.path, params, out=out and out / re.sub(r"[^\w.-]+", "-", self.nodeid.split("::")[0]))
        except BadInput as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        self.user_properties.append(("run_folder", str(results.folder)))
        if not results.passed:
            pytest.fail(results.summary(), pytrace=False)
        self.add_report_section("call", "summary", results.summary())

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"scenario {self.name}"
