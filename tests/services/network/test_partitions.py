"""What `partition` cuts and `heal` mends, seen by real senders and receivers."""

import json

import pytest

WHOLE = "abc abc abc"
NOTHING = "dropped nothing"


def scenario(*steps, **sections):
    return json.dumps({"include": "nodes.yaml", **sections, "steps": list(steps)}) + "\n"


def cross(name):
    return {"id": name, "call": "cross"}, {"record": {name: f"{name}.heard.value"}}


def heard(cell, name):
    """The senders that each node heard."""
    return " ".join(letters for _, letters in sorted(cell["values"][name].items()))


def warnings(outcome):
    return [line for line in outcome.stderr.splitlines() if "warning: " in line]


def test_each_form_cuts_exactly_its_paths_and_counts_them(cli):
    forms = [
        ("node-1", "a bc bc", 4),
        (["node-1", "node-2"], "ab ab c", 4),
        ({"target": "node-1", "direction": "in"}, "a abc abc", 2),
        ({"target": "node-1", "direction": "out"}, "abc bc bc", 2),
        ({"target": "node-1", "from": "node-2"}, "ac bc abc", 2),
        ({"target": "${{ services.node[2] }}", "from": "node", "direction": "out"}, "ab ab abc", 2),
        ({"target": "node", "from": "node"}, "a b c", 6),
    ]
    steps = [{"start": "node"}]
    for n, (form, _, _) in enumerate(forms):
        steps += [{"partition": form}, *cross(f"cut{n}"), {"id": f"heal{n}", "heal": "node"}]
    outcome = cli.run(scenario(*steps, *cross("after")))
    cell = outcome.cell
    found = [(form, heard(cell, f"cut{n}"), cell["steps"][f"heal{n}"]["dropped"]) for n, (form, *_) in enumerate(forms)]
    assert found == forms
    assert heard(cell, "after") == WHOLE
    assert [(each["kind"], each["target"], each["repair"]) for each in cell["faults"][:2]] == [
        ("partition", "node-1", False),
        ("heal", "node-1", True),
    ]
    assert not warnings(outcome)


def test_partitions_add_up_and_end_one_by_one(cli):
    steps = [
        *({"start": "node"}, {"partition": "node-1"}, {"partition": {"target": "node-2", "from": "node-1"}}),
        *({"partition": "node-3"}, *cross("all"), {"id": "second", "heal": "node-2"}, {"heal": "node-1"}),
        *cross("third"),
    ]
    outcome = cli.run(scenario(*steps))
    assert (heard(outcome.cell, "all"), heard(outcome.cell, "third")) == ("a b c", "ab ab c")
    assert outcome.cell["steps"]["second"]["dropped"] == 2  # though the first covered the same packets
    assert not warnings(outcome)


def test_an_established_connection_stops_and_goes_on_after_the_heal(cli):
    def request(name, path):
        url = f"http://${{{{ services.node[0].addr.main }}}}/{path}to=${{{{ services.node[1].addr.main }}}}"
        return {"id": name, "request": {"http": url, "parse": "json"}}

    steps = [
        *({"start": "node"}, request("dial", "dial?"), request("before", "ask?within=9&"), {"partition": "node-2"}),
        *(request("during", "ask?within=0.5&"), {"heal": "node-2"}, request("after", "ask?within=9&")),
        {"assert": "[before.value, during.value, after.value] == [true, false, true]"},
    ]
    cli.run(scenario(*steps))


def test_loss_drops_its_share(cli):
    send = "http://${{ services.node[0].addr.main }}/send?to=${{ services.node[1].addr.main }}&tag=x&count=200"
    steps = [
        *({"start": "node"}, {"partition": {"target": "node", "from": "node", "loss": "25%"}}),
        {"for_each": {"in": "${{ range(5) }}", "steps": [
            {"request": {"http": send}},
            {"id": "got", "request": {"http": "http://${{ services.node[1].addr.main }}/take", "parse": "json"}},
            {"let": {"came": "came + (got.value | length)"}},
        ]}},
        *({"id": "healed", "heal": "node"}, {"record": {"came": "came", "dropped": "healed.dropped"}}),
    ]  # fmt: skip
    values = cli.run(scenario({"let": {"came": 0}}, *steps)).cell["values"]
    assert values["came"] + values["dropped"] == 1000
    assert 170 < values["dropped"] < 330  # six standard deviations


