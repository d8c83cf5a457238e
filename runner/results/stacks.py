"""A profile's samples, and their file: the "folded" lines that flame graph tools read."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

Stacks = Counter[tuple[str, ...]]  # how often each stack was seen, with its outermost function first


def folded(stacks: Stacks, mask: Callable[[str], str]) -> str:
    """The format has no quoting, so a semicolon in a name becomes a colon."""
    names = {name for stack in stacks for name in stack}
    written = {name: " ".join(mask(name).replace(";", ":").split()) for name in names}
    return "".join(f"{';'.join(written[name] for name in stack)} {count}\n" for stack, count in sorted(stacks.items()))


def read_folded(path: Path) -> Stacks:
    stacks = Stacks()
    for line in path.read_text(encoding="utf-8", errors="replace").splitlines():
        stack, _, count = line.rpartition(" ")
        if count.isdecimal():
            stacks[tuple(stack.split(";"))] += int(count)
    return +stacks
