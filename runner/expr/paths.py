"""The names and keys that a parsed expression reads."""

from collections.abc import Iterator

from jinja2 import nodes

from runner.expr.item_filters import ItemFilter

Path = tuple[str | int, ...]


def path_of(node: nodes.Node) -> Path | None:
    """The keys, when `node` is one plain read such as `op.seq`."""
    if isinstance(node, nodes.Name):
        return (node.name,)
    if isinstance(node, nodes.Getattr) and (start := path_of(node.node)):
        return (*start, node.attr)
    if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const) and (start := path_of(node.node)):
        return (*start, node.arg.value)
    return None


def paths_in(node: nodes.Node) -> Iterator[Path]:
    """What it reads from the scope, which the `it` of a filter within it is not."""
    if path := path_of(node):
        yield path
    elif each := ItemFilter.of(node):
        yield from paths_in(each.subject)
        yield from (path for path in paths_in(each.argument) if path[0] != each.item_name)
    else:
        children = list(node.iter_child_nodes())
        if isinstance(node, nodes.Call):  # the function's or method's name is not a read
            children[:1] = node.node.iter_child_nodes()
        for child in children:
            yield from paths_in(child)
