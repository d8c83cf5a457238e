import pytest

from runner.steps.meter import Increases
from tests.support import ROOT


@pytest.fixture
def web(cli):
    """Runs steps beside the service `web`, which has been started and is at `url`."""
    cli.write(
        "web.yaml",
        f"""
        services:
          web:
            ports: [http]
            command: ${{{{ run.python }}}} "{ROOT}/tests/services/counter.py" ${{{{ self.ports.http }}}}
            ready: {{tcp: "${{{{ self.addr.http }}}}"}}
        routines:
          add:
            - request: {{http: {{url: "${{{{ url }}}}", json: "${{{{ args }}}}"}}}}
          across:
            - call: {{routine: add, with: {{get: 50}}}}
            - {{if: args.how == 'restart', restart: web}}
            - {{if: args.how == 'kill', kill: web}}
            - {{if: args.how == 'kill', start: web}}
            - call: {{routine: add, with: {{get: 200, put: 7}}}}
        """,
    )

    def run(steps, code=0):
        head = "include: web.yaml\nsetup: [start: web, let: {url: \"'http://' ~ services.web.addr.http\"}]\nsteps:"
        return cli.run(head + steps, code=code)

    return run


@pytest.mark.parametrize(("how", "lower_bound"), [("restart", False), ("kill", True)])
def test_a_meter_adds_the_parts_across_a_restart(web, how, lower_bound):
    outcome = web(f"""
      - call: {{routine: add, with: {{get: 100}}}}
      - {{id: a, meter: {{http: "${{{{ url }}}}/metrics"}}, call: {{routine: across, with: {{how: {how}}}}}}}
      - record:
          get: a.meter | metric('hits', op='get')
          put: a.meter | metric('hits', op='put')
          lower_bound: a.meter.lower_bound
    """)
    assert outcome.cell["values"] == {"get": 250, "put": 7, "lower_bound": lower_bound}


def test_a_restart_that_no_step_made_gives_a_lower_bound():
    def reading(hits, started):
        values = {"hits": (hits, "counter"), "process_start_time_seconds": (started, "gauge")}
        return [{"name": name, "labels": {}, "value": n, "type": kind} for name, (n, kind) in values.items()]

    for later, increase in [(reading(30, 0), 30), (reading(200, 60), 200)]:
        counts = Increases()
        counts.begin(reading(100, 0))
        counts.add(later)
        assert (counts.totals, counts.lower_bound) == ({("hits", ()): increase}, True)


def test_an_error_status_can_be_checked_by_id_and_is_an_error_without_one(web):
    outcome = web(
        """
      - {id: a, request: {http: "${{ url }}/status/404", parse: json}}
      - assert: a.status_code == 404 and 'Python' in a.headers.server
      - request: {http: {url: "${{ url }}/status/503", ok: 503}}
      - request: {http: "${{ url }}/status/500"}
    """,
        code=1,
    )
    assert [check["verdict"] for check in outcome.cell["checks"]] == ["pass"]
    assert "answered 500" in outcome.cell["reason"]


def test_an_error_status_that_no_step_reads_is_an_error_although_the_request_has_an_id(web):
    outcome = web(
        """
      - id: each
        for_each: {in: [404], steps: [{id: a, request: {http: "${{ url }}/status/${{ item }}"}}]}
      - assert: each.items | map(attribute='a.status_code') == [404]
      - {id: ab, request: {http: "${{ url }}/status/409"}}
      - assert: |
          409 ==
          ab['status_code']
      - {id: b, request: {http: "${{ url }}/status/500"}}
      - record: {answer_s: b.elapsed_s}
    """,
        code=1,
    )
    assert [check["verdict"] for check in outcome.cell["checks"]] == ["pass", "pass"]
    assert "answered 500" in outcome.cell["reason"]
    assert outcome.cell["values"] == {}


def test_a_wait_that_was_not_met_is_called_out_unless_a_step_reads_that(web):
    outcome = web("""
      - {id: seen, wait: {until: not services.web.running, within: 10ms}}
      - assert: not seen.met
      - {id: unseen, wait: {until: not services.web.running, within: 10ms}}
      - record: {recovery_s: unseen.elapsed_s}
    """)
    assert [text.partition(" was not met")[0] for text in outcome.cell["warnings"]] == ["the wait 'unseen'"]


