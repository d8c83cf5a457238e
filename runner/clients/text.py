"""The text of an HTTP body."""

from contextlib import suppress


def decoded(body: bytes | bytearray, charset: str | None) -> str:
    if charset:
        with suppress(LookupError, ValueError):  # a name that Python has no text encoding for, such as utf8mb4
            return body.decode(charset, errors="replace")
    return body.decode(errors="replace").removeprefix("\N{BYTE ORDER MARK}")
