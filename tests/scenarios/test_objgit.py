"""The bundled objgit and `-cleanup`, on MinIO. The checkout holds the stand-in daemon, and its `go` is a script.

The defaults name GitHub and Tigris, so only a dry run may go without `-endpoint`.
"""

import json
import os
import uuid
from contextlib import closing

import pytest

from runner.clients.s3 import Location
from runner.expr import render
from runner.process.ports import Ports
from runner.spec.scenario import bind, load
from tests import buckets
from tests.builds.repos import Repo
from tests.support import ROOT, Cli

STANDIN = ROOT / "scenarios/formatbench/standin"
GO = r"""
    #!/bin/bash
    if [[ $1 == version ]]; then echo go version go0.1 stand-in; exit; fi
    [[ $1 == build && $2 == -o && $4 == ./cmd/objgitd ]] || exit 2
    cp cmd/objgitd/*.py "${3%/*}"
    cp cmd/objgitd/start "$3"
    chmod +x "$3"
"""
# It chooses its keys as storage-go does.
START = """#!/bin/bash
echo "in $(pwd -P) with S3_CACHE_REFRESH=$S3_CACHE_REFRESH GIT_BIND=$GIT_BIND"
if [[ $TIGRIS_STORAGE_ACCESS_KEY_ID && $TIGRIS_STORAGE_SECRET_ACCESS_KEY ]]; then
    export AWS_ACCESS_KEY_ID=$TIGRIS_STORAGE_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY=$TIGRIS_STORAGE_SECRET_ACCESS_KEY
fi
exec "$PYTHON" "$0.py" "$@"
"""
TIGRIS_KEYS = "TIGRIS_STORAGE_ACCESS_KEY_ID=testing\nTIGRIS_STORAGE_SECRET_ACCESS_KEY=testing-secret\n"
AWS_KEYS = "AWS_ACCESS_KEY_ID=testing\nAWS_SECRET_ACCESS_KEY=testing-secret\n"
OTHER_AWS = "AWS_ACCESS_KEY_ID=another\nAWS_SECRET_ACCESS_KEY=another-secret\nAWS_ENDPOINT_URL_S3=http://127.0.0.1:1\n"
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_formatbench_flags")]


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with closing(Ports()) as ports, buckets.minio(tmp_path_factory.mktemp("minio"), ports.take()) as server:
        yield server


@pytest.fixture
def bucket(minio):
    return minio.new_bucket()


@pytest.fixture
def checkout(cli, monkeypatch):
    """Its `.env` is the only source of keys."""
    repo = Repo(cli.folder / "objgit")
    files = {f"cmd/objgitd/{path.name}": path.read_text() for path in STANDIN.glob("*.py")}
    files |= {"cmd/objgitd/start": START, "go.mod": "module stand-in\n", ".gitignore": ".env\n"}
    old = files["cmd/objgitd/objgitd.py"].replace("import packed as", "import loose as")
    repo.commit("1", tag="v1.0.2", files=files | {"cmd/objgitd/objgitd.py": old})
    repo.commit("2", files=files)
    cli.write("bin/go", GO).chmod(0o755)
    monkeypatch.setenv("PATH", f"{cli.folder}/bin:{os.environ['PATH']}")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    return Cli(repo.path)


def new_prefix(start="formatbench/before-tigris-blog"):
    return f"{start}-{uuid.uuid4()}"


def fill(minio, bucket, keys):
    client = minio.client()
    for key in keys:
        client.put_object(Bucket=bucket, Key=key, Body=b"x")


@pytest.mark.parametrize("folder", [".", "cmd/objgitd"])
def test_the_defaults_need_no_flag_anywhere_in_the_checkout(checkout, folder):
    checkout.write(".env", "BUCKET=from-the-file\n" + OTHER_AWS)
    plan = json.loads(Cli(checkout.folder / folder)("run", "objgit", "--dry-run", "--json", code=0).stdout)
    params = plan["params"]
    assert (plan["layer"], params["source"], params["bucket"]) == ("real", str(checkout.folder), "from-the-file")
    assert (params["endpoint"], params["before_ref"], params["allow_dnf"]) == ("https://t3.storage.dev", "v1.0.2", True)
    places = [str(checkout.folder / "var/bench" / name) for name in ("out", "mirrors", "src")]
    assert [params[name] for name in ("out", "mirror_dir", "worktree_dir")] == places
    repos = {1: ["objgit", "x", "tigris-blog"], 2: ["objgit", "x", "tigris-blog"], 3: ["objgit", "tigris-blog"]}
    order = [(cell["repetition"], *cell["matrix"].values()) for cell in plan["cells"]]
    assert order == [(n, repo, build) for n in repos for repo in repos[n] for build in ("before", "after")]


