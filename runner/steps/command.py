"""`run` and `shell`."""

import asyncio
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypedDict

from runner.expr import Missing, render, to_text
from runner.expr.library.parsers import ParseError, parse
from runner.expr.shapes import Shape
from runner.masking.secrets import Secrets
from runner.probes.colours import without_colours
from runner.probes.command import output
from runner.probes.probe import check_parse, form_of
from runner.probes.source import TooLarge
from runner.process import launch
from runner.process.group import GRACE_S
from runner.process.started import Started
from runner.results.failures import Failure, tail
from runner.services.instance import Instance
from runner.spec.names import Names
from runner.spec.step import Contents
from runner.steps import at
from runner.steps.base import Context, Verb


class CommandResult(TypedDict):
    exit_code: Annotated[int, "How the command ended."]
    stdout: Annotated[str | Missing, "Its standard output."]
    stderr: Annotated[str | Missing, "Its standard error."]
    value: Annotated[object, "The standard output, read as `parse` says."]
    elapsed_s: Annotated[float, "Seconds from its start to its exit."]
    cpu_s: Annotated[float | Missing, "CPU seconds that it used."]
    max_rss_bytes: Annotated[int | Missing, "Its peak resident memory."]
    pid: Annotated[int, "Its process id."]
    log: Annotated[str, "The file that has its standard output."]


class RunCommand(Verb[CommandResult]):
    schema = """
        doc: Run a command without a shell.
        forms: {string boolean array: {is: command}, object: {is: execution}}
    """
    early_keys = ("pid", "log")
    takes_at = True
    key = "command"

    @classmethod
    def contents(cls, arguments: object) -> Contents:
        return Contents(writes_files=True)

    @property
    def keys(self) -> dict[str, Any]:
        written = self.arguments if isinstance(self.arguments, Mapping) else {"command": self.arguments}
        return {self.key if key == "command" else key: value for key, value in written.items()}

    def check(self, names: Names) -> Shape:
        launch.check(self.keys, names, here=self.step.modifiers.at is None)
        return self.result_shape().plus(value=check_parse(self.keys, names))

    def describe(self) -> str:
        command = self.keys[self.key]
        return " ".join(map(to_text, command)) if isinstance(command, list) else to_text(command)

    async def run(self, ctx: Context[CommandResult]) -> None:
        keys, result = self.keys, ctx.result
        files = {"stdout": ctx.artifact(".stdout"), "stderr": ctx.artifact(".stderr")}
        instance = at.instance_of(self.step, ctx)
        process = await self._spawn(ctx, files, instance)
        result.update({"pid": process.pid, "log": str(files["stdout"])})
        ctx.proceed()
        waits = [asyncio.ensure_future(process.wait()), asyncio.ensure_future(ctx.stopping.wait())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
            if stopped := process.exit is None:
                await process.stop(grace_s=GRACE_S)
            result.update({"stdout": _output(files["stdout"]), "stderr": _output(files["stderr"])})
        exit = await process.wait()
        result.update({"exit_code": exit.code, "elapsed_s": round(exit.elapsed_s, 6)})
        if instance and instance.place.is_container:  # the figures would be those of the engine's client
            unknown = Missing("it is not measured in a container")
            result.update({"cpu_s": unknown, "max_rss_bytes": unknown})
        else:
            result.update({"cpu_s": exit.cpu_s, "max_rss_bytes": exit.max_rss_bytes})
        said = tail(files["stderr"]) or tail(files["stdout"])
        if not stopped and not launch.accepts(keys, ctx.scope, exit):
            raise Failure(f"it {exit}; if that is expected, list it under `ok`", said)
        if isinstance(result["stdout"], Missing) and "parse" not in keys:
            result["value"] = result["stdout"]
            return
        form = form_of(keys, ctx.scope)
        try:
            result["value"] = parse(without_colours(output(files["stdout"]), form).rstrip("\r\n"), form)
        except ParseError as error:
            raise error.at(keys["parse"]) from None

    def find_secrets(self, result: CommandResult, secrets: Secrets, *, secret_step: bool) -> None:
        if secret_step:
            secrets.learn(result.get("stdout"))

    async def _spawn(
        self, ctx: Context[CommandResult], files: Mapping[str, Path], instance: Instance | None
    ) -> Started:
        away = instance.work_dir if instance else None
        command = launch.command_of(self.keys, ctx.scope, ctx.env, self.folder, files["stdout"], away)
        command = replace(command, stderr=files["stderr"])
        if "stdin" not in self.keys:
            return await at.spawn(self.step, instance, command, ctx)
        text = render(self.keys["stdin"], ctx.scope)
        with tempfile.TemporaryFile() as file:  # it has no name, since it may hold a secret
            file.write(text if isinstance(text, bytes) else to_text(text).encode())
            file.seek(0)
            return await at.spawn(self.step, instance, replace(command, stdin=file), ctx)


class RunScript(RunCommand):
    schema = """
        doc: >
          Run a script with `bash -e -o pipefail`. Each value in it is literal text, unless the script hands it to
          `eval` or the like.
        forms: {string boolean: {}, object: {is: execution}}
    """
    key = "shell"


def _output(path: Path) -> str | Missing:
    try:
        return output(path)
    except TooLarge as error:
        return Missing(str(error))
