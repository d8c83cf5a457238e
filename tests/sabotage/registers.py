"""A store of registers and sets over HTTP, which can be made to lie."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        _, f, key, *values = self.path.split("/")
        with self.server.lock:
            self.server.calls += 1
            status, answer = getattr(self.server, f)(key, *map(int, values))
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


class Registers(ThreadingHTTPServer):
    """Its `fault` strikes every tenth call."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock, self.calls, self.fault, self.versions = threading.Lock(), 0, None, {}

    def has(self, fault):
        return self.fault == fault and self.calls % 10 == 0

    def write(self, key, value):
        if self.has("redirects"):
            return 307, {}
        if not (self.has("drops writes") or self.has("refuses")):
            self.versions.setdefault(key, []).append(value)
        return 500 if self.has("errs, having written") or self.has("refuses") else 200, {}

    def read(self, key):
        if self.has("garbles"):
            return 200, b"<html>"
        if self.has("finds nothing"):
            return 404, {}
        versions = self.versions.get(key, [None])
        return 200, {"held": versions[0 if self.has("reads stale") else -1]}

    def cas(self, key, old, new):
        applied = self.versions.get(key, [None])[-1] == old
        if applied:
            self.versions[key].append(new)
        return 200, b"<html>" if self.has("garbles") else {"applied": applied}

    def members(self, key):
        return 200, self.versions.get(key, [])


@contextmanager
def registers(fault=None):
    with Registers() as server:
        server.fault = fault
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
