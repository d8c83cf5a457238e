"""The `s3` verb: create a bucket, or delete what lies under some prefixes."""

from contextlib import closing

from runner.clients.s3 import Bucket, Location, S3Error, prefixes, without_login
from runner.expr import to_text
from runner.expr.shapes import NUMBER, Shape, record
from runner.results.failures import TAIL_LINES, Failure
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import listed
from runner.steps.base import Context, Step


class S3(Step[object]):
    shape = record(keys=NUMBER)

    def check(self, names: Names) -> Shape:
        shape = super().check(names)
        names.conform(self.value, "step", "s3")
        if names.certain and isinstance(self.value, dict) and "delete" in self.value:
            known = names.known(self.value["delete"])
            with names.reporting(self.value["delete"]):
                if known is not UNKNOWN:
                    prefixes(known)
        return shape

    def describe(self) -> str:
        if not isinstance(self.value, dict):
            return super().describe()
        endpoint = f" at {without_login(to_text(self.value['endpoint']))}" if self.value.get("endpoint") else ""
        bucket = f"the bucket {to_text(self.value['bucket'])}{endpoint}"
        if "delete" not in self.value:
            return f"create {bucket}"
        return f"delete every key under {', '.join(map(to_text, listed(self.value['delete'])))} in {bucket}"

    async def run(self, ctx: Context) -> None:
        value = self.evaluated(ctx)
        ctx.result["keys"] = 0
        ctx.proceed()
        with closing(Bucket(Location.of(value), ctx.env)) as bucket:
            try:
                if "delete" in value:
                    await self._delete(ctx, bucket, prefixes(value["delete"]))
                elif value["create"]:
                    await bucket.create()
            except S3Error as error:
                raise Failure(str(error)) from None

    async def _delete(self, ctx: Context, bucket: Bucket, under: list[str]) -> None:
        """One key that is refused does not save the others."""
        left = 0
        reasons: list[str] = []
        for prefix in under:
            async for page in bucket.pages(prefix):
                refused = await bucket.delete([item["Key"] for item in page])
                ctx.result["keys"] += len(page) - len(refused)
                left += len(refused)
                reasons = (reasons + refused)[:TAIL_LINES]
        if await bucket.keeps_versions():
            ctx.warn(
                f"{bucket.location} is versioned, so the versions of the deleted keys remain and take up space: "
                "remove them with a lifecycle rule"
            )
        if left:
            total = left + ctx.result["keys"]
            message = f"{left:,} of {total:,} keys could not be deleted from {bucket.location}, first {reasons[0]}"
            raise Failure(message, "\n".join(reasons))
