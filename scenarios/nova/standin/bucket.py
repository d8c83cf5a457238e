"""A star's durable storage: `<stream>/stream` marks a stream, and `<stream>/<first>-<end>` holds a segment."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from prometheus_client import Counter

REQUESTS = Counter("star_bucket_requests", "Requests to the bucket.", ["operation"])


class Bucket:
    def __init__(self, endpoint: str, name: str) -> None:
        self._name = name
        config = Config(
            s3={"addressing_style": "path"},
            retries={"total_max_attempts": 1},
            max_pool_connections=32,
            request_checksum_calculation="when_required",
        )
        self._client = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1", config=config)
        for operation in ("put", "get", "list", "delete"):
            REQUESTS.labels(operation)
        with contextlib.suppress(self._client.exceptions.BucketAlreadyOwnedByYou):
            self._client.create_bucket(Bucket=name)

    async def put(self, key: str, body: bytes) -> None:
        with _request("put"):
            await asyncio.to_thread(self._client.put_object, Bucket=self._name, Key=key, Body=body)

    async def get(self, key: str) -> bytes:
        with _request("get"):
            reply = await asyncio.to_thread(self._client.get_object, Bucket=self._name, Key=key)
            return bytes(await asyncio.to_thread(reply["Body"].read))

    async def keys(self, prefix: str = "") -> list[str]:
        pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self._name, Prefix=prefix)
        with _request("list"):
            return await asyncio.to_thread(lambda: [item["Key"] for page in pages for item in page.get("Contents", [])])

    async def delete(self, prefix: str) -> None:
        keys = await self.keys(prefix)
        for start in range(0, len(keys), 1000):
            batch: dict[str, Any] = {"Objects": [{"Key": key} for key in keys[start : start + 1000]]}
            with _request("delete"):
                await asyncio.to_thread(self._client.delete_objects, Bucket=self._name, Delete=batch)


@contextlib.contextmanager
def _request(operation: str) -> Iterator[None]:
    REQUESTS.labels(operation).inc()
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise OSError(f"the bucket: {error}") from error
