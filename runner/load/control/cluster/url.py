"""The value of `--cluster`. It is read before anything starts, so this module imports neither Dask nor Kubernetes."""

import importlib.util
import ipaddress
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from runner.expr import ExprError
from runner.expr.errors import suggest
from runner.expr.units import seconds
from runner.spec.problems import BadInput

FORMS = "write local, tcp://HOST:PORT, tls://HOST:PORT or k8s://NAMESPACE"
DASK_PORT = 8786
MAX_LOCAL_MACHINES = 64
# A password may hold any character. Only the value of an option, such as an image's digest, has a right to an @.
_CREDENTIALS = re.compile(r"[^?]*@|(?![^?]*//(?:\[.*\]|[^:?]*)(?::\d+)?/?\?[\w-]+=).*@", re.DOTALL)
_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
_LABEL_VALUE = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = rf"(?:{_LABEL}(?:\.{_LABEL})*/)?{_LABEL_VALUE}"


@dataclass(frozen=True)
class Local:
    """A scheduler and workers that the runner starts on loopback."""

    wait: float = 120.0


@dataclass(frozen=True)
class Existing:
    """A scheduler that somebody else runs. Without files, `tls://` uses those of Dask's own configuration."""

    scheme: str
    host: str
    port: int
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    wait: float = 10.0

    @property
    def address(self) -> str:
        return f"{self.scheme}://{bracketed(self.host)}:{self.port}"


@dataclass(frozen=True)
class Kubernetes:
    """A Job of workers, which join a scheduler that the runner starts at `host` and `port`."""

    namespace: str
    image: str | None = None
    cpu: str = "1"
    memory: str = "1Gi"
    node_selector: tuple[tuple[str, str], ...] = ()
    tolerate: tuple[str, ...] = ()
    pull_secret: str | None = None
    service_account: str | None = None
    context: str | None = None
    host: str | None = None
    port: int = 0
    wait: float = 300.0
    lifetime: float = 86400.0


ClusterUrl = Local | Existing | Kubernetes


def parse(text: str) -> ClusterUrl:
    """Raises BadInput. That never quotes the URL, in which somebody may have put a password, a token or a key."""
    try:
        return _parse(text.strip())
    except ValueError as error:
        raise BadInput(f"--cluster: {error}") from None


def too_many_machines(machines: int, url: ClusterUrl) -> str | None:
    """What to tell the user when this kind of cluster cannot have so many. The schema has the limit for all kinds."""
    if isinstance(url, Local) and machines > MAX_LOCAL_MACHINES:
        return f"a local cluster has at most {MAX_LOCAL_MACHINES} workers, and `machines` is {machines}: see --cluster"
    return None


