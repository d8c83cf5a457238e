"""Requests that differ from one operation to the next.

In the runner, `bind` evaluates, once, all that reads neither `op` nor a name that is LATE in the scope, such as a
flow's step. In a generator, `value_maker`, `bytes_maker` and `json_maker` turn what is left into functions of the
operation. A plain read such as `op.seq` or `login.value.token` does not go through the expression evaluator.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from json.encoder import encode_basestring
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

from runner.expr import ExprError, Expression, Missing, Scope, expressions_in, render, split, to_text
from runner.expr.chance import Chance, current_chance
from runner.expr.marks import unmarked
from runner.expr.shapes import NUMBER, TEXT, record
from runner.expr.values import brief, is_list, present
from runner.load.data import json_as_typed
from runner.results.failures import Failure

if TYPE_CHECKING:
    from runner.load.op import Op

T = TypeVar("T")
Maker = Callable[["Op"], Any]
OP_KEYS = ("seq", "worker", "random", "row", "uuid", "time")
LATE = object()  # in a scope, for a name that gets its value in `Op.values`
OP_SHAPE = record(seq=NUMBER, worker=NUMBER, random=NUMBER, uuid=TEXT, time=NUMBER)  # a load with `data` adds `row`


@dataclass(frozen=True)
class Hole:
    """An expression that reads `op` or the `late` names, with the values of the other names that it reads."""

    expression: Expression
    bound: Mapping[str, object]
    late: tuple[str, ...] = ()
    seed: float | None = None  # drawn from the run's, if the expression has `| random`

    @property
    def whole_number(self) -> str:
        """The attribute of Op that it is, if that is a whole number, which needs no escaping anywhere. Else empty."""
        path = self.expression.path
        return str(path[1]) if path in (("op", "seq"), ("op", "worker")) else ""


@dataclass(frozen=True)
class Varying:
    """A text that reads `op`. One that is a single Hole keeps its value's type. `source` is as it was written.

    It may be the key of a mapping.
    """

    parts: tuple[str | bytes | Hole, ...] = field(hash=False)
    source: str

    def __str__(self) -> str:
        """Else a driver that forgot to evaluate it would send this object's repr, and its load might pass."""
        raise Failure(f"the driver used `{self.source}` as text: it reads `op`, so it needs `text_maker`")


@dataclass(frozen=True)
class Placeholder:
    """A place in a run of bytes, filled for each operation with `encode` of a Hole's or a bound document's value."""

    content: object
    encode: Callable[[object], bytes]


def reads_any(value: object, names: Collection[str]) -> str | None:
    """The first of `names` that a document reads."""
    return next((name for each in expressions_in(value) for name in sorted(each.names) if name in names), None)


def is_varying(expression: Expression, scope: Scope) -> bool:
    return any(name == "op" or scope.get(name) is LATE for name in expression.names)


def drawn_once(value: object, varying_names: Collection[str]) -> Iterator[str]:
    """A warning for each expression in a request, as written, that draws at random and reads nothing that varies."""
    for expression in expressions_in(value):
        if expression.names.isdisjoint(varying_names) and expression.draws:
            yield (
                f"`{expression.source}` is evaluated once, so every operation sends the same value. For one that "
                "varies, use `op.random`, as in `(op.random * 1000) | int`"
            )


def bind(value: Any, scope: Scope) -> Any:
    """A document as plain, picklable data, with a Varying for each text that reads `op`."""
    if isinstance(value, Mapping):
        return _mapping([(_bind_key(key, scope), bind(item, scope)) for key, item in value.items()])
    if isinstance(value, list):
        return [bind(item, scope) for item in value]
    if not any(is_varying(expression, scope) for expression in expressions_in(value)):
        return plain(render(value, scope))
    try:
        return Varying(tuple(_bind_part(part, scope) for part in split(value)), str(value))
    except ExprError as error:
        raise error.at(value) from None


def varies(value: object) -> bool:
    """Whether there is a Varying anywhere in a bound document."""
    if isinstance(value, Mapping):
        return any(varies(key) or varies(item) for key, item in value.items())
    if isinstance(value, list):
        return any(map(varies, value))
    return isinstance(value, Varying)


def unbound(value: object) -> Any:
    """A bound document with each Varying as the text that it was, for the schema and for messages."""
    if isinstance(value, Mapping):
        return {unbound(key): unbound(item) for key, item in value.items()}
    if isinstance(value, list):
        return [unbound(item) for item in value]
    return value.source if isinstance(value, Varying) else value


