"""The `command` source."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from runner.probes.colours import without_colours
from runner.probes.probe import form_of
from runner.probes.source import MAX_REPLY_BYTES, Reading, Source, Surroundings, TooLarge, Unreadable
from runner.process import launch
from runner.results.failures import tail
from runner.spec.names import Names


def output(path: Path) -> str:
    """What a command wrote."""
    if path.stat().st_size > MAX_REPLY_BYTES:
        raise TooLarge("the command's output", "filter it, or send it to a file")
    return path.read_bytes().decode("utf-8-sig", errors="replace")


class CommandSource(Source[str]):
    schema = """
        doc: A command that must succeed. The value is its standard output.
        forms:
          string boolean array: {is: command}
          object:
            one_of: [command, shell]
            properties:
              command: {doc: The command., is: command}
              shell: {doc: "In place of `command`: a script.", type: string, literal: true}
              env: {doc: Variables to add. `null` unsets one., is: variables}
              cwd: {doc: The folder to run in., type: string}
              ok: {doc: The exit codes that count as a reading., is: exit_codes, default: 0}
    """
    gives_text = True
    described_by = ("command", "shell")

    def __init__(self, key: str, probe: Mapping[str, object], folder: Path) -> None:
        super().__init__(key, probe, folder)
        self.cwd = folder  # where it last ran

    @property
    def keys(self) -> Mapping[str, object]:
        return self.node if isinstance(self.node, Mapping) else {"command": self.node}

    def check_expressions(self, names: Names) -> None:
        launch.check(self.keys, names)

    async def read(self, around: Surroundings) -> Reading[str]:
        with tempfile.TemporaryDirectory(prefix="runner-") as folder:
            stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
            command = launch.command_of(self.keys, around.scope, around.env, self.folder, stdout)
            self.cwd = command.cwd
            process = await around.processes.spawn(replace(command, stderr=stderr))
            try:
                exit = await process.wait()
            finally:
                if not process.exit:
                    await process.stop(grace_s=0)
            if not launch.accepts(self.keys, around.scope, exit):
                problem = f"{command.argv[0]} {exit} in {command.cwd}"
                said = (tail(stderr, lines=1) or tail(stdout, lines=1)).replace("\n", "")
                raise Unreadable(f"{problem}: {said}" if said else problem)
            return Reading(without_colours(output(stdout), form_of(self.probe, around.scope)).rstrip("\r\n"))
