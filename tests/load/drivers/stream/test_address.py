import importlib.util

import pytest

from runner.expr import ExprError
from runner.load.drivers.stream.address import StoreAddress
from runner.results.failures import SetupFailure
from tests.load.drivers.stream.stores import store_at


@pytest.mark.parametrize(
    ("given", "kind", "shown", "options"),
    [
        ("localhost", "grpc", "localhost:7780", {}),
        ("grpc://a:1, b:2,", "grpc", "a:1,b:2", {}),
        (["[::1]:1", "b:2"], "grpc", "[::1]:1,b:2", {}),
        ("redis://me:secret@a/2?maxlen=5", "redis", "redis://a:6379/2", {"maxlen": "5"}),
        ("nats://a,b:1?replicas=3", "nats", "nats://a:4222,b:1", {"replicas": "3"}),
        ("my sdk/store.py:Mine?token=secret", "python", "my sdk/store.py:Mine", {"token": "secret"}),
    ],
)
def test_forms(given, kind, shown, options):
    address = StoreAddress.parse(given)
    assert (address.kind, str(address), address.options) == (kind, shown, options)
    assert "secret" not in repr(address)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("", "is empty"),
        ("kafka://a", "unknown scheme kafka"),
        ("rediss://a", "add `tls`"),
        ("redis://a,nats://b", "mixes"),
        ("redis://a,b", "Redis Cluster"),
        ("redis://me:secret@a:port", "'a:port' in `addr` is not an address"),
        ("nats://me:secret,secret@a", "percent-encoded"),
        ("nats://me:1?secret@a", "percent-encoded"),
        ("nats://me:1#secret@a", "percent-encoded"),
        ("redis://me:secret/secret@a", "percent-encoded"),
        ("redis://me:secret://x@a,b", "Redis Cluster"),
        ("me:secret@a:1", "gRPC address has no password"),
        ("redis://me:secret@a.py", "ClassName"),
        ("a:99999", "not an address"),
        ("nats://a?replica=3", "replicas"),
        ("nats://a?replicas=0", "above 0"),
        ("store.py", "store.py:ClassName"),
    ],
)
def test_mistakes(given, message):
    with pytest.raises(ExprError, match=message) as caught:
        StoreAddress.parse(given)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("extra", ["redis", "nats"])
def test_a_missing_extra_says_how_to_install_it(monkeypatch, extra):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(SetupFailure, match=rf"pip install '\.\[{extra}\]'"):
        store_at(f"{extra}://127.0.0.1")
