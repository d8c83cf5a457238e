"""The `process` source."""

import asyncio
from typing import Annotated, TypedDict

from runner.expr.values import Missing
from runner.probes.source import Reading, Source, Surroundings, Unreadable
from runner.process.tree import Tree
from runner.results.failures import Failure
from runner.spec.names import Names

_NO_PSS = "the kernel shows a process's PSS only to its own user and to root"
_NO_STORAGE = (
    "the kernel does not tell what one of the processes read and wrote: it is another user's, "
    "has exited without being waited for, or ignores SIGCHLD"
)


class ProcessReading(TypedDict):
    cpu_s: Annotated[float, "The CPU time since the latest start."]
    rss_bytes: Annotated[int, "The resident memory. A page that the processes share counts once (PSS)."]
    pss_bytes: Annotated[int | Missing, "The same, but no data where `rss_bytes` falls back on resident sizes."]
    read_bytes: Annotated[int | Missing, "What was read from storage since the latest start, and not from the cache."]
    written_bytes: Annotated[int | Missing, "What was written to files on storage since the latest start."]
    processes: Annotated[int, "How many processes there are."]


class ProcessSource(Source[ProcessReading]):
    schema = """
        doc: A service, an instance, a list, or a pid. What they use is summed over all descendants.
        type: [string, array, object, integer]
    """

    def check_expressions(self, names: Names) -> None:
        names.service(self.node)

    async def read(self, around: Surroundings) -> Reading[ProcessReading]:
        target = self.evaluated(around)
        if not isinstance(target, int):
            running = [subject for subject in around.subjects.find(target) if subject.running]
            found = await asyncio.gather(*(subject.read() for subject in running))
        elif machine := around.subjects.machine_of(target):
            raise Failure(f"process {target} is on {machine}: give the instance in place of its pid")
        else:
            found = [await asyncio.to_thread(Tree.at(target).reading)]
        count = sum(each.processes for each in found)
        if not count:
            raise Unreadable("the process is not running")
        value: ProcessReading = {
            "cpu_s": round(sum(each.cpu_s for each in found), 6),
            "rss_bytes": sum(each.memory_bytes for each in found),
            "pss_bytes": _total([each.pss_bytes for each in found], _NO_PSS),
            "read_bytes": _total([each.read_bytes for each in found], _NO_STORAGE),
            "written_bytes": _total([each.written_bytes for each in found], _NO_STORAGE),
            "processes": count,
        }
        return Reading(value)


def _total(parts: list[int | None], why_not: str) -> int | Missing:
    return Missing(why_not) if None in parts else sum(part for part in parts if part)
