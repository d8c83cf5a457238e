"""A thin `nebula` command over the stand-in, for rehearsing the real-layer scenarios without Unity.

Like Nebula's, it works in the project folder, takes its ports from nebula.json, and leaves the mesh running.
STANDIN_SWITCHES holds the switches.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from switches import Switch, switches
from wire import HOST

BUILD = Path("Builds/Linux64")
PLAYER = BUILD / "Nebula.x86_64"
CONTAINERS = 6
PIDS = Path("Temp/standin-pids.json")
SWITCHES = os.environ.get("STANDIN_SWITCHES", "")


def launch(program: str, log: str, *args: object) -> int:
    command = [sys.executable, Path(__file__).with_name(program), *args, f"--switches={SWITCHES}"]
    with (BUILD / "Logs" / f"{log}.log").open("w") as out:
        words = [str(word) for word in command]
        return subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=out, stderr=out, start_new_session=True).pid


def start(workers: int) -> None:
    if not PLAYER.exists():
        sys.exit(f"no build at {PLAYER}: run `nebula build` first")
    stop()
    ports = json.loads(Path("nebula.json").read_text())["mesh"]
    for folder in (BUILD / "Logs", PIDS.parent):
        folder.mkdir(exist_ok=True)
    port = ports["dashboardPort"]
    member = ("--orchestrator", f"{HOST}:{port}", "--index")
    world = ("--workers", workers, "--containers", CONTAINERS, "--storage", "Library/Nebula")
    processes = workers + (Switch.SPARE_WORKER in switches(SWITCHES))
    pids = [
        launch("orchestrator.py", "orchestrator", "--port", port, *world),
        launch("gateway.py", "gateway", *member, 1, "--port", ports["gatewayPort"]),
        *(launch("worker.py", f"w{index}", *member, index) for index in range(1, processes + 1)),
    ]
    PIDS.write_text(json.dumps(pids))


def running(pid: int) -> bool:
    """Whether `pid` is still a process of this project's mesh, and not another that was given its number."""
    with suppress(OSError):
        ours = os.fsencode(Path(__file__).parent) in Path(f"/proc/{pid}/cmdline").read_bytes()
        return ours and Path(f"/proc/{pid}/cwd").samefile(".")
    return False


def stop() -> None:
    for pid in json.loads(PIDS.read_text()) if PIDS.exists() else []:
        while running(pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            time.sleep(0.01)
    PIDS.unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verb", choices=["build", "start", "stop"])
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--bots", type=int, choices=[0])
    parser.add_argument("--yes", action="store_true")
    options = parser.parse_args()
    if options.verb == "build":
        BUILD.mkdir(parents=True, exist_ok=True)
        PLAYER.touch()
    elif options.verb == "start":
        start(options.workers)
    else:
        stop()


if __name__ == "__main__":
    main()
