"""Write docs/reference.md from the scenario schema and the commands' own help (`make schema`)."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from runner.cli.commands import runner
from runner.spec.schema.definitions import scenario_schema

TARGET = Path(__file__).resolve().parent.parent / "docs/reference.md"
HEAD = """# Reference

Every key and command. [language.md](language.md) explains how they fit together.
`make schema` writes this page from the schema and the commands' help.
"""
WORDS = {
    "string": "text",
    "integer": "whole number",
    "boolean": "true or false",
    "array": "list",
    "object": "mapping",
    "null": "empty",
    "runner-duration": "duration",
    "runner-positive-duration": "duration",
    "runner-size": "size",
}
Schema = Mapping[str, Any]


class Page:
    """A section for each mapping with fixed keys, in the order in which they are first named."""

    def __init__(self, root: Schema) -> None:
        self.definitions = root["$defs"]
        self.sections: dict[str, Schema] = {"scenario": root}

    def lines(self) -> Iterator[str]:
        for title in self._titles():
            schema = self.sections[title]
            shared = self.definitions["probe"]["properties"] if title in ("ready", "scrape", "wait") else {}
            intro = schema.get("description", "") + " It also takes the keys of a [probe](#probe)." * bool(shared)
            yield from ["", f"## {title}", "", *[intro, ""] * bool(intro), "| Key | Takes | |", "|---|---|---|"]
            for key, part in schema["properties"].items():
                if key not in shared:
                    takes = ", ".join(dict.fromkeys(self._takes(part, f"{title} {key}"))) or "anything"
                    note = " Required." * (key in schema.get("required", ()))
                    if "default" in part:
                        note += f" Default: `{json.dumps(part['default']).strip(chr(34))}`."
                    yield f"| `{key}` | {takes} | " + f"{part['description']}{note}".replace("|", "\\|") + " |"

    def _titles(self) -> Iterator[str]:
        done = 0
        while done < len(self.sections):
            yield list(self.sections)[done]
            done += 1

    def _takes(self, schema: Schema, title: str) -> Iterator[str]:
        schema = schema.get("else", schema)
        if name := schema.get("$ref", "").rpartition("/")[2]:
            plain = {"bare": "expression", "text": "text", "steps": "list of [step](#step)"}
            self.sections.setdefault("step", self.definitions["step"])
            yield from [plain[name]] if name in plain else self._takes(self.definitions[name], name.replace("_", " "))
        elif "properties" in schema:
            self.sections.setdefault(title, schema)
            yield f"[{title}](#{title.replace(' ', '-')})"
        elif "enum" in schema:
            yield from (f"`{value}`" for value in schema["enum"])
        elif inner := schema.get("items") or schema.get("additionalProperties"):
            linked = [each for each in self._takes(inner, title) if "[" in each]
            yield WORDS[schema["type"]] + (f" of {linked[0]}" if linked else "")
        else:
            forms = {kind: form["then"] for form in schema.get("allOf", ()) for kind in form["if"]["type"]}
            kinds = schema.get("type", schema.get("format", []))
            for kind in [kinds] if isinstance(kinds, str) else kinds:
                form = forms.get(kind, {})
                detailed = form.keys() & {"properties", "enum", "items"} or (form and kind == "object")
                yield from list(self._takes(form, title) if detailed else ()) or [WORDS.get(kind, kind)]


def commands(group: click.Group, parent: click.Context) -> Iterator[str]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        assert command
        context = click.Context(command, parent, info_name=name, terminal_width=110, max_content_width=110)
        if isinstance(command, click.Group):
            yield from commands(command, context)
        else:
            yield from ["", f"## {context.command_path}", "", "```text", command.get_help(context), "```"]


def build() -> str:
    lines = [*Page(scenario_schema()).lines(), *commands(runner, click.Context(runner, info_name="runner"))]
    return HEAD + "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(build(), encoding="utf-8")
