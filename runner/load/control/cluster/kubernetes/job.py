"""Workers as the pods of a Kubernetes Job, made for one run."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Mapping, Set
from contextlib import aclosing, asynccontextmanager, closing, suppress
from urllib.parse import urlsplit

from runner.load.control.cluster.kubernetes import manifest
from runner.load.control.cluster.kubernetes.api import Kube, Refused
from runner.load.control.cluster.kubernetes.pods import Pod
from runner.load.control.cluster.local import Scheduler, own_scheduler
from runner.load.control.cluster.url import Kubernetes, bracketed, is_loopback
from runner.process.reaper import Reaper
from runner.results.failures import Failure, SetupFailure


class JobPool:
    """A load that needs more workers than are left gets them from a further Job: a finished Job cannot grow."""

    def __init__(self, url: Kubernetes, kube: Kube, scheduler: Scheduler, run: str) -> None:
        self.door = scheduler.door
        self._url = url
        self._kube = kube
        self._certificate = scheduler.certificate
        self._run = run
        self._labels = manifest.labels(run)
        self._jobs: list[str] = []
        self._refusal: SetupFailure | None = None

    async def supply(self, count: int, joined: Set[str]) -> str:
        if self._refusal:
            raise self._refusal
        # Jobs first: a pod that they count as ended is then listed as such, and is judged before it is replaced.
        jobs = await self._kube.jobs(self._labels)
        late = [pod for pod in await self._pods() if pod.name not in joined]
        for pod in late:
            if pod.hopeless:
                raise SetupFailure(f"a worker did not start: {pod}", pod.message if "\n" in pod.message else "")
        if (missing := count - sum(map(_remaining, jobs))) > 0:
            await self._create(missing)
        if not late:
            return await self._warning(self._jobs[-1]) or f"the Job {self._jobs[-1]} has not made its pods"
        pod = min(late, key=lambda pod: (pod.phase != "Pending", not pod.message, pod.name))
        if pod.phase == "Running":
            return f"{pod} but has not joined: it must be able to reach {self.door.address} (options `host` and `port`)"
        warning = None if pod.message else await self._warning(pod.name)
        return f"{pod}; {warning}" if warning else str(pod)

    async def fate(self, name: str) -> str | None:
        """The kubelet reports a death a moment after the scheduler has seen it. The caller bounds the wait."""
        with suppress(SetupFailure):
            while pod := next((pod for pod in await self._pods() if pod.name == name), None):
                if pod.ended:
                    return str(pod)
                await asyncio.sleep(0.2)
            return await self._warning(name.rsplit("-", 2)[0]) or f"the pod {name} was deleted"
        return None

    async def aclose(self) -> None:
        left = []
        for name in self._jobs:
            try:
                await self._kube.delete_job(name)
            except SetupFailure as error:
                left.append(str(error))
        if left:
            command = f"kubectl -n {self._url.namespace} delete job -l app.kubernetes.io/instance={self._run}"
            raise Failure(f"{left[0]}. Its workers exit by themselves; to remove it now, run: {command}")

    async def _create(self, machines: int) -> None:
        name = f"{self._run}-{len(self._jobs) + 1}"
        self._jobs.append(name)
        job = None
        try:
            job = await self._kube.create_job(manifest.job(self._url, self._run, name, machines, self.door.address))
            uid, files = job["metadata"]["uid"], self._certificate.files
            await self._kube.create_secret(manifest.secret(self._url, self._run, name, uid, files))
        except SetupFailure as error:
            self._refusal = error
            if job is None and isinstance(error, Refused):
                self._jobs.remove(name)
            raise

    async def _pods(self) -> list[Pod]:
        return [Pod.read(pod) for pod in await self._kube.pods(self._labels)]

    async def _warning(self, name: str) -> str | None:
        """A quota, an admission rule or a volume that cannot be mounted shows only as an event."""
        events = sorted(await self._kube.warnings(name), key=lambda event: event.get("lastTimestamp") or "")
        return f"{events[-1].get('reason')}: {events[-1].get('message')}" if events else None


@asynccontextmanager
async def job_pool(url: Kubernetes, reaper: Reaper, env: Mapping[str, str]) -> AsyncIterator[JobPool]:
    run = f"runner-{secrets.token_hex(4)}"
    with closing(await asyncio.to_thread(Kube, url, env)) as kube:
        await kube.jobs(manifest.labels(run))  # wrong credentials are found before a port is opened
        host = url.host or await asyncio.to_thread(_facing, kube.server)
        async with (
            own_scheduler(reaper, env, bracketed(host), url.port) as scheduler,
            aclosing(JobPool(url, kube, scheduler, run)) as pool,
        ):
            yield pool


def _remaining(job: manifest.Manifest) -> int:
    """How many of a Job's workers run or are yet to."""
    status = job.get("status", {})
    if any(each["type"] in ("Complete", "Failed") for each in status.get("conditions", ())):
        return 0
    return int(job["spec"]["completions"] - status.get("failed", 0) - status.get("succeeded", 0))


def _facing(server: str) -> str:
    """This machine's address on the way to the API server. Connecting a UDP socket sends nothing."""
    with suppress(OSError):
        family, kind, _, _, address = socket.getaddrinfo(urlsplit(server).hostname, 443, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(address)
            if not is_loopback(host := str(probe.getsockname()[0])):
                return host
    raise SetupFailure(
        f"the pods must connect to this machine, and the route to {server} does not tell at which address:"
        " give it as k8s://NAMESPACE?host=ADDRESS"
    )
