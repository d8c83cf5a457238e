"""Running a scenario in the test's own process, which saves starting Python for each."""

import json
import textwrap
from itertools import count

import runner
from runner.results.folder import RunFolder

_numbers = count(1)


def run(folder, scenario, **params):
    """`scenario` is YAML text or a mapping."""
    path = folder / "scenario.yaml"
    path.write_text(textwrap.dedent(scenario) if isinstance(scenario, str) else json.dumps(scenario))
    return runner.run(path, params, out=folder / f"out{next(_numbers)}")


def everything_written(results, *, logs=False):
    """The names and text of a run folder's files, and its summary. A program's own output is there only with `logs`."""
    paths = list(results.folder.rglob("*"))
    files = [path for path in paths if path.is_file() and (logs or path.suffix not in (".stdout", ".stderr", ".log"))]
    names = [RunFolder(results.folder).link(path) for path in paths]
    return "\n".join([results.summary(), *names, *(path.read_text(errors="replace") for path in files)])
