"""Write the history of a sound register: `history.py FILE OPERATIONS WORKERS`. Half are writes, each of a new value."""

import heapq
import json
import random
import sys
from collections.abc import Iterator


def events(operations: int, workers: int) -> Iterator[dict[str, object]]:
    """Each worker is invoked, takes effect and completes, at random intervals."""
    chance, held, issued = random.Random(0), None, 0
    due = [(chance.randrange(1000), worker, "invoke") for worker in range(workers)]
    heapq.heapify(due)
    calls: dict[int, dict[str, object]] = {}
    while due:
        time, worker, stage = heapq.heappop(due)
        if stage == "invoke":
            if issued == operations:
                continue
            issued += 1
            calls[worker] = {"f": "write", "value": issued} if issued % 2 else {"f": "read", "value": None}
        elif stage == "effect" and calls[worker]["f"] == "write":
            held = calls[worker]["value"]
        elif stage == "effect":
            calls[worker]["value"] = held
        if stage != "effect":
            yield {"process": worker, "type": stage, **calls[worker], "time": time}
        following = {"invoke": "effect", "effect": "ok", "ok": "invoke"}[stage]
        heapq.heappush(due, (time + chance.randrange(1, 1_000_000), worker, following))


if __name__ == "__main__":
    with open(sys.argv[1], "w", encoding="utf-8") as file:
        file.writelines(json.dumps(event) + "\n" for event in events(int(sys.argv[2]), int(sys.argv[3])))
