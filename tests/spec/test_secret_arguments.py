"""An argument that its schema marks `secret` is a credential wherever its verb, driver or probe stands."""

import pytest

from runner.spec.credentials import Credentials

PLACES = {
    "verb": lambda s3: {"steps": [{"s3": s3}]},
    "driver": lambda s3: {"setup": [{"load": {"s3": s3}}]},
    "probe": lambda s3: {"routines": {"count": [{"scrape": {"s3": s3}}]}},
    "ready": lambda s3: {"services": {"store": {"ready": {"s3": s3}}}},
    "nested": lambda s3: {"steps": [{"for_each": {"steps": [{"defer": {"steps": [{"s3": s3}]}}]}}]},
}


@pytest.mark.parametrize("place", PLACES)
def test_it_is_found_in_every_place(place):
    found = Credentials.used_in(PLACES[place]({"bucket": "photos", "access_key": "someone", "secret_key": "hunter2"}))
    assert (found.texts, found.paths) == (["hunter2"], set())


@pytest.mark.parametrize(
    ("written", "texts", "paths"),
    [
        (918273, ["918273"], set()),
        ("${{ params.key }}", [], {("params", "key")}),
        ("${{ params.key or env.KEY }}", [], {("params", "key"), ("env", "KEY")}),
        ("${{ login.value.key }}", [], {("login", "value", "key")}),
        ("abc", [], set()),  # it would be found everywhere
        ("someone", [], set()),  # it is the user's name too
    ],
)
def test_what_gives_it_is_secret(written, texts, paths):
    found = Credentials.used_in(PLACES["verb"]({"access_key": "someone", "secret_key": written}))
    assert (found.texts, found.paths) == (texts, paths)


def test_a_key_of_the_same_name_in_a_users_data_is_not():
    request = {"http": {"url": "http://127.0.0.1/", "json": {"s3": {"secret_key": "hunter2"}}}}
    assert Credentials.used_in({"steps": [{"request": request}]}).texts == []
