"""A bucket on boto3, shared by the probe, the verb and the load driver."""

import asyncio
import base64
import functools
import hashlib
import re
import threading
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from runner.expr import ExprError, to_text
from runner.spec.nodes import listed

if TYPE_CHECKING:
    from botocore.awsrequest import AWSRequest
    from botocore.client import BaseClient

DELETE_BATCH = 1000  # S3 refuses more in one call
T = TypeVar("T")

# boto3 reads only os.environ, which lacks what `env_file` sets.
_SESSION_VARIABLES = {
    "AWS_PROFILE": "profile",
    "AWS_CONFIG_FILE": "config_file",
    "AWS_SHARED_CREDENTIALS_FILE": "credentials_file",
    "AWS_CA_BUNDLE": "ca_bundle",
}
_HINTS = {
    "NoSuchBucket": "check its name, or make it with an `s3` step that has `create: true`",
    "InvalidAccessKeyId": "check the credentials",
    "SignatureDoesNotMatch": "check the secret key",
    "NoCredentialsError": "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
    "EndpointConnectionError": "check `endpoint`, and that the server is up",
}


class S3Error(Exception):
    """`kind` is S3's error code, or the name of boto3's exception when there was no answer."""

    def __init__(self, message: str, kind: str) -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(frozen=True)
