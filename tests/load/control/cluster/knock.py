"""`knock.py HOST:PORT FOLDER OTHER`: which clients a Dask port answers. Each folder holds a certificate."""

import asyncio
import ssl
import sys

from distributed.core import rpc


async def knock(address, trusted, shown):
    context = None
    if trusted:
        context = ssl.create_default_context(cafile=f"{trusted}/tls.crt")
        context.check_hostname = False
    if shown:
        context.load_cert_chain(f"{shown}/tls.crt", f"{shown}/tls.key")
    scheme = "tls" if context else "tcp"
    try:
        async with rpc(f"{scheme}://{address}", timeout=3, connection_args={"ssl_context": context}) as server:
            await server.identity()
    except (OSError, TimeoutError):
        return "refused"
    return "answered"


async def main(address, folder, other):
    clients = {
        "no-tls": (None, None),
        "no-certificate": (folder, None),
        "another": (folder, other),
        "the-runs": (folder, folder),
    }
    for name, files in clients.items():
        print(f"{name}:{await knock(address, *files)}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
