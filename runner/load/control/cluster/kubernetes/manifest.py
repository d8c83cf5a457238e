"""The Kubernetes objects of one run, as plain data."""

import math
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import PurePosixPath
from typing import Any

from runner.load.control.cluster import commands
from runner.load.control.cluster.url import Kubernetes

Manifest = dict[str, Any]

TTL_S = 24 * 3600
CERTIFICATE = PurePosixPath("/etc/runner/tls")
USER = 10001  # the Dockerfile's


def labels(run: str) -> dict[str, str]:
    return {"app.kubernetes.io/name": "runner", "app.kubernetes.io/instance": run}


def job(url: Kubernetes, run: str, name: str, machines: int, scheduler: str) -> Manifest:
    """A worker per index. A pod that fails is not tried again and does not take the others with it."""
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": url.namespace, "labels": labels(run)},
        "spec": {
            "completionMode": "Indexed",
            "completions": machines,
            "parallelism": machines,
            "backoffLimitPerIndex": 0,
            # The TTL counts from the Job's end, and without a deadline a Job with a Pending pod has none.
            "activeDeadlineSeconds": math.ceil(url.lifetime),
            "ttlSecondsAfterFinished": TTL_S,
            "template": {"metadata": {"labels": labels(run)}, "spec": _pod(url, run, name, scheduler)},
        },
    }


def secret(url: Kubernetes, run: str, name: str, job_uid: str, files: Mapping[str, str]) -> Manifest:
    """The run's certificate. The Job owns it, so it goes when the Job does."""
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job_uid}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": url.namespace, "labels": labels(run), "ownerReferences": [owner]},
        "type": "kubernetes.io/tls",
        "immutable": True,
        "stringData": dict(files),
    }


def role(url: Kubernetes) -> Manifest:
    """All that the runner asks of the API server."""
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": "runner", "namespace": url.namespace},
        "rules": [
            {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create", "list", "delete"]},
            {"apiGroups": [""], "resources": ["secrets"], "verbs": ["create"]},
            {"apiGroups": [""], "resources": ["pods", "events"], "verbs": ["list"]},
        ],
    }


def _pod(url: Kubernetes, run: str, name: str, scheduler: str) -> Manifest:
    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": labels(run)},
    }
    chosen = {
        "nodeSelector": dict(url.node_selector),
        "tolerations": [{"key": key, "operator": "Exists"} for key in url.tolerate],
        "imagePullSecrets": url.pull_secret and [{"name": url.pull_secret}],
        "serviceAccountName": url.service_account,
    }
    return {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 3,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {"runAsNonRoot": True, "runAsUser": USER, "seccompProfile": {"type": "RuntimeDefault"}},
        "topologySpreadConstraints": [spread],
        **{key: value for key, value in chosen.items() if value},
        "containers": [_container(url, scheduler)],
        "volumes": [{"name": "tls", "secret": {"secretName": name}}],
    }


def _container(url: Kubernetes, scheduler: str) -> Manifest:
    host = "[$(POD_IP)]" if "[" in scheduler else "$(POD_IP)"
    fields = {"POD_IP": "status.podIP", "POD_NAME": "metadata.name"}
    return {
        "name": "worker",
        "image": url.image or f"runner:{version('runner')}",
        "command": ["dask", *commands.worker(scheduler, host, "$(POD_NAME)", CERTIFICATE)],
        "env": [{"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in fields.items()],
        # No CPU limit: a throttled generator would report its own pauses as the server's latency.
        "resources": {"requests": {"cpu": url.cpu, "memory": url.memory}, "limits": {"memory": url.memory}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": "tls", "mountPath": str(CERTIFICATE), "readOnly": True}],
    }
