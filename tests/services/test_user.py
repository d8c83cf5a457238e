"""A service's `user`, and the modifier `at`."""

import os
import pwd
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from runner.process.users import other_user
from runner.results.failures import SetupFailure
from runner.services.places.folder import InstanceFolder

NOBODY = pwd.getpwnam("nobody")


def as_root(test):
    """CI runs the slow tests as root, and the others as an ordinary user."""
    return pytest.mark.slow(pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")(test))


@pytest.fixture
def open_folder():
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


WHO = """
    services:
      db:
        user: nobody
        env: {LOGNAME: chosen}
        shell: |
          echo "$(id -u) $(id -G) $HOME $USER $LOGNAME" > ${{ self.dir }}/who
          echo up >> /dev/stderr
          exec sleep 600
        ready: {log: db, until: "'up' in value"}
    steps:
      - {at: db, file: {path: "${{ services.db.dir }}/old", text: x}}
      - start: db
      - restart: {target: db, fresh: true}
      - {at: db, file: {path: "${{ services.db.dir }}/conf/a b", text: one}}
      - {at: "${{ services.db }}", file: {path: "${{ services.db.dir }}/conf/a b", text: two, append: true}}
      - {id: there, at: db, shell: {command: "id -u; cat /dev/stdin", stdin: given}}
      - {id: here, run: id -u}
      - record: {there: there.value, here: here.value, dir: services.db.dir}
      - assert: false
"""


@as_root
@pytest.mark.parametrize("reachable", [False, True])
def test_a_service_and_the_steps_at_it_run_as_its_user(cli, open_folder, reachable):
    (temporary := open_folder / "tmp").mkdir()
    (cli.folder / "closed").mkdir(mode=0o700)
    out = (open_folder if reachable else cli.folder / "closed") / "out"
    done = cli("run", cli.write("who.yaml", WHO), "--out", out, code=1, env={"TMPDIR": str(temporary)})
    done.folder = out
    values = done.cell["values"]
    assert (values["there"], values["here"]) == (f"{NOBODY.pw_uid}\ngiven", "0")
    assert Path(values["dir"]).is_relative_to(out if reachable else temporary)
    (kept,) = out.glob("**/services/db")
    assert (kept / "who").read_text() == f"{NOBODY.pw_uid} {NOBODY.pw_gid} {NOBODY.pw_dir} nobody chosen\n"
    assert (kept / "conf/a b").read_text() == "onetwo"
    assert not (kept / "old").exists()
    assert not list(temporary.iterdir())
    assert (cli.folder / "closed").stat().st_mode & 0o777 == 0o700


@as_root
def test_a_file_at_an_instance_is_written_with_its_users_rights(cli):
    scenario = """
        services: {db: {user: nobody, command: sleep 600}}
        steps: [{at: db, file: {path: mine, text: x}}]
    """
    assert "Permission denied" in cli.run(scenario, code=1).cell["reason"]
    assert not (cli.folder / "mine").exists()


@as_root
def test_a_folder_with_a_socket_comes_back_from_another_disk(tmp_path, open_folder, monkeypatch):
    def across_disks(*_):
        raise OSError

    monkeypatch.setenv("TMPDIR", str(open_folder))
    monkeypatch.setattr(os, "rename", across_disks)
    tmp_path.chmod(0o700)
    folder = InstanceFolder(tmp_path / "db", other_user("nobody"))
    (folder.path / "data").write_text("kept")
    with socket.socket(socket.AF_UNIX) as left:
        left.bind(str(folder.path / "socket"))
    folder.close()
    assert os.listdir(tmp_path / "db") == ["data"]
    assert not list(open_folder.iterdir())


def test_the_runners_own_user_changes_nothing(cli):
    scenario = f"""
        services:
          named: {{user: {pwd.getpwuid(os.geteuid()).pw_name}, command: sleep 600}}
          numbered: {{user: {os.geteuid()}, command: sleep 600}}
          empty: {{user: "", command: sleep 600}}
        steps:
          - start: [named, numbered, empty]
          - {{at: named, file: {{path: sub/made, text: x}}}}
          - {{id: who, at: empty, run: id -u}}
          - assert: who.value == '{os.geteuid()}'
    """
    cli.run(scenario)
    assert (cli.folder / "sub/made").read_text() == "x"


def test_only_root_can_become_another(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 12345)
    with pytest.raises(SetupFailure, match="only root"):
        other_user("nobody")


def test_an_unknown_user_is_said_before_the_run(cli):
    path = cli.write("s.yaml", "services: {db: {user: no-such-one, command: sleep 600}}\nsteps: [start: db]")
    assert "there is no user 'no-such-one'" in cli("run", path, code=3).stdout
    planned = cli("run", path, "--dry-run")
    assert "there is no user 'no-such-one'" in planned.stdout + planned.stderr


@pytest.mark.parametrize("step", ["start: db", "{at: db, run: touch made}"])
def test_nothing_runs_in_place_of_an_unknown_user(cli, step):
    scenario = f"""
        services: {{db: {{user: "${{{{ name }}}}", command: touch made}}}}
        steps: [let: {{name: "'no-such-one'"}}, {step}]
    """
    assert "there is no user 'no-such-one'" in cli.run(scenario, code=3).cell["reason"]
    assert not (cli.folder / "made").exists()


def test_mistakes_are_refused(cli):
    said = cli.refused("""
        services:
          db: {command: sleep 600, user: "${{ services.link.name }}"}
          link: {proxy: "127.0.0.1:1", user: nobody}
        steps:
          - {at: db, sleep: 1s}
          - {at: bd, run: "true"}
    """)
    assert "`at` is for `run`, `shell` and `file`, not `sleep`" in said
    assert "there is no service 'bd'" in said
    assert "a proxy takes no `user`" in said
    assert "`user` cannot read services" in said


def test_at_takes_one_instance(cli):
    scenario = """
        services: {db: {replicas: 2, command: sleep 600}}
        steps: [{at: db-2, run: touch one}, {at: db, run: touch both}]
    """
    assert "`at` takes one instance, and this is 2" in cli.run(scenario, code=1).cell["reason"]
    assert [(cli.folder / name).exists() for name in ("one", "both")] == [True, False]


def test_cleanup_leaves_out_a_step_at_an_instance(cli):
    scenario = """
        services: {db: {command: sleep 600}}
        steps:
          - defer: {manual: true, steps: [{at: db, run: touch there}, run: touch here]}
    """
    cli("cleanup", cli.run(scenario).folder, code=0)
    assert [(cli.folder / name).exists() for name in ("here", "there")] == [True, False]
