"""The bundled etcd scenarios on three hosts and in containers, each by its params alone."""

import os
import shutil

import pytest

from tests.support import eventually, need

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def image(podman):
    need("etcd")
    return podman.add_image("localhost/etcd:test", programs=["etcd"])


@pytest.fixture
def without_etcd(tmp_path, podman):
    """An environment in which the runner's machine has no etcd, and the only engine is the tests' podman."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("sh", "ssh", "nsenter", "unshare", "mount", "runc", "conmon"):
        if found := shutil.which(name):
            (folder / name).symlink_to(found)
    # The scenarios have no param for the store's options.
    (folder / "podman").write_text(
        f'#!/bin/sh\nexport PATH="{os.environ["PATH"]}"\n'
        f'[ "$1" = create ] && shift && set -- create {" ".join(podman.options)} "$@"\nexec podman "$@"\n'
    )
    (folder / "podman").chmod(0o755)
    return podman.env | {"PATH": str(folder)}


def check(run, name):
    assert run.cell["faults"]
    assert all(fault["uncertainty_s"] > 0 for fault in run.cell["faults"] if fault["kind"] in ("kill", "pause"))
    assert name not in ("leader-kill", "pause") or run.cell["values"]["outage_s"] > 0.5


def logs(run):
    found = [path.read_text() for path in sorted(run.folder.rglob("etcd-*.log"))]
    assert len(found) == 3
    return found


@pytest.fixture
def names(lab):
    """An /etc/hosts, in force on the hosts, that knows each by its name."""
    (path := lab.folder / "etc-hosts").write_text("".join(f"{host.address} {host.name}\n" for host in lab.hosts))
    for host in lab.hosts:
        host.run("mount", "--bind", path, "/etc/hosts")
    yield path
    for host in lab.hosts:
        host.run("umount", "/etc/hosts")


def on_hosts(cli, lab, name, config, env):
    need("etcd")
    run = cli.run(f"etcd/{name}", f"--set=hosts={','.join(lab.names)}", f"--set=ssh_config={config}", env=env)
    check(run, name)
    eventually(lambda: lab.leftovers() == [])
    return zip(lab.hosts, logs(run), strict=True)


def test_on_hosts_that_go_by_addresses_it_listens_on_those_alone(lab, tmp_path, without_etcd):
    for host, log in on_hosts(lab.cli(tmp_path), lab, "rolling-restart", lab.config, without_etcd):
        assert f"serving insecure client requests on {host.address}:" in log


@pytest.mark.parametrize("name", ["leader-kill", "pause"])
def test_on_hosts_that_go_by_names(lab, tmp_path, without_etcd, names, name):
    cli = lab.cli(tmp_path)
    with_names = ["unshare", "--mount", "sh", "-c", f'mount --bind {names} /etc/hosts && exec "$@"', "sh"]
    cli.command = [*with_names, *cli.command]
    config = cli.write(
        "ssh_config", f"Host *\n  HostName %h\n  HostKeyAlias {lab.hosts[0].address}\nInclude {lab.config}"
    )
    for host, log in on_hosts(cli, lab, name, config, without_etcd):
        assert f"ClientURLs:[http://{host.name}:" in log


@pytest.mark.parametrize("name", ["leader-kill", "bad-link"])
def test_in_containers(cli, podman, image, without_etcd, name):
    check(cli.run(f"etcd/{name}", f"--set=image={image}", env=without_etcd), name)
    assert podman.containers() == []


def test_without_either_param_it_needs_etcd_here(cli, without_etcd):
    assert "the command etcd is not on PATH" in cli.run("etcd/leader-kill", code=3, env=without_etcd).stdout


def test_bad_link_refuses_hosts_which_could_not_reach_its_links(cli):
    assert "choose from localhost" in cli.run("etcd/bad-link", "--set=hosts=host1.invalid", "--dry-run", code=2).stderr
