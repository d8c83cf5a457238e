"""Calls to an API server that is busy or says too much, and kubeconfigs that are wrong."""

import asyncio
import json
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from runner.load.control.cluster.kubernetes import api as kube
from runner.load.control.cluster.url import Kubernetes
from runner.results.failures import SetupFailure

SECRET = "s3cr3tXYZ"
BUSY = {"message": "too many requests"}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(time.monotonic())
        status, headers, body = self.server.answers.pop(0) if self.server.answers else (200, {}, {"items": []})
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(kube, "RETRY_S", 0.01)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.seen = [], []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def ask(server, tmp_path):
    def ask(call=lambda api: api.jobs({}), *, user=None, login="", text=None, variable=None):
        config = {
            "current-context": "a",
            "clusters": [{"name": "a", "cluster": {"server": f"http://{login}127.0.0.1:{server.server_port}"}}],
            "users": [{"name": "a", "user": user or {"token": SECRET}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        }
        (path := tmp_path / "config").write_text(text or yaml.safe_dump(config))
        with closing(kube.Kube(Kubernetes("bench"), {"KUBECONFIG": variable or str(path)})) as api:
            return asyncio.run(call(api))

    return ask


def test_a_429_is_retried_after_the_time_that_it_names(server, ask):
    server.answers += [(429, {"Retry-After": 1}, BUSY)]
    assert ask() == []
    first, second = server.seen
    assert second - first >= 1


@pytest.mark.parametrize(
    "call",
    [
        lambda api: api.create_job({}),
        lambda api: api.create_secret({"stringData": {}}),
        lambda api: api.delete_job("a"),
    ],
)
def test_every_kind_of_call_is_retried(server, ask, call):
    server.answers += [
        (429, {}, "Too many requests"),
        (429, {"Retry-After": "soon"}, BUSY),
        (429, {"Retry-After": "Mon, 01 Jan 2024 00:00:00 GMT"}, BUSY),
        (503, {"Retry-After": 0}, BUSY),
    ]
    ask(call)
    assert len(server.seen) == 5


@pytest.mark.parametrize(
    ("answer", "reason"), [((429, {"Retry-After": 3600}, BUSY), "asks for 3600 s"), ((500, {}, BUSY), "too many")]
)
def test_what_is_not_waited_for(server, ask, answer, reason):
    server.answers.append(answer)
    with pytest.raises(SetupFailure, match=reason):
        ask()


KEY = {"stringData": {"tls.key": f"-----BEGIN\n{SECRET}\n-----END\n"}}
PLUGIN = {"apiVersion": "v1", "command": "sh", "args": ["-c", f"echo {SECRET} >&2; exit 1"]}
GCP = {"name": "gcp", "config": {"cmd-path": "false", "cmd-args": SECRET}}


@pytest.mark.parametrize(
    ("given", "answer", "reason"),
    [
        ({}, {"message": f"bad token {SECRET}"}, "bad token"),
        ({}, "x" * 193 + SECRET, "not a Kubernetes answer"),
        ({}, [SECRET], "not a Kubernetes answer"),
        ({"login": f"bob:{SECRET}@", "user": {"token": "other"}}, BUSY, "at http://127.0.0.1"),
        ({"login": f"bob:{SECRET}/x@", "user": {"token": "other"}}, BUSY, "not a valid URL"),
        ({"user": {"token": f"{SECRET}\nrest"}}, BUSY, "credentials cannot be used"),
        ({"user": {"exec": PLUGIN}}, BUSY, "plugin failed"),
        ({"user": {"auth-provider": GCP}}, BUSY, "cannot read"),
        ({"user": {"token": "other"}, "call": lambda api: api.create_secret(KEY)}, {"message": str(KEY)}, "tls.key"),
        ({"text": f"users:\n- token: *{SECRET}\n"}, BUSY, "line 2 is not valid YAML"),
        ({"text": f"token: !!int {SECRET}\n"}, BUSY, "not a usable kubeconfig"),
        ({"variable": f"users:\n- token: {SECRET}\n"}, BUSY, "names no file"),
    ],
)
def test_no_credential_reaches_a_message_or_a_log(server, ask, capfd, caplog, given, answer, reason):
    server.answers.append((401, {}, answer))
    with pytest.raises(SetupFailure, match=reason) as failure:
        ask(**given)
    assert SECRET[:5] not in f"{failure.value} {capfd.readouterr()} {caplog.text}"
