"""The text of an HTTP body."""


def decoded(body: bytes | bytearray, charset: str | None) -> str:
    try:
        return body.decode(charset or "utf-8-sig", errors="replace")
    except (LookupError, ValueError):  # a name that Python has no text encoding for, such as utf8mb4 or undefined
        return body.decode("utf-8-sig", errors="replace")
