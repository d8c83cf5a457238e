"""The few calls that the runner makes to a Kubernetes API server, through the official client."""

import asyncio
import base64
import json
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from runner.expr.values import brief
from runner.load.control.cluster.kubernetes.kubeconfig import KubeCredentials
from runner.load.control.cluster.kubernetes.manifest import Manifest
from runner.load.control.cluster.url import Kubernetes
from runner.results.failures import SetupFailure
from runner.results.secrets import Secrets

TIMEOUT_S = 10.0
PATIENCE_S = 60.0  # for one call, with a server that asks for it to be repeated later
RETRY_S = 1.0  # the shortest wait, and that of a 429 which names none


class Refused(SetupFailure):
    """`retry_s` is set when the server asks for the same request again, after that long."""

    def __init__(self, message: str, status: int, retry_s: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_s = retry_s


class Kube:
    """Calls run in order on one thread, so the deletion of a Job waits for a creation whose caller was cancelled."""

    def __init__(self, url: Kubernetes, env: Mapping[str, str]) -> None:
        """It blocks, to import the client and perhaps to run a credentials plugin."""
        from kubernetes import client

        self._credentials = KubeCredentials(url, env)
        self.server = self._credentials.server
        self._namespace = url.namespace
        self._sent_secrets: list[str] = []
        api = self._credentials.api
        self._core, self._batch = client.CoreV1Api(api), client.BatchV1Api(api)
        self._thread = ThreadPoolExecutor(1)

    def close(self) -> None:
        self._thread.shutdown(wait=False)
        self._credentials.close()

    async def create_job(self, job: Manifest) -> Manifest:
        return await self._call("create a Job", self._batch.create_namespaced_job, body=job)

    async def create_secret(self, secret: Manifest) -> None:
        for text in secret["stringData"].values():  # an admission rule may quote what it refuses
            self._sent_secrets += [text, base64.b64encode(text.encode()).decode()]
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
        """The waits are here and not in urllib3, whose sleep on the thread Ctrl-C could not end."""
        call = partial(method, namespace=self._namespace, _preload_content=False, _request_timeout=TIMEOUT_S)
        deadline = time.monotonic() + PATIENCE_S
        while True:
            try:
                return await asyncio.wrap_future(self._thread.submit(self._request, action, partial(call, **arguments)))
            except Refused as error:
                if error.retry_s is None:
                    raise
                if time.monotonic() + error.retry_s > deadline:
                    waits = f"it asks for {error.retry_s:g} s more, and the runner waits {PATIENCE_S:g} s in all"
                    raise Refused(f"{error} (status {error.status}: {waits})", error.status) from None
                await asyncio.sleep(error.retry_s)

    def _request(self, action: str, call: Callable[[], Any]) -> Manifest:
        from kubernetes.client.exceptions import ApiException
        from urllib3.exceptions import HTTPError, LocationValueError

        failed = f"cannot {action} in the namespace {self._namespace} at {self.server}"
        try:
            response = call()
            status, body, headers = response.status, response.data, response.headers
        except ApiException as error:
            status, body, headers = error.status or 0, error.body or error.reason or "", error.headers or {}
        except LocationValueError:  # its text quotes the part that it could not read, which may be a password
            raise SetupFailure(f"{failed}: the kubeconfig's `server` is not a valid URL") from None
        except (HTTPError, OSError) as error:
            raise SetupFailure(f"{failed}: {self._mask(str(error))}") from None
        except Exception as error:  # its text may quote a token, as that of a header with a line break does
            raise SetupFailure(f"{failed}: the credentials cannot be used ({type(error).__name__})") from None
        text = body.decode(errors="replace") if isinstance(body, bytes) else body
        answer = None
        with suppress(ValueError):
            answer = json.loads(text)
        if not isinstance(answer, dict):
            why = f"status {status}, and not a Kubernetes answer: {brief(self._mask(text))}"
        elif 200 <= status < 300:
            return answer
        else:
            why = self._mask(str(answer.get("message", status)))
        if status in (401, 403) and self._credentials.plugin_failed:
            why += "; the kubeconfig's credentials plugin failed, and kubectl shows why"
        elif status == 403:
            why += "; `runner manifest --role` prints the permissions that it needs"
        raise Refused(f"{failed}: {why}", status, _retry_s(status, headers.get("Retry-After")))

    def _mask(self, text: str) -> str:
        return Secrets([*self._credentials.secrets(), *self._sent_secrets]).mask(text)


def _retry_s(status: int, retry_after: str | None) -> float | None:
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    if retry_after and (status == 429 or status >= 500):
        with suppress(InvalidHeader):
            return max(Retry().parse_retry_after(retry_after), RETRY_S)
    return RETRY_S if status == 429 else None


def _selector(pairs: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in pairs.items())
