"""`runner load`: one HTTP load from flags, as a scenario of one step."""

import json
import locale
import shutil
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import click

from runner.cli.exits import exit_code
from runner.cli.load_flags import DEFAULT_DURATION, WithHabits, load_keys, request_keys, secret_params
from runner.cli.load_saving import save
from runner.cli.output import say, tell
from runner.cli.starting import nothing_to_undo
from runner.cli.stream_flags import DURATION, POSITIVE_DURATION, RATE, as_typed
from runner.load.control.options import CONCURRENCY

_COUNT = click.IntRange(min=1)
_PATH = click.Path(path_type=Path)


@click.command("load", cls=WithHabits)
@click.argument("url")
@click.option("--rate", "-R", type=RATE, help="Requests per second, in all. Without it, as fast as replies come.")
@click.option(
    "--concurrency", "-c", type=_COUNT, metavar="N", help=f"The most requests in flight.  [default: {CONCURRENCY}]"
)
@click.option("--duration", "-z", type=POSITIVE_DURATION, help=f"How long to measure.  [default: {DEFAULT_DURATION}]")
@click.option("--count", "-n", type=_COUNT, metavar="N", help="In place of --duration: the number of requests.")
@click.option("--warmup", type=DURATION, help="Send for this long before measuring.")
@click.option("--timeout", type=POSITIVE_DURATION, help="The limit on one request.  [default: 10s]")
@click.option("--processes", type=_COUNT, metavar="N", help="Generator processes.  [default: 1]")
@click.option("--cpus", metavar="LIST", help="The CPUs for the generators, such as 0-3,6.")
@click.option("--method", "-X", metavar="METHOD", help="The method.  [default: GET, or POST with a body]")
@click.option("--header", "-H", "headers", multiple=True, metavar="'NAME: VALUE'", help="A header. Repeat it for more.")
@click.option("--data", "-d", multiple=True, metavar="TEXT|@FILE", help="The body, or a file that is sent as it is.")
@click.option("--data-raw", multiple=True, metavar="TEXT", help="The body, whatever it looks like.")
@click.option("--http2", is_flag=True, help="Speak HTTP/2. A server without it is an error.")
@click.option("--insecure", "-k", is_flag=True, help="Do not check the server's certificate.")
@click.option("--assert", "checks", multiple=True, metavar="EXPR", help="A check, such as 'load.latency_ms.p99 < 50'.")
@click.option("--allow-errors", metavar="SHARE", help="Pass although this share of the requests fails, such as 1%.")
@click.option("--allow-saturated", is_flag=True, help="With --rate, keep the numbers of a generator at its limit.")
@click.option("--json", "as_json", is_flag=True, help="Print the load's result in place of the summary.")
@click.option("--out", type=_PATH, metavar="DIR", help="Keep the run folder, with its reports, here.")
@click.option("--save", type=_PATH, metavar="FILE", help="Also write the load as a scenario, without credentials.")
def command(**flags: Any) -> int:
    """Send HTTP load to one URL, and print its rate and latency.

    \b
    Exit codes:
      0  every request succeeded, and every check held
      1  a request or a check failed, or the numbers are invalid
      2  bad command line; nothing was sent
      3  the server could not be reached, so there are no numbers
      130, 143  interrupted
    """
    request, keys = request_keys(flags), load_keys(flags)
    checks = [{"assert": list(flags["checks"])}] if flags["checks"] else []
    steps = [{"id": "load", "load": as_typed({"http": request, **keys})}, *checks]
    document = {"name": "load", "params": secret_params(request), "steps": steps}
    accepted = partial(save, flags["save"], request, keys, checks) if flags["save"] else lambda: None
    return _measure(document, flags["out"], accepted, as_json=flags["as_json"])


def _shown_encoding() -> str:
    """In the C locale Python writes UTF-8, which such a terminal may not show."""
    return locale.getencoding() if sys.flags.utf8_mode or not sys.stdout else sys.stdout.encoding


def _measure(document: Mapping[str, object], kept: Path | None, accepted: Callable[[], None], *, as_json: bool) -> int:
    with nothing_to_undo():
        from runner.cli import load_output
        from runner.cli.display import display
        from runner.engine.in_memory import run_document
        from runner.engine.running.signals import Interrupts

    interrupts = Interrupts()
    with interrupts.handled(), ExitStack() as stack:
        out = kept or stack.enter_context(interrupts.temporary_folder()) / "run"
        with display() as shown:
            observer = load_output.OnlyProgress(shown)
            results = run_document(document, out=out, observer=observer, interrupts=interrupts, accepted=accepted)
        load = load_output.measured(results, out)
        if load and not as_json:
            say(load_output.summary(load, results, out, shutil.get_terminal_size().columns, _shown_encoding()))
        else:
            if load:
                say(json.dumps(load if kept else load_output.without_files(load), indent=2))
            for line in [*load_output.redirects(load or {}), *load_output.verdict(results, has_numbers=bool(load))]:
                tell(line)
        if kept:
            tell(f"The reports are in {kept}")
    return exit_code(results.status, interrupts.received)
