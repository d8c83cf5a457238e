"""`probes`, and `probe` where one is used."""

import pytest


def test_keys_are_added_or_replaced_and_expressions_are_read_where_it_is_used(cli):
    cli.write("a.json", '{"n": 1, "m": 10}')
    cli.write("b.json", '{"n": 2, "m": 20}')
    cell = cli.run("""
        probes:
          page: {file: "${{ name }}.json", parse: json}
          n: {probe: page, select: value.n}
        steps:
          - for_each:
              in: [a, b]
              as: name
              steps:
                - {id: whole, scrape: {probe: page}}
                - {id: n, scrape: {probe: n}}
                - {id: m, wait: {probe: n, select: value.m, until: value > 0}}
                - {id: other, scrape: {probe: n, file: a.json}}
            id: loop
          - record: {seen: "loop.items | pluck([it.whole.value.n, it.n.value, it.m.value, it.other.value]) | tojson"}
    """).cell
    assert cell["values"]["seen"].replace(" ", "") == "[[1,1,10,1],[2,2,20,1]]"


def test_an_included_probe_keeps_its_folder_and_can_be_replaced(cli):
    cli.write("lib/x.txt", "theirs")
    cli.write("x.txt", "mine")
    cli.write("lib/shared.yaml", "probes: {kept: {file: x.txt}, swapped: {file: x.txt}, outer: {probe: swapped}}")
    cli.run("""
        include: lib/shared.yaml
        probes: {swapped: {file: x.txt}}
        steps:
          - {id: kept, scrape: {probe: kept}}
          - {id: outer, scrape: {probe: outer}}
          - assert: [kept.value == 'theirs', outer.value == 'mine']
    """)


def test_ready_request_meter_and_cleanup_take_one(cli):
    cli.write("metrics", "# TYPE hits_total counter\nhits_total 1\n")
    outcome = cli.run("""
        probes:
          page: {http: "http://${{ services.web.addr.http }}/metrics"}
          flag: {file: flag}
        services:
          web:
            command: ${{ run.python }} -m http.server --bind 127.0.0.1 ${{ self.ports.http }}
            ports: [http]
            ready: {probe: page}
        steps:
          - start: web
          - {id: got, request: {probe: page}}
          - {id: more, file: {path: metrics, text: "# TYPE hits_total counter\\nhits_total 4\\n"}, meter: {probe: page}}
          - assert: [got.status_code == 200, "more.meter | metric('hits_total') == 3"]
          - defer: {manual: true, steps: [{scrape: {probe: flag}}]}
    """)
    cli("cleanup", outcome.folder, code=1)
    cli.write("flag", "")
    cli("cleanup", outcome.folder, code=0)


def test_a_users_own_key_of_that_name_is_left_alone(cli):
    cli.run("""
        probes: {state: {file: x}}
        steps: [{file: {path: out.json, text: {probe: state}}}]
    """)
    assert (cli.folder / "out.json").read_text().replace(" ", "") == '{"probe":"state"}'


@pytest.mark.parametrize(
    ("probes", "step", "message"),
    [
        ("{state: {file: x}}", "scrape: {probe: stat}", "2:26: there is no probe 'stat'; did you mean 'state'?"),
        ("{}", "wait: {probe: state, until: 1 == 1}", "the scenario has no `probes`"),
        ("{a: {probe: b}, b: {probe: a}}", "scrape: {probe: a}", "is built on itself"),
        ("{up: {file: x, until: value == 'up'}}", "scrape: {probe: up}", "has `until`, which `scrape` does not take"),
        ("{state: {file: x}}", "scrape: {probe: state, tcp: 'a:1'}", "one source, not both"),
        ("{state: {file: x, prase: json}}", "scrape: {probe: state}", "did you mean 'parse'"),
        ("{state: 3}", "scrape: {probe: state}", "must be a mapping"),
        ("[state]", "scrape: {probe: state}", "must be a mapping"),
        ("{state: {file: '${{ site }}'}}", "scrape: {probe: state}", "unknown name 'site'"),
        ("{state: {file: x}}", "request: {probe: state}", "for `file`, use `scrape`"),
        ("{state: {file: x}}", "scrape: {probe: '${{ name }}'}", "probe"),
    ],
)
def test_mistakes(cli, probes, step, message):
    assert message in cli.refused(f"probes: {probes}\nsteps: [{{{step}}}]")


def test_a_wait_that_is_not_met_names_the_items_that_held_it_up(cli):
    cli.write("state.json", '[{"id": "done", "up": true}, {"id": "stuck", "up": false}]')
    cell = cli.run("""
        probes: {state: {file: state.json, parse: json}}
        steps: [{id: all_up, wait: {probe: state, until: value | all(it.up), within: 1s}}, {assert: not all_up.met}]
    """).cell
    assert "stuck" in cell["steps"]["all_up"]["error"]
    assert "done" not in cell["steps"]["all_up"]["error"]