def value_maker(value: object) -> Maker:
    """A function that gives a bound document for one operation. Constant parts are shared: do not change them."""
    if isinstance(value, Hole):
        return _hole_maker(value)
    if not varies(value):
        return lambda op: value
    if isinstance(value, Mapping) and any(map(varies, value)):
        pairs = [(text_maker(key), value_maker(item)) for key, item in value.items()]
        return lambda op: _mapping([(key(op), item(op)) for key, item in pairs])
    if isinstance(value, Mapping):
        changing = [(key, value_maker(item)) for key, item in value.items() if varies(item)]
        return lambda op: {**value, **{key: make(op) for key, make in changing}}
    if isinstance(value, list):
        items = [value_maker(item) for item in value]
        return lambda op: [make(op) for make in items]
    assert isinstance(value, Varying)
    parts = [value_maker(part) for part in value.parts]
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, str) or (isinstance(part, Hole) and part.whole_number) for part in value.parts):
        make = bytes_maker(value)
        return lambda op: make(op).decode()
    return lambda op: _joined([make(op) for make in parts])


def text_maker(value: object) -> Callable[["Op"], str]:
    """A function that gives a bound value as text, as a key must be."""
    make = value_maker(value)
    return lambda op: to_text(make(op))


def bytes_maker(value: object) -> Callable[["Op"], bytes]:
    """A function that gives a bound value as bytes: bytes as they are, and anything else as its text in UTF-8."""
    return joiner(list(pieces(value, to_bytes)))


def json_maker(value: object) -> Callable[["Op"], bytes]:
    """A function that gives a bound document as JSON."""
    return joiner(list(json_pieces(value)))


def pieces(value: object, encode: Callable[[object], bytes]) -> Iterator[bytes | Placeholder]:
    """A bound text as constant bytes and Placeholders, each part through `encode`."""
    for part in value.parts if isinstance(value, Varying) else [value]:
        yield Placeholder(part, encode) if isinstance(part, Hole) else encode(part)


def json_pieces(value: object) -> Iterator[bytes | Placeholder]:
    if isinstance(value, Varying) and len(value.parts) == 1:
        yield from pieces(value, _json)
    elif isinstance(value, Varying):
        yield from _json_text(value)
    elif isinstance(value, Mapping):
        yield b"{"
        for n, (key, item) in enumerate(value.items()):
            if n > 0:
                yield b","
            yield from _json_text(key if isinstance(key, Varying) else str(key))
            yield b":"
            yield from json_pieces(item)
        yield b"}"
    elif isinstance(value, list):
        yield b"["
        for n, item in enumerate(value):
            if n > 0:
                yield b","
            yield from json_pieces(item)
        yield b"]"
    else:
        yield _json(value)


def joiner(parts: Sequence[bytes | Placeholder]) -> Callable[["Op"], bytes]:
    """A function that fills the Placeholders. With only whole numbers to fill in, it is a single `%`."""
    placeholders = [part for part in parts if isinstance(part, Placeholder)]
    if not placeholders:
        constant = b"".join(part for part in parts if isinstance(part, bytes))
        return lambda op: constant
    numbers = [_whole_number(placeholder) for placeholder in placeholders]
    pattern = b"".join(map(_format_of, parts))
    if all(numbers):
        read = attrgetter(*numbers)
        return lambda op: pattern % read(op)
    fillers = [_filler(placeholder) for placeholder in placeholders]
    if len(fillers) == 1:
        (fill,) = fillers
        return lambda op: pattern % fill(op)
    return lambda op: pattern % tuple([fill(op) for fill in fillers])


def to_bytes(value: object) -> bytes:
    if type(value) is str:
        return value.encode()
    return value if isinstance(value, bytes) else to_text(value).encode()


def _json(value: object) -> bytes:
    if type(value) is str:
        return encode_basestring(value).encode()
    return json_as_typed(value).encode()


def _json_text(value: str | Varying) -> tuple[bytes | Placeholder, ...]:
    return (b'"', *pieces(value, _in_json_text), b'"')


def _in_json_text(value: object) -> bytes:
    return encode_basestring(to_text(value))[1:-1].encode()


def _whole_number(placeholder: Placeholder) -> str:
    """The attribute of Op that fills it, if that is a whole number, or else empty."""
    return placeholder.content.whole_number if isinstance(placeholder.content, Hole) else ""


def _format_of(part: bytes | Placeholder) -> bytes:
    """What stands for it on the left of `%`."""
    if isinstance(part, bytes):
        return part.replace(b"%", b"%%")
    return b"%d" if _whole_number(part) else b"%b"


def _filler(placeholder: Placeholder) -> Maker:
    if attribute := _whole_number(placeholder):
        return attrgetter(attribute)
    make, encode = value_maker(placeholder.content), placeholder.encode
    return lambda op: encode(make(op))