def test_the_default_endpoint_is_addressed_as_the_daemon_does_it():
    """Nothing is sent: the scenario's expressions are only evaluated."""
    scenario = bind(load(ROOT / "scenarios/objgit.yaml"), {"bucket": "pail"})
    scope = {"params": scenario.params, "env": {}, "prefixes": ["a/"]}
    location = Location.of(render(scenario.document.root["probes"]["usage"]["s3"], scope))
    assert location == Location("pail", "https://t3.storage.dev", "auto", addressing="virtual")


def test_what_is_lacking_is_named(cli, checkout):
    assert "$BUCKET" in checkout("run", "objgit", "--dry-run", code=2).stderr
    outside = cli("run", "objgit", "--dry-run", "--", "-bucket", "b", code=3, env={"PATH": "/nowhere"}).stderr
    assert "run this in objgit's checkout" in outside
    assert "go is not on PATH" in outside


def test_a_run_in_the_checkout_and_both_ways_to_clean_up(checkout, minio, bucket):
    checkout.write(".env", f"BUCKET={bucket}\nS3_CACHE_REFRESH=30s\n{TIGRIS_KEYS}{OTHER_AWS}")
    fill(minio, bucket, ["formatbench/not-ours"])
    inside = Cli(checkout.folder / "cmd")
    flags = ("--", "-endpoint", minio.endpoint)
    for _ in range(2):
        inside("run", "objgit", *flags, "-repos", "small", "-reps", "1", code=0)
    first, second = sorted(checkout.folder.glob("var/bench/out/*"))
    results = json.loads((first / "results.json").read_text())
    assert results["conditions"]["Toolchain"] == "go version go0.1 stand-in"
    assert "dirty" not in (second / "results.md").read_text()
    stored = minio.sizes(bucket)
    for cell, prefix in zip(results["cells"], (first / "repos.txt").read_text().split(), strict=True):
        sizes = [size for key, size in stored.items() if key.startswith(prefix)]
        assert (cell["values"]["stored_keys"], cell["values"]["stored_bytes"]) == (len(sizes), sum(sizes))
    logs = [path.read_text() for path in first.glob("cells/*/daemon.log")]
    assert [log.count(f"in {checkout.folder} with S3_CACHE_REFRESH=0 GIT_BIND=127.0.0.1:0") for log in logs] == [2, 2]
    assert "testing-secret" not in (first / "events.jsonl").read_text()

    inside("run", "objgit", *flags, "-cleanup", os.path.relpath(first / "repos.txt", inside.folder), code=0)
    assert len(minio.sizes(bucket)) == 1 + (len(stored) - 1) // 2
    inside("cleanup", second, code=0)
    assert list(minio.sizes(bucket)) == ["formatbench/not-ours"]


def test_a_dnf_is_a_result_and_out_holds_the_run_folders(checkout, minio, bucket):
    checkout.write(".env", f"BUCKET={bucket}\nPUSH_TIMEOUT=1ms\n{TIGRIS_KEYS}")
    Repo(checkout.folder)("branch", "fix/slow-push")
    flags = ("-endpoint", minio.endpoint, "-repos", "small", "-builds", "fixed=fix/slow-push", "-reps", "1")
    checkout("run", "objgit", "--", *flags, "-out", "runs", code=0)
    checkout("run", "objgit", "--", *flags, "-out", "runs", "-allow-dnf=false", code=1)
    runs = [json.loads(path.read_text()) for path in checkout.folder.glob("runs/*/results.json")]
    assert [cell["status"] for run in runs for cell in run["cells"]] == ["dnf", "dnf"]


@pytest.mark.parametrize(
    ("variables", "code"),
    [
        (TIGRIS_KEYS + OTHER_AWS, 0),
        (AWS_KEYS, 0),
        (AWS_KEYS + "TIGRIS_STORAGE_ACCESS_KEY_ID=only-half\n", 0),
        (AWS_KEYS + "TIGRIS_STORAGE_SECRET_ACCESS_KEY=only-half\n", 0),
        (AWS_KEYS + TIGRIS_KEYS.replace("testing-secret", "wrong-secret"), 1),
    ],
    ids=["tigris", "aws", "no secret", "no id", "wrong"],
)
def test_the_tigris_keys_count_if_both_are_set(checkout, minio, bucket, variables, code):
    checkout.write(".env", f"BUCKET={bucket}\n{variables}")
    prefix = new_prefix()
    fill(minio, bucket, [f"{prefix}/HEAD"])
    checkout.write("repos.txt", f"{prefix}\n")
    checkout.run("objgit", "--", "-endpoint", minio.endpoint, "-cleanup", "repos.txt", code=code)
    assert len(minio.sizes(bucket)) == code


