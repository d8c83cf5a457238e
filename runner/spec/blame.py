"""Whose bug an unforeseen exception is: a plugin's, or the runner's own."""

import os
import traceback

_packages: dict[str, str] = {}  # by the name of a top-level module


def note_plugin(module: str, package: str) -> None:
    if (top := module.partition(".")[0]) != "runner":
        _packages[top] = package


def package_behind(error: BaseException) -> str | None:
    """The package of a plugin whose code the error passed through."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if package := _packages.get(frame.f_globals.get("__name__", "").partition(".")[0]):
            return package
    return None


def bug_report(error: BaseException) -> str:
    """A sentence for the user. With RUNNER_DEBUG set, this also prints the traceback."""
    if os.environ.get("RUNNER_DEBUG"):
        traceback.print_exception(error)
    package = package_behind(error)
    culprit = f"the package {package}" if package else "the runner itself"
    return f"{culprit} failed, which is a bug to report (RUNNER_DEBUG=1 shows where): {error!r}"
