"""`own_cluster.py HOST FOLDER`: the runner's scheduler and a worker on HOST, with their certificate put in FOLDER."""

import asyncio
import os
import sys
from pathlib import Path

from runner.load.control.cluster import commands
from runner.load.control.cluster.local import own_scheduler
from runner.process.reaper import Reaper


async def main(host, folder):
    async with Reaper() as reaper, own_scheduler(reaper, os.environ, host) as scheduler:
        scheduler.certificate.write(folder)
        await scheduler.spawn("worker", commands.worker(scheduler.door.address, host, "worker", scheduler.folder))
        while "Registered to" not in scheduler.log("worker").read_text():
            await asyncio.sleep(0.05)
        (folder / "ready").touch()
        await asyncio.sleep(300)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2])))
