"""Exit codes. They are a public contract."""

from collections.abc import Sequence

PASSED, FAILED, BAD_INPUT, SETUP_FAILED = 0, 1, 2, 3


def exit_code(statuses: Sequence[str], signal: int | None = None) -> int:
    """Of several runs, the code says "no numbers" only when none of them gave any."""
    if signal:
        return 128 + signal
    if all(status == "passed" for status in statuses):
        return PASSED
    return SETUP_FAILED if all(status == "setup_failed" for status in statuses) else FAILED
