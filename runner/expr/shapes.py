"""What is known of a value before the run, so that `validate` finds a wrong name or comparison."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from jinja2 import nodes

from runner.expr.errors import ExprError, suggest
from runner.expr.item_filters import ItemFilter
from runner.expr.library import stretches
from runner.expr.limits import size_of
from runner.expr.summaries import percent_of
from runner.expr.syntax import unparse
from runner.expr.values import is_list, kind


@dataclass(frozen=True)
class Shape:
    """`kind` is None when unknown. A mapping with `keys` has no others; `item` is the shape of each member."""

    kind: str | None = None
    keys: Mapping[str, "Shape"] | None = field(default=None, hash=False)
    item: "Shape | None" = None
    hint: str = ""  # said in place of a suggestion when a key is unknown
    is_summary: bool = False  # it has any percentile, beside its `keys`
    stretch: "Shape | None" = None  # of a load: what `between` gives

    def plus(self, /, **keys: "Shape") -> "Shape":
        return replace(record(**{**(self.keys or {}), **keys}), is_summary=self.is_summary, stretch=self.stretch)


ANY = Shape()
NUMBER = Shape("a number")
TEXT = Shape("text")
BOOLEAN = Shape("true or false")

_GIVES = (
    dict.fromkeys(("length", "count", "int", "float", "round", "abs", "seconds", "bytes"), NUMBER)
    | dict.fromkeys(("percentile", "mean", "median"), NUMBER)
    | {"metric_by": Shape("a mapping")}
    | dict.fromkeys(("string", "join", "trim", "lower", "upper", "replace", "tojson"), TEXT)
)
_LARGEST_LOOKED_INTO = 10_000
_KEEP_ITEMS = ("list", "select", "reject", "selectattr", "rejectattr", "sort")


def record(**keys: Shape) -> Shape:
    return Shape("a mapping", keys)


def list_of(item: Shape) -> Shape:
    return Shape("a list", item=item)


def mapping_of(item: Shape) -> Shape:
    return Shape("a mapping", item=item)


def item_of(shape: Shape, complain: Callable[[str], None]) -> Shape:
    """Of what stands under an `in`. A mapping's items have `key` and `value`."""
    if shape.kind == "a mapping":
        return record(key=ANY, value=shape.item or ANY)
    if shape.kind not in (None, "a list"):
        complain(f"`in` needs a list, not {shape.kind}")
    return shape.item or ANY


def shape_of(value: object) -> Shape:
    if isinstance(value, Mapping):
        return Shape("a mapping", {str(key): shape_of(item) for key, item in value.items()})
    if is_list(value):
        is_small = len(value) <= _LARGEST_LOOKED_INTO and size_of(value) <= 100 * _LARGEST_LOOKED_INTO
        return list_of(either([shape_of(item) for item in value]) if is_small else ANY)
    return ANY if value is None or (isinstance(value, str) and "${{" in value) else Shape(kind(value))


def either(shapes: list[Shape]) -> Shape:
    """The shape of a value that has one of `shapes`."""
    if len({shape.kind for shape in shapes}) != 1:
        return ANY
    if any(shape.keys is None for shape in shapes):
        return shapes[0] if all(shape == shapes[0] for shape in shapes) else Shape(shapes[0].kind)
    keyed = [shape.keys or {} for shape in shapes]
    names = dict.fromkeys(name for keys in keyed for name in keys)
    return replace(
        record(**{name: either([keys[name] for keys in keyed if name in keys]) for name in names}),
        is_summary=any(shape.is_summary for shape in shapes),
        stretch=next((shape.stretch for shape in shapes if shape.stretch), None),
    )


