"""What is particular to containers, under both engines. test_conformance.py has what all places share."""

import json
import os
import tempfile
from pathlib import Path

import pytest

from tests.stores import BUSYBOX
from tests.support import Cli

slow = pytest.mark.slow
READS_ALL = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]  # this Python may be root's alone
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *READS_ALL, "--"]


@pytest.fixture(params=["podman", "docker"])
def store(request):
    store = request.getfixturevalue(request.param)
    yield store
    assert store.containers() == store.volumes() == []


def scenario(store, steps, *, mounts=(), options=(), **service):
    container = {"engine": store.engine, "mounts": mounts, "options": [*store.options, *options]}
    services = {"box": {"image": BUSYBOX, "container": container, **service}}
    return json.dumps({"services": services, "steps": steps}, indent=1)


def run(cli, store, steps, *args, code=0, **service):
    return cli.run(scenario(store, steps, **service), *args, code=code, env=store.env)


def says(text):
    return {"log": "${{ self.name }}", "until": f"'{text}' in value"}


def at(name, script):
    return {"id": name, "at": "box", "shell": script}


@slow
def test_the_images_own_command_user_and_folder_hold_and_a_restart_keeps_its_files(cli, store):
    script = 'echo x >> /tmp/starts; echo x >> "$OWN/starts"; echo up as $(id -u) in $PWD; exec sleep 999'
    changes = ["USER app", "WORKDIR /etc", "VOLUME /data", f"CMD {json.dumps(['sh', '-c', script])}"]
    counts = "cat /tmp/starts ${{ services.box.dir }}/starts | wc -l"
    steps = [
        {"start": "box"},
        {"kill": "box"},
        {"start": "box"},
        at("kept", counts),
        at("owner", "stat -c %u ${{ services.box.dir }}"),
        {"restart": {"target": "box", "fresh": True}},
        at("fresh", counts),
        {"assert": ["kept.value | int == 4", "fresh.value | int == 2", "owner.value == '4321'"]},
    ]
    image = store.add_image("localhost/own:test", *changes)
    run(cli, store, steps, image=image, env={"OWN": "${{ self.dir }}"}, ready=says("up as 4321 in /etc"))


@slow
def test_a_mount_and_options_may_repeat_what_the_runner_does(cli, store):
    steps = [{"start": "box"}, at("size", "df -k /dev/shm; touch ${{ services.box.dir }}/made")]
    steps += [{"assert": "' 3072 ' in size.value"}]
    options = ["--network=host", "--net", "host", "--shm-size=3m"]
    run(cli, store, steps, command="sleep 999", mounts=["${{ self.dir }}"], options=options)


@slow
def test_a_signal_by_pid_ends_a_first_process_that_does_not_handle_it(cli, store):
    kill = {"kill": {"pid": "${{ services.box.pid }}", "signal": "TERM"}}
    gone = {"wait": {"until": "not services.box.running", "within": "10s"}, "id": "gone"}
    run(cli, store, [{"start": "box"}, kill, gone, {"assert": "gone.met"}], command="sleep 999")


@slow
def test_a_signal_that_another_tools_container_would_not_feel_is_an_error(cli, podman):
    name = podman("run", "--detach", "--network=host", *podman.options, BUSYBOX, "sleep", "999").strip()
    try:
        pid = podman("inspect", "--format={{.State.Pid}}", name).strip()
        done = cli.run(f"steps:\n  - kill: {{pid: {pid}, signal: TERM}}\n", code=1)
        assert "the kernel would drop that signal" in done.stdout
    finally:
        podman("rm", "--force", "--time=0", name)


@slow
def test_values_mounts_and_uploads_arrive_and_nothing_else_does(cli, store):
    cli.write("conf/a b.txt", "mounted")
    cli.write("up.txt", "uploaded")
    env = {"ODD": " a 'b\" $(c) #d ", "LINES": "one\nTWO=é\n", "HOME": "/nowhere", "DOCKER_HOST": "unix:///nowhere"}
    steps = [
        at("before", "cat up.txt; echo made > made.txt"),
        {"start": "box"},
        {"at": "box", "file": {"path": "/tmp/inside.txt", "text": "written"}},
        at("files", 'cat "/conf/a b.txt" made.txt /tmp/inside.txt; ! touch /conf/new 2>/dev/null'),
        at("given", "tr '\\0' '|' < /proc/1/environ"),
        {"record": {"given": "${{ given.stdout }}", "files": "${{ before.stdout + files.stdout }}"}},
        {"assert": ["given.cpu_s is not defined"]},
    ]
    keys = {"command": "sleep 999", "env": env, "mounts": ["conf:/conf:ro"], "upload": "up.txt"}
    done = cli.run(scenario(store, steps, **keys), env=store.env | {"OF_THE_RUNNER": "1"})
    given = dict(each.split("=", 1) for each in done.cell["values"]["given"].split("|")[:-1])
    assert given.items() >= env.items()
    assert "OF_THE_RUNNER" not in given
    assert done.cell["values"]["files"] == "uploadedmountedmade\nwritten"


@slow
def test_a_first_process_without_a_handler_is_ended_and_one_with_a_handler_is_asked(cli, store):
    steps = [
        {"start": "box"},
        {"kill": {"target": "box", "signal": "TERM"}},
        {"wait": {"command": "true", "until": "not services.box.running", "within": "4s"}},
    ]
    run(cli, store, steps, command="sleep 999")
    script = "trap 'echo flushed; exit 0' TERM; echo up; while :; do sleep 0.05 || :; done"
    steps = [{"start": "box"}, {"stop": "box"}, {"wait": {"log": "box", "until": "'flushed' in value"}}]
    run(cli, store, steps, shell=script, ready=says("up"))


