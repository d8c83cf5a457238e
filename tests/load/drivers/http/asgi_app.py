"""For hypercorn. It answers with what it was sent."""

import hashlib
import json


async def app(scope, receive, send):
    if scope["type"] != "http":
        return
    digest, more = hashlib.sha256(), True
    while more:
        message = await receive()
        digest.update(message.get("body", b""))
        more = message.get("more_body")
    host = dict(scope["headers"])[b"host"].decode()
    body = json.dumps({"version": scope["http_version"], "sha256": digest.hexdigest(), "host": host}).encode()
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"application/json")]})
    await send({"type": "http.response.body", "body": body})
