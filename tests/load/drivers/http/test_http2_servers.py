"""`version: 2` against nginx and hypercorn, in loads and probes."""

import hashlib
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from runner.results.failures import SetupFailure
from tests.certificates import write_certificates
from tests.postgres import free_port
from tests.support import eventually, need

pytestmark = pytest.mark.slow

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    log_format seen '$server_protocol $connection $uri';
    access_log access.log seen;
    ssl_certificate cert.pem; ssl_certificate_key key.pem;
    server {
        listen 127.0.0.1:%(h2c)d http2; listen 127.0.0.1:%(h2)d ssl http2; listen unix:%(socket)s http2;
        listen 127.0.0.1:%(plain)d; listen 127.0.0.1:%(tls)d ssl;
        client_max_body_size 0;
        location / { return 200 "$server_protocol"; }
        location = /large { root .; }
        location = /moved { absolute_redirect off; return 302 /; }
    }
}
"""


@contextmanager
def running(command, port, **options):
    def listens():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, **options) as process:
        try:
            eventually(listens)
            yield
        finally:
            process.kill()


@pytest.fixture
def nginx(tmp_path):
    need("nginx")
    write_certificates(tmp_path)
    ports = {name: free_port() for name in ("h2c", "h2", "plain", "tls")}
    (tmp_path / "nginx.conf").write_text(NGINX % (ports | {"socket": "n.sock"}))
    with running(["nginx", "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"], ports["tls"], cwd=tmp_path):
        yield {
            name: {"url": f"https://127.0.0.1:{port}", "version": 2, "tls": {"ca": str(tmp_path / "ca.pem")}}
            if name in ("h2", "tls")
            else {"url": f"http://127.0.0.1:{port}", "version": 2}
            for name, port in ports.items()
        }


@pytest.mark.parametrize(("name", "concurrency"), [("h2c", 300), ("h2", 64)])
def test_nginx_ends_a_connection_after_1000_requests_and_sees_each_once(rig, nginx, tmp_path, name, concurrency):
    result = rig(http=nginx[name] | {"path": "/${{ op.seq }}", "body": "x"}, count=5500, concurrency=concurrency)
    assert (result["ok"], result["error_examples"]) == (5500, {})
    log = tmp_path / "access.log"
    eventually(lambda: log.read_text().count("\n") >= 5500)
    protocols, connections, paths = zip(*map(str.split, log.read_text().splitlines()), strict=True)
    assert (set(protocols), sorted(paths)) == ({"HTTP/2.0"}, sorted(f"/{n}" for n in range(5500)))
    assert 6 <= len(set(connections)) <= 20


def test_bodies_beyond_every_window_and_the_other_keys(rig, nginx, tmp_path):
    (tmp_path / "large").write_bytes(bytes(40 << 20))
    result = rig(http=nginx["h2c"] | {"path": "/large"}, count=4, concurrency=2)
    assert (result["ok"], result["bytes"]) == (4, 160 << 20)
    result = rig(http=nginx["h2"] | {"path": "/large", "method": "HEAD"}, count=4, concurrency=2)
    assert (result["ok"], result["bytes"]) == (4, 0)
    result = rig(http=nginx["h2"] | {"body_file": "large"}, count=4, concurrency=2)  # which it answers unread
    assert (result["ok"], result["error_examples"]) == (4, {})
    result = rig(http=nginx["h2c"] | {"path": "/large"}, expect="value != ''", count=1, allow_errors=True)
    assert result["error_kinds"] == {"reply_too_large": 1}
    moved = {"url": "http://app/moved", "version": 2, "unix": "n.sock", "follow_redirects": True}
    assert rig(http=moved, expect="value == 'HTTP/2.0'", count=4)["ok"] == 4


@pytest.mark.parametrize("name", ["plain", "tls"])
def test_nginx_without_http2_is_an_error_that_says_so(rig, nginx, name):
    with pytest.raises(SetupFailure, match=r"offers HTTP/2.*leave out `version: 2`$"):
        rig(http=nginx[name], count=1)


def test_a_probe_speaks_http2_or_fails(cli, nginx):
    def asking(name, **keys):
        return f"  - {{id: {name}, scrape: {{http: {nginx[name] | keys}}}}}\n"

    checks = "  - assert: h2c.value == 'HTTP/2.0' and h2.value == 'HTTP/2.0'\n"
    good = asking("h2c", keep_alive=False) + asking("h2", url=nginx["h2"]["url"] + "/moved", follow_redirects=True)
    cli.run(f"steps:\n{good}{checks}")
    for name in ("plain", "tls"):
        outcome = cli.run(f"steps:\n{asking(name)}", code=1)
        assert "check that the server offers HTTP/2" in str(outcome.cell)


def test_hypercorn_gets_whole_uploads(rig, tmp_path):
    write_certificates(tmp_path)
    (tmp_path / "upload").write_bytes(data := os.urandom(1 << 20))
    plain, secure = free_port(), free_port()
    command = [sys.executable, "-m", "hypercorn", f"{Path(__file__).with_name('asgi_app.py')}:app", "--workers=0"]
    command += ["--certfile=cert.pem", "--keyfile=key.pem", f"--bind=127.0.0.1:{secure}"]
    expect = f"value == {{'version': '2', 'sha256': '{hashlib.sha256(data).hexdigest()}', 'host': 'shop'}}"
    with running([*command, f"--insecure-bind=127.0.0.1:{plain}"], plain, cwd=tmp_path):
        for keys in (
            {"url": f"http://127.0.0.1:{plain}"},
            {"url": f"https://127.0.0.1:{secure}", "tls": {"ca": "ca.pem"}},
        ):
            http = keys | {"version": 2, "body_file": "upload", "headers": {"Host": "shop"}}
            result = rig(http=http, parse="json", expect=expect, count=12, concurrency=4)
            assert (result["ok"], result["error_examples"]) == (12, {})
