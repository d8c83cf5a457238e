"""`make mutants`: mutmut changes the code that judges, one detail at a time, and the tests must notice.

[tool.mutmut] in pyproject.toml names the files and their tests. Arguments narrow the run: `'runner.judging.gate.*'`.
"""

import ast
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from contextlib import chdir
from pathlib import Path

from mutmut.mutation.data import SourceFileMutationData
from mutmut.mutation.diff_apply import get_diff_for_mutant
from mutmut.stats import status_by_exit_code

ROOT = Path(__file__).resolve().parent.parent
LEAST_PERCENT = 90


class Undecorated(ast.NodeTransformer):
    """mutmut passes over a decorated function, so `@property` and its like are rewritten as `f = property(f)`."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> list[ast.stmt]:
        decorators = [ast.unparse(each) for each in node.decorator_list]
        if decorators in (["classmethod"], ["staticmethod"]) or any(each.endswith(".setter") for each in decorators):
            return [node]
        node.decorator_list = []
        return [node, *(ast.parse(f"{node.name} = {each}({node.name})").body[0] for each in reversed(decorators))]


def stage() -> list[Path]:
    """Copy the project into the current folder, and give the files to mutate."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["mutmut"]
    shutil.copy(ROOT / "pyproject.toml", ".")
    for folder in ("tests", *settings["source_paths"], *settings["also_copy"]):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("__pycache__", ".runner"))
    files = []
    for pattern in settings["only_mutate"]:
        if not (matches := sorted(Path().glob(pattern))):
            sys.exit(f"no file matches '{pattern}' of only_mutate")
        files += matches
    for file in files:
        file.write_text(ast.unparse(Undecorated().visit(ast.parse(file.read_text()))))
    return files


def run_mutmut(wanted: list[str]) -> None:
    # pytest starts once for each mutant, and its plugins would take most of that time.
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run([sys.executable, "-m", "mutmut", "run", *wanted], env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout[-5000:]}{done.stderr[-5000:]}\nmutmut failed")


def statuses(file: Path) -> dict[str, str]:
    """What became of each of the file's mutants, by name."""
    data = SourceFileMutationData(path=file)
    data.load()
    return {name: status_by_exit_code[code] for name, code in data.exit_code_by_key.items()}


def show(name: str, status: str, file: Path) -> None:
    print(f"{status}: {name}")
    for line in get_diff_for_mutant(name, path=file).splitlines()[2:]:
        if line.startswith(("-", "+")):
            print(f"  {line[0]} {line[1:].strip()}")


def main(wanted: list[str]) -> int:
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory(prefix="runner-mutants-") as folder, chdir(folder):
        files = stage()
        print(f"Mutating {len(files)} files. This takes a few minutes.", flush=True)
        run_mutmut(wanted)
        for file in files:
            for name, status in statuses(file).items():
                if wanted and status == "not checked":
                    continue
                counts[status] += 1
                if status != "killed":
                    show(name, status, file)
    killed = counts["killed"] + counts["timeout"]  # an endless loop fails the tests too
    percent = 100 * killed / max(counts.total(), 1)
    print(f"Killed: {killed} of {counts.total()} mutants ({counts['timeout']} by a timeout), or {percent:.2f}%.")
    if percent < LEAST_PERCENT:
        print(f"That is under {LEAST_PERCENT}%.")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
