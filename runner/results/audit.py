"""What an `audit` gives. Which keys it has depends on what it audits."""

from typing import Annotated, TypedDict


class ShownOperation(TypedDict):
    """One operation of a history."""

    process: Annotated[float, "Who invoked it."]
    f: Annotated[str, "`read`, `write`, `cas` or `add`."]
    value: Annotated[object, "What it wrote or read."]
    type: Annotated[str, "`ok`, `fail` or `info`."]
    start_s: Annotated[float | None, "When it was invoked, on the cell's clock. Null if the history has no times."]
    end_s: Annotated[float | None, "When it was completed. Null also if it never was."]
    start_rank: Annotated[int, "The place of its invocation among the history's events."]
    end_rank: Annotated[int | None, "That of its completion. Null if it may take effect at any later time."]


class ShownAnomaly(TypedDict):
    """Operations that no order fits."""

    key: Annotated[object, "Their key."]
    why: Annotated[str, "Why none fits, in a sentence or two."]
    operations: Annotated[list[ShownOperation], "The few that show it. The first cannot be explained."]


class HistoryAudit(TypedDict):
    model: Annotated[str, "`register` or `set`."]
    valid: Annotated[bool | None, "Whether the history fits the model. Null is no data."]
    reason: Annotated[str | None, "Why `valid` is null."]
    anomalies: Annotated[list[ShownAnomaly], "The first 10: one for each key, or for each add that was lost."]


class RegisterAudit(HistoryAudit):
    ops: Annotated[int, "The operations in the history."]
    unknown: Annotated[int, "Those that may or may not have taken effect."]
    ok_by_f: Annotated[dict[str, int], "Those that succeeded: `read`, `write` and `cas`."]
    invalid_keys: Annotated[int, "How many keys have an anomaly."]


class SetAudit(HistoryAudit):
    acked: Annotated[int, "The adds that were acknowledged."]
    lost: Annotated[int, "Acknowledged, and absent."]
    duplicated: Annotated[int, "Values that are present more than once."]
    unacked_present: Annotated[int, "Not acknowledged, and present. That is no fault."]
    unexpected: Annotated[int, "Present, though never added, or by an add that certainly had no effect."]
