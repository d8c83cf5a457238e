"""A flame graph: a box for each function, on top of its caller and as wide as its share of the samples."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from markupsafe import escape

from runner.report.escaping import one_line
from runner.report.plots.svg import INK, MUTED, PAPER
from runner.results.stacks import Stacks

WIDTH, MARGIN, TOP, ROW = 1200, 10, 52, 17
CHARACTER = 6.7  # of the font below
NARROWEST = 0.2  # pixels


@dataclass
class _Call:
    samples: int = 0
    callees: dict[str, "_Call"] = field(default_factory=dict)


@dataclass(frozen=True)
class _Box:
    name: str
    depth: int
    start: int  # the samples to its left
    samples: int


def flame_graph(title: str, stacks: Stacks) -> str:
    """An SVG file without scripts or links. There must be a sample."""
    total = stacks.total()
    boxes = list(_boxes(_calls(stacks)))
    bottom = TOP + ROW * (1 + max(box.depth for box in boxes))
    height = bottom + MARGIN
    legend = f"Samples: {total:,}. A box is as wide as its share of them, and stands on its caller. Hover for figures."
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
            f'font-family="Menlo, Consolas, \'DejaVu Sans Mono\', monospace" font-size="11" fill="{INK}">',
            f"<title>{escape(one_line(title))}</title>",
            f'<rect width="100%" height="100%" fill="{PAPER}"/>',
            f'<text x="{MARGIN}" y="22" font-size="14" font-weight="600">{escape(one_line(title))}</text>',
            f'<text x="{MARGIN}" y="40" fill="{MUTED}">{legend}</text>',
            *(_drawn(box, total, bottom) for box in boxes),
            "</svg>\n",
        ]
    )


def _calls(stacks: Stacks) -> _Call:
    root = _Call(stacks.total())
    for stack, count in stacks.items():
        call = root
        for name in stack:
            call = call.callees.setdefault(name, _Call())
            call.samples += count
    return root


def _boxes(root: _Call) -> Iterator[_Box]:
    """In the order of their names, so that two builds' graphs line up. A stack may be deeper than Python's."""
    fewest = root.samples * NARROWEST / (WIDTH - 2 * MARGIN)
    pending = [(_Box("all", 0, 0, root.samples), root)]
    while pending:
        box, call = pending.pop()
        yield box
        start = box.start
        for name in sorted(call.callees):
            callee = call.callees[name]
            if callee.samples >= fewest:
                pending.append((_Box(name, box.depth + 1, start, callee.samples), callee))
            start += callee.samples


def _drawn(box: _Box, total: int, bottom: int) -> str:
    scale = (WIDTH - 2 * MARGIN) / total
    x, y, width = MARGIN + box.start * scale, bottom - ROW * (box.depth + 1), box.samples * scale
    name, room = one_line(box.name), int((width - 6) / CHARACTER)
    tip = f"{name}: {box.samples:,} of {total:,} ({box.samples / total:.1%})"
    shape = f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{ROW - 1}" rx="2" fill="{_colour(name)}"/>'
    label = name if len(name) <= room else f"{name[: room - 1]}…"
    text = f'<text x="{x + 3:.1f}" y="{y + 12}">{escape(label)}</text>' if room >= 3 else ""
    return f"<g><title>{escape(tip)}</title>{shape}{text}</g>"


def _colour(name: str) -> str:
    """A function has one colour in every graph."""
    drawn = zlib.crc32(name.encode())
    return f"#{235 + drawn % 21:02x}{130 + (drawn >> 8) % 95:02x}{70 + (drawn >> 16) % 40:02x}"
