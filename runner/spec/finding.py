"""From what a user types for a scenario to its files."""

import difflib
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from runner.expr.errors import suggest
from runner.spec import source
from runner.spec.bundled import bundled
from runner.spec.nodes import listed
from runner.spec.problems import BadInput

SUFFIXES = (".yaml", ".yml")


def find(name: str) -> list[Path]:
    """A file, a folder's scenarios, or the bundled name of either. The user's own come first."""
    path = Path(name)
    if os.path.isfile(path) and path.suffix.lower() in SUFFIXES:
        return [path]
    if name and os.path.isdir(path) and (own := scenarios_in(path)):
        return own
    if found := find_bundled(name):
        return found
    if os.path.isfile(path):
        return [path]
    if name and os.path.isdir(path):
        inner = [str(each) for each in sorted(path.iterdir()) if each.is_dir() and scenarios_in(each)]
        hint = f"; folders inside it are not searched, so name one: {', '.join(inner)}" * bool(inner)
        raise BadInput(f"the folder {name} has no YAML file with `steps`{hint}")
    near = [str(each) for suffix in SUFFIXES for each in path.parent.glob(f"*{suffix}")]
    known = bundled_names()
    choices = [each for each in known if each.startswith(f"{name.rstrip('/')}/")]
    choices = choices or difflib.get_close_matches(name, [*near, *known], n=1)
    hint = suggest(name, choices) or "; `runner list` shows the bundled ones"
    raise BadInput(f"there is no file, folder or bundled scenario '{name}'{hint}")


def find_bundled(name: str) -> list[Path]:
    if not name or name.startswith((".", "/")):
        return []
    path = bundled("scenarios") / name
    file = path if path.suffix == ".yaml" else Path(f"{path}.yaml")
    if os.path.isfile(file):
        return [file]
    if not os.path.isdir(path) or any(scenarios_in(inner) for inner in path.iterdir() if inner.is_dir()):
        return []  # its own scenarios would pass for the whole of it
    return scenarios_in(path)


def bundled_names() -> dict[str, Path]:
    """Each bundled scenario by its shortest name: `formatbench`, not `formatbench/formatbench`."""
    root = bundled("scenarios")
    names = {}
    for path in sorted(filter(is_scenario, root.rglob("*.yaml"))):
        alone = path.stem == path.parent.name and scenarios_in(path.parent) == [path]
        names[(path.parent if alone else path.with_suffix("")).relative_to(root).as_posix()] = path
    return dict(sorted(names.items()))


def scenarios_in(folder: Path) -> list[Path]:
    return [path for path in _yaml_in(folder) if not path.name.startswith(".") and is_scenario(path)]


def _yaml_in(folder: Path) -> list[Path]:
    try:
        return [path for path in sorted(folder.iterdir()) if path.suffix.lower() in SUFFIXES and not path.is_dir()]
    except OSError as error:
        raise BadInput(f"cannot read the folder {folder}: {error.strerror}") from None


def candidates(name: str) -> list[Path]:
    """If `name` is a folder, what in it could be meant as a scenario: its YAML files, and its folders' scenarios."""
    found: list[Path] = []
    if name and os.path.isdir(name):
        with suppress(BadInput, OSError):  # `find` reports a folder that cannot be read.
            found += [path for path in _yaml_in(Path(name)) if not path.name.startswith(".") or is_scenario(path)]
            for inner in sorted(Path(name).glob("[!.]*/")):
                with suppress(BadInput):
                    found += scenarios_in(inner)
    return found


def passed_over(seen: Iterable[Path], used: Collection[Path]) -> list[str]:
    """A line for each file of `seen` that is not `used` and that nothing includes: it may be a mistyped scenario."""
    taken = {os.path.realpath(path) for path in used}
    others = [path for path in dict.fromkeys(seen) if os.path.realpath(path) not in taken]
    taken.update(included for path in others for included in _includes(path))
    return [f"passed over {path}: {_why_not(path)}" for path in others if os.path.realpath(path) not in taken]


def _includes(path: Path) -> set[str]:
    try:
        root = source.read(path, [])
    except BadInput:
        return set()
    names = listed(root.get("include")) if isinstance(root, dict) else []
    found = {os.path.realpath(path.parent / name) for name in names if isinstance(name, str) and "\0" not in name}
    return found - {os.path.realpath(path)}


def _why_not(path: Path) -> str:
    if not is_scenario(path):
        return "it has no `steps` at its top level, and nothing includes it"
    if path.name.startswith("."):
        return "it is hidden, so name it to run it"
    return "folders inside a folder are not searched"


def is_scenario(path: Path) -> bool:
    """A broken or misspelled scenario counts, so that it is reported and never silently left out of a passing run."""
    try:
        root = source.read(path, [])
    except BadInput:
        try:
            with path.open("rb") as file:
                return b"steps" in file.read(source.MAX_FILE_BYTES).replace(b"\0", b"")
        except OSError:
            return True
    if not isinstance(root, dict):
        return False
    extends_one = str(root.get("extends")).endswith(SUFFIXES)  # other tools' files have `extends: default`
    return extends_one or bool(difflib.get_close_matches("steps", map(str.lower, root), cutoff=0.8))
