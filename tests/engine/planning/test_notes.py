"""`report.notes`."""

import pytest


def scenario(notes):
    return f"params: {{n: 0, words: [a, b]}}\nsteps: [record: {{v: 1}}]\nreport: {{notes: {notes}}}"


def test_a_note_is_printed_and_its_text_evaluated_only_if_its_condition_holds(cli):
    notes = """[always, {text: "one in ${{ 8 / params.n }}", if: params.n > 0}, {text: long}, {text: "", if: true}]"""
    without, with_it = cli.run(scenario(notes)), cli.run(scenario(notes), "--set", "n=2")
    assert without.results["report"]["notes"] == ["always", "long"]
    assert with_it.results["report"]["notes"] == ["always", "one in 4", "long"]
    assert ("one in" in without.markdown, "one in 4" in with_it.markdown) == (False, True)


@pytest.mark.parametrize(
    ("notes", "printed"),
    [
        ("{text: alone, if: params.n == 0}", ["alone"]),
        ("{text: alone, if: false}", []),
        ("alone", ["alone"]),
        ("[1.10, true]", ["1.10", "true"]),
        ("'${{ params.words }}'", ["a", "b"]),
    ],
)
def test_the_forms(cli, notes, printed):
    assert cli.run(scenario(notes)).results["report"]["notes"] == printed


@pytest.mark.parametrize(
    ("notes", "message"),
    [
        ("[{if: true}]", "needs `text`"),
        ("[{text: a, if: params.m > 0}]", "has no 'm'"),
        ("[{text: a, if: params.n}]", "must give true or false"),
        ("[{text: a, if: values.v > 0}]", "unknown name 'values'"),
        ("[{text: '${{ params.m }}', if: false}]", "has no 'm'"),
        ("['${{ params.words }}']", "must be text"),
        ("""["${{ {'text': 'a', 'if': false} }}"]""", "must be text"),
        ("[Mind this: a colon]", "needs quotes"),
    ],
)
def test_mistakes_are_refused(cli, notes, message):
    assert message in cli.refused(scenario(notes))


@pytest.mark.parametrize(
    ("notes", "message"),
    [
        ("[{text: a, if: env.NO_SUCH_VARIABLE == 'x'}]", "no key 'NO_SUCH_VARIABLE'"),
        ("""["${{ {'text': run.id} }}"]""", "must be text"),
    ],
)
def test_a_note_that_cannot_be_made_stops_the_run_before_it_starts(cli, notes, message):
    said = cli.run(scenario(notes), code=2).stderr
    assert ("scenario.yaml:3:" in said, message in said) == (True, True)
