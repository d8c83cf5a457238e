"""The `s3` probe, verb and load driver, against moto and MinIO."""

import base64
import hashlib
import threading
from collections import Counter
from contextlib import closing

import pytest
from moto.s3.models import s3_backends
from werkzeug.wrappers import Response

from runner.clients.s3 import Location, prefixes
from runner.expr import ExprError
from runner.process.ports import Ports
from tests import buckets


@pytest.fixture
def s3():
    with buckets.moto() as server:
        server.bucket = server.new_bucket()
        server.at = f"endpoint: '{server.endpoint}', bucket: {server.bucket}"
        yield server


def fill(s3, keys, body=b"abc"):
    """Straight into moto, which takes seconds for a thousand requests."""
    for key in keys:
        s3_backends["123456789012"]["aws"].put_object(s3.bucket, key, body)


def test_a_prefix_under_another_is_dropped():
    assert prefixes(["a/b/", "b", "a/", "a.git/", "a/"]) == ["a.git/", "a/", "b"]


@pytest.mark.parametrize("value", ["", "/", " ", [], ["a/", ""]])
def test_an_empty_prefix_is_refused(value):
    with pytest.raises(ExprError, match="whole bucket"):
        prefixes(value)


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"bucket": ""}, "is empty"), ({"endpoint": "localhost:9000"}, "must start with"), ({"access_key": "a"}, "both")],
)
def test_a_bad_location(keys, message):
    with pytest.raises(ExprError, match=message):
        Location.of({"bucket": "b"} | keys)


@pytest.mark.parametrize(
    ("keys", "url"),
    [
        ({"endpoint": "http://localhost:1"}, "http://localhost:1/pail/key"),
        ({"endpoint": "http://localhost:1", "addressing": "virtual"}, "http://pail.localhost:1/key"),
        ({"endpoint": "http://127.0.0.1:1", "addressing": "virtual"}, "http://127.0.0.1:1/pail/key"),
    ],
)
def test_addressing_places_the_bucket(keys, url):
    client = Location.of({"bucket": "pail", "access_key": "a", "secret_key": "b"} | keys).client({})
    assert client.generate_presigned_url("get_object", {"Bucket": "pail", "Key": "key"}).startswith(f"{url}?")


def test_listing_is_paginated_and_deletes_are_batched(cli, s3):
    fill(s3, [*(f"a/{n}" for n in range(1100)), "b/é &<1>", "ab/kept"])
    batches = []
    s3.intercept = lambda request: batches.append(request.content_length) if "delete" in request.args else None
    run = cli.run(f"""
        steps:
          - {{id: all, scrape: {{s3: {{{s3.at}}}}}}}
          - {{id: some, scrape: {{s3: {{{s3.at}, prefixes: [a/, a/1, b/]}}}}}}
          - {{id: gone, s3: {{{s3.at}, delete: [a/, b/]}}}}
          - {{id: again, s3: {{{s3.at}, delete: a/}}}}
          - record: {{all: all.value.keys, keys: some.value.keys, bytes: some.value.bytes}}
          - record: {{gone: gone.keys, again: again.keys}}
    """)
    assert run.cell["values"] == {"all": 1102, "keys": 1101, "bytes": 3303, "gone": 1101, "again": 0}
    assert s3.sizes(s3.bucket) == {"ab/kept": 3}
    assert len(batches) == 3


def test_no_delete_has_over_1000_keys_and_each_refusal_is_reported(cli, s3):
    """moto would take more, and refuses none."""
    sent = []
    listing = "".join(f"<Contents><Key>a/{n}</Key><Size>1</Size></Contents>" for n in range(2001))

    def answer(request):
        if "delete" not in request.args:
            return Response(f"<ListBucketResult>{listing}</ListBucketResult>")
        sent.append(request.get_data().count(b"<Key>"))
        error = f"<Error><Key>a/{len(sent)}</Key><Code>AccessDenied</Code><Message>held</Message></Error>"
        return Response(f"<DeleteResult>{error * (len(sent) < 3)}</DeleteResult>")

    s3.intercept = answer
    cell = cli.run(f"steps:\n- {{id: gone, s3: {{{s3.at}, delete: a/}}}}", code=1).cell
    assert sent == [1000, 1000, 1]
    assert "2 of 2,001 keys could not be deleted" in cell["reason"]
    assert cell["log_tail"].splitlines() == ["a/1: AccessDenied (held)", "a/2: AccessDenied (held)"]
    assert cell["steps"]["gone"]["keys"] == 1999


