"""What `runner stream` prints: novabench's JSON object, or the same numbers for a person."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from runner.report.escaping import one_line
from runner.report.units import counted, plain, share, shown, size

PERCENTILES = ("p50", "p90", "p99", "p999", "max")
NOTHING_MEASURED: Mapping[str, object] = {
    **dict.fromkeys(("duration_s", "throughput_mibps", "ops_per_s"), 0),
    "ended_in_window": {"records": 0, "bytes": 0},
    "latency_ms": dict.fromkeys(PERCENTILES),
}


def as_json(verb: str, config: Mapping[str, Any], load: Mapping[str, Any], kept: Sequence[str]) -> str:
    """The keys are novabench's, and no others, so that scripts written for it go on working.

    Those divide counts by rates, so both are of what ended in the window. The object has no count of a subscriber's
    deliveries, whose size is the store's choice, so there an operation is a record.
    """
    latency, ended = load.get("lag_ms") or load["latency_ms"], load["ended_in_window"]
    document = {
        "verb": verb,
        "config": {name: _whole(value) for name, value in config.items()},
        "duration_s": _whole(load["duration_s"]),
        "records": ended["records"],
        "bytes": ended["bytes"],
        "throughput_mibps": _whole(load["throughput_mibps"]),
        "ops_per_s": _whole(_records_per_s(load) if verb == "subscribe" else load["ops_per_s"]),
        "latency_ms": {name: latency[name] for name in PERCENTILES},
        "errors": {verb: load["errors"]},
        "kept_streams": list(kept),
    }
    return json.dumps(document, indent=2)


def _records_per_s(load: Mapping[str, Any]) -> float:
    return round(load["ended_in_window"]["records"] / load["duration_s"], 6) if load["duration_s"] else 0


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_text(verb: str, config: Mapping[str, Any], load: Mapping[str, Any], kept: Sequence[str]) -> str:
    subscribing, generator, ended = verb == "subscribe", load["generator"], load["ended_in_window"]
    operations = "deliveries" if subscribing else f"{verb}s"
    rates = f"{plain(load['throughput_mibps'])} MiB/s, {plain(load['ops_per_s'])} {operations}/s"
    if ended["records"] != ended["ok"]:
        rates += f", {plain(_records_per_s(load))} records/s"
    lines = [
        ("window", f"{shown(load['duration_s'], 's')}, after {shown(config['warmup_s'], 's')} of warmup"),
        ("throughput", rates),
        ("counts", f"{ended['ok']:,} {operations}, {ended['records']:,} records, {size(ended['bytes'])}"),
        ("lag", _percentiles(load["lag_ms"])) if subscribing else ("latency", _percentiles(load["latency_ms"])),
    ]
    if not subscribing and not config["rate"] and config["window"] > 1:
        lines.append(
            ("", f"In the closed loop this is the queue of -window {config['window']}. For latency use -rate.")
        )
    errors = f"{load['errors']:,}"
    if load["errors"]:
        errors += f" ({share(load['errors'], load['ops'])}): do not compare these numbers with a clean run's"
    lines.append(("errors", errors))
    lines += [("", line) for line in error_lines(load)]
    used = f"{plain(generator['cpu_s'], 2)} CPU-seconds, at most {share(generator['cpu_share'], 1)} of a core"
    lines.append(("generator", used))
    for machine in load.get("machines", ()):
        rate, p99 = plain(machine["ops_per_s"]), _percentiles(machine["latency_ms"], ["p99"])
        lines.append(("machine", f"{machine['name']}: {rate} {operations}/s, {p99}, {machine['errors']:,} errors"))
    if kept:
        lines.append(("kept", " ".join(kept)))
    return "\n".join([one_line(_heading(verb, config)), *(f"  {name:<11}{one_line(text)}" for name, text in lines)])


def error_lines(load: Mapping[str, Any]) -> list[str]:
    examples = load["error_examples"]
    return [f"{count:,} {kind}: {examples.get(kind, '')}".rstrip(": ") for kind, count in load["error_kinds"].items()]


def _heading(verb: str, config: Mapping[str, Any]) -> str:
    parts = [counted(config["streams"], "stream")]
    if verb == "append":
        parts += [config["class"], f"{config['batch']:,} × {size(config['size'])}", f"window {config['window']:,}"]
    if verb == "read":
        parts += [config["pattern"], f"limit {config['limit']:,}", f"window {config['window']:,}"]
    if verb == "subscribe":
        parts.append(f"from the {config['from']}")
    else:
        parts.append(f"{plain(config['rate'])}/s per stream" if config["rate"] else "closed loop")
    return f"{verb} on {config['addr']}: {', '.join(parts)}"


def _percentiles(latency: Mapping[str, object], names: Sequence[str] = PERCENTILES) -> str:
    if latency["p50"] is None:
        return "no data"
    return ", ".join(f"{name} {shown(latency[name], 'ms')}" for name in names)
