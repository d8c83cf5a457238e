"""A path in the `dir` of an instance on another host is read there."""

import json

import pytest

DIR = "${{ services.db[0].dir }}"
MAKES = """
    echo '{"n": ${{ self.index }}}' > state.json; mkdir parts; echo a > parts/1.txt; echo b > parts/2.txt
    seq 100000 > many.txt; mkfifo pipe; truncate -s 1G huge; echo up > ready; exec sleep 999
"""


def scenario(lab, steps, **keys):
    hosts = {"to": lab.names[:2], "config": str(lab.config)}
    ready = {"file": "${{ self.dir }}/ready", "until": "'up' in value"}
    service = {"ssh": hosts, "replicas": 2, "shell": MAKES, "ready": ready} | keys
    return json.dumps({"services": {"db": service}, "steps": [{"start": "db"}, *steps]}, indent=1)


@pytest.mark.slow
def test_probes_and_attach_read_the_host_and_never_a_local_file_of_that_name(lab, tmp_path):
    cli = lab.cli(tmp_path)
    cli.command = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /var/tmp && exec "$@"', "sh", *cli.command]
    steps = [
        {"shell": f"mkdir -p {DIR}/parts; cd {DIR}; echo decoy | tee state.json only-here parts/3.txt"},
        {"wait": {"file": "${{ self.dir }}/state.json", "of": "db", "parse": "json", "until": "value.n == self.index"}},
        {"id": "parts", "scrape": {"file": f"{DIR}/parts/*.txt", "parse": "text"}},
        {"id": "size", "scrape": {"file": {"path": f"{DIR}/parts", "size": True}}},
        {"id": "many", "scrape": {"file": f"{DIR}/many.txt", "parse": {"regex": r"(?m)^(?P<k>\d+0000)$"}}},
        {"record": {"parts": "${{ parts.value }}", "size": "${{ size.value }}", "many": "${{ many.value | count }}"}},
        {"attach": [f"{DIR}/{name}" for name in ("many.txt", "state.json", "only-here", "pipe", "huge", "parts")]},
        {"scrape": {"file": f"{DIR}/only-here", "parse": "text"}},
    ]
    done = cli.run(scenario(lab, steps), code=1)
    assert done.cell["values"] == {"parts": "a\nb\n", "size": 4, "many": 10}
    assert "only-here on host1: No such file" in done.cell["reason"]
    many, state, *refused = done.cell["attachments"]
    assert (done.folder / many["file"]).read_text() == "".join(f"{n}\n" for n in range(1, 100001))
    assert (done.folder / state["file"]).read_text() == '{"n": 1}\n'
    for each, problem in zip(
        refused, ["No such file", "not a regular file", "beyond the limit", "folder"], strict=True
    ):
        assert problem in each["problem"]
    assert done.results["conditions"]["Where db ran"] == "host1; host2"
    assert "runner cleanup" not in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("name", "problem"), [("pipe", "Not a regular file"), ("huge", "beyond the limit")])
def test_a_ready_command_runs_here_and_an_endless_file_is_refused(lab, tmp_path, name, problem):
    steps = [
        {"wait": {"file": f"{DIR}/ready", "until": "'up' in value"}},
        {"scrape": {"file": f"{DIR}/{name}", "parse": "text"}},
    ]
    done = lab.cli(tmp_path).run(scenario(lab, steps, ready={"command": "touch probed"}), code=1)
    assert problem in done.cell["reason"]
    assert (tmp_path / "probed").exists()