def test_an_empty_prefix_deletes_nothing(cli, s3):
    assert "empty prefix is refused" in cli.refused(f"steps:\n- s3: {{{s3.at}, delete: ['']}}")
    scenario = f"""
        steps:
          - {{id: name, run: "true"}}
          - s3: {{{s3.at}, delete: [a/, "${{{{ name.stdout }}}}/"]}}
    """
    assert "empty prefix is refused" in cli.run(scenario, code=1).cell["reason"]
    assert s3.requests == []


def test_endpoint_and_credentials_come_from_env_file(cli, s3, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    variables = f"AWS_ACCESS_KEY_ID=from-file\r\nAWS_SECRET_ACCESS_KEY=s\r\nAWS_ENDPOINT_URL={s3.endpoint}\r\n"
    (cli.folder / ".env").write_text(f"{variables}AWS_REGION=eu-west-1\r\n", encoding="utf-8-sig")
    # Were the file not read, this would keep the calls on loopback.
    config = cli.write("config", f"[default]\nendpoint_url = {s3.endpoint}/not-from-the-file\n")
    scenario = """
        env_file: .env
        steps:
          - s3: {bucket: made-twice, create: true}
          - s3: {bucket: made-twice, create: true}
          - load: {s3: {bucket: made-twice, verb: put, key: a}, count: 1, concurrency: 1}
    """
    cli.run(scenario, env={"AWS_CONFIG_FILE": str(config)})
    assert all("=from-file/" in each.headers["Authorization"] for each in s3.requests)
    assert all("/eu-west-1/" in each.headers["Authorization"] for each in s3.requests)
    assert s3.sizes("made-twice") == {"a": 1024}


def test_credentials_come_from_a_profile(s3, tmp_path, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    (tmp_path / "keys").write_text("[bench]\naws_access_key_id = from-profile\naws_secret_access_key = s\n")
    env = {"AWS_PROFILE": "bench", "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "keys")}
    Location(s3.bucket, s3.endpoint).client(env).head_bucket(Bucket=s3.bucket)
    assert "=from-profile/" in s3.requests[-1].headers["Authorization"]


def test_a_bucket_that_is_absent_is_no_count_of_zero(cli, s3):
    absent = f"endpoint: '{s3.endpoint}', bucket: absent"
    assert "NoSuchBucket" in cli.run(f"steps:\n- scrape: {{s3: {{{absent}}}}}", code=1).cell["reason"]
    load = f"steps:\n- load: {{s3: {{{absent}, verb: list}}, count: 1}}"
    assert "does not exist" in cli.run(load, code=3).results["reason"]


def test_a_put_needs_a_key(cli, s3):
    assert "needs `key`" in cli.refused(f"steps:\n- load: {{s3: {{{s3.at}, verb: put}}, count: 1}}")


def put_get_list(cli, server, bucket):
    at = f"endpoint: '{server.endpoint}', bucket: {bucket}"
    key = "key: 'k/é ${{ op.seq }}'"
    run = cli.run(f"""
        steps:
          - s3: {{{at}, create: true}}
          - {{id: put, load: {{s3: {{{at}, verb: put, {key}, size: 3KiB}}, count: 20, concurrency: 4}}}}
          - {{id: get, load: {{s3: {{{at}, verb: get, {key}}}, count: 20, concurrency: 4}}}}
          - {{id: list, load: {{s3: {{{at}, verb: list, key: k/}}, count: 3, concurrency: 1}}}}
    """)
    counts = {name: (step["ok"], step["records"], step["bytes"]) for name, step in run.cell["steps"].items()}
    assert counts == {"put": (20, 20, 61440), "get": (20, 20, 61440), "list": (3, 60, 0)}
    return at


def test_a_loads_counts_are_the_servers(cli, s3):
    put_get_list(cli, s3, s3.bucket)
    assert Counter(each.method for each in s3.requests if each.method != "HEAD") == {"PUT": 20, "GET": 23}
    objects = s3.client().list_objects_v2(Bucket=s3.bucket)["Contents"]
    assert {each["Size"] for each in objects} == {3072}
    assert not [each for each in s3.requests if "Expect" in each.headers]
    client = s3.client()
    stored = b"".join(client.get_object(Bucket=s3.bucket, Key=each["Key"])["Body"].read() for each in objects)
    assert len({stored[start : start + 16] for start in range(len(stored) - 15)}) == len(stored) - 15


def test_a_delete_has_its_md5_and_warns_of_versions(cli, s3):
    def demand_md5(request):
        if "delete" in request.args:
            digest = base64.b64encode(hashlib.md5(request.get_data()).digest()).decode()
            right = request.headers.get("Content-MD5") == digest
            return Response("<DeleteResult/>") if right else buckets.s3_error(400, "MissingContentMD5")
        if "versioning" in request.args and "private" in request.path:
            return buckets.s3_error(403, "AccessDenied")
        return None

    client = s3.client()
    for name in ("versioned", "private"):
        client.create_bucket(Bucket=name)
        client.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
    fill(s3, ["a/1"])
    s3.intercept = demand_md5
    run = cli.run(f"""
        steps:
          - {{id: gone, s3: {{{s3.at}, delete: a/}}}}
          - s3: {{endpoint: '{s3.endpoint}', bucket: versioned, delete: a/}}
          - s3: {{endpoint: '{s3.endpoint}', bucket: private, delete: a/}}
    """)
    assert run.cell["steps"]["gone"]["keys"] == 1
    (warning,) = run.cell["warnings"]
    assert "the bucket versioned" in warning
    assert "versions of the deleted keys remain" in warning


def test_an_endpoints_password_is_in_no_message():
    with pytest.raises(ExprError, match="`endpoint` localhost:9000 must"):
        Location.of({"bucket": "b", "endpoint": "me:hunter2@localhost:9000"})
    url = "http://me:hunter2@127.0.0.1:9"
    assert str(Location.of({"bucket": "b", "endpoint": url})) == "the bucket b at http://127.0.0.1:9"
    client = Location("b", access_key="a", secret_key="b").client({"AWS_ENDPOINT_URL": url})
    assert client.meta.endpoint_url == "http://127.0.0.1:9"


def test_a_load_resends_nothing(cli, s3):
    """Each of these is one that boto3 would retry, and the variable asks it to."""
    released = threading.Event()

    def answer(request):
        name = request.path.rpartition("/")[2]
        if name == "slow":
            released.wait(60)
        if name == "moved":
            return Response(status=307, headers={"x-amz-bucket-region": "eu-west-1"})
        if name == "cut":
            return Response(iter([b"12345"]), headers={"Content-Length": "10", "Connection": "close"})
        return buckets.s3_error(503, "SlowDown") if name in ("busy", "slow") else None

    s3.intercept = answer
    cli.write("keys.csv", "key\nbusy\nslow\ncut\nabsent\nmoved\n")
    scenario = f"""
        steps:
          - id: get
            load:
              s3: {{{s3.at}, verb: get, key: "${{{{ op.row.key }}}}"}}
              data: keys.csv
              count: 5
              concurrency: 5
              request_timeout: 2s
    """
    try:
        result = cli.run(scenario, code=1, env={"AWS_MAX_ATTEMPTS": "5"}).cell["steps"]["get"]
    finally:
        released.set()
    assert (result["ok"], result["errors"], result["bytes"]) == (0, 5, 0)
    assert {"SlowDown", "timeout", "NoSuchKey"} < result["error_kinds"].keys()
    assert sum(each.method == "GET" for each in s3.requests) == 5


@pytest.mark.slow
def test_on_minio(cli, tmp_path):
    with closing(Ports()) as ports, buckets.minio(tmp_path, ports.take()) as minio:
        at = put_get_list(cli, minio, "real")
        wrong = f"steps:\n- scrape: {{s3: {{{at}, access_key: testing, secret_key: wrong}}}}"
        assert "check the secret key" in cli.run(wrong, code=1).cell["reason"]
        run = cli.run(f"""
            steps:
              - load: {{s3: {{{at}, verb: put, key: 'k/more/${{{{ op.seq }}}}', size: 1}}, count: 1000, concurrency: 4}}
              - {{id: held, scrape: {{s3: {{{at}, prefixes: k/}}}}}}
              - {{id: gone, s3: {{{at}, delete: k/}}}}
              - record: {{keys: held.value.keys, bytes: held.value.bytes, gone: gone.keys}}
        """)
        assert run.cell["values"] == {"keys": 1020, "bytes": 62440, "gone": 1020}
        assert minio.sizes("real") == {}
