"""A `python` operation for `starts.yaml`: one request that nginx can log."""

import asyncio


async def get(op, port):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"GET /load HTTP/1.0\r\n\r\n")
    await reader.read()
    writer.close()
