"""Write docs/reference.md from the scenario schema, the results' types and the commands' own help (`make schema`)."""

import json
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from runner.cli.commands import runner
from runner.load.drivers.table import DRIVERS
from runner.probes.sources import SOURCES
from runner.results.keys import DescribedKey, described_keys
from runner.spec.registry import Registry
from runner.spec.schema.definitions import scenario_schema
from runner.steps.verbs import VERBS

TARGET = Path(__file__).resolve().parent.parent / "docs/reference.md"
HEAD = """# Reference

Every key and command. [language.md](language.md) explains how they fit together.
`make schema` writes this page from the schema, the results' types and the commands' help.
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
TYPE_WORDS: dict[object, str] = {int: "whole number", float: "number", str: "text", bool: "true or false"}
TAKE_A_PROBE = ("ready", "scrape", "wait")
# By the section that has their keys: the extensions, and the title and first sentence of their results' section.
RESULTS: dict[str, tuple[Registry[Any], str, str]] = {
    "step": (VERBS, "step results", "What a step's `id` names, beside its status and times."),
    "load": (DRIVERS, "driver results", "What a driver adds to the [result](#step-results) of a load."),
    "probe": (SOURCES, "probe results", "The keys of the `value` that a probe reads."),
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
            intro, shared = schema.get("description", ""), {}
            if title in TAKE_A_PROBE:
                intro += " It also takes the keys of a [probe](#probe)."
                shared = self.definitions["probe"]["properties"]
            yield from heading(title, intro)
            yield from ["| Key | Takes | |", "|---|---|---|"]
            yield from (self._row(title, key) for key in schema["properties"] if key not in shared)

    def _row(self, title: str, key: str) -> str:
        schema = self.sections[title]
        part = schema["properties"][key]
        takes = ", ".join(dict.fromkeys(self._takes(part, f"{title} {key}"))) or "anything"
        text = part["description"]
        if key in schema.get("required", ()):
            text += " Required."
        if "default" in part:
            default = json.dumps(part["default"]).strip('"')
            text += f" Default: `{default}`."
        if title in RESULTS:
            registry, section, _ = RESULTS[title]
            if key in registry.own and described_keys(registry[key].result_type()):
                text += f" It has a {link('result', section)}."
        return row(f"`{key}`", takes, text)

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
            yield link(title, title)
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


def heading(title: str, intro: str) -> list[str]:
    return ["", f"## {title}", "", intro, ""] if intro else ["", f"## {title}", ""]


def link(text: str, title: str) -> str:
    return f"[{text}](#{title.replace(' ', '-')})"


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def quoted(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def results(registry: Registry[Any], title: str, intro: str, explained: list[DescribedKey]) -> Iterator[str]:
    """One table. Extensions with the same type share their rows. `explained` gathers the keys that have a row."""
    owners: dict[object, list[str]] = {}
    for name in registry.own:
        owners.setdefault(registry[name].result_type(), []).append(name)
    rows = [line for record, names in owners.items() for line in result_rows(record, quoted(names), explained)]
    if rows:
        yield from [*heading(title, intro), "| Of | Key | Is | |", "|---|---|---|---|", *rows]


def result_rows(record: object, owner: str, explained: list[DescribedKey]) -> Iterator[str]:
    """The keys of `record`, and then those of each record within it, under the keys that hold that one."""
    records = [record]
    holders: dict[object, list[str]] = {}
    for each in records:  # the list grows as records are found
        keys = described_keys(each)
        of = quoted(holders[each]) if each in holders else owner
        if repeated := [key.name for key in keys if key in explained]:
            yield row(of, quoted(repeated), "", "As above.")
            of = ""
        for key in keys:
            if key in explained:
                continue
            yield row(of, f"`{key.name}`", type_words(key.type), key.sentence)
            of = ""
            explained.append(key)
            for inner in records_within(key.type):
                if inner not in records:
                    records.append(inner)
                holders[inner] = list(dict.fromkeys([*holders.get(inner, ()), key.name]))


def records_within(annotation: object) -> Iterator[object]:
    if described_keys(annotation):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from records_within(argument)


def type_words(annotation: object) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return quoted(arguments)
    if origin in (typing.Union, types.UnionType):
        return ", ".join(type_words(each) for each in arguments if each is not types.NoneType)
    if origin in (list, Sequence):
        return "list"
    if origin in (dict, Mapping) or described_keys(annotation):
        return "mapping"
    return TYPE_WORDS.get(annotation, "anything")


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
    lines = list(Page(scenario_schema()).lines())
    explained: list[DescribedKey] = []
    for section in RESULTS.values():
        lines += results(*section, explained)
    lines += commands(runner, click.Context(runner, info_name="runner"))
    return HEAD + "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(build(), encoding="utf-8")
