"""Real results fit schemas/results.schema.json. tests/test_docs.py checks that the file is current."""

import json
from typing import TypedDict

import jsonschema
import pytest

from runner.results.keys import described_keys
from tests.results.published import SCHEMA, validate, validate_load
from tests.support import ROOT

OF_A_SEARCH = {"max_rate", "limited_by", "trials"}


@pytest.fixture
def format_1():
    return json.loads((ROOT / "tests/report/format-1/results.json").read_text())


def test_what_a_release_wrote_fits(format_1):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    validate(format_1)


@pytest.mark.parametrize("wrong", [{"ops": "many"}, {"latency_ms": {"p99": "1ms"}}, {"faults": [{"recovered": 1}]}])
def test_a_load_with_a_value_of_the_wrong_type_does_not_fit(format_1, wrong):
    load = next(step for cell in format_1["cells"] for step in cell["steps"].values() if "hlog" in step)
    load.update(wrong)
    with pytest.raises(jsonschema.ValidationError):
        validate(format_1)


def test_a_real_run_has_the_keys_of_the_schema_and_expressions_may_read_each(cli, serve):
    keys = SCHEMA["$defs"]["load_result"]["properties"].keys() - {
        "machines",
        "lag_ms",
        "first_message_ms",
        "message_gap_ms",
        "history",
    }
    load = f"http: '{serve().url}', allow_saturated: true"
    run = cli.run(f"""
        services:
          idle: {{command: [sleep, "600"]}}
        steps:
          - start: idle
          - {{id: plain, background: true, load: {{{load}, rate: 50}}}}
          - kill: idle
          - id: found
            load: {{{load}, duration: 200ms, search: {{from: 50, to: 50, while: ok > 0, settle: 0s}}}}
          - join: {{id: plain, stop: true}}
          - let: {{read: "[{", ".join(f"found.{key}" for key in sorted(keys))}]"}}
    """)
    validate(run.results)
    plain, found = run.cell["steps"]["plain"], run.cell["steps"]["found"]
    assert plain["faults"] and found["trials"]
    validate_load(
        plain | {"timeline": run.rows(plain["timeline"])},
        without={"machines", "lag_ms", "first_message_ms", "message_gap_ms", "history", *OF_A_SEARCH},
    )
    validate_load(found, without={"machines", "lag_ms", "first_message_ms", "message_gap_ms", "history"})


def test_a_key_without_a_sentence_cannot_be_published():
    class Result(TypedDict):
        rows: int

    with pytest.raises(TypeError, match=r"'rows' .* has no sentence"):
        described_keys(Result)
