"""`mix`."""

import pytest

MIX = """
    mix:
      often: {weight: 8, http: "SITE/often?n=${{ op.seq }}&r=${{ op.random }}"}
      seldom: {weight: 2, flow: {steps: [{id: one, http: "SITE/one?n=${{ op.seq }}"}, {id: two, http: SITE/two}]}}
      never: {weight: 0, http: SITE/never}
    count: 500
    concurrency: 4
"""


def chosen(shop):
    numbers = sorted(int(seen.query["n"]) for seen in shop.at("/one"))
    shop.seen.clear()
    return numbers


def test_each_names_count_is_what_the_server_saw_and_the_seed_alone_chooses(drive, shop):
    result = drive(MIX)
    often, seldom = len(shop.at("/often")), len(shop.at("/one"))
    counts = {name: each["ops"] for name, each in result["by_name"].items()}
    assert counts == {"often": often, "seldom": seldom, "one": seldom, "two": len(shop.at("/two")), "never": 0}
    assert (result["ops"], result["by_status"]) == (often + seldom, {"200": often + 2 * seldom})
    assert 70 < seldom < 130
    assert max(float(seen.query["r"]) for seen in shop.at("/often")) > 0.95  # `op.random` did not choose
    first = chosen(shop)
    drive(MIX + "    processes: 2")
    assert chosen(shop) == first
    drive(MIX + "    seed: 1")
    assert chosen(shop) != first


def test_entries_of_different_drivers_fail_apart(cli, drive, shop):
    cli.write("mine.py", "def broken(op):\n    raise KeyError('x')\n")
    result = drive(
        """
        mix:
          code: {python: mine.py:broken}
          page: {http: SITE/a, expect: status_code == 200}
          stuck: {http: SITE/hang}
        count: 12
        concurrency: 12
        request_timeout: 2s
        """,
        code=1,
    )
    by_name = result["by_name"]
    assert by_name["code"]["error_kinds"] == {"KeyError": result["error_kinds"]["KeyError"]}
    assert by_name["stuck"]["error_kinds"] == {"timeout": len(shop.at("/hang"))}
    assert by_name["page"]["ok"] == result["ok"] == len(shop.at("/a")) > 0


def test_two_flows_of_one_worker_have_their_own_cookies(drive, shop):
    flow = "{flow: {open: [{http: 'SITE/login?user=%s'}], steps: [{http: SITE/%s}]}}"
    drive(f"mix: {{a: {flow % ('a', 'a')}, b: {flow % ('b', 'b')}}}\ncount: 20\nconcurrency: 1")
    for token, user in shop.tokens.items():
        assert {seen.headers["cookie"] for seen in shop.at(f"/{user}")} == {f"sid={token[::-1]}"}


@pytest.mark.parametrize(
    ("mix", "message"),
    [
        ("a: {flow: {steps: [{id: a, http: URL}]}}", "stands twice"),
        ("a: {flow: {steps: [{id: x, http: URL}]}}, b: {flow: {steps: [{id: x, http: URL}]}}", "stands twice"),
        ("a: {weight: 0, http: URL}", "nothing to send"),
        ("a: {weight: -1, http: URL}", "at least 0"),
        ("a: {weight: '${{ op.seq }}', http: URL}", "unknown name 'op'"),
        ("a: {mix: {b: {http: URL}}}", "mix"),
        ("a: {stream: {}}", "stream"),
        ("a: {weight: 1}", "http"),
    ],
)
def test_mistakes(cli, mix, message):
    scenario = f"steps: [{{load: {{count: 1, mix: {{{mix}}}}}}}]".replace("URL", "http://127.0.0.1/a")
    assert message in cli.refused(scenario)


def test_a_misspelled_name_is_refused(cli):
    load = "{id: it, load: {count: 1, mix: {read: {http: 'http://127.0.0.1/a'}}}}"
    assert "did you mean 'read'" in cli.refused(f"steps: [{load}, {{assert: it.by_name.raed.errors == 0}}]")
