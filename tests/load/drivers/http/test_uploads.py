"""A server that answers at the headers of an upload: only what was sent is counted."""

import socket
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from tests.certificates import write_certificates

SIZE = 16 * 2**20
PAUSE_S = 0.2


@contextmanager
def early(head, *, reads, size=SIZE, context=None):
    """After its answer it pauses, and then either reads the body or closes. Gives its URL and the bodies' sizes."""
    bodies = []

    def serve(listener):
        with suppress(OSError):
            peer = listener.accept()[0]
            with context.wrap_socket(peer, server_side=True) if context else peer as peer, peer.makefile("rb") as file:
                while file.readline():
                    while file.readline().strip():
                        pass
                    peer.sendall(b"HTTP/1.1 %b\r\n\r\n" % head)
                    time.sleep(PAUSE_S)
                    if not reads:
                        peer.shutdown(socket.SHUT_WR)
                        time.sleep(PAUSE_S)
                        return
                    bodies.append(len(file.read(size)))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, args=[listener], daemon=True)
        thread.start()
        yield f"{'https' if context else 'http'}://127.0.0.1:{listener.getsockname()[1]}/", bodies
        thread.join(30)


@pytest.mark.parametrize(("size", "tls"), [(SIZE, False), (SIZE, True), (2**20, False)])
def test_an_upload_lasts_until_its_body_is_sent(rig, tmp_path, size, tls):
    context = write_certificates(tmp_path) if tls else None
    with early(b"202 Accepted\r\nContent-Length: 0", reads=True, size=size, context=context) as (url, bodies):
        keys = {"tls": {"ca": "ca.pem"}} if tls else {}
        result = rig(http={"url": url, "body": "x" * size, **keys}, count=1 if size < SIZE else 2, concurrency=1)
    assert (result["errors"], result["bytes"], set(bodies)) == (0, sum(bodies), {size})
    assert result["latency_ms"]["min"] >= PAUSE_S * 1000


@pytest.mark.parametrize(
    "head", [b"202 Accepted\r\nContent-Length: 0", b"202 Accepted", b"413 No\r\nContent-Length: 0"]
)
def test_what_a_close_or_a_refusal_leaves_unsent_is_not_counted(rig, head):
    with early(head, reads=False) as (url, _):
        result = rig(http={"url": url, "body": "x" * SIZE, "ok": [202, 413]}, count=1, concurrency=1)
    assert result["ok"] == 1
    assert result["bytes"] < SIZE / 4
