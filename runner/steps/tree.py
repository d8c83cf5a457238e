"""From a scenario's YAML to its tree of steps. No other module looks for a step's verb or for the steps within it."""

from collections.abc import Collection, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from runner.spec.nodes import folder_of
from runner.spec.step import MODIFIERS, Contents, Modifiers, Step, StepTree
from runner.steps.verbs import VERBS


def parse_tree(root: Mapping[str, Any], folder: Path, faulty: Collection[int] = ()) -> StepTree:
    """`faulty` has the `id()` of each step and each routine that the schema refused."""

    def parse(nodes: object, label: str) -> list[Step]:
        return [
            parse_step(node, folder, refused=id(node) in faulty or id(nodes) in faulty, position=f"{label}.{n}")
            for n, node in enumerate(_list(nodes), 1)
        ]

    routines = root.get("routines", {})
    return StepTree(
        setup=parse(root.get("setup"), "setup"),
        steps=parse(root.get("steps"), "steps"),
        teardown=parse(root.get("teardown"), "teardown"),
        routines={name: parse(nodes, f"routines.{name}") for name, nodes in routines.items()},
        refused_routines=frozenset(name for name, nodes in routines.items() if id(nodes) in faulty),
    )


def parse_step(node: Any, folder: Path, *, refused: bool = False, position: str = "") -> Step:
    """A `refused` node may be anything at all."""
    if not isinstance(node, Mapping):
        return Step("", None, folder, refused=True)
    if refused:
        verb = next((key for key in node if key in VERBS.own and key not in MODIFIERS), "")
    else:
        verb = next((key for key in node if key not in MODIFIERS), "attach")  # the one modifier that can stand alone
    contents = VERBS[verb].contents(node[verb]) if verb else Contents()
    folder = folder_of(node, folder)

    def parse(nodes: object, label: str) -> list[Step]:
        numbered = enumerate(_list(nodes), 1)
        return [parse_step(child, folder, refused=refused, position=f"{label}.{n}") for n, child in numbered]

    blocks = {label: parse(nodes, f"{position}.{label}") for label, nodes in contents.blocks.items()}
    return Step(
        verb=str(verb),
        arguments=node.get(verb),
        folder=folder,
        id=str(node["id"]) if "id" in node else None,
        modifiers=_modifiers(node),
        contents=contents,
        children=[*parse(contents.steps, position), *chain.from_iterable(blocks.values())],
        written=node,
        refused=refused,
        position=position,
        blocks=blocks,
    )


def _modifiers(node: Mapping[str, Any]) -> Modifiers:
    given = {key: node[key] for key in MODIFIERS if key in node and key not in ("id", "if")}
    return Modifiers(condition=node.get("if"), **given)


def _list(nodes: object) -> list[object]:
    return nodes if isinstance(nodes, list) else []
