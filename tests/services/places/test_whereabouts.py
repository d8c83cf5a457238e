"""Runs whose services were in different places are never taken for alike."""

import json

import pytest

from runner.process.limits import Limits
from runner.services.whereabouts import described
from tests.stores import BUSYBOX


def test_each_of_host_image_and_limits_is_told():
    assert described("db1", "redis:7", Limits(0.5, 2**28)) == "db1, image redis:7, cpu 0.5, memory 256 MiB"
    assert described("", "", Limits()) == "this machine"


@pytest.mark.slow
def test_compare_names_the_place_and_trend_keeps_places_apart(cli, podman):
    text = """
        services:
          box: {image: "${{ env.IMAGE }}", command: sleep 999, container: {engine: podman}}
        steps:
          - record: {took_s: 1}
    """
    plain, boxed, _ = (cli.run(text, env=podman.env | {"IMAGE": image}) for image in ("", BUSYBOX, BUSYBOX))
    assert "Where box ran" not in plain.results["conditions"]
    assert boxed.results["conditions"]["Where box ran"] == f"this machine, image {BUSYBOX}"
    assert "Where box ran" in cli("compare", "out1", "out2").stdout
    found = json.loads(cli("trend", "out1", "out2", "out3", "--json", code=0).stdout)["series"]
    assert sorted((len(each["points"]), BUSYBOX in each["machine"]) for each in found) == [(1, False), (2, True)]


@pytest.mark.slow
def test_a_place_that_only_setup_knows_is_told_too(cli, podman):
    text = f"""
        services:
          box:
            image: ${{{{ chosen.value }}}}
            command: sleep 999
            stop: {{signal: KILL}}
            container: {{engine: podman, options: {podman.options}}}
        setup:
          - {{id: chosen, run: echo {BUSYBOX}}}
        steps:
          - start: box
    """
    assert cli.run(text, env=podman.env).results["conditions"]["Where box ran"] == f"this machine, image {BUSYBOX}"
