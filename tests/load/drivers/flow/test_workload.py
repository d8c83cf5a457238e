"""What a load says that it sends, in the plan, the progress lines and the reports."""

import pytest

from runner.load.control.coordinator import Second
from runner.load.control.wording import shape_in_words
from runner.load.plan import LoadPlan, Stage, Work
from runner.steps.load_run import _progress
from tests.report.runs import table_under

pytestmark = pytest.mark.slow

JOURNEY = """
params: {site: SITE, pin: {default: "7q", secret: true}, base: 10}
steps:
  - let: {page: "'outer'"}
  - id: shop
    load:
      mix:
        browse: {weight: 3, http: "${{ params.site }}/list/${{ page | upper }}/${{ op.seq }}"}
        buy:
          flow:
            open:
              - {id: login, http: "${{ params.site }}/login?n=${{ params.pin }}", parse: json}
            steps:
              - let: {page: "'inner'"}
              - sleep: {from: 1ms, to: 2ms}
              - id: read
                if: op.seq >= 0
                http: {url: "${{ params.site }}/${{ page }}?t=${{ login.value.ticket }}", method: PUT}
      PACE
      count: 8
"""


def test_each_request_of_a_mix_is_shown_with_its_values_and_without_its_secrets(cli, shop):
    outcome = cli.run(JOURNEY.replace("SITE", shop.url).replace("PACE", "rate: ${{ params.base * 5 }}"))
    markdown = outcome.markdown
    cli("report", outcome.folder, code=0)
    assert outcome.markdown == markdown
    late = f"PUT {shop.url}/${{{{ page }}}}?t=${{{{ login.value.ticket }}}}"
    assert [
        (row["Name"], row["Request"].strip("`"), row["Shape"]) for row in table_under(markdown, "What was sent")
    ] == [
        ("", "mix", "at 50/s for 8 operations"),
        ("browse", f"GET {shop.url}/list/OUTER/${{{{ op.seq }}}}", "75% of the operations"),
        ("buy", "flow", "25% of the operations"),
        ("buy/login", f"GET {shop.url}/login?n=***", "as each user opens, unmeasured"),
        ("buy", "sleep 1ms to 2ms", ""),
        ("buy/read", late, "if op.seq >= 0"),
    ]
    assert "load mix at 50/s for 8 operations\n" in outcome.stderr
    assert f"- read: {late} (if op.seq >= 0)\n" in outcome.stderr
    assert "overload is judged by the pass" in markdown
    assert shop.at("/login")[0].query == {"n": "7q"}


def test_a_closed_loop_is_not_said_to_be_judged_by_the_pass(cli, shop):
    markdown = cli.run(JOURNEY.replace("SITE", shop.url).replace("PACE", "concurrency: 2")).markdown
    assert "with 2 workers for 8 operations" in markdown and "is one pass" in markdown
    assert "overload" not in markdown


def test_the_report_of_a_load_in_stages_counts_what_the_server_saw(drive, shop):
    shop.routes["/busy"] = (503, b"<b>later</b>", [])
    outcome = drive("""
        mix: {fine: {http: SITE/}, busy: {http: SITE/busy}}
        stages: [{name: slow, rate: 10, duration: 1s}, {name: fast, rate: 30, duration: 1s}]
        allow_errors: true
    """)["outcome"]
    fine, busy = str(len(shop.at("/"))), str(len(shop.at("/busy")))

    def columns(title, *headings):
        return [
            tuple(row[heading].split(" (")[0] for heading in headings) for row in table_under(outcome.markdown, title)
        ]

    assert columns("By name", "Name", "Operations") == [("fine", fine), ("busy", busy)]
    assert columns("By status", "Status", "Replies") == [("200", fine), ("503", busy)]
    assert columns("By stage", "Stage", "Offered") == [("slow", "10/s"), ("fast", "30/s")]
    assert columns("Errors", "Kind", "In") == [("http_503", "busy")]
    assert ">fast</text>" in (plot := (outcome.folder / "plots/timeline-1.svg").read_text())
    assert "offered: at most 30/s" in plot


