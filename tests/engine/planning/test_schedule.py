"""The order of cells, and their keys."""

from runner.engine.planning.matrix import Choice, MatrixRow
from runner.engine.planning.schedule import CellSchedule
from runner.expr.marks import Mark
from runner.results.history import History


def row(label, repetitions):
    return MatrixRow({"build": Choice(label, Mark.NONE, label)}, repetitions)


def offered(rows, finished=()):
    schedule, so_far = CellSchedule(rows), History(finished=set(finished))
    return [cell.key for cell in iter(lambda: schedule.next_cell(so_far), None)]


def test_rows_take_turns_until_each_has_had_its_repetitions():
    assert offered([row("b", 3), row("a", 1), row("c", 2)]) == [
        *("001-b-r1", "002-a-r1", "003-c-r1"),
        *("004-b-r2", "005-c-r2"),
        "006-b-r3",
    ]


def test_a_finished_cell_is_passed_over_and_the_others_keep_their_keys():
    assert offered([row("a", 2), row("b", 2)], finished=["001-a-r1", "003-a-r2"]) == ["002-b-r1", "004-b-r2"]


def test_a_label_cannot_lead_out_of_the_run_folder():
    assert offered([row("../../etc/" + "x" * 300, 1)]) == ["001-.._.._etc_" + "x" * 14 + "-r1"]
