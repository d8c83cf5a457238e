"""The bundled journey through Django's admin, as it is and with faults planted in its database."""

import pytest

pytestmark = pytest.mark.slow

ON_THE_LAST_GROUP = "CREATE TRIGGER fault AFTER INSERT ON auth_group WHEN NEW.id = 20 BEGIN {}; END"


def with_fault(cli, statement):
    return cli.run("django/admin", "--set=journeys=20", f"--set=sql={ON_THE_LAST_GROUP.format(statement)}", code=1)


def test_the_loads_counts_are_djangos(cli):
    outcome = cli.run("django/admin")
    steps = outcome.cell["steps"]
    assert steps["stored"]["value"] == {"groups": 100, "sessions": 4}
    assert steps["editors"]["by_status"] == {"200": 200, "302": 100}
    files = [path for path in outcome.folder.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"correct-horse" in path.read_bytes()] == []


def test_a_group_that_is_lost_after_it_was_read_fails_the_count(cli):
    cell = with_fault(cli, "DELETE FROM auth_group WHERE id = 1").cell
    assert (cell["steps"]["editors"]["errors"], cell["steps"]["stored"]["value"]["groups"]) == (0, 19)
    assert [check["name"] for check in cell["checks"] if check["verdict"] == "fail"] == [
        "Django has each group that it acknowledged"
    ]


def test_a_group_that_is_stored_wrongly_fails_its_journey(cli):
    editors = with_fault(cli, "UPDATE auth_group SET name = 'other' WHERE id = NEW.id").cell["steps"]["editors"]
    assert editors["error_kinds"] == editors["by_name"]["read"]["error_kinds"] == {"expect:same_name": 1}
