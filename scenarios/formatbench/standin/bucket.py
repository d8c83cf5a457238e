"""One repository's keys in the bucket, and the count of every request sent to S3."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import boto3
from botocore.exceptions import ClientError
from prometheus_client import Counter


def connect() -> Any:
    """A client that takes its endpoint and credentials from the AWS variables, and counts retries too."""
    requests = Counter("objgit_s3_requests", "Requests sent to S3.", ["operation", "status"])

    def count(event_name: str, response_dict: dict[str, Any] | None, **_: Any) -> None:
        ok = response_dict is not None and response_dict["status_code"] < 300
        requests.labels(event_name.rpartition(".")[2], "ok" if ok else "error").inc()

    client = boto3.client("s3")
    client.meta.events.register("response-received.s3", count)
    return client


@dataclass(frozen=True)
class Keys:
    client: Any
    bucket: str
    prefix: str

    def get(self, name: str) -> bytes | None:
        try:
            return bytes(self.client.get_object(Bucket=self.bucket, Key=self.prefix + name)["Body"].read())
        except self.client.exceptions.NoSuchKey:
            return None

    def put(self, name: str, data: bytes) -> None:
        self.client.put_object(Bucket=self.bucket, Key=self.prefix + name, Body=data)

    def delete(self, name: str) -> None:
        self.client.delete_object(Bucket=self.bucket, Key=self.prefix + name)

    def has(self, name: str) -> bool:
        try:
            self.client.head_object(Bucket=self.bucket, Key=self.prefix + name)
        except ClientError as error:
            if error.response["Error"]["Code"] != "404":
                raise
            return False
        return True

    def names(self, folder: str) -> Iterator[str]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=self.prefix + folder)
        return (item["Key"].removeprefix(self.prefix) for page in pages for item in page.get("Contents", []))
