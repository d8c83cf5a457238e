"""Hosts for tests: each an sshd with its own processes and /var/tmp, on a network that the machine is not on."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support import RUNNER, Cli, eventually, need, need_root

SUBNET = "10.213.0"
RUNNER_ADDRESS = f"{SUBNET}.254"
_DIES_WITH_US = ["setpriv", "--pdeathsig", "KILL", "--"]


def _run(*argv):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


class SshHost:
    """`name` is what the lab's ssh config calls it, and `var_tmp` is its /var/tmp as the test sees it."""

    def __init__(self, lab, number, hidden, env):
        self.name, self.address, self._lab = f"host{number}", f"{SUBNET}.{number}", lab
        self.folder = lab.folder / self.name
        self.var_tmp = self.folder / "var-tmp"
        self.var_tmp.mkdir(parents=True)
        self.var_tmp.chmod(0o1777)
        (self.folder / "sshd_config").write_text(
            f"HostKey {lab.folder}/host_key\nAuthorizedKeysFile {lab.folder}/key.pub\nStrictModes no\nPidFile none\n"
            "UsePAM no\nPasswordAuthentication no\nPermitUserRC no\nSubsystem sftp internal-sftp\n"
            f"SetEnv HOME={self.folder} {' '.join(f'{name}={value}' for name, value in env.items())}\n"
        )
        script = f"""
            set -e
            mount -t tmpfs none /run && mkdir /run/sshd
            mount --bind {self.var_tmp} /var/tmp
            mount -t tmpfs none {hidden}
            hostname {self.name}
            ip link set lo up
            {shutil.which("sshd")} -D -E {self.folder}/sshd.log -f {self.folder}/sshd_config &
            while :; do wait || :; sleep 1000000 & done
        """
        spaces = ["--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
        spaces += ["--time", f"--monotonic={1000 * number}"]  # no two machines have the same clock
        self._holder = subprocess.Popen([*_DIES_WITH_US, "unshare", *spaces, "bash", "-c", script], cwd="/")
        log = self.folder / "sshd.log"
        eventually(lambda: log.exists() and "Server listening" in log.read_text())
        (self._init,) = psutil.Process(self._holder.pid).children()
        lab.ip("link", "add", self.name, "type", "veth", "peer", "eth0", "netns", self._init.pid)
        lab.ip("link", "set", self.name, "master", "hub", "up")
        self.run("ip", "address", "add", f"{self.address}/24", "dev", "eth0")
        self.run("ip", "link", "set", "eth0", "up")

    def run(self, *argv):
        return _run("nsenter", "--all", "--target", self._init.pid, *argv)

    def processes(self):
        """All but the listening sshd and what keeps the host alive."""
        found = []
        for each in self._init.children(recursive=True):
            try:
                words = " ".join(each.cmdline())
            except psutil.NoSuchProcess:
                continue
            if words and "[listener]" not in words and words != "sleep 1000000":
                found.append((each.pid, words))
        return found

    def leftovers(self):
        return [*self.processes(), *self.var_tmp.iterdir()]

    def logins(self):
        return (self.folder / "sshd.log").read_text().count("Accepted publickey")

    def on_login(self, script):
        (self.folder / ".bashrc").write_text(script)

    def unplug(self):
        """Packets vanish, as when a cable is pulled."""
        self._lab.ip("link", "set", self.name, "nomaster")

    def plug(self):
        self._lab.ip("link", "set", self.name, "master", "hub")

    def close(self):
        self._holder.kill()
        self._holder.wait()


class Lab:
    """The hosts cannot see `hidden`, the folder of the tests' files. `env` is added to that of their logins."""

    def __init__(self, count, hidden, env=None):
        need_root()
        need("ssh", "sshd", "ssh-keygen", "ip", "unshare", "nsenter", "setpriv")
        self.folder = Path(tempfile.mkdtemp(prefix="lab-", dir="/tmp"))
        self.folder.chmod(0o755)
        for key in ("key", "host_key"):
            _run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key)
        self._holder = subprocess.Popen([*_DIES_WITH_US, "unshare", "--net", "sleep", "infinity"])
        eventually(lambda: psutil.Process(self._holder.pid).name() == "sleep")
        self.enter = ["nsenter", "--net", "--target", str(self._holder.pid)]
        self.ip("link", "set", "lo", "up")
        self.ip("link", "add", "hub", "up", "type", "bridge")
        self.ip("address", "add", f"{RUNNER_ADDRESS}/24", "dev", "hub")
        self.hosts = [SshHost(self, number, hidden, env or {}) for number in range(1, count + 1)]
        self.names = [host.name for host in self.hosts]
        self.config = self.folder / "ssh_config"
        (self.folder / "known_hosts").write_text(f"{SUBNET}.* {(self.folder / 'host_key.pub').read_text()}")
        self.config.write_text(
            "".join(f"Host {host.name}\n  HostName {host.address}\n" for host in self.hosts)
            + f"Host *\n  IdentityFile {self.folder}/key\n  IdentityAgent none\n  GlobalKnownHostsFile none\n"
            f"  UserKnownHostsFile {self.folder}/known_hosts\n  KexAlgorithms curve25519-sha256\n"
        )

    def ip(self, *words):
        _run(*self.enter, "ip", *words)

    def cli(self, folder):
        """As the fixture `cli`, on the hosts' network."""
        cli = Cli(folder)
        cli.warm, cli.command = None, [*self.enter, *RUNNER]
        return cli

    def processes(self):
        """Those on the runner's side: all that `cli` has started, whoever their parent is now."""
        ours, found = os.readlink(f"/proc/{self._holder.pid}/ns/net"), []
        for each in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                if each.pid != self._holder.pid and os.readlink(f"/proc/{each.pid}/ns/net") == ours:
                    found.append((each.pid, " ".join(each.cmdline())))
        return found

    def leftovers(self):
        return [each for host in self.hosts for each in host.leftovers()]

    def close(self):
        for host in self.hosts:
            host.close()
        self._holder.kill()
        self._holder.wait()
        shutil.rmtree(self.folder)


def assert_empties(leftovers, timeout=60):
    """`leftovers()` comes to be empty, or the failure shows what stayed."""
    with suppress(AssertionError):
        eventually(lambda: not leftovers(), timeout)
        return
    assert leftovers() == []
