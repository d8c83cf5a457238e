"""Container engines with a store and cgroups of their own, and images made from this machine's files."""

import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from tests.support import eventually, need, need_root

BUSYBOX = "localhost/busybox:test"
PASSWD = "root:x:0:0::/:/bin/sh\napp:x:4321:4321::/:/bin/sh\n"


def files_of(*programs):
    """Programs on PATH, with the libraries that they load."""
    found = set()
    for program in map(shutil.which, programs):
        libraries = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
        found |= {program, *re.findall(r"(/\S+) \(0x", libraries)}
    return found


class Store:
    """`env` makes the engine's command use it, and nothing of the machine's."""

    engine = ""

    def __init__(self):
        need_root()
        need(self.engine, "runc", "busybox")
        self.folder = Path(tempfile.mkdtemp(prefix="store-", dir="/tmp"))  # a socket's path must be short
        self.folder.chmod(0o755)
        self.cgroup = f"runner-test-{uuid.uuid4().hex[:8]}"
        self.env = {}
        self.options = []  # what every container needs under `container.options`

    def __call__(self, *words, **options):
        argv = [self.engine, *map(str, words)]
        done = subprocess.run(argv, env=os.environ | self.env, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def containers(self):
        return self("ps", "--all", "--quiet").split()

    def volumes(self):
        return self("volume", "ls", "--quiet").split()

    def add_image(self, name, *changes, programs=(), shell=True):
        """`changes` are lines of a Dockerfile, such as `USER app`. With `shell` it has busybox."""
        with tempfile.TemporaryDirectory() as scratch:
            root, packed = Path(scratch, "root"), Path(scratch, "image.tar")
            for folder in ("bin", "etc", "tmp"):
                (root / folder).mkdir(parents=True)
            (root / "tmp").chmod(0o1777)
            (root / "etc/passwd").write_text(PASSWD)
            for path in files_of(*programs):
                (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, root / path[1:])
            if shell:
                shutil.copy(shutil.which("busybox"), root / "bin")
                for applet in set(subprocess.check_output(["busybox", "--list"], text=True).split()) - {"busybox"}:
                    (root / "bin" / applet).symlink_to("busybox")
            with tarfile.open(packed, "w") as archive:
                archive.add(root, ".")
            changes = ["ENV PATH=/usr/bin:/bin", *changes]
            self("import", *(f"--change={change}" for change in changes), packed, name)
        return name

    def close(self):
        if left := self.containers():
            self("rm", "--force", *left)
        self._stop()
        mounted = re.findall(rf" ({self.folder}/\S+) ", Path("/proc/self/mounts").read_text())
        for path in sorted(mounted, reverse=True):
            subprocess.run(["umount", "--lazy", path])
        shutil.rmtree(self.folder)
        for own in list(Path("/sys/fs/cgroup").glob(f"**/{self.cgroup}")):
            for folder, _, _ in os.walk(own, topdown=False):
                with suppress(OSError):
                    os.rmdir(folder)

    def _stop(self):
        pass


class Podman(Store):
    engine = "podman"

    def __init__(self):
        super().__init__()
        folder = self.folder
        (folder / "storage.conf").write_text(
            f'[storage]\ndriver = "overlay"\ngraphroot = "{folder}/graph"\nrunroot = "{folder}/run"\n'
        )
        (folder / "containers.conf").write_text(
            '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n'
            f'[network]\nnetwork_config_dir = "{folder}/networks"\n'
            '[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\nlock_type = "file"\n'
            f'tmp_dir = "{folder}/tmp"\nimage_copy_tmp_dir = "{folder}"\n'
        )
        self.env = {"CONTAINERS_STORAGE_CONF": f"{folder}/storage.conf", "CONTAINERS_CONF": f"{folder}/containers.conf"}
        self.options = [f"--cgroup-parent={self.cgroup}"]
        self.add_image(BUSYBOX)


class Docker(Store):
    """A daemon that makes no network, and whose socket every user may use."""

    engine = "docker"

    def __init__(self):
        need("dockerd", "containerd")
        super().__init__()
        folder, socket = self.folder, self.folder / "docker.sock"
        settings = {
            "data-root": f"{folder}/data",
            "exec-root": f"{folder}/exec",
            "pidfile": f"{folder}/pid",
            "deprecated-key-path": f"{folder}/key.json",
            "hosts": [f"unix://{socket}"],
            "bridge": "none",
            "iptables": False,
            "ip-forward": False,
            "ip-masq": False,
            "cgroup-parent": self.cgroup,
            "exec-opts": ["native.cgroupdriver=cgroupfs"],
            "default-ulimits": {"nofile": {"Name": "nofile", "Soft": 1024, "Hard": 1024}},
            "containerd": f"{folder}/containerd.sock",
        }
        (folder / "daemon.json").write_text(json.dumps(settings))
        (folder / "containerd.toml").write_text(
            f'version = 2\nroot = "{folder}/containerd"\nstate = "{folder}/state"\n'
            'disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n'
            f'[grpc]\naddress = "{folder}/containerd.sock"\n'
        )
        with (folder / "daemons.log").open("w") as log:
            said = {"stdout": log, "stderr": log}
            # Both put sockets in /run, whatever they are told.
            own_run = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "sh"]
            first = subprocess.Popen([*own_run, "containerd", "--config", folder / "containerd.toml"], **said)
            eventually((folder / "containerd.sock").exists)
            beside = ["nsenter", "--mount", "--target", str(first.pid)]
            second = subprocess.Popen([*beside, "dockerd", "--config-file", folder / "daemon.json"], **said)
        self._daemons = [first, second]
        self.env = {"DOCKER_HOST": f"unix://{socket}", "DOCKER_CONFIG": f"{folder}/client", "DOCKER_CLI_HINTS": "false"}
        eventually(lambda: "API listen" in self.log() or self._daemons[-1].poll() is not None)
        assert self._daemons[-1].poll() is None, self.log()
        socket.chmod(0o666)
        self.add_image(BUSYBOX)

    def log(self):
        return (self.folder / "daemons.log").read_text()

    def _stop(self):
        for daemon in reversed(self._daemons):
            daemon.terminate()
            daemon.wait()
