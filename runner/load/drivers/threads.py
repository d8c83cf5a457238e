"""A worker's thread, for drivers whose operations block."""

import asyncio
import queue
import threading
from collections.abc import Callable
from typing import Any

from runner.results.failures import Failure


class ThreadCall:
    """A function that waits for its thread, and the future of its outcome."""

    __slots__ = ("_claimed", "function", "future")

    def __init__(self, function: Callable[[], object], future: "asyncio.Future[Any]") -> None:
        self.function, self.future = function, future
        self._claimed = threading.Lock()

    def claim(self) -> bool:
        """True for the first to ask: the thread, which then runs it, or the loop, after which it never runs."""
        return self._claimed.acquire(False)


class Thread:
    """Runs calls one after another. Unlike an executor's thread, one that is stuck does not keep the process alive."""

    def __init__(self) -> None:
        self.busy = False
        self._loop = asyncio.get_running_loop()
        self._calls: queue.SimpleQueue[ThreadCall | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def submit(self, function: Callable[[], object]) -> ThreadCall:
        call = ThreadCall(function, self._loop.create_future())
        self._calls.put(call)
        return call

    def end(self) -> None:
        """Let the thread exit after the calls that it has."""
        self._calls.put(None)

    def _serve(self) -> None:
        while call := self._calls.get():
            if call.future.cancelled() or not call.claim():
                continue
            self.busy = True
            try:
                setter, outcome = call.future.set_result, call.function()
            except BaseException as error:
                setter, outcome = call.future.set_exception, _for_a_future(error)
            self.busy = False
            try:
                self._loop.call_soon_threadsafe(_settle, call.future, setter, outcome)
            except RuntimeError:  # the call has outlasted the loop
                return


def exit_failure(error: SystemExit) -> Failure:
    return Failure(f"the load's own code called sys.exit({error.code!r}): to fail one operation, raise an exception")


def _for_a_future(error: BaseException) -> Exception:
    """A future refuses StopIteration, and what is no Exception would end the task that awaits it, uncounted."""
    if isinstance(error, SystemExit):
        return exit_failure(error)
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    return RuntimeError(f"it raised {error!r}").with_traceback(error.__traceback__)


def _settle(future: "asyncio.Future[Any]", setter: Callable[[Any], None], value: Any) -> None:
    if not future.cancelled():
        setter(value)