def _joined(parts: list[object]) -> str | bytes:
    if any(isinstance(part, bytes) for part in parts):
        return b"".join(map(to_bytes, parts))
    return "".join(map(to_text, parts))


def scope_maker(hole: Hole) -> Callable[["Op"], dict[str, Any]]:
    """A function that gives the names that a Hole reads, for one operation."""
    paths, bound = hole.expression.paths, dict(hole.bound)
    op_keys = [key for key in OP_KEYS if any(path[:2] in (("op",), ("op", key)) for path in paths)]
    late = [(name, Missing(f"'{name}' has no value, since its step was skipped")) for name in hole.late]

    def scope_of(op: "Op") -> dict[str, Any]:
        scope = bound.copy()
        scope["op"] = of_op = {}
        for key in op_keys:
            of_op[key] = getattr(op, key)
        for name, missing in late:
            scope[name] = op.values.get(name, missing)
        return scope

    return scope_of


def condition_maker(hole: Hole) -> Callable[["Op"], bool]:
    expression, scope_of = hole.expression, scope_maker(hole)
    return _seeded(hole, lambda op: expression.holds(scope_of(op)))


def _seeded(hole: Hole, evaluate: Callable[["Op"], T]) -> Callable[["Op"], T]:
    """Have `| random` depend on `op.seq`, and not on which worker comes first. A flow's loop draws several times."""
    if hole.seed is None:
        return evaluate
    latest: dict[int, tuple[int, Chance]] = {}  # by worker

    def seeded(op: "Op") -> T:
        if op.worker not in latest or latest[op.worker][0] != op.seq:
            latest[op.worker] = op.seq, Chance(repr(hole.seed), op.seq)
        with latest[op.worker][1].in_use():
            return evaluate(op)

    return seeded


def _hole_maker(hole: Hole) -> Maker:
    expression, path, scope_of = hole.expression, hole.expression.path or (), scope_maker(hole)

    def evaluate(op: "Op") -> object:
        return expression.evaluate(scope_of(op))

    def column(op: "Op") -> object:
        row = op.row
        return row[path[2]] if type(row) is dict and path[2] in row else evaluate(op)

    def late_value(op: "Op") -> object:
        value: Any = op.values
        for key in path:
            if type(value) is not dict or key not in value:
                return evaluate(op)
            value = value[key]
        return value

    if path and hole.late:
        return late_value
    if len(path) == 2 and path[0] == "op" and path[1] in OP_KEYS:
        return attrgetter(str(path[1]))
    return column if len(path) == 3 and path[:2] == ("op", "row") else _seeded(hole, evaluate)


def _bind_key(key: object, scope: Scope) -> str | Varying:
    if not isinstance(key, str):
        return str(key)
    try:
        bound = bind(key, scope)
        return bound if isinstance(bound, Varying) else to_text(bound)
    except ExprError as error:
        raise error.at(key) from None


def _mapping(pairs: Sequence[tuple[str | Varying, object]]) -> dict[str | Varying, object]:
    """Two keys that come out the same would lose a value unnoticed."""
    mapping = {}
    for key, item in pairs:
        if key in mapping:
            raise ExprError(f"two keys of one mapping are both {brief(unbound(key))}: make them differ")
        mapping[key] = item
    return mapping


def _bind_part(part: str | Expression, scope: Scope) -> str | bytes | Hole:
    if isinstance(part, str):
        return part
    if not is_varying(part, scope):
        value = present(part.evaluate(scope), part.source)
        return value if isinstance(value, bytes) else to_text(value)
    return hole_of(part, scope)


def hole_of(part: Expression, scope: Scope) -> Hole:
    bound: dict[str, object] = {}
    late = tuple(sorted(name for name in part.names if scope.get(name) is LATE))
    for path in sorted(part.paths, key=len, reverse=True):  # a whole value replaces its parts, not the reverse
        if path[0] != "op" and path[0] not in late:
            _copy_path(path, scope, bound)
    return Hole(part, bound, late, current_chance().share() if part.draws else None)


def _copy_path(path: Sequence[Any], source: Mapping[Any, Any], into: dict[Any, Any]) -> None:
    """Only what an expression reads travels: not the whole environment for the sake of `env.TOKEN`."""
    if path[0] in source:
        value = unmarked(source[path[0]])
        if len(path) > 1 and isinstance(value, Mapping):
            _copy_path(path[1:], value, into.setdefault(path[0], {}))
        elif not isinstance(value, Missing):
            into[path[0]] = plain(value)


def plain(value: Any) -> Any:
    """Without marks and positions, so that it can travel."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items() if not isinstance(item, Missing)}
    if is_list(value):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, str) else value
