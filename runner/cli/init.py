"""`runner init`: write a starter scenario, copy a bundled one, or import requests."""

import os
import shutil
from pathlib import Path

import click

from runner.cli.arguments import complete_scenario
from runner.cli.output import say
from runner.expr.errors import suggest
from runner.spec.bundled import bundled
from runner.spec.finding import SUFFIXES, bundled_names, find_bundled
from runner.spec.problems import BadInput
from runner.spec.scenario import load


@click.command("init")
@click.argument("target", metavar="[PATH]", type=click.Path(path_type=Path), default=".")
@click.option("--from", "name", metavar="NAME", shell_complete=complete_scenario, help="Copy a bundled scenario.")
@click.option("--from-curl", "curl", metavar="COMMAND", help="Import curl commands; - reads them from stdin.")
@click.option("--from-har", "har", metavar="FILE", type=click.Path(path_type=Path), help="Import a HAR file.")
@click.option("--host", "hosts", metavar="HOST", multiple=True, help="Import this host's requests; may be repeated.")
def command(target: Path, name: str | None, curl: str | None, har: Path | None, hosts: tuple[str, ...]) -> None:
    """Write a starter scenario, copy a bundled one out to edit, or import requests from a browser.

    PATH is a folder, or except with --from also a .yaml file. No scenario is ever overwritten.
    """
    if sum(source is not None for source in (name, curl, har)) > 1:
        raise BadInput("give only one of --from, --from-curl and --from-har")
    if curl is not None or har:
        from runner.cli.importing import import_requests

        import_requests(_scenario_in(target), har or curl or "", list(hosts))
        return
    if hosts:
        raise BadInput("--host goes with --from-curl or --from-har")
    copies, scenario = _bundled(name, target) if name else _starter(target)
    if taken := [str(path) for path in copies if os.path.lexists(path)]:
        raise BadInput(f"{taken[0]} exists, so nothing was written: give another PATH")
    if not name:  # the editor's schema line names it, and one that is there may be another version's
        copies[scenario.with_name("runner.schema.json")] = bundled("schemas") / "scenario.schema.json"
    try:
        for path, source in copies.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, path)
    except OSError as error:
        raise BadInput(f"cannot write {error.filename}: {error.strerror}") from None
    written = sorted({path.relative_to(target).parts[0] if name else path.name for path in copies})
    say(f"Wrote {' and '.join(written)}. Next: runner run {scenario}")


def _scenario_in(target: Path) -> Path:
    return target if target.suffix in SUFFIXES else target / "scenario.yaml"


def _starter(target: Path) -> tuple[dict[Path, Path], Path]:
    path = _scenario_in(target)
    return {path: bundled("templates") / "starter.yaml"}, path


def _bundled(name: str, target: Path) -> tuple[dict[Path, Path], Path]:
    """A scenario comes with its whole family, since they share includes and stand-ins."""
    root, found = bundled("scenarios"), find_bundled(name)
    if not found:
        raise BadInput(f"there is no bundled scenario '{name}'{suggest(name, bundled_names())}")
    if target.suffix in SUFFIXES:
        raise BadInput(f"--from copies several files, so give a folder in place of {target}")
    copies = _family(found[0], target)
    for used in load(found[0]).files:  # what it extends may be of another family, and may have been copied before
        if not os.path.lexists(target / used.relative_to(root)):
            copies |= _family(used, target)
    return copies, target / (found[0] if len(found) == 1 else found[0].parent).relative_to(root)


def _family(member: Path, target: Path) -> dict[Path, Path]:
    """The copies to make, each with its original."""
    root = bundled("scenarios")
    family = root / member.relative_to(root).parts[0].removesuffix(".yaml")
    files = [path for path in (Path(f"{family}.yaml"), *family.rglob("*")) if path.is_file()]
    return {target / path.relative_to(root): path for path in files if "__pycache__" not in path.parts}
