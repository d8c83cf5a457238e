"""The `s3` driver: one boto3 call for each operation, never retried."""

import os
import ssl
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from runner.clients.s3 import Location, explained
from runner.expr import ExprError, size, to_text
from runner.expr.library.filters import MAX_PAYLOAD_BYTES
from runner.load.drivers.base import Generator, Planner, PlannerContext
from runner.load.drivers.simple import Moved, OpFailed, ThreadDriver
from runner.load.op import Op, kind_of
from runner.load.plan import Work
from runner.load.template import value_maker
from runner.results.failures import SetupFailure
from runner.spec.names import UNKNOWN, Names

_CHUNK_BYTES = 256 * 1024


@dataclass(frozen=True)
class S3Settings:
    """Credentials from the AWS chain are not here: each generator finds its own."""

    location: Location
    verb: str
    key: object  # as `template.bind` gives it
    size: int


def _check_verb(verb: object, keys: Mapping[str, object]) -> None:
    if verb in ("put", "get") and keys.get("key", "") == "":
        raise ExprError(f"an s3 `{verb}` needs `key`, such as `load/${{{{ op.seq }}}}`")


class S3Planner(Planner[object]):
    driver = "runner.load.drivers.s3:S3Driver"
    preload = ("runner.clients.s3:read_models",)
    slow_client = True
    schema = """
        doc: >
          S3 calls through boto3, each sent once, also after a redirect. `records` counts objects, or for `list` the
          keys listed, and S3's error codes are the `error_kinds`.
        required: [bucket, verb]
        extends: s3_bucket
        properties:
          verb:
            doc: "`put` an object, `get` one to its last byte, or `list` one page of up to 1,000 keys."
            enum: [put, get, list]
          key: {doc: "The object's key, or for `list` the prefix. It may read `op`.", is: text}
          size:
            doc: "The size of each object for `put`, in random bytes that no other object shares."
            is: size
            default: 1KiB
    """

    def check(self, names: Names) -> None:
        if isinstance(self.node, Mapping) and (verb := names.known(self.node["verb"])) is not UNKNOWN:
            with names.reporting(self.node["verb"]):
                _check_verb(verb, self.node)

    def describe(self) -> str:
        if not isinstance(self.node, Mapping):
            return to_text(self.node)
        return f"{self.node['verb']} s3://{to_text(self.node['bucket'])}/{to_text(self.node.get('key', ''))}"

    def per_operation(self) -> Sequence[str]:
        return ("key",)

    async def prepare(self, value: Any, ctx: PlannerContext) -> Work:
        _check_verb(value["verb"], value)
        location, count = Location.of(value), size(value.get("size", "1KiB"))
        if count > MAX_PAYLOAD_BYTES:
            raise ExprError(f"a `size` of {count:,} bytes is beyond the limit of {MAX_PAYLOAD_BYTES // 2**20} MiB")
        settings = S3Settings(location, value["verb"], value.get("key", ""), count)
        return Work(settings, (location.endpoint or f"s3://{location.bucket}",))


class S3Driver(ThreadDriver):
    def __init__(self, settings: S3Settings, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._location, self._key = settings.location, value_maker(settings.key)
        self._operation = {"put": self._put, "get": self._get, "list": self._list}[settings.verb]
        self._size = settings.size
        self._timeout_s = generator.plan.request_timeout_s
        self._client: Any = None

    async def open(self) -> None:
        await self.on_thread(self.generator.workers[0], self._connect)
        self._client.meta.events.register("before-call.s3", _forbid_redirect)

    def _connect(self) -> None:
        """Asking for the bucket also settles its region, which boto3 would else find by resending an operation."""
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            self._client = self._location.client(
                os.environ,
                retries={"mode": "standard", "total_max_attempts": 1},
                connect_timeout=self._timeout_s,
                read_timeout=self._timeout_s,
                max_pool_connections=len(self.generator.workers),
            )
            self._client.head_bucket(Bucket=self._location.bucket)
        except ClientError as error:
            # Any other answer shows a server, and a role may be allowed to put or get but not to ask this.
            if error.response["ResponseMetadata"]["HTTPStatusCode"] == 404:
                raise SetupFailure(f"{self._location} does not exist: an `s3` step can `create` it") from None
        except (BotoCoreError, ValueError) as error:
            raise SetupFailure(str(explained(error, f"reach {self._location}"))) from None

    def call(self, op: Op) -> Moved:
        from botocore.exceptions import BotoCoreError, ClientError, ConnectionError

        key = to_text(self._key(op))
        try:
            return self._operation(key)
        except (BotoCoreError, ClientError) as error:
            problem = explained(error, f"use the key {key}")
            kind = problem.kind if isinstance(error, ClientError) else _transport_kind(error)
            raise OpFailed(kind, str(problem), unreachable=isinstance(error, ConnectionError)) from None

    def _put(self, key: str) -> Moved:
        # Any block that came twice would flatter a store that removes duplicates. OpenSSL's generator is several
        # times as fast as `random` or the kernel's, and faster than the checksums that boto3 takes of the body.
        self._client.put_object(Bucket=self._location.bucket, Key=key, Body=ssl.RAND_bytes(self._size))
        return self._size, 1

    def _get(self, key: str) -> Moved:
        deadline, count = time.monotonic() + self._timeout_s, 0
        with closing(self._client.get_object(Bucket=self._location.bucket, Key=key)["Body"]) as body:
            for chunk in body.iter_chunks(_CHUNK_BYTES):  # it raises if the body is cut short
                count += len(chunk)
                if time.monotonic() > deadline:
                    raise OpFailed("timeout")  # frees the thread for the worker's next operation
        return count, 1

    def _list(self, prefix: str) -> Moved:
        return 0, len(self._client.list_objects_v2(Bucket=self._location.bucket, Prefix=prefix).get("Contents", []))

    async def close(self) -> None:
        if self._client:
            self._client.close()


def _forbid_redirect(context: dict[str, Any], **_: object) -> None:
    """Whatever its retry settings, botocore sends a request again after a redirect, unless it has done so once."""
    context["s3_redirect"]["redirected"] = True


def _transport_kind(error: BaseException) -> str:
    """The kind that other drivers would give: botocore and urllib3 wrap the socket's error in their own."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, OSError) and (kind := kind_of(cause)) != type(cause).__name__:
            return kind
        cause = cause.__cause__ or cause.__context__
    return type(error).__name__
