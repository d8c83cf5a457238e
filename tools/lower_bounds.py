"""Run the quick tests with every dependency at its lower bound, in a scratch environment (`make test-lowest`).

Arguments go to pytest. The tools that only the tests need have no bounds, and are installed at their newest.
It fails if a test does, or if a bound in pyproject.toml is lower than what can be installed.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).resolve().parent.parent
DEVELOPMENT_EXTRAS = ("test", "lint", "mutants")


def requirements() -> list[Requirement]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = list(project["dependencies"])
    for extra, more in project["optional-dependencies"].items():
        if extra not in DEVELOPMENT_EXTRAS:
            lines += more
    return [Requirement(line) for line in lines]


def uv(*args: str | Path, given: str | None = None) -> str:
    done = subprocess.run(
        [sys.executable, "-m", "uv", "--quiet", *args], input=given, stdout=subprocess.PIPE, text=True
    )
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout


def lowest_versions(wanted: list[Requirement], python: Path) -> dict[str, Version]:
    """The oldest releases of `wanted` that can be installed together."""
    options = ("--resolution=lowest-direct", "--no-header", "--no-annotate")
    resolved = uv("pip", "compile", "--python", python, *options, "-", given="\n".join(map(str, wanted)))
    versions = dict(line.split("==") for line in resolved.splitlines())
    return {each.name: Version(versions[canonicalize_name(each.name)]) for each in wanted}


def bounds_to_raise(wanted: list[Requirement], lowest: dict[str, Version]) -> list[str]:
    """A bound of 1.34 is met by 1.34.2, since it names a series."""
    complaints = []
    for each in wanted:
        bound = next((Version(part.version).release for part in each.specifier if part.operator == ">="), None)
        if bound is None or lowest[each.name].release[: len(bound)] != bound:
            complaints.append(f"{each}: the oldest that installs with the others is {lowest[each.name]}")
    return complaints


def main() -> int:
    wanted = requirements()
    with tempfile.TemporaryDirectory(prefix="runner-lowest-") as scratch:
        python, pins = Path(scratch, "venv/bin/python"), Path(scratch, "pins.txt")
        uv("venv", "--python", sys.executable, Path(scratch, "venv"))
        lowest = lowest_versions(wanted, python)
        pins.write_text("".join(f"{name}=={version}\n" for name, version in lowest.items()))
        print(pins.read_text(), flush=True)
        uv("pip", "install", "--python", python, "--compile-bytecode", "--constraint", pins, "-e", f"{ROOT}[test]")
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        tests = subprocess.run([python, "-m", "pytest", "-m", "not slow", *sys.argv[1:]], cwd=ROOT, env=env)
    complaints = bounds_to_raise(wanted, lowest)
    for complaint in complaints:
        print(f"Raise the bound {complaint}", file=sys.stderr)
    return tests.returncode or int(bool(complaints))


if __name__ == "__main__":
    sys.exit(main())