def infer(node: nodes.Node, names: Mapping[str, Shape], complain: Callable[[str], None]) -> Shape:
    """The shape of `node`'s value. Each mistake that is certain goes to `complain`."""

    def of(child: nodes.Node) -> Shape:
        return infer(child, names, complain)

    match node:
        case nodes.Const():
            return ANY if node.value is None else Shape(kind(node.value))
        case nodes.Name():
            if node.name not in names:
                complain(f"unknown name '{node.name}'{suggest(node.name, names)}")
            return names.get(node.name, ANY)
        case nodes.Getattr():
            return _read(of(node.node), node.attr, node.node, complain)
        case nodes.Getitem() if isinstance(node.arg, nodes.Const):
            return _read(of(node.node), node.arg.value, node.node, complain)
        case nodes.Compare():
            sides = [of(node.expr), *(of(operand.expr) for operand in node.ops)]
            for operand, left, right in zip(node.ops, sides, sides[1:], strict=False):
                if operand.op not in ("in", "notin") and left.kind and right.kind and left.kind != right.kind:
                    hint = ": convert the text with `| float`" if {left, right} == {TEXT, NUMBER} else ""
                    complain(f"`{unparse(node)}` compares {left.kind} with {right.kind}{hint}")
            return BOOLEAN
        case nodes.Filter() if each := ItemFilter.of(node):
            return _of_item_filter(each, names, complain)
        case nodes.Call():
            for child in [*node.node.iter_child_nodes(), *node.args, *node.kwargs]:
                of(child)
            return ANY
    children = [of(child) for child in node.iter_child_nodes()]
    match node:
        case nodes.Not() | nodes.Test():
            return BOOLEAN
        case nodes.Concat():
            return TEXT
        case nodes.BinExpr() | nodes.UnaryExpr():
            return either(children)
        case nodes.Filter() if node.name in stretches.NAMES:
            return _of_stretches(node, children[0], complain)
        case nodes.Filter() if node.name in _KEEP_ITEMS and children[0].kind == "a list":
            return children[0]
        case nodes.Filter() if not (node.name in ("int", "float") and len(children) > 1):
            return _GIVES.get(node.name, ANY)
    return ANY


def _of_item_filter(each: ItemFilter, names: Mapping[str, Shape], complain: Callable[[str], None]) -> Shape:
    subject = infer(each.subject, names, complain)
    if subject.kind not in (None, "a list"):
        hint = ": take its `| values` first" if subject.kind == "a mapping" else ""
        complain(f"`{each.name}` needs a list, and `{unparse(each.subject)}` is {subject.kind}{hint}")
        subject = ANY
    answer = infer(each.argument, {**names, each.item_name: subject.item or ANY}, complain)
    if each.takes_condition and answer.kind not in (None, BOOLEAN.kind):
        complain(f"`{each.name}` needs true or false, and `{unparse(each.argument)}` is {answer.kind}")
    return {"where": list_of(subject.item or ANY), "pluck": list_of(answer), "count": NUMBER}.get(each.name, BOOLEAN)


def _of_stretches(node: nodes.Filter, load: Shape, complain: Callable[[str], None]) -> Shape:
    if load.kind not in (None, "a mapping") or (load.keys is not None and stretches.KEY not in load.keys):
        complain(f"`{node.name}` needs the result of a load, which `{unparse(node.node)}` is not")
    is_between = node.name == "between"
    if len(node.args) + len(node.kwargs) != (2 if is_between else 1):
        complain(f"write `{node.name}` like " + ("between(10, 20), in seconds" if is_between else "windows('10s')"))
    elif not is_between and node.args and isinstance(node.args[0], nodes.Const):
        try:
            stretches.window_length(node.args[0].value)
        except ExprError as error:
            complain(str(error))
    return (load.stretch or ANY) if is_between else list_of(load.stretch or ANY)


def _read(shape: Shape, key: object, subject: nodes.Node, complain: Callable[[str], None]) -> Shape:
    if shape.is_summary:
        try:
            if percent_of(key) is not None:
                return NUMBER
        except ExprError as error:
            complain(str(error))
            return NUMBER
    if shape.keys is not None:
        if str(key) not in shape.keys:
            complain(f"`{unparse(subject)}` has no '{key}'{shape.hint or suggest(str(key), shape.keys)}")
        return shape.keys.get(str(key), ANY)
    if isinstance(key, str) and shape.kind not in (None, "a mapping"):
        hint = f": write {unparse(subject)}[0].{key}, or use `fill`" if shape.kind == "a list" else ""
        complain(f"`{unparse(subject)}` is {shape.kind}, so it has no '{key}'{hint}")
        return ANY
    return shape.item or ANY
