"""The credentials for a Kubernetes API server: reading them, and keeping them out of every message."""

import importlib
import logging
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from runner.load.control.cluster.url import Kubernetes
from runner.results.failures import SetupFailure

_LOGIN = re.compile(r"(?P<scheme>\w+://)?(?P<login>.*)@", re.DOTALL)


class KubeCredentials:
    """`api` is the official client's ApiClient, and `server` its URL without a login."""

    def __init__(self, url: Kubernetes, env: Mapping[str, str]) -> None:
        from kubernetes import client

        config: Any = importlib.import_module("kubernetes.config")  # only some releases have types
        self.plugin_failed = False
        settings = client.Configuration()
        settings.retries = False
        self._settings: Any = settings
        path = env.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
        has_config = url.context or env.get("KUBECONFIG") or os.path.exists(path)
        in_pod = "KUBERNETES_SERVICE_HOST" in env and not has_config
        logging.root.addFilter(self._may_log)
        try:
            if in_pod:
                config.load_incluster_config(client_configuration=settings)
            else:
                config.load_kube_config(path, url.context, settings, persist_config=False)
            self.api = client.ApiClient(settings)
        except Exception as error:  # a malformed file raises whatever the parser happens to meet
            self.close()
            source = "this pod's service account" if in_pod else _files(path, env)
            raise SetupFailure(
                f"cannot read Kubernetes credentials from {source}: {_without_values(error)}"
                " (see KUBECONFIG and the option `context`)"
            ) from None
        self.server: str = _LOGIN.sub(r"\g<scheme>", settings.host, count=1)

    def close(self) -> None:
        logging.root.removeFilter(self._may_log)

    def secrets(self) -> Iterator[str]:
        """What a server or an error might repeat. They are read each time, since a plugin renews its token."""
        for header in self._settings.api_key.values():
            yield str(header).split(" ", 1)[-1]
        for url in (self._settings.host, self._settings.proxy):
            if found := _LOGIN.match(url or ""):
                yield found["login"].split(":", 1)[-1]

    def _may_log(self, record: logging.LogRecord) -> bool:
        """The client logs all that a failed credentials plugin printed, and goes on without credentials."""
        if record.module == "kube_config":
            self.plugin_failed = True
            return False
        return True


def _files(path: str, env: Mapping[str, str]) -> str:
    """KUBECONFIG is a list of paths, but is often given a file's content by mistake."""
    if not env.get("KUBECONFIG") or re.fullmatch(r"[^\s{]{1,200}", path):
        return path
    return ", ".join(filter(os.path.isfile, path.split(os.pathsep))) or "KUBECONFIG, which names no file"


def _without_values(error: Exception) -> str:
    """What went wrong. The error's own text may quote any part of the file."""
    from kubernetes.config.config_exception import ConfigException

    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1} is not valid YAML"
    if isinstance(error, ConfigException):
        words = str(error).partition(":")[0]  # values and a command's output follow a colon
        return "a certificate or key file that it names does not exist" if words == "File does not exist" else words
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"it is not a usable kubeconfig ({type(error).__name__})"