def test_a_series_goes_on_through_an_outage_and_says_so(web):
    outcome = web("""
      - call: {routine: add, with: {get: 1}}
      - id: hits
        background: true
        scrape: {http: "${{ url }}/metrics", parse: prometheus, select: "value | metric('hits')", every: 20ms}
      - kill: web
      - wait: &samples
          file: ${{ run.dir }}/cells/*/hits.samples.jsonl
          parse: jsonl
          until: value[-1].error != none
      - start: web
      - call: {routine: add, with: {get: 5}}
      - wait: {<<: *samples, until: "value[-1].value == 5"}
    """)
    samples = outcome.rows(outcome.cell["steps"]["hits"]["samples"])
    assert list(dict.fromkeys(sample["value"] for sample in samples)) == [1, None, 5]
    assert all((sample["value"] is None) == bool(sample["error"]) for sample in samples)
    assert "samples of 'hits' failed" in outcome.markdown


def test_a_wait_that_times_out_says_what_it_last_read(web):
    outcome = web(
        """
      - call: {routine: add, with: {get: 3}}
      - wait: {http: "${{ url }}/metrics", until: "value | metric('hits') > 10"}
        timeout: 3s
    """,
        code=1,
    )
    assert outcome.cell["status"] == "dnf"
    assert "= 3" in outcome.markdown


def test_a_wait_finds_the_instance_although_another_hangs(cli):
    outcome = cli.run("""
        services: {a: {command: sleep 600, replicas: 3}}
        steps:
          - start: a
          - id: found
            wait:
              of: a
              command: {shell: "test ${{ self.index }} = 1 && sleep 600; echo ${{ self.index }}"}
              request_timeout: 10m
              parse: json
              until: value == 3
          - kill: ${{ found.instance }}
    """)
    assert [fault["target"] for fault in outcome.cell["faults"]] == ["a-3"]


def test_a_shaped_link_is_a_fault_on_a_loads_timeline(cli, serve):
    outcome = cli.run(f"""
        services: {{link: {{proxy: "127.0.0.1:{serve().port}"}}}}
        steps:
          - start: link
          - id: a
            background: true
            load: {{http: &url "http://${{{{ services.link.addr.proxy }}}}/", rate: 100, allow_errors: true}}
          - shape: {{target: link, cut: reset}}
          - sleep: 500ms
          - shape: {{target: link, delay: 50ms, bandwidth: 1MB/s}}
          - {{id: slow, request: {{http: *url}}}}
          - shape: link
          - join: {{id: a, stop: true}}
    """)
    steps = outcome.cell["steps"]
    assert [fault["kind"] for fault in steps["a"]["faults"]] == ["cut", "shape"]
    assert steps["a"]["faults"][0]["outage_s"] >= 0.45
    assert steps["slow"]["elapsed_s"] >= 0.1


def test_a_series_without_one_good_sample_fails(cli):
    outcome = cli.run("steps:\n- {background: true, scrape: {file: absent, every: 1s}}", code=1)
    assert "every sample failed" in outcome.cell["reason"]


def test_a_fault_that_no_load_felt_is_called_out(cli, serve):
    server = serve()
    outcome = cli.run(f"""
        services: {{link: {{proxy: "127.0.0.1:{server.port}"}}}}
        steps:
          - start: link
          - {{id: a, background: true, load: {{http: "{server.url}", count: 1}}}}
          - wait: {{file: "${{{{ run.dir }}}}/events.jsonl", until: "'ok_latency' ~ '_ms' in value"}}
          - shape: {{target: link, cut: reset}}
          - join: a
    """)
    assert "outside the load's window" in outcome.markdown
    assert "Nothing ever connected to link" in outcome.markdown


def test_a_meter_across_a_reload_is_a_lower_bound(web):
    web("""
      - call: {routine: add, with: {get: 1}}
      - {id: a, meter: {http: "${{ url }}/metrics"}, kill: {target: web, signal: WINCH}}
      - assert: a.meter.lower_bound
    """)


def test_a_glob_of_xml_files_gives_a_list_of_their_roots(cli):
    cli.write("a.xml", '\ufeff<suite failures="0"/>')
    cli.write("b.xml", '<suite failures="2"/>')
    outcome = cli.run("""
        steps:
          - {id: one, scrape: {file: b.xml, parse: xml}}
          - {id: both, scrape: {file: "*.xml", parse: xml}}
          - record: {one: one.value.failures, both: both.value | pluck(it.failures)}
        """)
    assert outcome.cell["values"] == {"one": 2, "both": [0, 2]}
