"""A Starlette application with replies in parts, and uvicorn to serve it. Add a route to ROUTES for a new kind."""

import asyncio
import itertools
import json
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager

import httpx
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse, StreamingResponse
from starlette.routing import Route

from tests.support import ROOT


def events(source):
    return StreamingResponse(source, media_type="text/event-stream")


async def chat(request):
    """Answers as a model server does: a pause, a token for each word of the prompt, and `[DONE]`."""
    asked = await request.json()

    async def tokens():
        yield ": thinking\n\n"
        await asyncio.sleep(asked.get("think_s", 0))
        for n, word in enumerate(asked["prompt"].split()):
            await asyncio.sleep(asked.get("gap_s", 0) if n else 0)
            yield f"data: {json.dumps({'token': word})}\n\n"
        if asked.get("crash"):
            raise RuntimeError("the model fell over")
        yield "data: [DONE]\n\n"

    return events(tokens())


async def feed(request):
    """Numbered ticks that are `age` seconds old, from the one after `Last-Event-ID`. It ends after `limit` of them."""
    first, query = int(request.headers.get("last-event-id", 0)) + 1, request.query_params

    async def ticks():
        for n in itertools.islice(itertools.count(first), int(query.get("limit", 10**9))):
            tick = {"n": n, "at": time.time() - float(query.get("age", 0))}
            yield f"event: tick\r\nid: {n}\r\ndata: {json.dumps(tick)}\r\n\r\n"
            await asyncio.sleep(0.02)

    return events(ticks())


async def login(request):
    response = JSONResponse({})
    response.set_cookie("user", uuid.uuid4().hex)
    return response


async def inbox(request):
    return events(iter([f"data: {request.cookies['user']}\n\n"]))


async def whoami(request):
    return JSONResponse(request.cookies["user"] == request.query_params["user"])


ROUTES = [
    Route("/chat", chat, methods=["POST"]),
    Route("/feed", feed),
    Route("/login", login),
    Route("/inbox", inbox),
    Route("/moved", lambda request: RedirectResponse("/inbox")),
    Route("/whoami", whoami),
]
app = Starlette(routes=ROUTES)


@contextmanager
def served():
    """Gives the URL of a uvicorn process that is ready."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # uvicorn takes it for a Unix socket
        command = [sys.executable, "-m", "uvicorn", "tests.asgi:app", "--fd", str(listener.fileno())]
        process = subprocess.Popen([*command, "--log-level", "critical"], cwd=ROOT, pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with process:
        try:
            httpx.get(f"{url}/login", timeout=60, trust_env=False).raise_for_status()
            yield url
        finally:
            process.kill()
