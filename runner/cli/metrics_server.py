"""The port of `run --metrics`. It is served by threads of the command's own process, which makes no load."""

import re
import socket
import socketserver
import sys
import threading
import time
from contextlib import suppress
from typing import Any, Self

from prometheus_client import CollectorRegistry, MetricsHandler

from runner.cli.metrics import Figures
from runner.cli.output import tell
from runner.spec.problems import BadInput

SCRAPER_HEADER = "X-Prometheus-Scrape-Timeout-Seconds"
SHORTEST_WAIT_S, LONGEST_WAIT_S = 5.0, 65.0  # Prometheus's default interval is a minute

_ADDRESS = re.compile(r"(?:\[(?P<six>[^\[\]]+)\]|(?P<host>[^:/\[\]]+)):(?P<port>[0-9]{1,5})")


class _Handler(MetricsHandler):
    server: "MetricsServer"
    timeout = 10

    def do_GET(self) -> None:
        self.registry, is_last = self.server.registry, self.server.ended
        if SCRAPER_HEADER in self.headers:
            self.server.note_scrape()
        super().do_GET()
        if is_last and SCRAPER_HEADER in self.headers:
            self.server.last_scrape.set()


class MetricsServer(socketserver.ThreadingTCPServer):
    """It listens from the moment it is made, and answers within a `with`."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, address: str) -> None:
        """Raises BadInput."""
        found = _ADDRESS.fullmatch(address)
        if not found or int(found["port"]) > 65535:
            raise BadInput(f"--metrics takes HOST:PORT, such as 127.0.0.1:9464, not '{address}'")
        try:
            choices = socket.getaddrinfo(found["six"] or found["host"], int(found["port"]), type=socket.SOCK_STREAM)
            self.address_family, *_, where = min(choices, key=lambda choice: choice[0] != socket.AF_INET)
            super().__init__(where, _Handler)  # type: ignore[arg-type]
        except (OSError, UnicodeError) as error:
            raise BadInput(f"--metrics cannot listen on {address}: {getattr(error, 'strerror', error)}") from None
        self.url = f"http://{address.rpartition(':')[0]}:{self.server_address[1]}/metrics"
        self.figures, self.registry = Figures(), CollectorRegistry()
        self.registry.register(self.figures)
        self.ended, self.last_scrape = False, threading.Event()
        self._scraped_at: float | None = None
        self._longest_gap_s = 0.0

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        tell(f"The metrics are at {self.url}")
        return self

    def __exit__(self, *error: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a client that hangs up is its own affair
            super().handle_error(request, client_address)

    def note_scrape(self) -> None:
        now = time.monotonic()
        self._longest_gap_s = max(self._longest_gap_s, now - (self._scraped_at or now))
        self._scraped_at = now

    def await_last_scrape(self) -> None:
        """A Prometheus that has been scraping would otherwise never see the totals."""
        if self._scraped_at is None:
            return
        wait_s = min(max(2 * self._longest_gap_s or LONGEST_WAIT_S, SHORTEST_WAIT_S), LONGEST_WAIT_S)
        self.ended = True
        with suppress(KeyboardInterrupt):
            tell(f"Waiting up to {wait_s:.0f} s for Prometheus to scrape the totals; Ctrl-C ends the wait")
            self.last_scrape.wait(wait_s)
