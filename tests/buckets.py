"""S3 servers for tests: moto with a record of its requests, and MinIO."""

import logging
import os
import subprocess
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field

import boto3
import httpx

from tests.support import eventually, need


@dataclass
class Server:
    """`intercept(request)` may answer in moto's place, with a werkzeug Response."""

    endpoint: str = ""
    requests: list = field(default_factory=list)
    intercept: object = None

    def client(self):
        keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing-secret"}
        return boto3.client("s3", endpoint_url=self.endpoint, region_name="us-east-1", **keys)

    def new_bucket(self):
        name = f"test-{uuid.uuid4().hex[:12]}"
        self.client().create_bucket(Bucket=name)
        self.requests.clear()
        return name

    def sizes(self, bucket):
        pages = self.client().get_paginator("list_objects_v2").paginate(Bucket=bucket)
        return {item["Key"]: item["Size"] for page in pages for item in page.get("Contents", [])}


@contextmanager
def moto():
    from moto.server import create_backend_app
    from werkzeug.serving import make_server
    from werkzeug.wrappers import Request

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server, backend = Server(), create_backend_app("s3")

    def app(environ, start_response):
        request = Request(dict(environ))
        server.requests.append(request)
        answer = server.intercept(request) if server.intercept else None
        return (backend if answer is None else answer)(environ, start_response)

    listener = make_server("127.0.0.1", 0, app, threaded=True)
    server.endpoint = f"http://127.0.0.1:{listener.port}"
    threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        listener.shutdown()


def s3_error(status, code):
    from werkzeug.wrappers import Response

    return Response(f"<Error><Code>{code}</Code><Message>planted</Message></Error>", status)


@contextmanager
def minio(folder, port):
    need("minio")
    address = f"127.0.0.1:{port}"
    env = {"MINIO_ROOT_USER": "testing", "MINIO_ROOT_PASSWORD": "testing-secret", "MINIO_UPDATE": "off"}
    env |= {"MINIO_BROWSER": "off", "MINIO_PROMETHEUS_AUTH_TYPE": "public"}
    command = ["minio", "server", "--quiet", "--address", address, "--certs-dir", folder / "certs", folder / "data"]

    def ready():
        try:
            return httpx.get(f"http://{address}/minio/health/cluster", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen(command, env=os.environ | env, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(ready)
            yield Server(f"http://{address}")
        finally:
            process.kill()