def test_progress_names_the_stage_of_the_second_that_has_passed():
    plan = LoadPlan("http", Work(None, ()), duration_s=4, stages=(Stage("ramp", 0, 2), Stage("hold", 2, 2)))
    phases = [_progress("load", plan, Second(elapsed_s, 1, 1, 0)).phase for elapsed_s in (2, 3, 5)]
    assert phases == ["load (ramp)", "load (hold)", "drain"]


def test_the_plan_lists_the_requests(cli):
    scenario = cli.write("s.yaml", JOURNEY.replace("SITE", "http://127.0.0.1:1").replace("PACE", "rate: 5"))
    assert "login: GET http://127.0.0.1:1/login?n=*** (as each" in cli("run", scenario, "--dry-run", code=0).stdout


def test_a_load_that_is_the_same_in_every_row_stands_once(cli, shop):
    with_password = shop.url.replace("//", "//me:pw@")
    scenario = f"""
        matrix: {{n: [1, 2]}}
        steps:
          - let: {{urls: "['{shop.url}/a', '{shop.url}/b']"}}
          - {{id: same, load: {{http: {{url: "${{{{ urls }}}}", json: {{}}}}, count: 2, concurrency: 1}}}}
          - {{id: differs, load: {{http: "{with_password}/", count: "${{{{ matrix.n }}}}", rate: 50}}}}
    """
    assert [list(row.values()) for row in table_under(cli.run(scenario).markdown, "What was sent")] == [
        ["", "same", f"`POST {shop.url}/a and 1 more`", "with 1 worker for 2 operations"],
        ["1", "differs", f"`GET {shop.url}/`", "at 50/s for 1 operation"],
        ["2", "differs", f"`GET {shop.url}/`", "at 50/s for 2 operations"],
    ]


def test_a_query_is_shown_and_no_credential_is(cli, shop):
    url = shop.url.replace("//", "//me:${{ '12\\\\x2f sesame' }}@") + "/find?a=1"
    request = f"""{{url: "{url}", query: {{tag: [x, "${{{{ 1 + 1 }}}}"], token: "open sesame"}}}}"""
    outcome = cli.run(f"steps: [load: {{http: {request}, count: 1}}]\n")
    assert f"load http GET {shop.url}/find?a=1&tag=x&tag=2&token=*** with" in outcome.stderr
    assert "sesame" not in outcome.markdown + outcome.stderr


def test_a_value_of_the_wrong_type_is_reported_by_the_load_and_not_by_its_description(cli):
    scenario = """
        steps:
          - {id: found, shell: {command: "echo '{}'", parse: json}}
          - load: {http: "${{ found.value }}", count: 1}
    """
    reason = cli.run(scenario, code=1).cell["reason"]
    assert "url" in reason and "KeyError" not in reason


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"rate": {"from": 0, "to": 9}, "duration": 5, "warmup": "2s"}, "from 0/s to 9/s for 5s, after a warmup of 2s"),
        ({"duration": "1m", "machines": 3}, "with 64 workers for 1m, from 3 machines"),
        ({"search": {"from": 1, "to": 9}, "duration": "2s"}, "searching from 1/s to 9/s in trials of 2s"),
        (
            {"rate": 100 / 3, "arrivals": "poisson", "concurrency": 4},
            "at 33.33333333/s, poisson arrivals, at most 4 workers",
        ),
        (
            {"stages": [{"concurrency": {"from": 1, "to": 8}, "duration": "1s"}, {"concurrency": 8, "duration": "2s"}]},
            "from 1 to 8 workers for 1s, then with 8 workers for 2s",
        ),
    ],
)
def test_a_shape_in_words(keys, words):
    assert shape_in_words(keys, has_lanes=False) == words
