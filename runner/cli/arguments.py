"""What several commands take: scenarios, and their params as `--set` or as flags after `--`."""

import os
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from runner.cli.output import tell
from runner.expr import to_text
from runner.expr.errors import suggest
from runner.masking.secrets import Secrets
from runner.spec.finding import bundled_names, candidates, find, is_scenario, passed_over
from runner.spec.nodes import listed
from runner.spec.params import BOOLEANS, Param, flag_spelling
from runner.spec.problems import BadInput, Problem
from runner.spec.scenario import Document, load
from runner.spec.schema import plugins

_FLAGS = "runner.flags"


class WithFlags(click.Command):
    """Keeps what follows `--` from click."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta[_FLAGS] = args[end + 1 :]
        try:
            return super().parse_args(ctx, args[:end])
        except click.NoSuchOption as error:
            hint = "A scenario's param is given as `--set NAME=VALUE`, or after `--`."
            raise click.UsageError(f"{error.format_message()} {hint}", ctx) from None


def flags() -> list[str]:
    return list(click.get_current_context().meta[_FLAGS])


def complete_scenario(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    """Shells take either names or files from one reply, so the files are listed here."""
    folder, slash, _ = typed.rpartition("/")
    own = []
    for path in Path(folder or slash or ".").glob("[!.]*"):
        if path.is_dir():
            own.append(f"{folder}{slash}{path.name}/")
        elif path.suffix in (".yaml", ".yml"):
            own.append(f"{folder}{slash}{path.name}")
    return [CompletionItem(name) for name in (*sorted(own), *bundled_names()) if name.startswith(typed)]


scenarios_argument = click.argument(
    "scenarios", metavar="SCENARIO...", nargs=-1, required=True, shell_complete=complete_scenario
)
set_option = click.option("--set", "sets", multiple=True, metavar="NAME=VALUE", help="Give a param a value.")
threshold_option = click.option(
    "--threshold", "thresholds", multiple=True, metavar="NAME=VALUE", help="Give a threshold another value."
)


def documents(names: Sequence[str], *, skip_others: bool = False) -> list[Document]:
    """A file that is named twice is read once. One that cannot be read hides no mistake in the others."""
    found: dict[Path, Document] = {}
    problems: list[Problem] = []
    seen: list[Path] = []
    used: list[Path] = []
    for name in names:
        if skip_others and os.path.isfile(name) and not is_scenario(Path(name)):
            seen.append(Path(name))
            continue
        try:
            paths = find(name)
        except BadInput as error:
            paths, problems = [], problems + error.problems
        seen += candidates(name)
        used += paths
        for path in paths:
            try:
                found.setdefault(path.resolve(), load(path))
            except BadInput as error:
                problems += error.problems
    used += [file for document in found.values() for file in document.files]
    for line in passed_over(seen, used):
        tell(f"warning: {line}")
    if problems:
        raise BadScenarios(problems, list(found.values()))
    return list(found.values())


class BadScenarios(BadInput):
    def __init__(self, problems: list[Problem], readable: list[Document]) -> None:
        super().__init__([*problems, *(problem for document in readable for problem in document.problems)])
        self.readable = readable


def pairs(option: str, texts: Sequence[str]) -> list[tuple[str, str]]:
    found = []
    for text in texts:
        name, equals, value = text.partition("=")
        if not name or not equals:
            raise BadInput(f"{option} takes NAME=VALUE, not '{text}'")
        found.append((name.strip(), value))
    return found


def once_each(option: str, texts: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, value in pairs(option, texts):
        if found.setdefault(name, value) != value:
            raise BadInput(f"{option} {name} is given twice")
    return found


def declared(found: Sequence[Document]) -> dict[str, Param]:
    return {name: param for document in found for name, param in document.params.items()}


def from_flags(words: Sequence[str], params: Mapping[str, Param]) -> dict[str, str]:
    """`-name value`, `--name=value`, or a boolean's bare `-name`. An `-out` that is no param is kept for `--out`."""
    given = {}
    rest = list(words)
    while rest:
        word = rest.pop(0)
        typed, equals, value = word.lstrip("-").partition("=")
        if not word.startswith("-") or not typed:
            raise BadInput(f"after `--` come params as -name value, and '{word}' has no name before it")
        if ":" in typed and not equals:  # PowerShell's -Switch:$false
            typed, equals, value = typed.partition(":")
            value = value.removeprefix("$")
        name = _param_named(typed, params)
        if not equals and name in params and params[name].kind == "boolean":
            value = rest.pop(0) if rest and rest[0].lower() in BOOLEANS else "true"
        elif not equals:
            if not rest or _is_flag(rest[0], params):
                raise BadInput(f"the flag {word} needs a value")
            value = rest.pop(0)
        given[name] = value
    return given


def _is_flag(word: str, params: Mapping[str, Param]) -> bool:
    return word.startswith("-") and flag_spelling(word.partition("=")[0]) in map(flag_spelling, params)


def _param_named(typed: str, params: Mapping[str, Param]) -> str:
    matches = [typed] if typed in params else [name for name in params if flag_spelling(name) == flag_spelling(typed)]
    if len(matches) > 1:
        raise BadInput(f"-{typed} could be {' or '.join(matches)}: spell it as the scenario does")
    if matches:
        return matches[0]
    if typed == "out":
        return typed
    if typed == "cleanup":
        raise BadInput("there is no param 'cleanup': `runner cleanup DIR` removes what a run left behind")
    for option in (option for each in click.get_current_context().command.params for option in each.opts):
        if option.startswith("--") and flag_spelling(option) == flag_spelling(typed):
            raise BadInput(f"there is no param '{typed}': put {option} before the `--`")
    raise BadInput(f"there is no param '{typed}'{suggest(typed, params) or ': the scenario has none'}")


def params_help(document: Document) -> Iterator[str]:
    yield f"The params of {document.name}:" if document.params else f"{document.name} has no params."
    for name, param in document.params.items():
        facts = ["required" if param.required else f"default: {_default(param)}"]
        if param.choices:
            facts.append(f"one of {', '.join(map(to_text, param.choices))}")
        if param.env:
            facts.append(f"variable: {param.env}")
        usage = f"-{name}" if param.kind == "boolean" else f"-{name} {param.kind.upper()}"
        yield f"  {usage}  ({'; '.join(facts)})"
        yield from textwrap.wrap(param.about, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)


def _default(param: Param) -> str:
    if param.secret or param.is_credential:
        return "secret"
    return Secrets().mask(",".join(to_text(item) for item in listed(param.default) if item is not None)) or "empty"


def warn_of_shadowed_plugins() -> None:
    for warning in plugins.shadowed():
        tell(f"warning: {warning}")