class Location:
    """A bucket and how to reach it. What is empty is left to the usual AWS chain."""

    bucket: str
    endpoint: str = ""
    region: str = ""
    access_key: str = field(default="", repr=False)
    secret_key: str = field(default="", repr=False)
    addressing: str = ""

    @classmethod
    def of(cls, value: Mapping[str, object]) -> "Location":
        texts = {each.name: to_text(value.get(each.name, "")) for each in fields(cls)}
        location = cls(**texts | {"endpoint": without_login(texts["endpoint"])})
        if not location.bucket:
            raise ExprError("`bucket` is empty")
        if location.endpoint and not location.endpoint.startswith(("http://", "https://")):
            raise ExprError(f"the `endpoint` {location.endpoint} must start with http:// or https://")
        if bool(location.access_key) != bool(location.secret_key):
            raise ExprError("give both `access_key` and `secret_key`, or neither")
        return location

    def __str__(self) -> str:
        return f"the bucket {self.bucket}" + (f" at {self.endpoint}" if self.endpoint else "")

    def client(self, env: Mapping[str, str], **config: object) -> "BaseClient":
        """A boto3 client. `config` goes to botocore's Config."""
        import boto3
        import botocore.config
        import botocore.session

        session = botocore.session.Session()
        for variable, name in _SESSION_VARIABLES.items():
            if env.get(variable):
                session.set_config_variable(name, env[variable])
        # Reading a setting makes botocore read its files, once, so this must follow the lines that name them.
        session.register_component("data_loader", _loader(session.get_config_variable("data_path")))
        if self.access_key:
            session.set_credentials(self.access_key, self.secret_key)
        elif env.get("AWS_ACCESS_KEY_ID") and env.get("AWS_SECRET_ACCESS_KEY"):
            token = env.get("AWS_SESSION_TOKEN") or None
            session.set_credentials(env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"], token)
        region = self.region or env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION")
        endpoint = self.endpoint or env.get("AWS_ENDPOINT_URL_S3") or env.get("AWS_ENDPOINT_URL") or ""
        if self.addressing:
            config["s3"] = {"addressing_style": self.addressing}
        client = boto3.Session(botocore_session=session).client(
            "s3",
            region_name=region or session.get_config_variable("region") or "us-east-1",
            endpoint_url=without_login(endpoint) or None,
            config=botocore.config.Config(**config),
        )
        client.meta.events.register("before-sign.s3", _drop_expect)
        client.meta.events.register("before-call.s3.DeleteObjects", _add_content_md5)
        return client


@functools.cache
def _loader(data_path: str | None) -> object:
    """It keeps botocore's descriptions of the API, which take most of the time of making a client."""
    import botocore.loaders

    return botocore.loaders.create_loader(data_path)


def read_models() -> None:
    """Have later clients made faster, by making one. With these settings it looks nothing up, and sends nothing."""
    Location("unused", "http://127.0.0.1", "us-east-1", "unused", "unused").client({}, defaults_mode="legacy").close()


def without_login(endpoint: str) -> str:
    """boto3 never sends a URL's user and password, but its messages quote them."""
    return re.sub(r"^(\w+://)?.*@", r"\1", endpoint)


def _drop_expect(request: "AWSRequest", **_: object) -> None:
    """With `Expect: 100-continue`, a body waits a round trip for the server's permission."""
    del request.headers["Expect"]


def _add_content_md5(params: dict[str, Any], **_: object) -> None:
    """botocore sends a CRC32 in its place, which older stores do not accept."""
    digest = hashlib.md5(params["body"], usedforsecurity=False).digest()
    params["headers"]["Content-MD5"] = base64.b64encode(digest).decode()


def prefixes(value: object) -> list[str]:
    """The prefixes, less any that lies under another, so that no key is met twice."""
    texts = sorted({to_text(item) for item in listed(value)})
    if not texts or not all(text.strip().strip("/") for text in texts):
        raise ExprError("an empty prefix is refused, because it stands for the whole bucket: is a value missing?")
    kept: list[str] = []
    for text in texts:
        if not (kept and text.startswith(kept[-1])):
            kept.append(text)
    return kept


def explained(error: Exception, doing: str) -> S3Error:
    """What boto3 raised, as one line for the user."""
    from botocore.exceptions import ClientError

    kind, text = type(error).__name__, str(error)
    if isinstance(error, ClientError):
        answer = error.response.get("Error", {})
        kind = answer.get("Code") or kind
        text = f"{kind} ({answer['Message']})" if answer.get("Message") else kind
    hint = f": {_HINTS[kind]}" if kind in _HINTS else ""
    return S3Error(f"cannot {doing}: {' '.join(text.split())}{hint}", kind)


class ListedObject(TypedDict):
    Key: str
    Size: int


class Bucket:
    """Housekeeping, which is not measured, and so may retry. Every method raises S3Error and can be cancelled."""

    def __init__(self, location: Location, env: Mapping[str, str]) -> None:
        self.location, self._env = location, env
        self._client: Any = None

    async def create(self) -> None:
        try:
            await self._call("create", "head_bucket")
            return
        except S3Error as error:
            if error.kind not in ("404", "403", "NoSuchBucket"):  # an answer to HEAD has no body to say why
                raise
        region = self._client.meta.region_name
        where = {} if region in ("us-east-1", "auto") else {"CreateBucketConfiguration": {"LocationConstraint": region}}
        try:
            await self._call("create", "create_bucket", **where)
        except S3Error as error:
            if error.kind != "BucketAlreadyOwnedByYou":
                raise

    async def pages(self, prefix: str) -> AsyncIterator[list[ListedObject]]:
        """The objects under a prefix."""
        onward: dict[str, str] = {}
        while True:
            page = await self._call("list", "list_objects_v2", Prefix=prefix, **onward)
            yield page.get("Contents", [])
            if not page.get("IsTruncated"):
                return
            if not page.get("NextContinuationToken"):
                raise S3Error(f"{self.location} cut a listing short, and gave no way to go on", "Truncated")
            onward = {"ContinuationToken": page["NextContinuationToken"]}

    async def delete(self, keys: list[str]) -> list[str]:
        """A line for each key that S3 refused. It answers 200 even then."""
        refused = []
        for start in range(0, len(keys), DELETE_BATCH):
            objects = [{"Key": key} for key in keys[start : start + DELETE_BATCH]]
            reply = await self._call("delete from", "delete_objects", Delete={"Objects": objects, "Quiet": True})
            refused += [f"{e.get('Key')}: {e.get('Code')} ({e.get('Message')})" for e in reply.get("Errors", [])]
        return refused

    async def keeps_versions(self) -> bool:
        """False also if the store will not say: a role that may delete need not be allowed to ask this."""
        try:
            reply = await self._call("ask about", "get_bucket_versioning")
        except S3Error:
            return False
        return reply.get("Status") in ("Enabled", "Suspended")

    def close(self) -> None:
        if self._client:
            self._client.close()

    async def _call(self, verb: str, operation: str, **arguments: object) -> dict[str, Any]:
        def call() -> dict[str, Any]:
            from botocore.exceptions import BotoCoreError, ClientError

            try:
                if not self._client:
                    retries = {"mode": "standard", "total_max_attempts": 3}
                    self._client = self.location.client(self._env, connect_timeout=10, retries=retries)
                return dict(getattr(self._client, operation)(Bucket=self.location.bucket, **arguments))
            except (BotoCoreError, ClientError, ValueError) as error:
                raise explained(error, f"{verb} {self.location}") from None

        return await _in_thread(call)


async def _in_thread(call: Callable[[], T]) -> T:
    """Unlike asyncio.to_thread, a call that hangs does not hold up the runner's exit."""
    future: Future[T] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(future)
