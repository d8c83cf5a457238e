"""A real Kubernetes control plane on loopback, and a stand-in for its kubelets."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import threading
from base64 import b64decode
from contextlib import suppress
from pathlib import Path

import httpx
import yaml

from runner.load.control.cluster.certificate import Certificate
from tests.load.control.cluster.network import end
from tests.support import eventually

NODES = {"bench-1": "bench", "bench-2": "bench", "store-1": "store"}
CONTROLLERS = "job,garbagecollector,ttl-after-finished,serviceaccount,resourcequota"
MISSING_IMAGE = "missing:1"
EMPTY_IMAGE = "empty:1"


def program(name):
    """The server package has them all in one folder, of which only some may be on PATH."""
    return shutil.which(name) or str(Path(shutil.which("kube-apiserver")).resolve().with_name(name))


class Plane:
    def __init__(self, folder, ports):
        self.folder = folder
        self._client_port, self._peer_port, self._port = ports
        self._tokens = {user: secrets.token_hex(16) for user in ("admin", "runner", "stranger")}
        self._processes = []
        self.server = f"https://127.0.0.1:{self._port}"
        headers = {"Authorization": f"Bearer {self._tokens['admin']}"}
        self._api = httpx.Client(base_url=self.server, headers=headers, verify=False, trust_env=False, timeout=60)

    def open(self):
        client, peer = (f"http://127.0.0.1:{port}" for port in (self._client_port, self._peer_port))
        self._start(
            "etcd",
            f"--data-dir=etcd --listen-client-urls={client} --advertise-client-urls={client} --listen-peer-urls={peer}"
            f" --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}",
        )
        Certificate.make().write(self.folder)
        groups = {"admin": "system:masters"}
        rows = (f"{token},{user},{user},{groups.get(user, 'users')}\n" for user, token in self._tokens.items())
        (self.folder / "tokens.csv").write_text("".join(rows))
        self._start(
            "kube-apiserver",
            f"--etcd-servers={client} --bind-address=127.0.0.1 --secure-port={self._port} --cert-dir=certs"
            " --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/24"
            " --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer=runner"
            " --service-account-key-file=tls.crt --service-account-signing-key-file=tls.key"
            " --disable-admission-plugins=TaintNodesByCondition",
        )
        eventually(self._ready, 180)
        common = f"--kubeconfig={self.kubeconfig('admin').name} --leader-elect=false --secure-port=0"
        self._start("kube-controller-manager", f"{common} --controllers={CONTROLLERS}")
        self._start("kube-scheduler", common)
        for name, pool in NODES.items():
            metadata = {"name": name, "labels": {"kubernetes.io/hostname": name, "pool": pool}}
            status = {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "20"}}
            self.call("POST", "/api/v1/nodes", {"metadata": metadata, "status": status})

    def close(self):
        self._api.close()
        for process in reversed(self._processes):
            end(process)

    def kubeconfig(self, user):
        cluster = {"server": self.server, "certificate-authority": str(self.folder / "certs/apiserver.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": self._tokens[user]}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
        }
        (path := self.folder / f"{user}.yaml").write_text(yaml.safe_dump(config))
        return path

    def call(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        response = self._api.request(method, path, json=body, headers={"Content-Type": kind})
        assert response.is_success or (response.status_code == 404 and method != "POST"), response.text
        return response.json() if response.is_success else None

    def _ready(self):
        with suppress(httpx.TransportError):
            return self._api.get("/readyz").is_success

    def _start(self, name, flags):
        with (self.folder / f"{name}.log").open("wb") as log:
            argv = [program(name), *flags.split()]
            self._processes.append(
                subprocess.Popen(argv, cwd=self.folder, stdout=log, stderr=log, start_new_session=True)
            )


class Namespace:
    """It enforces the strictest pod security standard."""

    def __init__(self, plane):
        self.name = f"bench-{secrets.token_hex(3)}"
        self._plane = plane
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        plane.call("POST", "/api/v1/namespaces", {"metadata": {"name": self.name, "labels": labels}})
        eventually(lambda: self.list("serviceaccounts"))

    def call(self, method, path, body=None):
        rbac = "apis/rbac.authorization.k8s.io/v1"
        group = {"jobs": "apis/batch/v1", "roles": rbac, "rolebindings": rbac}.get(re.match(r"\w+", path)[0], "api/v1")
        return self._plane.call(method, f"/{group}/namespaces/{self.name}/{path}", body)

    def list(self, kind):
        return self.call("GET", kind)["items"]

    def grant(self, role, user):
        self.call("POST", "roles", role)
        reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role["metadata"]["name"]}
        binding = {"metadata": {"name": user}, "roleRef": reference, "subjects": [{"kind": "User", "name": user}]}
        self.call("POST", "rolebindings", binding)


class Kubelet(threading.Thread):
    """Runs the command of each scheduled pod as a local process, with its variables and its Secret, and reports it."""

    def __init__(self, namespace, folder):
        super().__init__()
        self.pods, self.processes = {}, {}  # by name, also those that have ended
        self._namespace, self._folder = namespace, folder
        self._closing = threading.Event()

    def run(self):
        while not self._closing.wait(0.2):
            for pod in self._namespace.list("pods"):
                if pod["spec"].get("nodeName"):
                    self._tend(pod["metadata"]["name"], pod)

    def close(self):
        self._closing.set()
        self.join()
        for process in self.processes.values():
            end(process)

    def _tend(self, name, pod):
        process, ended = self.processes.get(name), pod["status"]["phase"] in ("Failed", "Succeeded")
        if pod["metadata"].get("deletionTimestamp"):
            if process:
                end(process)
            self._namespace.call("DELETE", f"pods/{name}?gracePeriodSeconds=0")
        elif name not in self.pods:
            self._start(name, pod)
        elif process and not ended and (code := process.poll()) is not None:
            state = {"exitCode": code if code >= 0 else 128 - code, "reason": "Error" if code else "Completed"}
            if code > 0:
                state["message"] = (self._folder / name / "log").read_text()[-2048:]
            self._report(pod, "Failed" if code else "Succeeded", {"terminated": state})

    def _start(self, name, pod):
        (container,), (volume,) = pod["spec"]["containers"], pod["spec"]["volumes"]
        if not (secret := self._namespace.call("GET", f"secrets/{volume['secret']['secretName']}")):
            return
        self.pods[name] = pod
        if container["image"] == MISSING_IMAGE:
            waiting = {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{MISSING_IMAGE}"'}
            self._report(pod, "Pending", {"waiting": waiting})
            return
        (folder := self._folder / name).mkdir()
        for file, data in secret["data"].items():
            (folder / file).write_bytes(b64decode(data))
        fields = {"metadata.name": name, "status.podIP": f"127.0.0.{len(self.pods) + 1}"}
        env = {each["name"]: fields.get(each["valueFrom"]["fieldRef"]["fieldPath"], "0") for each in container["env"]}
        mount = container["volumeMounts"][0]["mountPath"]
        argv = [
            re.sub(r"\$\((\w+)\)", lambda m: env[m[1]], w).replace(mount, str(folder)) for w in container["command"]
        ]
        if container["image"] == EMPTY_IMAGE:
            argv = [sys.executable, "-S", "-m", *argv]
        env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "TMPDIR": str(folder)}
        with (folder / "log").open("wb") as log:
            self.processes[name] = subprocess.Popen(
                argv, cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True
            )
        self._report(pod, "Running", {"running": {}})

    def _report(self, pod, phase, state):
        container = {"name": "worker", "image": "", "imageID": "", "ready": False, "restartCount": 0, "state": state}
        status = {"phase": phase, "containerStatuses": [container]}
        self._namespace.call("PATCH", f"pods/{pod['metadata']['name']}/status", {"status": status})
