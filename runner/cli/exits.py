"""Exit codes. They are a public contract."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # every command imports this module, and most need no results
    from runner.results.records import RunStatus

PASSED, FAILED, BAD_INPUT, SETUP_FAILED = 0, 1, 2, 3


def exit_code(status: "RunStatus", signal: int | None = None) -> int:
    if signal:
        return 128 + signal
    return {"passed": PASSED, "setup_failed": SETUP_FAILED}.get(status, FAILED)
