"""The `process` source."""

import asyncio
from typing import Annotated, NotRequired, TypedDict

from runner.probes.source import Reading, Source, Surroundings, Unreadable
from runner.process.tree import Tree
from runner.results.failures import Failure
from runner.spec.names import Names


class ProcessReading(TypedDict):
    cpu_s: Annotated[float, "The CPU time since the latest start."]
    rss_bytes: Annotated[int, "The resident memory. A page that the processes share counts once (PSS)."]
    pss_bytes: Annotated[NotRequired[int], "The same, but absent where another user's process hides its share."]
    read_bytes: Annotated[NotRequired[int], "Read from storage, not from the cache. Absent as `written_bytes` is."]
    written_bytes: Annotated[
        NotRequired[int],
        "Written to files on storage since the latest start, also by children that have exited. "
        "Absent if a process is another user's or ignores SIGCHLD.",
    ]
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
            "processes": count,
        }
        for name in ("pss_bytes", "read_bytes", "written_bytes"):
            parts = [getattr(each, name) for each in found]
            if None not in parts:  # left out, and not Missing, so that the reading as a whole stays usable
                value[name] = sum(parts)
        return Reading(value)
