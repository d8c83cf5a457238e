"""The `s3` source: how many keys and bytes a bucket holds."""

from typing import Annotated, TypedDict

from runner.clients.s3 import Bucket, Location, S3Error, prefixes
from runner.probes.source import Reading, Source, Surroundings, Unreadable
from runner.spec.names import UNKNOWN, Names


class BucketReading(TypedDict):
    keys: Annotated[int, "The number of keys."]
    bytes: Annotated[int, "The total size of their objects."]


class S3Source(Source[BucketReading]):
    schema = """
        doc: List a bucket, page by page.
        required: [bucket]
        extends: s3_bucket
        properties:
          prefixes: {doc: "Count only the keys under these, each key once. None may be empty.", is: texts}
    """
    described_by = ("bucket",)
    _bucket: Bucket | None = None

    def check(self, names: Names) -> None:
        if names.certain and isinstance(self.node, dict) and "prefixes" in self.node:
            known = names.known(self.node["prefixes"])
            with names.reporting(self.node["prefixes"]):
                if known is not UNKNOWN:
                    prefixes(known)

    async def read(self, around: Surroundings) -> Reading[BucketReading]:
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
