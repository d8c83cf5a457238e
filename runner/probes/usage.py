"""The `process` source."""

import asyncio
from typing import Annotated, TypedDict

from runner.probes.source import Reading, Source, Surroundings, Unreadable
from runner.process.tree import Tree
from runner.spec.names import Names


class ProcessReading(TypedDict):
    cpu_s: Annotated[float, "The CPU time since the latest start."]
    rss_bytes: Annotated[int, "The resident memory. A page that the processes share counts once (PSS)."]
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
        if isinstance(target, int):
            trees = [Tree.at(target)]
        else:
            trees = [subject.tree() for subject in around.subjects.find(target) if subject.running]
        count = sum(len(tree.members) for tree in trees)
        if not count:
            raise Unreadable("the process is not running")
        cpu_s = round(sum(tree.cpu_s for tree in trees), 6)
        rss_bytes = await asyncio.to_thread(Tree([member for tree in trees for member in tree.members]).memory_bytes)
        return Reading({"cpu_s": cpu_s, "rss_bytes": rss_bytes, "processes": count})
