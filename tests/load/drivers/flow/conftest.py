"""A shop with logins, which remembers every request."""

import gzip
import json
import textwrap
import threading
import time
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest


@dataclass
class Seen:
    method: str
    target: str
    headers: dict
    body: bytes
    port: int  # the client's, which tells its connection
    at: float

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        seen = Seen(self.command, self.path, headers, body, self.client_address[1], time.time())
        self.server.seen.append(seen)
        status, content, extra = self.server.reply(seen)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in [*extra, ("Content-Length", len(content))]:
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_HEAD = do_DELETE = answer

    def log_message(self, *args):
        pass


class Shop(ThreadingHTTPServer):
    """`routes` has a test's own answers by path: a status, a body and headers, or a function that gives them."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen, self.tokens, self.items, self.routes = [], {}, {}, {}
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *args):
        pass  # a client that has timed out is gone

    def at(self, path):
        return [seen for seen in self.seen if seen.path == path]

    def reply(self, seen):
        if route := self.routes.get(seen.path):
            return route(seen) if callable(route) else route
        if seen.path == "/login":
            token = uuid.uuid4().hex
            self.tokens[token] = seen.query.get("user") or dict(parse_qsl(seen.body.decode())).get("user")
            return 200, {"ticket": token, "token": token}, [("Set-Cookie", f"sid={token[::-1]}; Path=/")]
        if seen.path == "/items" and seen.method == "POST":
            if seen.headers.get("authorization", "").removeprefix("Bearer ") not in self.tokens:
                return 401, {"error": "who are you"}, []
            self.items[key := uuid.uuid4().hex[:8]] = json.loads(seen.body)
            return 201, {"id": key}, [("Location", f"{self.url}/items/{key}")]
        if seen.path.startswith("/items/"):
            return (200, item, []) if (item := self.items.get(seen.path[7:])) else (404, {}, [])
        if seen.path == "/hang":
            self.released.wait()
        if seen.path == "/slow":
            time.sleep(float(seen.query["s"]))
        if seen.path == "/zipped":
            return 200, gzip.compress(b'{"n": 7}'), [("Content-Encoding", "gzip")]
        return 200, {"ok": True}, []


@pytest.fixture
def shops():
    started = []

    def start():
        started.append(Shop())
        return started[-1]

    yield start
    for shop in started:
        shop.released.set()
        shop.shutdown()
        shop.server_close()


@pytest.fixture
def shop(shops):
    return shops()


@pytest.fixture
def drive(cli, shop):
    """Runs one load, written as YAML in which SITE is the shop, and gives its result with the run's `outcome`."""

    def drive(load, code=0):
        lines = "\n".join(f"      {line}" for line in textwrap.dedent(load).strip().splitlines())
        outcome = cli.run(f"steps:\n  - id: it\n    load:\n{lines}\n".replace("SITE", shop.url), code=code)
        return outcome.cell["steps"]["it"] | {"outcome": outcome}

    return drive
