"""An anomaly of a history: its few operations as bars on the cell's clock, with the faults."""

from collections.abc import Sequence

from runner.expr.values import brief
from runner.report.plots.svg import BLUE, GREY, GRID, INK, MARGIN, ORANGE, RED, WIDTH, Drawing, Plot, clipped
from runner.results.audit import ShownAnomaly, ShownOperation
from runner.results.records import Fault

_LABEL_WIDTH, _TOP, _LINE = 270, 64, 24
_LEFT, _RIGHT = MARGIN + _LABEL_WIDTH, WIDTH - 3 * MARGIN
_MAX_FAULTS = 4


def anomaly_plot(title: str, anomaly: ShownAnomaly, faults: Sequence[Fault]) -> Plot:
    """Each moment gets the same room, or an operation of a millisecond would vanish beside a fault of seconds."""
    culprit = anomaly["operations"][0]
    operations = sorted(anomaly["operations"], key=lambda each: each["start_rank"])
    has_times = all(each["start_s"] is not None for each in operations)
    spans = [_span(each, has_times=has_times) for each in operations]
    moments = {moment for span in spans for moment in span if moment is not None}
    near = [fault for fault in faults if has_times and fault.at_s <= max(moments)][-_MAX_FAULTS:]
    ordered = sorted(moments | {fault.at_s for fault in near})
    x = {moment: _LEFT + (_RIGHT - _LEFT) * place / max(len(ordered) - 1, 1) for place, moment in enumerate(ordered)}

    drawing, bottom = Drawing(), _TOP + _LINE * len(operations)
    drawing.heading(title)
    for place, moment in enumerate(ordered if has_times else ()):
        drawing.path(f"M{x[moment]:.1f} {_TOP - 8}V{bottom}", GRID)
        drawing.text(x[moment], bottom + 16 + 14 * (place % 2), f"{moment:.4f}s", anchor="middle")
    for place, fault in enumerate(near):
        words = f"{fault.kind} {fault.target}"
        drawing.path(f"M{x[fault.at_s]:.1f} {_TOP - 8}V{bottom}", ORANGE, 1.5, dashed=True, tip=words)
        drawing.text(x[fault.at_s], _TOP - 12 - 13 * (place % 2), clipped(words, 180), ORANGE, anchor="middle")
    for line, (operation, (start, end)) in enumerate(zip(operations, spans, strict=True)):
        y, label = _TOP + _LINE * line + 10, _label(operation)
        drawing.text(MARGIN, y + 4, clipped(label, _LABEL_WIDTH - MARGIN), INK, bold=operation is culprit)
        if end is None:
            drawing.path(f"M{x[start]:.1f} {y}H{WIDTH - MARGIN}", GREY, 2, dashed=True, tip=label)
        else:
            drawing.path(f"M{x[start]:.1f} {y}H{x[end] + 0.1:.1f}", RED if operation is culprit else BLUE, 9, tip=label)
    return drawing.plot(
        title, bottom + (42 if has_times else 12), f"{anomaly['why']} The moments are in order, not to scale."
    )


def _span(operation: ShownOperation, *, has_times: bool) -> tuple[float, float | None]:
    """One that may take effect at any later time has no end."""
    if not has_times:
        return operation["start_rank"], operation["end_rank"]
    return operation["start_s"] or 0.0, None if operation["end_rank"] is None else operation["end_s"]


def _label(operation: ShownOperation) -> str:
    doubt = ", perhaps" if operation["type"] == "info" else ""
    return f"process {operation['process']}: {operation['f']} {brief(operation['value'])}{doubt}"
