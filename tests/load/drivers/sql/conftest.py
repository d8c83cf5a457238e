from contextlib import closing

import pytest

from tests.postgres import Postgres


@pytest.fixture(scope="session")
def first_server():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session")
def second_server():
    with closing(Postgres()) as server:
        yield server


def _emptied(server):
    if server.process.poll() is not None:
        server.start()
    server.set_read_only("off")
    server.ask("drop schema public cascade; create schema public; create table items (n int)")
    return server


@pytest.fixture
def db(first_server):
    return _emptied(first_server)


@pytest.fixture
def other(second_server):
    return _emptied(second_server)
