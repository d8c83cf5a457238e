"""nginx as a load's target. Its access log says who asked for what, and when."""

import time
from typing import NamedTuple

from tests.support import eventually

CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    log_format seen '$msec $remote_addr $request_uri';
    access_log access.log seen;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen {address}; return 200 ok; }}
}}
"""


class Request(NamedTuple):
    at: float
    client: str
    path: str


class Witness:
    def __init__(self, folder, address):
        self.url = f"http://{address}"
        self.command = ["nginx", "-p", str(folder), "-e", "stderr", "-c", "nginx.conf"]
        self._folder = folder
        (folder / "nginx.conf").write_text(CONFIG.format(address=address))

    def wait(self):
        eventually((self._folder / "nginx.pid").exists)

    def forget(self):
        (self._folder / "access.log").write_text("")

    def requests(self, client=None):
        lines = (self._folder / "access.log").read_text().split("\n")[:-1]
        seen = [Request(float(at), who, path) for at, who, path in map(str.split, lines)]
        return [request for request in seen if client in (None, request.client)]

    def last_request_at(self, client=None):
        """Once a steady load has ceased."""
        eventually(lambda: time.time() - self.requests(client)[-1].at > 1.5)
        return self.requests(client)[-1].at

    def scenario(self, duration="2s", *, machines=2, rate=101, processes=1, url=None, more=""):
        """A steady load, `hits`, in which no two requests are alike."""
        return (
            "steps:\n"
            "  - id: hits\n"
            "    load:\n"
            f"      http: {url or self.url}/${{{{ op.seq }}}}\n"
            f"      rate: {rate}\n"
            f"      duration: {duration}\n"
            f"      machines: {machines}\n"
            f"      processes: {processes}\n"
            f"{more}"
        )

    def under_load(self, cli, *args, env=None, more=""):
        """The runner's process, once a load of two minutes has run for three seconds. Its run folder is `out`."""
        path = cli.write("scenario.yaml", self.scenario("2m", more=more))
        process = cli.start("run", path, "--out", "out", *args, env=env)
        eventually(lambda: len(self.requests()) > 303 or process.poll() is not None, 120)
        assert process.poll() is None, process.communicate()
        return process
