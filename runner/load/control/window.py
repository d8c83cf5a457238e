"""The warning for a fault that a load did not measure."""


def outside_window(kind: str, target: str, at_s: float, window: dict[str, float]) -> str:
    return (
        f"The {kind} of {target} at {at_s:.2f} s is outside the load's window "
        f"({window['start_s']:.2f} to {window['end_s']:.2f} s), so its effect was not measured."
    )
