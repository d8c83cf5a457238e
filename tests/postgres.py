"""A PostgreSQL server on loopback, with a folder of its own. Under root it runs as nobody."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support import eventually, need

BIN = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path("/usr/lib/postgresql/15/bin"))
PASSWORD = "hunter2-of-postgres"
_NOBODY = pwd.getpwnam("nobody")
_AS_USER = {"user": _NOBODY.pw_uid, "group": _NOBODY.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


class Postgres:
    """The role `test` needs no password, and `guarded` needs PASSWORD."""

    def __init__(self):
        need(str(BIN / "postgres"))
        self.folder, self.port = Path(tempfile.mkdtemp(dir="/tmp")), free_port()
        if _AS_USER:
            os.chown(self.folder, _NOBODY.pw_uid, _NOBODY.pw_gid)
        self.address = f"127.0.0.1:{self.port}"
        self.url, self.name = f"postgresql://test@{self.address}/postgres", f"{self.address}/postgres"
        initdb = [BIN / "initdb", "-D", self.folder, "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run(initdb, check=True, capture_output=True, cwd="/", **_AS_USER)
        rules = self.folder / "pg_hba.conf"
        rules.write_text("host all guarded 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
        self.start()
        self.ask(f"create role guarded login superuser password '{PASSWORD}'")

    def start(self):
        argv = [BIN / "postgres", "-D", self.folder, "-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder]
        argv += ["-F", "-N", "20"]
        self.process = subprocess.Popen(argv, stderr=subprocess.DEVNULL, cwd="/", **_AS_USER)
        eventually(lambda: self._psql("select 1").returncode == 0)

    def stop(self):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def ask(self, query):
        """Through psql, so that what is under test is not its own witness."""
        done = self._psql(query)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def set_read_only(self, value):
        self.ask(f"alter system set default_transaction_read_only = {value}")
        self.ask("select pg_reload_conf()")
        eventually(lambda: self.ask("show transaction_read_only") == value)

    def _psql(self, query):
        return subprocess.run([BIN / "psql", "-XAtq", "-c", query, self.url], capture_output=True, text=True)
