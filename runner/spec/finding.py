"""From what a user types for a scenario to its files."""

import difflib
import os
from pathlib import Path

from runner.expr.errors import suggest
from runner.spec import source
from runner.spec.bundled import bundled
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
    return scenarios_in(path) if os.path.isdir(path) else []


def bundled_names() -> dict[str, Path]:
    """Each bundled scenario by its shortest name: `formatbench`, not `formatbench/formatbench`."""
    root = bundled("scenarios")
    names = {}
    for path in sorted(filter(is_scenario, root.rglob("*.yaml"))):
        alone = path.stem == path.parent.name and scenarios_in(path.parent) == [path]
        names[(path.parent if alone else path.with_suffix("")).relative_to(root).as_posix()] = path
    return dict(sorted(names.items()))


def scenarios_in(folder: Path) -> list[Path]:
    try:
        files = [path for path in sorted(folder.iterdir()) if path.suffix.lower() in SUFFIXES]
    except OSError as error:
        raise BadInput(f"cannot read the folder {folder}: {error.strerror}") from None
    return [path for path in files if not path.name.startswith(".") and not path.is_dir() and is_scenario(path)]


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
    return isinstance(root, dict) and bool(difflib.get_close_matches("steps", map(str.lower, root), cutoff=0.8))
