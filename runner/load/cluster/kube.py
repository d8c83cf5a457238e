"""The few calls that the runner makes to a Kubernetes API server, through the official client."""

import asyncio
import importlib
import json
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from runner.load.cluster.manifest import Manifest
from runner.load.cluster.url import Kubernetes
from runner.results.failures import SetupFailure

TIMEOUT_S = 10.0


class Refused(SetupFailure):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Kube:
    """Calls run in order on one thread, so the deletion of a Job waits for a creation whose caller was cancelled."""

    def __init__(self, url: Kubernetes, env: Mapping[str, str]) -> None:
        """It blocks, to import the client and perhaps to run a credentials plugin."""
        from kubernetes import client

        settings = _settings(url, env)
        self.server: str = settings.host
        self._namespace = url.namespace
        api = client.ApiClient(settings)
        self._core, self._batch = client.CoreV1Api(api), client.BatchV1Api(api)
        self._thread = ThreadPoolExecutor(1)

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    async def create_job(self, job: Manifest) -> Manifest:
        return await self._call("create a Job", self._batch.create_namespaced_job, body=job)

    async def create_secret(self, secret: Manifest) -> None:
        await self._call("create a Secret", self._core.create_namespaced_secret, body=secret)

    async def delete_job(self, name: str) -> None:
        """Without a policy, Kubernetes would leave the pods running."""
        try:
            method = self._batch.delete_namespaced_job
            await self._call(f"delete the Job {name}", method, name=name, propagation_policy="Background")
        except Refused as error:
            if error.status != 404:
                raise

    async def jobs(self, labels: Mapping[str, str]) -> list[Manifest]:
        return await self._list("Jobs", self._batch.list_namespaced_job, label_selector=_selector(labels))

    async def pods(self, labels: Mapping[str, str]) -> list[Manifest]:
        return await self._list("pods", self._core.list_namespaced_pod, label_selector=_selector(labels))

    async def warnings(self, name: str) -> list[Manifest]:
        fields = _selector({"involvedObject.name": name, "type": "Warning"})
        return await self._list("events", self._core.list_namespaced_event, field_selector=fields)

    async def _list(self, kind: str, method: Callable[..., Any], **arguments: str) -> list[Manifest]:
        return list((await self._call(f"list {kind}", method, **arguments))["items"])

    async def _call(self, action: str, method: Callable[..., Any], **arguments: object) -> Manifest:
        call = partial(method, namespace=self._namespace, _preload_content=False, _request_timeout=TIMEOUT_S)
        return await asyncio.wrap_future(self._thread.submit(self._request, action, partial(call, **arguments)))

    def _request(self, action: str, call: Callable[[], Any]) -> Manifest:
        from kubernetes.client.exceptions import ApiException
        from urllib3.exceptions import HTTPError

        failed = f"cannot {action} in the namespace {self._namespace} at {self.server}"
        try:
            response = call()
            status, body = response.status, response.data
        except ApiException as error:
            status, body = error.status or 0, error.body or error.reason
        except (HTTPError, OSError) as error:
            raise SetupFailure(f"{failed}: {error}") from None
        try:
            answer: Manifest = json.loads(body)
        except ValueError:
            raise Refused(f"{failed}: status {status}, and not a Kubernetes answer: {body[:200]!r}", status) from None
        if not 200 <= status < 300:
            hint = "; `runner manifest --role` prints the permissions that it needs" if status == 403 else ""
            raise Refused(f"{failed}: {answer.get('message', status)}{hint}", status)
        return answer


def _settings(url: Kubernetes, env: Mapping[str, str]) -> Any:
    from kubernetes import client

    config: Any = importlib.import_module("kubernetes.config")  # only some releases have types
    settings = client.Configuration()
    settings.retries = False
    path = env.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    in_pod = "KUBERNETES_SERVICE_HOST" in env and not (url.context or env.get("KUBECONFIG") or os.path.exists(path))
    try:
        if in_pod:
            config.load_incluster_config(client_configuration=settings)
        else:
            config.load_kube_config(path, url.context, settings, persist_config=False)
    except Exception as error:  # a malformed file raises whatever the parser happens to meet
        source = "this pod's service account" if in_pod else path
        raise SetupFailure(
            f"cannot read Kubernetes credentials from {source}: {error} (see KUBECONFIG and the option `context`)"
        ) from None
    return settings


def _selector(pairs: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in pairs.items())
