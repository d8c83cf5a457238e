"""The `process` source."""

import asyncio

from runner.expr.shapes import NUMBER, Shape, record
from runner.probes.source import Reading, Source, Surroundings, Unreadable
from runner.process.tree import Tree
from runner.spec.names import Names


class Usage(Source[object]):
    def check(self, names: Names) -> Shape:
        names.service(self.node)
        return record(cpu_s=NUMBER, rss_bytes=NUMBER, processes=NUMBER)

    async def read(self, around: Surroundings) -> Reading:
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
