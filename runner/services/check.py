"""What `validate` knows of services: how expressions read them, and the mistakes in a definition."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from runner.expr.shapes import ANY, BOOLEAN, NUMBER, TEXT, Shape, list_of, record
from runner.probes.probe import Probe
from runner.probes.tcp import host_and_port
from runner.process import launch, signals
from runner.services import terms
from runner.services.addresses import fixed_addresses
from runner.services.definition import ServiceDefinition
from runner.services.places.ssh import seats
from runner.services.placing import APART_FROM_OWN_NETWORKS
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import folder_of, listed


def _instance(service: ServiceDefinition) -> Shape:
    ports = service.port_names
    hint = "" if ports else ": name it under the service's `ports`"
    numbers, addresses = (Shape("a mapping", dict.fromkeys(ports, shape), hint=hint) for shape in (NUMBER, TEXT))
    return record(
        name=TEXT, index=NUMBER, host=TEXT, ports=numbers, addr=addresses, dir=TEXT, log=TEXT, pid=ANY, running=BOOLEAN
    )


def shapes(services: Mapping[str, ServiceDefinition]) -> Shape:
    """The shape of `services`."""
    found = {}
    for name, service in services.items():
        found[name] = list_of(_instance(service)) if service.is_replicated else _instance(service)
    return record(**found)


def check(service: ServiceDefinition, names: Names) -> None:
    stem, _, index = service.name.rpartition("-")
    if index.isdigit() and (names.shapes["services"].keys or {}).get(stem, ANY).kind == "a list":
        names.problem(service.name, f"'{service.name}' is also the name of a replica of '{stem}': choose another")
    no_services = Shape("a mapping", {}, hint=": `replicas` cannot read services")
    names.plus(services=no_services).text(service.replicas)
    names.plus(services=replace(no_services, hint=": `user` cannot read services")).text(service.user)
    _check_ssh(service, names.plus(services=replace(no_services, hint=": `ssh` cannot read services")))
    _check_terms(service, names.plus(services=replace(no_services, hint=": this key cannot read services")))
    if service.fixed_ports:
        _check_fixed_ports(service, names)
    names = names.plus(self=_instance(service))
    names.text([service.may_exit, service.upload])
    names.text(service.stop)
    if isinstance(service.stop, Mapping) and "signal" in service.stop:
        signals.check(service.stop["signal"], names)
    if service.is_proxy:
        _check_proxy(service, names)
    else:
        launch.check(service.launch, names, here="ssh" not in service.keys)
    if service.ready:
        _check_ready(service.ready, names)
    elif service.ready is not None:
        names.problem(service.keys["ready"], "`ready` needs a probe, such as `http` or `tcp`")


def _check_ssh(service: ServiceDefinition, names: Names) -> None:
    names.text(service.ssh)
    if service.is_proxy or names.known(service.ssh) is UNKNOWN:
        return
    hosts = [seat.destination for seat in seats(service.ssh, names.settled, service.folder(names.folder))]
    if any(each.to for each in hosts) and names.own_networks:
        names.problem(service.keys["ssh"], APART_FROM_OWN_NETWORKS)
    count = names.known(service.replicas)
    if service.fixed_ports and "ssh" in service.keys and isinstance(count, int) and count > len(set(hosts)):
        names.problem(service.keys["ports"], "replicas on one host cannot share a fixed port: name more hosts")


def _check_terms(service: ServiceDefinition, names: Names) -> None:
    names.text([service.image, service.limits])
    names.plus(self=record(name=TEXT, index=NUMBER, host=TEXT, dir=TEXT)).text(service.container)
    if service.is_proxy:
        return
    if "container" in service.keys and "image" not in service.keys:
        names.problem(service.keys["container"], "`container` needs `image`")
    if service.launch.keys() >= {"command", "shell"}:
        names.problem(service.keys["shell"], "a service takes only one of `command` and `shell`")
    if names.known(service.image) is not UNKNOWN and terms.image_of(service, names.settled) and names.own_networks:
        names.problem(service.keys["image"], terms.NO_OWN_NETWORK)
    if isinstance(service.container, Mapping):
        with names.reporting(service.container):
            if isinstance(options := names.known(service.container.get("options", [])), list):
                terms.options(options)
            for mount in listed(service.container.get("mounts", [])):
                if isinstance(text := names.known(mount), str) and text:
                    terms.mount(text, Path("/"))


def _check_fixed_ports(service: ServiceDefinition, names: Names) -> None:
    """They are looked at before the run, so they can read only what is known by then."""
    if service.is_replicated and not service.has_own_network and "ssh" not in service.keys:
        names.problem(service.keys["ports"], "replicas cannot share a fixed port: list only the names of their ports")
    early = {name: shape for name, shape in names.shapes.items() if name in ("params", "thresholds", "env")}
    replace(names, shapes=early).text(list(service.fixed_ports.values()))
    if names.known(list(service.fixed_ports.values())) is not UNKNOWN:
        fixed_addresses(service, names.settled)


def _check_ready(ready: Mapping[str, object], names: Names) -> None:
    Probe(ready, folder_of(ready, names.folder)).check(names)
    for key in ready:
        if key == "of":
            names.problem(key, "`ready` is read for each instance already, so it takes no `of`")
    if "log" in ready and "until" not in ready:
        names.problem(ready, "a log can always be read, so `ready` needs `until`, such as \"'listening' in value\"")


def _check_proxy(service: ServiceDefinition, names: Names) -> None:
    names.text([service.proxy, service.launch.get("cpus")])
    if isinstance(address := names.known(service.proxy), str):
        with names.reporting(service.proxy):
            host_and_port(address)
    for key in service.misplaced_keys:
        names.problem(key, f"a proxy takes no `{key}`; its address is `addr.proxy`")
