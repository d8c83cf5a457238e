"""SVG elements. Colours are attributes, so that a file stands alone; classes let a page restyle them."""

from dataclasses import dataclass, field

from markupsafe import Markup, escape

from runner.report.escaping import one_line

WIDTH = 880
MARGIN = 16
CHARACTER = 6.8  # a generous width, as the reader's font is not known

INK, MUTED, GRID, PAPER = "#1f2328", "#656d76", "#e3e7eb", "#ffffff"
BLUE, ORANGE, GREEN, RED, GREY = "#2a7ad2", "#e08a00", "#1f9254", "#d9363e", "#8c959f"
PURPLE = "#a463d8"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, "#17a5b8", "#d6569b", "#9a6b3f", GREY)
_CLASSES = {INK: "ink", MUTED: "muted", GRID: "grid"}
_FONT = "-apple-system, 'Segoe UI', 'Liberation Sans', Helvetica, Arial, sans-serif"


@dataclass(frozen=True)
class Plot:
    """`file` is where it goes in the run folder, and is set once all plots are known."""

    title: str
    svg: Markup
    caption: str = ""
    file: str = ""


def clipped(text: str, width: float) -> str:
    """At most `width` pixels of it. The middle goes, as labels tend to differ at their ends."""
    line, room = one_line(text), max(3, int(width / CHARACTER))
    return line if len(line) <= room else f"{line[: room // 2]}…{line[-((room - 1) // 2) :]}"


@dataclass
class Drawing:
    """A picture of fixed width, which grows downwards."""

    parts: list[str] = field(default_factory=list)

    def text(
        self, x: float, y: float, text: str, colour: str = MUTED, *, anchor: str = "start", bold: bool = False
    ) -> None:
        style = "" if anchor == "start" else f' text-anchor="{anchor}"'
        if bold:
            style += ' font-weight="600"'
        place = f'x="{x:.1f}" y="{y:.1f}"'
        self.parts.append(f"<text {place} {_paint('fill', colour)}{style}>{escape(one_line(text))}</text>")

    def path(self, data: str, colour: str, width: float = 1, *, dashed: bool = False, tip: str = "") -> None:
        style = f'fill="none" {_paint("stroke", colour)} stroke-width="{width:g}"'
        if dashed:
            style += ' stroke-dasharray="4 4"'
        self.parts.append(f'<path d="{data}" {style}>{_tip(tip)}</path>')

    def dot(self, x: float, y: float, colour: str, tip: str = "") -> None:
        self.parts.append(
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{colour}" fill-opacity=".75">{_tip(tip)}</circle>'
        )

    def shade(self, left: float, right: float, top: float, height: float, opacity: float, tip: str = "") -> None:
        place = f'x="{left:.1f}" y="{top:.1f}" width="{right - left:.1f}" height="{height:.1f}"'
        self.parts.append(f'<rect {place} fill="{GREY}" fill-opacity="{opacity:g}">{_tip(tip)}</rect>')

    def heading(self, title: str) -> None:
        self.text(MARGIN, 22, clipped(title, WIDTH - 4 * MARGIN), INK, bold=True)

    def plot(self, title: str, height: float, caption: str = "") -> Plot:
        opening = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height:.0f}" '
            f'viewBox="0 0 {WIDTH} {height:.0f}" role="img" aria-label="{escape(one_line(title))}" '
            f'font-family="{_FONT}" font-size="12" stroke-linecap="round" stroke-linejoin="round">'
        )
        paper = f'<rect class="paper" width="100%" height="100%" rx="6" fill="{PAPER}"/>'
        return Plot(title, Markup("\n".join([opening, paper, *self.parts, "</svg>\n"])), caption)


def _paint(attribute: str, colour: str) -> str:
    return f'{attribute}="{colour}"' + (f' class="{_CLASSES[colour]}"' if colour in _CLASSES else "")


def _tip(text: str) -> str:
    return f"<title>{escape(one_line(text))}</title>" if text else ""
