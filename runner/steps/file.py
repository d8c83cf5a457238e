"""`file`."""

import tempfile
from pathlib import Path
from typing import Annotated, Any, TypedDict

from runner.expr import ExprError, render, to_text
from runner.expr.shapes import Shape
from runner.process.command import Command
from runner.results.failures import Failure, tail
from runner.services.instance import Instance
from runner.spec.names import Names
from runner.spec.nodes import Text, folder_of, texts_under
from runner.spec.problems import Position
from runner.spec.step import Contents
from runner.steps import at
from runner.steps.base import Context, Verb


class WrittenFile(TypedDict):
    path: Annotated[str, "The file that was written."]


class WriteFile(Verb[WrittenFile]):
    schema = """
        doc: Write a file, and any folders that it needs.
        literal: true
        required: [path]
        one_of: [text, from]
        properties:
          path: {doc: Where., type: string}
          text: {doc: What. A list or mapping is written as JSON., type: [string, number, boolean, array, object]}
          from: {doc: "In place of `text`: a file whose `${{ }}` are substituted.", type: string}
          append: {doc: Add to the file's end., type: boolean}
    """
    takes_at = True

    @classmethod
    def contents(cls, arguments: object) -> Contents:
        return Contents(writes_files=True)

    def input_files(self) -> list[str]:
        return texts_under(self.arguments, "from")

    def check(self, names: Names) -> Shape:
        names.text(self.arguments)
        name = names.known(self.arguments.get("from"))
        if isinstance(name, str) and self._source(name).exists():  # else an earlier step may write it
            with names.reporting(self.arguments["from"]):
                for line in self._lines(name):
                    names.text(line)
        elif "from" in self.arguments:  # nothing says which thresholds that template will read
            names.threshold_uses.append((None, names.where))
        return self.result_shape()

    def describe(self) -> str:
        return to_text(self.arguments["path"])

    async def run(self, ctx: Context[WrittenFile]) -> None:
        keys = self.evaluated(ctx)
        parts: list[Any] = [keys.get("text")]
        if "from" in keys:
            parts = [render(line, ctx.scope) for line in self._lines(keys["from"])]
        data = b"".join(part if isinstance(part, bytes) else to_text(part).encode() for part in parts)
        instance = at.instance_of(self.step, ctx)
        path = ((instance and instance.work_dir) or self.folder) / keys["path"]
        instance = instance or ctx.services.holding(path)
        if not instance:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab" if keys.get("append") else "wb") as file:
                file.write(data)
        else:
            await self._write_at(instance, path.absolute(), data, ctx, append=keys.get("append", False))
        ctx.result["path"] = str(path)

    async def _write_at(
        self, instance: Instance, path: Path, data: bytes, ctx: Context[WrittenFile], *, append: bool
    ) -> None:
        script = f'mkdir -p "$1" && cat {">>" if append else ">"} "$2"'
        argv = ["sh", "-c", script, "sh", str(path.parent), str(path)]
        with tempfile.TemporaryFile() as given, tempfile.NamedTemporaryFile(dir=instance.log.parent) as output:
            said = Path(output.name)
            given.write(data)
            given.seek(0)
            # An image may have no shell, and its `dir` can be written from outside.
            command = Command(argv, Path("/"), ctx.env, said, stdin=given, on_host=path.is_relative_to(instance.dir))
            process = await at.spawn(self.step, instance, command, ctx)
            try:
                exit = await process.wait()
            finally:
                await process.stop()
            if exit.code != 0:
                raise Failure(f"cannot write {path}: {tail(said) or exit}")

    def _source(self, name: str) -> Path:
        return folder_of(self.arguments["from"], self.folder) / name

    def _lines(self, name: str) -> list[Text]:
        """The template in pieces that know their place. A piece ends at the first line end outside an expression."""
        path = self._source(name)
        try:
            text = path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise ExprError(f"cannot read {path}: {error.strerror}").at(self.arguments["from"]) from None
        except UnicodeError:
            raise ExprError(f"{path} is not UTF-8 text: save it as UTF-8").at(self.arguments["from"]) from None
        pieces: list[Text] = []
        for number, line in enumerate(text.splitlines(keepends=True), 1):
            unclosed = pieces and pieces[-1].rfind("${{") > pieces[-1].rfind("}}")
            earlier = pieces.pop() if unclosed else None
            pieces.append(Text((earlier or "") + line))
            pieces[-1].position = earlier.position if earlier else Position(path, number, 1)
        return pieces
