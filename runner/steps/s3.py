"""The `s3` verb: create a bucket, or delete what lies under some prefixes."""

from contextlib import closing
from typing import Annotated, TypedDict

from runner.clients.s3 import Bucket, Location, S3Error, prefixes, without_login
from runner.expr import to_text
from runner.expr.shapes import Shape
from runner.results.failures import TAIL_LINES, Failure
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import listed
from runner.steps.base import Context, Verb


class Deleted(TypedDict):
    keys: Annotated[int, "How many keys were deleted."]


class S3(Verb[Deleted]):
    schema = """
        doc: Create a bucket, or delete the keys under some prefixes.
        required: [bucket]
        one_of: [create, delete]
        extends: s3_bucket
        properties:
          create: {doc: "Create the bucket, unless it is there.", type: boolean}
          delete:
            doc: >
              Prefixes, none of them empty. A prefix is plain text, so `run-1` also covers `run-10/`: end it with `/`.
              In a versioned bucket the versions remain, with a warning if the store lets us ask.
            is: texts
    """

    def check(self, names: Names) -> Shape:
        shape = super().check(names)
        names.conform(self.arguments, "step", "s3")
        if names.certain and isinstance(self.arguments, dict) and "delete" in self.arguments:
            known = names.known(self.arguments["delete"])
            with names.reporting(self.arguments["delete"]):
                if known is not UNKNOWN:
                    prefixes(known)
        return shape

    def describe(self) -> str:
        if not isinstance(self.arguments, dict):
            return super().describe()
        endpoint = f" at {without_login(to_text(self.arguments['endpoint']))}" if self.arguments.get("endpoint") else ""
        bucket = f"the bucket {to_text(self.arguments['bucket'])}{endpoint}"
        if "delete" not in self.arguments:
            return f"create {bucket}"
        return f"delete every key under {', '.join(map(to_text, listed(self.arguments['delete'])))} in {bucket}"

    async def run(self, ctx: Context[Deleted]) -> None:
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

    async def _delete(self, ctx: Context[Deleted], bucket: Bucket, under: list[str]) -> None:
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
