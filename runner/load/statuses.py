"""The status of a reply as one number, whatever the protocol. 0 is none."""

from runner.expr import ExprError
from runner.expr.errors import suggest

GRPC_NAMES = (
    "OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
    "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED",
    "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
)  # fmt: skip
GRPC_OK = 1000  # HTTP's are below it
GRPC_STATUSES = {name: GRPC_OK + code for code, name in enumerate(GRPC_NAMES)}


def status_of(written: object) -> int:
    """From an HTTP status, or the name of a gRPC one."""
    if str(written) in GRPC_STATUSES:
        return GRPC_STATUSES[str(written)]
    if not (str(written).isdecimal() and 200 <= int(str(written)) <= 599):
        hint = suggest(str(written), GRPC_NAMES) or ": write one like 401 or UNAUTHENTICATED"
        raise ExprError(f"{written} is not a status{hint}")
    return int(str(written))


def text_of_status(status: int) -> str:
    return str(status) if status < GRPC_OK else GRPC_NAMES[status - GRPC_OK]
