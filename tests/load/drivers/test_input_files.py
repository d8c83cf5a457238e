"""The files that drivers and probes say they read, which `--resume` watches."""

import pytest

from runner.load.drivers.table import DRIVERS
from runner.probes.probe import Probe


@pytest.mark.parametrize(
    ("driver", "node", "files"),
    [
        ("python", "client.py:fetch", ["client.py:fetch"]),
        ("python", {"call": "client.py:fetch", "args": {"path": "other"}}, ["client.py:fetch"]),
        ("grpc", {"target": "h:1", "proto": ["a.proto", "b.proto"]}, ["a.proto", "b.proto"]),
        ("grpc", {"protoset": "api.bin"}, ["api.bin"]),
        ("http", {"url": "u", "body_file": "a.bin"}, ["a.bin"]),
        ("http", {"url": "u", "multipart": {"a": "text", "b": {"file": "b.png", "name": "c"}}}, ["b.png"]),
        ("flow", {"steps": [{"http": {"url": "u", "body_file": "a.bin"}}]}, ["a.bin"]),
        ("grpc", "${{ params.call }}", []),
        ("stream", {"addr": "store.py:Store", "verb": "append"}, ["store.py:Store"]),
    ],
)
def test_a_drivers_files(driver, node, files, tmp_path):
    assert list(DRIVERS[driver](node, {driver: node}, tmp_path).input_files()) == files


@pytest.mark.parametrize(
    ("node", "files"),
    [
        ({"grpc": {"proto": "a.proto"}}, ["a.proto"]),
        ({"http": {"url": "u", "body_file": "a.bin"}}, ["a.bin"]),
        ({"file": "output.json"}, []),
        ({"until": "true"}, []),
    ],
)
def test_a_probes_files(node, files, tmp_path):
    assert list(Probe(node, tmp_path).input_files()) == files
