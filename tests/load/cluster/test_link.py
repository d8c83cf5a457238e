import subprocess
import sys

LOG_EVERYWHERE = """
import asyncio, logging
from runner.load.cluster.link import _import_dask

asyncio.run(_import_dask())
for name in list(logging.root.manager.loggerDict):
    if name.startswith(("distributed", "tornado")):
        logging.getLogger(name).critical("lost")
        print(name)
"""


def test_no_logger_of_dask_writes_to_the_terminal():
    done = subprocess.run([sys.executable, "-c", LOG_EVERYWHERE], capture_output=True, text=True, check=True)
    assert {"distributed.client", "tornado.application"} <= set(done.stdout.split())
    assert done.stderr == ""
