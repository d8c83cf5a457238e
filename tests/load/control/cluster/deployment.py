"""A Dask cluster as a user would start it: a host each for the runner, the scheduler, the target and two workers."""

import sys

import psutil

from runner.load.control.cluster.certificate import Certificate
from tests.load.control.cluster.network import end
from tests.load.control.cluster.witness import Witness
from tests.support import eventually

DASK = [sys.executable, "-m", "dask"]
HTTP = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Deployment:
    def __init__(self, network, protocol):
        self.folder = network.folder
        self.runner, self.scheduler, self.server, self.one, self.two = map(
            network.host, ("runner", "scheduler", "server", "one", "two")
        )
        self.address = self.url = f"{protocol}://{self.scheduler.address}:8786"
        self.workers = {}
        self._flags = ["--protocol", protocol, *HTTP]
        if protocol == "tls":
            Certificate.make().write(self.folder)
            cert, key = self.folder / "tls.crt", self.folder / "tls.key"
            self._flags += ["--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key]
            self.url += f"?ca={cert}&cert={cert}&key={key}"
        self.witness = Witness(self.folder, f"{self.server.address}:8080")
        self.server.start("nginx", *self.witness.command)
        self.scheduler_process = None

    def start_worker(self, name, host, *, prefix=(), env=None):
        log = self.folder / f"{name}.log"
        log.write_text("")
        flags = ["--host", host.address, "--name", name, "--nthreads", "1", "--no-nanny", *self._flags]
        env = {"DASK_TEMPORARY_DIRECTORY": str(self.folder), **(env or {})}
        self.workers[name] = host.start(name, *prefix, *DASK, "worker", self.address, *flags, env=env)
        eventually(lambda: "Registered to" in log.read_text())

    def kill_worker(self, name):
        end(self.workers.pop(name))

    def generators(self, name):
        family = psutil.Process(self.workers[name].pid).children(recursive=True)
        return [process for process in family if "runner.load.generator.main" in process.cmdline()]

    def restore(self):
        """Undo what the last test did: there are the workers `one` and `two`, and no request has been made."""
        for host in (self.runner, self.scheduler, self.one, self.two):
            host.isolate("off")
        if not self.scheduler_process or self.scheduler_process.poll() is not None:
            for name in list(self.workers):
                self.kill_worker(name)
            flags = ["--host", self.scheduler.address, "--port", "8786", *self._flags]
            self.scheduler_process = self.scheduler.start("scheduler", *DASK, "scheduler", *flags)
        for name in self.workers.keys() - {"one", "two"}:
            self.kill_worker(name)
        for host in (self.one, self.two):
            if host.name not in self.workers:
                self.start_worker(host.name, host)
        self.witness.wait()
        self.witness.forget()
