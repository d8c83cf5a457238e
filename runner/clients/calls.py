"""The keys that describe a gRPC call, shared by the probe and the load driver."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from runner.clients.channels import host_and_port, is_unix
from runner.expr import ExprError, has_expression, to_text
from runner.expr.values import brief, is_list
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import listed

if TYPE_CHECKING:
    from runner.clients.descriptors import Method

_DESCRIPTION_KEYS = ("proto", "protoset", "import_paths")
_KEY = re.compile(r"[0-9a-z_.-]+")
_AUTHORITY = re.compile(r"([\w.~%-]+|\[[\w:.%]+\])(:\d+)?", re.ASCII)
_RESERVED = frozenset(
    {"content-type", "content-length", "te", "user-agent", "grpc-timeout", "grpc-encoding"}
    | {"grpc-accept-encoding", "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"}
)


def targets_of(value: object, folder: Path) -> list[str]:
    """An evaluated `target` as a list of addresses. Raises ExprError."""
    return [_target(to_text(one).strip(), folder) for one in (value if is_list(value) else [value])]


def _target(target: str, folder: Path) -> str:
    if not is_unix(target):
        host_and_port(target)
    elif target.startswith("unix:") and not target.startswith("unix:/"):
        return f"unix:{folder.absolute() / target.removeprefix('unix:')}"
    return target


def accepted_in(call: Mapping[str, object]) -> frozenset[str]:
    """The names of the statuses that are a success."""
    return frozenset(listed(call.get("ok", "OK")))


def authority_in(call: Mapping[str, object]) -> str | None:
    """An evaluated call's `authority`. Raises ExprError."""
    if "authority" not in call:
        return None
    if not _AUTHORITY.fullmatch(authority := to_text(call["authority"]).strip()):
        raise ExprError(f"the authority {brief(authority)} must be a host or host:port, such as api.example.com")
    return authority


def description_in(call: Mapping[str, object], folder: Path) -> bytes | None:
    """What an evaluated call's `proto` or `protoset` describes, or None if the server is to be asked."""
    from runner.clients.descriptors import compile_protos, read_protoset

    if call.get("protoset"):
        return read_protoset(folder / to_text(call["protoset"]))
    if not call.get("proto"):
        return None
    roots = [folder / to_text(one) for one in listed(call.get("import_paths"))]
    places = [[root / to_text(one) for root in (folder, *roots)] for one in listed(call["proto"])]
    return compile_protos([next(filter(Path.is_file, paths), paths[0]) for paths in places], roots)


def metadata_key(name: str) -> str:
    key = name.lower()
    if key in ("host", ":authority"):
        raise ExprError(f"`{key}` is set by gRPC itself, and cannot be metadata: use `authority`").at(name)
    if not _KEY.fullmatch(key):
        raise ExprError(f"the metadata key {brief(name)} may hold only letters, digits, _, . and -").at(name)
    if key in _RESERVED:
        raise ExprError(f"`{key}` is set by gRPC itself, and cannot be metadata").at(name)
    return key


def metadata_value(key: str, value: object) -> str | bytes:
    """The value is never quoted in a complaint, since it is often a token."""
    if key.endswith("-bin"):
        return value if isinstance(value, bytes) else to_text(value).encode()
    text = "\0" if isinstance(value, bytes) else to_text(value).strip()
    if not (text.isascii() and text.isprintable()):
        raise ExprError(f"the metadata `{key}` must be one line of ASCII: for any bytes, end the key in -bin")
    return text


def metadata_of(values: Mapping[str, object] | None) -> tuple[tuple[str, str | bytes], ...]:
    """Evaluated `metadata` as grpcio takes it."""
    pairs = [(metadata_key(name), value) for name, value in (values or {}).items()]
    return tuple((key, metadata_value(key, value)) for key, value in pairs)


def requests_of(message: object, *, client_streams: bool) -> list[object]:
    """`message` as the list of what one call sends."""
    if not is_list(message):
        return [{} if message is None else message]
    if not client_streams:
        raise ExprError("this method takes one message, so `message` must be a mapping, not a list").at(message)
    return list(message)


def check_call(node: Mapping[str, object], names: Names) -> "Method | None":
    """Report what is wrong in a call as written, and give its method if that can be known.

    Expressions are the caller's to check, with `names.text`.
    """
    if "proto" in node and "protoset" in node:
        names.problem(node["protoset"], "a call takes `proto` or `protoset`, not both")
        return None
    if "import_paths" in node and "proto" not in node:
        names.problem(node["import_paths"], "`import_paths` is for `proto`, which is missing")
    if not names.certain:
        return None
    for target in listed(node.get("target")):
        if (known := names.known(target)) is not UNKNOWN:
            with names.reporting(target):
                targets_of(known, names.folder)
    if "authority" in node and (known := names.known(node["authority"])) is not UNKNOWN:
        with names.reporting(node["authority"]):
            authority_in({"authority": known})
    if isinstance(metadata := node.get("metadata"), Mapping):
        for name, value in metadata.items():
            with names.reporting(name):
                if (known := names.known(name)) is UNKNOWN:
                    continue
                key = metadata_key(to_text(known) if has_expression(name) else name)
                if (known := names.known(value)) is not UNKNOWN:
                    metadata_value(key, known)
    return _check_method(node, names)


def _check_method(node: Mapping[str, object], names: Names) -> "Method | None":
    call = names.known(node.get("call"))
    files = names.known({key: node[key] for key in _DESCRIPTION_KEYS if key in node})
    if not isinstance(call, str):
        return None
    from runner.clients import descriptors, messages

    count = len(names.problems)
    with names.reporting(node["call"]):
        descriptors.split_call(call)
    if files is UNKNOWN or count < len(names.problems) or _made_later(files, names):
        return None
    description = None
    with names.reporting(node.get("proto") or node.get("protoset")):
        description = description_in(files, names.folder)
    if description is None:
        return None
    with names.reporting(node["call"]):
        method = descriptors.Api(description).method(call)
        with names.reporting(node.get("message")):
            for message in requests_of(node.get("message"), client_streams=method.client_streams):
                messages.check(method.request, message)
        return method
    return None


def _made_later(files: Mapping[str, object], names: Names) -> bool:
    """Whether a file is absent that an earlier step may write."""
    written = [to_text(one) for key in ("proto", "protoset") for one in listed(files.get(key))]
    roots = [names.folder / to_text(one) for one in ("", *listed(files.get("import_paths")))]
    absent = any(not any((root / one).exists() for root in roots) for one in written)
    return absent and any(step.contents.writes_files for step in names.steps.values())
