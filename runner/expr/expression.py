"""One expression, ready to evaluate."""

import functools
import re
from contextlib import suppress
from typing import Any

from jinja2 import nodes

from runner.expr import proofs, syntax
from runner.expr.compiler import Code, Compiler, defined
from runner.expr.compiler import Scope as Scope
from runner.expr.deadline import OutOfTime, check_time
from runner.expr.errors import ExprError, NeverRan
from runner.expr.marks import Mark, MarkedDict, MarkedList, Watcher
from runner.expr.paths import Path, path_of, paths_in
from runner.expr.values import brief, is_list, is_number, kind, present, to_json, to_text
from runner.masking.secrets import MASK, current_secrets


class Expression:
    """`paths` are the keys that it reads as far as they are spelled out, and `names` their first parts."""

    def __init__(self, source: str) -> None:
        self.source = source.strip()
        self.tree = syntax.parse(source)
        try:
            self._code = Compiler().code(self.tree)
            self.paths = frozenset(paths_in(self.tree))
        except RecursionError:
            raise ExprError("the expression is too long: split it with `let`") from None
        self.names = frozenset(str(path[0]) for path in self.paths)

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return expression, (self.source,)

    @property
    def path(self) -> Path | None:
        """The keys, when the whole expression is one plain read such as `op.seq`."""
        return path_of(self.tree)

    @functools.cached_property
    def is_random(self) -> bool:
        """Whether it can give another value each time."""
        calls = nodes.Output([self.tree]).find_all(nodes.Call)
        return self.draws or any(each.node == nodes.Name("payload", "load") for each in calls)

    @functools.cached_property
    def draws(self) -> bool:
        """Whether it has the filter `random`."""
        return any(
            each.name == "random" or (each.name == "map" and each.args[:1] == [nodes.Const("random")])
            for each in nodes.Output([self.tree]).find_all(nodes.Filter)
        )

    def evaluate(self, scope: Scope) -> Any:
        """The value, which may be null. An absent key is NoData."""
        return self._run(self._code, scope)

    def kept(self, scope: Scope) -> object:
        """The value for a `let` or `record`. A later check may rest on a true or false, so a bound must prove it."""
        value = self.evaluate(scope)
        if isinstance(value, bool) and not self.is_random:
            with proofs.checking(" ".join(self.source.split())):
                self._run(self._proving_code, scope)
        return value

    @functools.cached_property
    def _proving_code(self) -> Code:
        return Compiler({}).code(self.tree)

    def shown(self, scope: Scope) -> object:
        """The value for a report or the terminal: masked, if it was computed from a secret."""
        with Watcher() as read:
            value = self.evaluate(scope)
        return MASK if read.secret else value

    def holds(self, scope: Scope, observed: dict[str, object] | None = None) -> bool:
        """The value of a condition. What it read is noted in `observed`, also when it then fails."""
        if observed is None:
            return self._holds(self._code, scope)
        with proofs.checking(" ".join(self.source.split())):
            return self._holds(Compiler(observed).code(self.tree, proofs.IF_TRUE), scope)

    def _holds(self, code: Code, scope: Scope) -> bool:
        return bool(self._run(lambda scope: self._boolean(defined(code(scope))), scope))

    def _boolean(self, value: object) -> bool:
        if not isinstance(present(value, self.source), bool):
            raise ExprError(
                f"`{self.source}` must give true or false, not {kind(value)} ({brief(value)}): compare it with a value"
            )
        return bool(value)

    def _run(self, code: Code, scope: Scope) -> object:
        with Watcher() as read:
            try:
                value = defined(code(scope))
            except (OutOfTime, NeverRan):
                raise
            except Exception as error:  # Jinja's filters and Python's methods raise whatever they like
                raise self._explained(error, secret=read.secret) from None
        check_time()
        return self._kept_secret(value) if read.secret else value

    def _explained(self, error: Exception, *, secret: bool) -> ExprError:
        if secret:  # the message may quote any part of the secret, in any spelling
            same = type(error) if isinstance(error, ExprError) else ExprError
            return same(f"`{self.source}` could not be computed from the secret value")
        if isinstance(error, ExprError):
            return error
        return ExprError(f"cannot evaluate `{self.source}`: {str(error) or type(error).__name__}")

    def _kept_secret(self, value: object) -> object:
        """Have `value` masked wherever it turns up, also as it stands in text. What the scenario spells is known."""
        if value in [constant.value for constant in self.tree.find_all(nodes.Const)]:
            return value
        secrets = current_secrets()
        secrets.learn(value)
        if is_number(value) or is_list(value) or isinstance(value, dict):
            with suppress(ExprError):
                secrets.learn(to_text(value))
        if type(value) is list:  # its items may be single letters, which no spelling gives away
            return MarkedList(value, Mark.SECRET)
        if type(value) is dict:
            marked = MarkedDict(value)
            marked.marks = Mark.SECRET
            return marked
        return value


@functools.lru_cache(maxsize=4096)
def expression(source: str) -> Expression:
    return Expression(source)


def bare(source: object) -> Expression:
    """The expression in a place that takes no `${{ }}`, though it is accepted around the whole."""
    if not isinstance(source, str):
        return expression("none" if source is None else to_json(source))
    text = source.strip()
    if text.startswith("${{") and text.endswith("}}") and "${{" not in re.sub(syntax.STRING, "", text[3:]):
        text = text[3:-2]
    try:
        return expression(str(text))
    except ExprError as error:
        raise error.at(source) from None
