"""What `validate` knows of services."""

from collections.abc import Mapping
from typing import Any

from runner.expr.shapes import ANY, BOOLEAN, NUMBER, TEXT, Shape, list_of, record
from runner.probes.probe import Probe
from runner.probes.tcp import host_and_port
from runner.process import launch, signals
from runner.spec.names import Names
from runner.spec.nodes import folder_of, key_of, listed


def port_names(definition: Mapping[str, Any]) -> list[str]:
    return ["proxy"] if "proxy" in definition else [str(name) for name in listed(definition.get("ports"))]


def _instance(definition: Mapping[str, Any]) -> Shape:
    ports = port_names(definition)
    hint = "" if ports else ": name it under the service's `ports`"
    numbers, addresses = (Shape("a mapping", dict.fromkeys(ports, shape), hint=hint) for shape in (NUMBER, TEXT))
    return record(name=TEXT, index=NUMBER, ports=numbers, addr=addresses, dir=TEXT, log=TEXT, pid=ANY, running=BOOLEAN)


def shapes(definitions: Mapping[str, Any]) -> Shape:
    """The shape of `services`."""
    instances = {str(name): _instance(definition) for name, definition in definitions.items()}
    return record(**{name: list_of(one) if "replicas" in definitions[name] else one for name, one in instances.items()})


def check(name: str, definition: Any, names: Names) -> None:
    stem, _, index = name.rpartition("-")
    if index.isdigit() and (names.shapes["services"].keys or {}).get(stem, ANY).kind == "a list":
        names.problem(name, f"'{name}' is also the name of a replica of '{stem}': choose another")
    names.plus(services=Shape("a mapping", {}, hint=": `replicas` cannot read services")).text(
        definition.get("replicas")
    )
    names = names.plus(self=_instance(definition))
    names.text(definition.get("may_exit"))
    names.text(definition.get("stop"))
    if isinstance(definition.get("stop"), Mapping) and "signal" in definition["stop"]:
        signals.check(definition["stop"]["signal"], names)
    if "proxy" in definition:
        _check_proxy(definition, names)
    else:
        launch.check(definition, names)
    if ready := definition.get("ready"):
        Probe(ready, folder_of(ready, names.folder)).check(names)
        if "of" in ready:
            names.problem(key_of(ready, "of"), "`ready` is read for each instance already, so it takes no `of`")
        if "log" in ready and "until" not in ready:
            names.problem(ready, "a log can always be read, so `ready` needs `until`, such as \"'listening' in value\"")
    elif "ready" in definition:
        names.problem(key_of(definition, "ready"), "`ready` needs a probe, such as `http` or `tcp`")


def _check_proxy(definition: Any, names: Names) -> None:
    names.text([definition["proxy"], definition.get("cpus")])
    if isinstance(address := names.known(definition["proxy"]), str):
        with names.reporting(definition["proxy"]):
            host_and_port(address)
    for key in ("env", "cwd", "ports"):
        if key in definition:
            names.problem(key_of(definition, key), f"a proxy takes no `{key}`; its address is `addr.proxy`")
