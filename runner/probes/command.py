"""The `command` source."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from runner.expr.shapes import TEXT, Shape
from runner.probes.source import MAX_REPLY_BYTES, Reading, Source, Surroundings, TooLarge, Unreadable
from runner.process import launch
from runner.results.failures import tail
from runner.spec.names import Names


def output(path: Path) -> str:
    """What a command wrote."""
    if path.stat().st_size > MAX_REPLY_BYTES:
        raise TooLarge("the command's output", "filter it, or send it to a file")
    return path.read_bytes().decode("utf-8-sig", errors="replace")


class Output(Source):
    gives_text = True

    @property
    def keys(self) -> Mapping[str, Any]:
        return self.node if isinstance(self.node, Mapping) else {"command": self.node}

    def check(self, names: Names) -> Shape:
        launch.check(self.keys, names)
        return TEXT

    async def read(self, around: Surroundings) -> Reading:
        with tempfile.TemporaryDirectory(prefix="runner-") as folder:
            stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
            command = launch.command_of(self.keys, around.scope, around.env, self.folder, stdout)
            process = await around.processes.spawn(replace(command, stderr=stderr))
            try:
                exit = await process.wait()
            finally:
                if not process.exit:
                    await process.stop(grace_s=0)
            if not launch.accepts(self.keys, around.scope, exit):
                said = (tail(stderr) or tail(stdout)).splitlines()[-1:]
                raise Unreadable(": ".join([f"{command.argv[0]} {exit}", *said]))
            return Reading(output(stdout).rstrip("\r\n"))
