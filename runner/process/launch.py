"""The keys that say how to run something, in a service, a step or a probe, turned into a Command."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from runner.expr import ExprError, Scope, render, render_text
from runner.expr.values import is_list
from runner.process import words
from runner.process.command import Command, Exit
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import folder_of
from runner.spec.schema.checking import conform


def command_of(
    keys: Mapping[str, object], scope: Scope, env: Mapping[str, str], folder: Path, log: Path, away: Path | None = None
) -> Command:
    """`keys` has `command` or `shell` unless an image has its own, and may have `env`, `cwd` and `cpus`.

    `away` takes the place of `folder` on another machine, whose cores are not known here either.
    """
    given = words.environment(keys.get("env"), scope)
    if "shell" in keys:
        argv, values = words.shell(keys["shell"], scope, given)
    else:
        argv, values = words.argv(keys["command"], scope) if "command" in keys else [], {}
    cwd = (away or folder_of(keys.get("cwd"), folder)) / render_text(keys.get("cwd", ""), scope)
    try:
        cores = words.cpus(render(keys["cpus"], scope), here=not away) if "cpus" in keys else None
    except ExprError as error:
        raise error.at(keys["cpus"]) from None
    changes = {"PWD": str(cwd), **given, **values}
    command = Command(argv, cwd, words.changed(env, changes), log, cpus=cores, changes=changes)
    return replace(command, is_script="shell" in keys, names_cwd="cwd" in keys)


def check(keys: Mapping[str, object], names: Names, *, here: bool = True) -> None:
    if "command" in keys:
        words.check_command(keys["command"], names)
    elif is_list(keys.get("shell")):
        names.problem(keys["shell"], "a script is text: for a list of words use `run`")
    elif "shell" in keys:
        words.check_shell(keys["shell"], names)
    names.text([keys.get(key) for key in ("env", "cwd", "cpus", "stdin", "ok")])
    if "cpus" in keys and names.certain and (cores := names.known(keys["cpus"])) is not UNKNOWN:
        with names.reporting(keys["cpus"]):
            words.cpus(cores, here=here)


def accepts(keys: Mapping[str, object], scope: Scope, exit: Exit) -> bool:
    """Whether `ok` allows this exit."""
    ok = render(keys.get("ok", 0), scope)
    conform(ok, "exit_codes")
    if is_list(ok):
        return exit.code in ok
    return ok in ("any", exit.code)
