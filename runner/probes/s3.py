"""The `s3` source: how many keys and bytes a bucket holds."""

from runner.clients.s3 import Bucket, Location, S3Error, prefixes
from runner.expr.shapes import NUMBER, Shape, record
from runner.probes.source import Reading, Source, Surroundings, Unreadable
from runner.spec.names import UNKNOWN, Names


class S3(Source[object]):
    _bucket: Bucket | None = None

    def check(self, names: Names) -> Shape:
        super().check(names)
        if names.certain and isinstance(self.node, dict) and "prefixes" in self.node:
            known = names.known(self.node["prefixes"])
            with names.reporting(self.node["prefixes"]):
                if known is not UNKNOWN:
                    prefixes(known)
        return record(keys=NUMBER, bytes=NUMBER)

    async def read(self, around: Surroundings) -> Reading:
        value = self.evaluated(around)
        location = Location.of(value)
        if self._bucket is None or self._bucket.location != location:
            await self.close()
            self._bucket = Bucket(location, around.env)
        keys = size = 0
        try:
            for prefix in prefixes(value["prefixes"]) if "prefixes" in value else [""]:
                async for page in self._bucket.pages(prefix):
                    keys += len(page)
                    size += sum(item["Size"] for item in page)
        except S3Error as error:
            raise Unreadable(str(error)) from None
        return Reading({"keys": keys, "bytes": size})

    async def close(self) -> None:
        if self._bucket:
            self._bucket.close()
