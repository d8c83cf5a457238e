"""The warning for a fault that a load did not measure."""

from runner.results.load import Window


def outside_window(kind: str, target: str, at_s: float, window: Window) -> str:
    return (
        f"The {kind} of {target} at {at_s:.2f} s is outside the load's window "
        f"({window['start_s']:.2f} to {window['end_s']:.2f} s), so its effect was not measured."
    )