def missing_extra(url: ClusterUrl) -> str | None:
    """What to tell the user when a package that this kind of cluster needs is not installed."""
    for package in ("distributed", "kubernetes") if isinstance(url, Kubernetes) else ("distributed",):
        if not importlib.util.find_spec(package):
            return (
                f"load from several machines needs the package '{package}', from runner's `cluster` extra:"
                " in its checkout, pip install '.[cluster]'"
            )
    return None


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def is_loopback(host: str) -> bool:
    """Whether a connection to `host` stays on the machine that makes it, as one to 0.0.0.0 does too."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower().rstrip(".").rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _parse(text: str) -> ClusterUrl:
    if text == "local":
        return Local()
    if _CREDENTIALS.match(text):
        raise ValueError(f"a cluster takes no user or password, but a certificate or a kubeconfig: {FORMS}")
    try:
        parts = urlsplit(text)
    except ValueError:  # its text quotes the URL
        raise ValueError(f"this is not a URL: {FORMS}") from None
    if parts.scheme not in ("tcp", "tls", "k8s") or not parts.netloc:
        raise ValueError(f"this is not a cluster: {FORMS}")
    if parts.path.strip("/") or parts.fragment:
        raise ValueError(f"there is more here than a cluster and its ?options: {FORMS}")
    return _kubernetes(parts) if parts.scheme == "k8s" else _existing(parts)


def _existing(parts: SplitResult) -> Existing:
    readers: dict[str, Callable[[str], Any]] = {"wait": _duration}
    if parts.scheme == "tls":
        readers |= {"ca": _file, "cert": _file, "key": _file}
    options = _options(parts, readers)
    if options.keys() & {"ca", "cert", "key"} and not options.keys() >= {"ca", "cert"}:
        raise ValueError("mutual TLS needs both `ca` and `cert`, and `key` unless it is in the `cert` file")
    _, colon, port = parts.netloc.rpartition("]")[2].partition(":")
    return Existing(parts.scheme, _host(parts.hostname or ""), _port(port) if colon else DASK_PORT, **options)


def _kubernetes(parts: SplitResult) -> Kubernetes:
    name = _matching(rf"{_LABEL}(?:\.{_LABEL})*", "a name of lower-case letters, digits and dashes")
    readers: dict[str, Callable[[str], Any]] = {
        "image": _matching(r"[^\s@]+(?:@[-+.\w]+:[0-9a-fA-F]{32,})?", "an image's name; a login goes in `pull_secret`"),
        "cpu": _matching(r"(?=.*[1-9])(?:\d+(?:\.\d{1,3})?|\d+m)", "a number of cores such as 2, 0.5 or 500m"),
        "memory": _matching(r"(?=.*[1-9])\d+(?:\.\d+)?[MGT]i?", "an amount such as 512Mi or 2Gi"),
        "node_selector": lambda text: tuple(_label(pair) for pair in text.split(",")),
        "tolerate": lambda text: tuple(map(_matching(_LABEL_KEY, "a taint's key"), text.split(","))),
        "pull_secret": name,
        "service_account": name,
        "context": _matching(r".+", "a kubeconfig context's name"),
        "host": _own_host,
        "port": _port,
        "wait": _duration,
        "lifetime": _duration,
    }
    namespace = _matching(_LABEL, "a namespace: lower-case letters, digits and dashes")(parts.netloc)
    return Kubernetes(namespace, **_options(parts, readers))


def _options(parts: SplitResult, readers: Mapping[str, Callable[[str], Any]]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    # Not parse_qsl, which would turn the + of a file's name into a space.
    for pair in filter(None, parts.query.split("&")):
        written, _, value = pair.partition("=")
        name = written.replace("-", "_")
        if not re.fullmatch(r"[A-Za-z_]{1,20}", name):
            raise ValueError(f"write each option as NAME=VALUE, with one of the names {', '.join(readers)}")
        if name not in readers:
            raise ValueError(f"{parts.scheme}:// has no option '{written}'{suggest(name, readers)}")
        if name in options:
            raise ValueError(f"the option '{name}' is given twice")
        try:
            options[name] = readers[name](unquote(value))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return options


def _matching(pattern: str, wanted: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"this is not {wanted}")
        return text

    return read


def _label(text: str) -> tuple[str, str]:
    key, _, value = _matching(f"{_LABEL_KEY}=(?:{_LABEL_VALUE})?", "a label such as pool=bench")(text).partition("=")
    return key, value


def _host(text: str) -> str:
    return _matching(r"[-\w.]+|[0-9a-fA-F.]*(?::[0-9a-fA-F.]*){2,}", "a host's name or address")(text.strip("[]"))


def _own_host(text: str) -> str:
    if _host(text) in ("0.0.0.0", "::"):
        raise ValueError(f"pods cannot connect to {text}: give the address at which they reach this machine")
    return _host(text)


def _port(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 65536):
        raise ValueError("a port is a number from 1 to 65535")
    return int(text)


def _duration(text: str) -> float:
    try:
        value = seconds(text)
    except ExprError:  # its text quotes the value
        raise ValueError("write a duration with its unit, such as 30s or 5m") from None
    if not value:
        raise ValueError("it must be more than zero")
    return value


def _file(text: str) -> Path:
    path = os.path.expanduser(text)
    if not os.path.isfile(path):  # unlike Path.is_file, it does not raise for a key that was pasted here
        raise ValueError("there is no file of that name: give a PEM file's path, absolute or from the current folder")
    return Path(path).absolute()