def test_clients_are_cut_off_only_when_asked(cli):
    outcome = cli.run("""
        include: nodes.yaml
        routines:
          try:
            - id: load
              load: {http: "http://${{ args.node.addr.main }}/", count: 1}
            - run: curl -sf http://${{ args.node.addr.main }}/
        steps:
          - start: node
          - partition: node-1
          - call: {routine: try, with: {node: "${{ services.node[0] }}"}}
          - call: cross
          - heal: node-1
          - id: calls
            background: true
            load:
              http: http://${{ services.node[0].addr.main }}/
              rate: 50
              request_timeout: 200ms
              allow_errors: true
          - partition: {target: node-1, clients: true}
          - run: {command: "curl -s -m 0.5 http://${{ services.node[0].addr.main }}/", ok: 28}
          - request: {http: "http://${{ services.node[1].addr.main }}/dial?to=${{ services.node[0].addr.main }}"}
          - {id: healed, heal: node-1}
          - call: {routine: try, with: {node: "${{ services.node[0] }}"}}
          - join: {id: calls, stop: true}
          - assert: [healed.dropped > 0, calls.errors > 0]
    """)
    assert [fault["kind"] for fault in outcome.cell["steps"]["calls"]["faults"]] == ["partition"]


def test_a_partition_holds_for_an_instance_that_starts_later_or_again(cli):
    steps = [{"start": "node-1"}, {"partition": "node-1"}, {"start": "node"}, {"restart": "node-1"}, *cross("cut")]
    assert heard(cli.run(scenario(*steps)).cell, "cut") == "a bc bc"


def test_each_cell_starts_from_the_partitions_that_setup_left(cli):
    setup = [{"start": "node"}, {"partition": {"target": "node-1", "from": "node-2"}}]
    steps = [*cross("first"), {"heal": "node-1"}, {"partition": "node-3"}, *cross("second")]
    outcome = cli.run(scenario(*steps, setup=setup, repetitions=2))
    assert [(heard(cell, "first"), heard(cell, "second")) for cell in outcome.cells] == [("ac bc abc", "ab ab c")] * 2
    assert not warnings(outcome)


def test_a_partition_or_a_heal_that_did_nothing_gets_a_warning(cli):
    steps = [{"start": "node"}, {"partition": "node-1"}, {"id": "healed", "heal": "node-1"}, {"heal": "node-3"}]
    outcome = cli.run(scenario(*steps, {"partition": "node-2"}))
    assert outcome.cell["steps"]["healed"]["dropped"] == 0
    assert f"node-1 from every other instance {NOTHING}" in outcome.markdown
    assert f"node-2 from every other instance {NOTHING}" in outcome.markdown  # at the cell's end
    assert "heal node-3: no partition names it" in outcome.markdown


def test_a_partition_with_nothing_on_one_side_is_an_error(cli):
    problems = {
        "no other instance has its own network": {"partition": "node"},
        "node-1 cannot be cut off from itself": {"partition": {"target": "node-1", "from": "node-1"}},
        "the target is empty": {"partition": "${{ [] }}"},
        "`from` is empty": {"partition": {"target": "node-1", "from": "${{ [] }}"}},
        "plain has no network of its own": {"partition": "${{ services.plain }}"},
        "plain is no proxy, and has no network": {"heal": "plain"},
        "in place of `from`": {"partition": {"target": "node-1", "from": "node-2", "clients": "${{ matrix.n > 0 }}"}},
    }
    steps = [step | {"if": f"matrix.n == {n}"} for n, step in enumerate(problems.values())]
    sections = {"services": {"plain": {"command": "sleep 60"}}, "matrix": {"n": list(range(len(steps)))}}
    for problem, cell in zip(problems, cli.run(scenario(*steps, **sections), code=1).cells, strict=True):
        assert (cell["status"], cell["faults"]) == ("error", [])
        assert problem in cell["reason"]


@pytest.mark.parametrize(
    ("service", "partition", "problem"),
    [
        ({"command": "x"}, "other", "'other' has no network of its own"),
        ({"command": "x"}, {"target": "node-1", "from": ["other"]}, "'other' has no network of its own"),
        ({"command": "x"}, {"target": "node-1", "from": "nod"}, "there is no service 'nod'"),
        ({"command": "x"}, {"target": "node-1", "from": "node-2", "clients": True}, "in place of `from`"),
        ({"command": "x"}, {"target": "node-1", "loss": 0.5}, "loss"),
        ({"command": "x", "network": "${{ 'own' }}"}, "node-1", "network"),
        ({"proxy": "127.0.0.1:1", "network": "own"}, "node-1", "a proxy takes no `network`"),
        ({"command": "x", "network": "own", "ports": {"a": "127.0.0.1:80"}}, "node-1", "the host is `self.host`"),
    ],
)
def test_mistakes_are_refused_before_the_run(cli, service, partition, problem):
    assert problem in cli.refused(scenario({"partition": partition}, services={"other": service}))


def test_heal_ends_a_proxys_shape(cli, serve):
    outcome = cli.run(f"""
        services:
          link: {{proxy: "127.0.0.1:{serve().port}"}}
        steps:
          - start: link
          - shape: {{target: link, cut: reset}}
          - {{id: healed, heal: link}}
          - request: {{http: "http://${{{{ services.link.addr.proxy }}}}/"}}
          - assert: healed.dropped == 0
    """)
    assert [(fault["kind"], fault["repair"]) for fault in outcome.cell["faults"]] == [("cut", False), ("heal", True)]