@slow
def test_an_init_that_waits_for_signals_is_not_killed_in_their_place(cli, docker):
    script = "end() { trap '' TERM; sleep 0.3; echo flushed; exit; }; trap end TERM; echo up; sleep 999 & wait"
    steps = [{"start": "box"}, {"stop": "box"}, {"wait": {"log": "box", "until": "'flushed' in value"}}]
    run(
        cli,
        docker,
        steps,
        shell=script,
        ready=says("up"),
        options=["--init"],
    )


@slow
def test_running_out_of_memory_is_named(cli, store):
    script = "echo up; until [ -e go ]; do sleep 0.05; done; exec awk 'BEGIN { for (s = \"x\";;) s = s s }'"
    steps = [{"start": "box"}, {"at": "box", "file": {"path": "go", "text": ""}}, {"sleep": "60s"}]
    done = run(cli, store, steps, code=1, shell=script, ready=says("up"), limits={"memory": "32MiB", "cpu": 0.5})
    assert "box was killed for running out of memory" in done.markdown


@slow
@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"command": "absent"}, "absent"),
        ({"command": "true", "options": ["--no-such-option"]}, "--no-such-option"),
        ({"command": "true", "mounts": ["absent:/x"]}, "absent to mount"),
        ({"command": "sleep 9", "user": "absent"}, "absent"),
    ],
)
def test_a_container_that_cannot_start_is_exit_3_with_the_cause(cli, store, keys, cause):
    assert cause in run(cli, store, [{"start": "box"}], code=3, **keys).markdown
    assert not (cli.folder / "absent").exists()


@slow
@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_missing_image_or_engine_is_found_before_the_run(cli, store, flags):
    steps = [{"shell": "touch ran"}, {"start": "box"}]
    done = run(cli, store, steps, *flags, code=3, image="localhost/absent:1")
    assert f"{store.engine} has no image localhost/absent:1" in done.stderr + done.stdout
    done = cli.run(scenario(store, steps), *flags, code=3, env={"PATH": str(cli.folder)})
    assert f"needs {store.engine}, which is not on PATH" in done.stderr + done.stdout
    assert not (cli.folder / "ran").exists()


@slow
def test_setup_may_make_the_image_and_the_engine_that_has_it_is_taken(cli, podman):
    text = f"""
        services:
          box: {{image: "localhost/late:1", command: sleep 999, container: {{options: {podman.options}}}}}
        setup:
          - run: podman tag {BUSYBOX} localhost/late:1
        steps:
          - start: box
    """
    cli.run(text, env=podman.env | {"DOCKER_HOST": f"unix://{cli.folder}/absent.sock"})


@slow
def test_an_ordinary_user_of_docker_pauses_kills_and_removes_what_root_has(docker):
    script = "mkdir -p -m 700 a a/b; touch a/b/c; while :; do echo tick; sleep 0.02; done"
    size = {"file": "${{ services.box.log }}", "parse": "text"}
    steps = [
        {"start": "box"},
        {"pause": "box"},
        {"sleep": "0.5s"},
        {"id": "first", "scrape": size},
        {"sleep": "0.5s"},
        {"id": "second", "scrape": size},
        {"assert": ["first.value == second.value"]},
        {"unpause": "box"},
        {"wait": size | {"until": "value != second.value"}},
        {"pause": "box"},
        {"kill": "box"},
        {"start": "box"},
        {"pause": "box"},
        {"restart": {"target": "box", "fresh": True}},
    ]
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chown(folder, 65534, 65534)
        cli = Cli(Path(folder))
        cli.warm, cli.command = None, [*NOBODY, *Cli.command]
        done = cli.run(scenario(docker, steps, shell=script, ready=says("tick")), env=docker.env | {"HOME": folder})
        assert all(
            fault["uncertainty_s"] > 0.001 for fault in done.cell["faults"] if fault["kind"] in ("pause", "kill")
        )
        assert not [each for each in Path(folder).rglob("*") if each.lstat().st_uid == 0 and each.suffix != ".yaml"]
    assert docker.containers() == []


@pytest.mark.parametrize(
    ("service", "message"),
    [
        ("{image: ''}", "without an `image`, a service needs `command` or `shell`"),
        ("{image: --privileged}", "is no image's name"),
        ("{image: a, command: b, shell: c}", "only one of `command` and `shell`"),
        ("{image: a, proxy: 'localhost:1'}", "a proxy takes no `image`"),
        ("{command: a, container: {engine: podman}}", "`container` needs `image`"),
        ("{image: a, network: own}", "leave out `image` or `network`"),
        ("{image: a, container: {options: [--rm]}}", "the runner starts and removes the container"),
        ("{image: a, container: {options: [--network=bridge]}}", "it is on the machine's network"),
        ("{image: a, container: {options: [--net, none]}}", "it is on the machine's network"),
        ("{image: a, container: {mounts: 'a:b'}}", "is no mount"),
        ("{image: a, limits: {memory: lots}}", "size"),
    ],
)
def test_validate_names_what_cannot_work(cli, service, message):
    assert message in cli.refused(f"services:\n  box: {service}\nsteps:\n  - start: box\n")
