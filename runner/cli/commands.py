"""The `runner` command. A subcommand's module is imported when it is used, so that each starts fast."""

import gc
import importlib
import os
import signal
import sys
from types import ModuleType
from typing import NoReturn

import click

from runner.cli.exits import BAD_INPUT, FAILED
from runner.cli.output import prepare_streams, tell
from runner.cli.starting import nothing_to_undo
from runner.spec.blame import bug_report, package_behind
from runner.spec.problems import BadInput

COMMANDS = (
    "run",
    "load",
    "validate",
    "report",
    "compare",
    "bisect",
    "judge",
    "trend",
    "cleanup",
    "stream",
    "list",
    "init",
    "schema",
    "manifest",
)


def _import_for_good(module: str) -> ModuleType:
    """What an import makes is never garbage. Searching it, now and again at exit, would take a sixth of `validate`."""
    gc.disable()
    try:
        return importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            from runner.expr.errors import suggest

            hint = f"; to run a scenario: runner run {name}" if os.path.exists(name) else suggest(name, COMMANDS)
            raise click.UsageError(f"there is no command '{name}'{hint}", ctx)
        with nothing_to_undo():
            command: click.Command = _import_for_good(f"runner.cli.{name}").command
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="runner", message="runner %(version)s")
def runner() -> None:
    """Run benchmarks and failure tests that are described in YAML.

    Try `runner run quickstart`. For completion in bash, add this to ~/.bashrc (zsh and fish are alike):

    eval "$(_RUNNER_COMPLETE=bash_source runner)"
    """


def dispatch() -> None:
    """Run the command line, and exit with the code for how that ended."""
    prepare_streams()
    try:
        sys.exit(runner(prog_name="runner", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except BadInput as error:
        tell(str(error))
        sys.exit(BAD_INPUT)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(128 + signal.SIGINT)
    except (Exception, SystemExit) as error:
        _exit_for(error)


def _exit_for(error: BaseException) -> NoReturn:
    if package_behind(error):  # even its `sys.exit(0)` must not look like a pass
        tell(f"runner: {bug_report(error)}")
    elif isinstance(error, SystemExit) or os.environ.get("RUNNER_DEBUG"):
        raise error
    else:
        tell(f"runner: {error if isinstance(error, OSError) else bug_report(error)}")
    sys.exit(FAILED)