@pytest.mark.parametrize(("name", "reason"), [("absent", "NoSuchBucket"), ("", "`bucket` is empty")])
def test_no_daemon_is_built_without_its_bucket(checkout, minio, name, reason):
    checkout.write(".env", f"BUCKET=overridden\n{TIGRIS_KEYS}")
    run = checkout.run("objgit", "--", "-endpoint", minio.endpoint, "-repos", "small", "-bucket", name, code=3)
    assert reason in run.results["reason"]
    assert not (checkout.folder / "var").exists()


@pytest.mark.parametrize("scenario", ["formatbench", "objgit"])
def test_cleanup_takes_the_original_harness_list_under_both_spellings(cli, minio, bucket, scenario):
    plain, with_git, with_slash, unlisted, commented = (new_prefix() for _ in range(5))
    elsewhere = new_prefix("other/org/fix.1-x")
    listed = [plain, with_git, with_slash, elsewhere]
    kept = [f"{unlisted}/HEAD", f"{commented}/HEAD", f"{plain}0/HEAD", f"{plain}.github/a", "ssh_host_key"]
    fill(minio, bucket, kept + [f"{prefix}{ending}/refs/a" for prefix in listed for ending in ("", ".git")])
    lines = ["\ufeff" + plain, "", f"# {commented}", f"  {with_git}.git ", " \t", f"{with_slash}/", elsewhere]
    (cli.folder / "repos.txt").write_text("\r\n".join(lines))
    flags = ("--", "-endpoint", minio.endpoint, "-bucket", bucket, "-cleanup", "repos.txt")
    cli.run(scenario, "--dry-run", *flags)
    assert cli.run(scenario, *flags).cell["values"] == {"prefixes": 4, "deleted_keys": 8}
    assert sorted(minio.sizes(bucket)) == sorted(kept)
    assert cli.run(scenario, *flags).cell["values"]["deleted_keys"] == 0
    assert {path.name for path in cli.folder.iterdir()} == {"repos.txt", "out2", "out3"}


@pytest.mark.parametrize("with_a_good_line", [True, False])
def test_a_line_that_is_no_cells_prefix_deletes_nothing_and_fails(cli, minio, bucket, with_a_good_line):
    good, other, bare = new_prefix(), new_prefix(), str(uuid.uuid4())
    bad = ["formatbench", "formatbench/", "/", ".git", "*", "formatbench/before", other[:-1], f"{other}/refs"]
    bad += [f"users/{bare}", f"a-b-{bare}", f"/{other}", f"{other} {other}", other + other, "users/project"]
    kept = {f"{other}/refs/a", f"{other[:-1]}/a", f"users/{bare}/a", f"a-b-{bare}/a", "users/project/a", ".git/a"}
    kept |= {"formatbench/before/a", "formatbench.git/a"}
    fill(minio, bucket, [*kept, f"{good}/a"])
    cli.write("repos.txt", "\n".join(bad + [good] * with_a_good_line))
    run = cli.run("formatbench", "--", "-endpoint", minio.endpoint, "-bucket", bucket, "-cleanup", "repos.txt", code=1)
    assert (run.cell["status"], run.cell["values"]["prefixes"]) == ("failed", with_a_good_line)
    assert "formatbench/" in run.stdout
    assert minio.sizes(bucket).keys() == (kept if with_a_good_line else kept | {f"{good}/a"})


def test_cleanup_of_an_empty_list_no_list_or_no_bucket_sends_nothing(cli):
    with buckets.moto() as s3:
        cli.write("empty.txt", "\n\n")
        cli.write("repos.txt", new_prefix())
        flags = ("--", "-endpoint", s3.endpoint, "-bucket", "b", "-cleanup")
        assert cli.run("formatbench", *flags, "empty.txt").cell["values"] == {"prefixes": 0, "deleted_keys": 0}
        assert "absent.txt" in cli.run("formatbench", *flags, "absent.txt", code=1).cell["reason"]
        cli.run("formatbench", *flags, "repo[s].txt", code=1)
        env = {"CLEANUP": "repos.txt", "AWS_ENDPOINT_URL": s3.endpoint}
        assert "says where to delete" in cli.run("formatbench", code=1, env=env).stdout
        assert not s3.requests


def test_lists_that_were_joined_are_each_deleted_once(cli, minio, bucket):
    first, second = new_prefix(), new_prefix()
    fill(minio, bucket, [f"{first}/a", f"{second}/a"])
    cli.write("repos.txt", f"\ufeff{first}\n\ufeff{second}\n{first}.git\n")
    run = cli.run("formatbench", "--", "-endpoint", minio.endpoint, "-bucket", bucket, "-cleanup", "repos.txt")
    assert run.cell["values"] == {"prefixes": 2, "deleted_keys": 2}
