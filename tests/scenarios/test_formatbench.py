"""The bundled formatbench, with its stand-in daemon, against S3 servers that keep their own counts."""

import os
import re
import shutil
import subprocess
import sys
import threading
from collections import Counter
from contextlib import closing

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from runner.expr import size
from runner.process.ports import Ports
from tests import buckets
from tests.builds.repos import Repo, git
from tests.support import ROOT, eventually, need

STANDIN = ROOT / "scenarios/formatbench/standin"
PUSH = "| Repo | Build | Wall | S3 requests | PUT | GET | HEAD | LIST | Keys | Bucket bytes |"
CLONE = "| Repo | Build | Wall | S3 requests | GET | HEAD | LIST | Wire bytes |"
ONE = "| Repo | Build | Wall | S3 requests | GET | HEAD | LIST | Wire bytes |"
FLAGS = "REPOS BUILDS BEFORE_REF REPS ORG VERIFY BUCKET HTTP_BIND METRICS_BIND MIRROR_DIR WORKTREE_DIR REFRESH_MIRRORS"
FLAGS += " ALLOW_DNF CLEANUP OUT TIGRIS_STORAGE_ACCESS_KEY_ID TIGRIS_STORAGE_SECRET_ACCESS_KEY"
ONE = ("-repos", "small", "-builds", "after", "-reps", "1")
slow = pytest.mark.slow
pytestmark = pytest.mark.usefixtures("no_formatbench_flags")


@pytest.fixture
def s3():
    with buckets.moto() as server:
        server.bucket = server.new_bucket()
        server.flags = ("-endpoint", server.endpoint, "-bucket", server.bucket)
        server.released = threading.Event()
        yield server
        server.released.set()


def bench(cli, *flags, **options):
    return cli.run("formatbench", "--", *flags, **options)


def table(run, heading):
    """The rows under a heading of results.md, by repository and build."""
    lines = [re.sub(" +", " ", line) for line in run.markdown.splitlines()]
    below = lines[lines.index(heading) + 2 :]
    rows = [[entry.strip("* ") for entry in line.split("|")[1:-1]] for line in below[: below.index("")]]
    return {(row[0], row[1]): row[2:] for row in rows}


def operation(request):
    return "lists" if "list-type" in request.args else f"{request.method.lower()}s"


def from_daemon(request):
    """The runner itself only lists, and only a whole prefix."""
    return not re.fullmatch(r"[^/]+/[^/]+/", request.args.get("prefix", ""))


def stall(s3, when):
    """Leave the first request that meets `when` unanswered, and give a list that then has it."""
    stalled = []

    def intercept(request):
        if not stalled and when(request):
            stalled.append(request)
            s3.released.wait(200)
            return buckets.s3_error(503, "SlowDown")
        return None

    s3.intercept = intercept
    return stalled


def own_daemon(folder):
    """A checkout of the stand-in, and the flags that build and start it as a user's own."""
    source = Repo(folder)
    source.commit("1", tag="v1", files={path.name: path.read_text() for path in STANDIN.glob("*.py")})
    command = '"$PYTHON" "$BUILD_DIR/objgitd.py" -bucket "$BUCKET" -http-bind "$HTTP_BIND"'
    command += ' -metrics-bind "$METRICS_BIND" -allow-push -pack-cache-dir "$PACK_CACHE_DIR"'
    return source, ("-source", folder.name, "-build-command", 'cp *.py "$BUILD_DIR"', "-daemon-command", command)


def edited(source, name, old, new):
    text = (source.path / name).read_text()
    assert old in text
    return {name: text.replace(old, new)}


@pytest.mark.slow
def test_the_smoke_run(cli):
    run = bench(cli, *ONE)
    assert (run.results["layer"], run.cell["status"]) == ("synthetic", "passed")
    assert table(run, PUSH)["small", "after"][1:7] == ["5", "3", "1", "0", "1", "3"]
    assert table(run, CLONE)["small", "after"][1:5] == ["4", "3", "0", "1"]
    for said in (run.markdown, run.stdout):
        assert "stand-in daemon" in said
        assert "differ in more than one thing" in " ".join(said.split())
    assert {"Host", "CPU", "Python", "git", "Bucket", "Build after", "Corpus small"} <= run.results["conditions"].keys()
    assert re.fullmatch(r"formatbench/after-small-[0-9a-f-]{36}\n", (run.folder / "repos.txt").read_text())


def test_the_generated_repositories_are_always_the_same(tmp_path):
    def refs(folder, **env):
        subprocess.run([sys.executable, STANDIN / "generate.py", folder], env=os.environ | env, check=True)
        return {path.name: git(path, "show-ref") for path in folder.iterdir()}

    first = refs(tmp_path / "a", TZ="UTC", PYTHONHASHSEED="1")
    assert first == refs(tmp_path / "b", TZ="Asia/Tokyo", PYTHONHASHSEED="2")
    assert first.keys() == {"objgitd.git", "small.git", "many.git", "blobs.git"}


def test_flags_come_from_variables_and_are_checked_before_the_run(cli):
    plan = cli("run", "formatbench", "--dry-run", code=0, env={"REPOS": "x,mine=.", "BUILDS": "fix=abc", "REPS": "7"})
    assert "14 cells" in plan.stdout
    assert "'smal' is not among the repos" in bench(cli, "-repos", "smal", code=2).stderr
    assert "given twice" in bench(cli, "-builds", "before,before=v2", code=2).stderr
    assert "unit" in bench(cli, "-push-timeout", "45", code=2).stderr


@slow
def test_the_default_run(cli):
    run = bench(cli)
    order = [(cell["repetition"], *cell["matrix"].values()) for cell in run.cells]
    repos = {1: ["small", "many", "blobs"], 2: ["small", "many", "blobs"], 3: ["small", "blobs"]}
    assert order == [(n, repo, build) for n in repos for repo in repos[n] for build in ("before", "after")]
    assert len(set((run.folder / "repos.txt").read_text().split())) == 16
    assert len(table(run, PUSH)) == len(table(run, CLONE)) == 6
    objects = int(re.search(r"(\d+) objects", run.results["conditions"]["Corpus many"])[1])
    # A key for each object, for three refs and for HEAD; against a container, its index and the refs.
    assert [table(run, PUSH)["many", build][6] for build in ("before", "after")] == [str(objects + 4), "3"]
    assert {each["value"] for each in run.results["comparisons"]} >= {"push_s", "clone_requests"}


@slow
def test_the_counts_are_those_on_the_s3_side(cli, s3):
    run = bench(cli, *s3.flags, "-repos", "blobs", "-reps", "1", env={"ORG": "elsewhere"})
    seen, stored = list(s3.requests), s3.sizes(s3.bucket)
    assert not [each for each in seen if each.method in ("DELETE", "POST")]
    prefixes = (run.folder / "repos.txt").read_text().split()
    for cell, prefix, spelling in zip(run.cells, prefixes, (".git/", "/"), strict=True):
        values = cell["values"]
        mine = [each for each in seen if prefix in each.path + each.args.get("prefix", "")]
        listed = next(n for n, each in enumerate(mine) if not from_daemon(each))
        for phase, part in {"push": mine[:listed], "clone": mine[listed:]}.items():
            counts = Counter(map(operation, filter(from_daemon, part)))
            assert values[f"{phase}_requests"] == counts.total() > 0
            for name in ("puts", "gets", "heads", "lists"):
                assert values.get(f"{phase}_{name}", 0) == counts[name]
        sizes = [count for key, count in stored.items() if key.startswith(prefix + spelling)]
        assert prefix.startswith("elsewhere/")
        assert (values["stored_keys"], values["stored_bytes"]) == (len(sizes), sum(sizes))
        assert values["clone_gets"] == len(sizes), "the clone was not cold"
        progress = re.search(r"Receiving objects: 100% \(.*?\), ([\d.]+ MiB)", cell["steps"]["clone"]["stderr"])
        assert values["wire_bytes"] == pytest.approx(size(progress[1]), abs=2**20 / 100)


@slow
def test_the_counts_are_those_of_minio(cli, tmp_path):
    def counted():
        text = httpx.get(f"{minio.endpoint}/minio/metrics/v3/api/requests", trust_env=False).text
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return {each.labels["name"]: each.value for each in samples if each.name == "minio_api_requests_total"}

    with closing(Ports()) as ports, buckets.minio(tmp_path, ports.take()) as minio:
        bucket = minio.new_bucket()
        run = bench(cli, "-endpoint", minio.endpoint, "-bucket", bucket, "-repos", "small", "-reps", "1")
        total = sum((Counter(cell["values"]) for cell in run.cells), Counter())
        theirs = counted()
        assert theirs["PutObject"] == total["push_puts"]
        assert theirs["GetObject"] == total["push_gets"] + total["clone_gets"]
        assert theirs["HeadObject"] == total["push_heads"] + total["clone_heads"]
        # The runner lists once in setup, and two spellings in each cell.
        assert theirs["ListObjectsV2"] == total["push_lists"] + total["clone_lists"] + 5
        assert sum(minio.sizes(bucket).values()) == total["stored_bytes"]
        cli("cleanup", run.folder, code=0)
        assert minio.sizes(bucket) == {}


@slow
@pytest.mark.parametrize(("server", "builds"), [("moto", "after"), ("minio", "before,after")])
def test_this_projects_repository_as_the_corpus(cli, tmp_path, server, builds):
    need(*[server] * (server == "minio"))
    corpus = Repo(tmp_path / "corpus")
    if (ROOT / ".git").exists() and git(ROOT, "rev-parse", "--is-shallow-repository") == "false":
        # The first commits only, so that the test does not grow with the history.
        early = git(ROOT, "rev-list", "--first-parent", "--reverse", "HEAD").split()[:10][-1]
        corpus("fetch", "--quiet", "--update-head-ok", ROOT, f"{early}:refs/heads/main")
    else:
        corpus.commit("1", files={path.name: path.read_text() for path in ROOT.glob("runner/builds/*.py")})
    run = bench(cli, "-s3", server, "-repos", "own=corpus", "-builds", builds, "-reps", "1")
    assert run.results["conditions"]["Corpus own"].startswith(f"{corpus('rev-list', '--all', '--count')} commits")
    assert run.results["conditions"]["S3"] == f"{server}, embedded"
    for cell in run.cells:
        assert [check["verdict"] for check in cell["checks"] if "the clone" in check["name"]] == ["pass"] * 3


def failed_gates(cell):
    return [check["name"] for check in cell["checks"] if check["verdict"] in ("fail", "no_data")]


@slow
def test_a_daemon_that_loses_a_ref_is_invalid_and_gives_no_numbers(cli, tmp_path):
    source, flags = own_daemon(tmp_path / "my daemon")
    keep = "for pair in sorted(after.items())"
    source.commit("2", tag="v2", files=edited(source, "packed.py", keep, f"{keep} if b'/pull/' not in pair[0]"))
    run = bench(cli, *flags, "-repos", "small", "-builds", "sound=v1,lossy=v2", "-reps", "1", code=1)
    sound, lossy = run.cells
    assert (sound["status"], lossy["status"]) == ("passed", "invalid")
    assert failed_gates(lossy) == ["the clone has as many commits", "the clone has the same refs"]
    for heading in (PUSH, CLONE):
        assert set(table(run, heading)["small", "lossy"]) == {"INVALID"}
        assert "INVALID" not in table(run, heading)["small", "sound"]
    assert not lossy["values"]
    for name in ("results.md", "results.csv", "report.html", "junit.xml"):
        rows = [line for line in (run.folder / name).read_text().splitlines() if "lossy" in line]
        rows = [row for row in rows if "no comparison" not in row]  # these have the baseline's number
        assert not [row for row in rows if re.search(r"\d(\.\d+)?m?s\b|,\d+\.\d+", row)], name


@slow
def test_a_daemon_that_gives_nothing_back_is_invalid(cli, tmp_path):
    source, flags = own_daemon(tmp_path / "my daemon")
    source.commit("2", files=edited(source, "objgitd.py", "layout.read_refs(keys)", "{}"))
    cell = bench(cli, *flags, *ONE, code=1).cell
    assert cell["status"] == "invalid"
    assert failed_gates(cell) == ["the clone has as many commits", "the clone has the same refs"]


@slow
def test_your_own_aws_and_git_settings_reach_neither_the_embedded_server_nor_git(cli):
    need("minio")
    config = cli.write("gitconfig", '[url "http://127.0.0.1:1/"]\ninsteadOf = http://\n')
    profiles = cli.write("aws-config", "[profile mine]\nregion = eu-west-1\n")
    env = {"AWS_PROFILE": "mine", "AWS_CONFIG_FILE": str(profiles), "AWS_SESSION_TOKEN": "not-for-minio"}
    env |= {"AWS_ENDPOINT_URL_S3": "http://127.0.0.1:1", "GIT_CONFIG_GLOBAL": str(config)}
    assert bench(cli, *ONE, "-s3", "minio", env=env).cell["values"]["push_requests"] == 5


@slow
def test_a_flipped_byte_in_the_clone_is_invalid_unless_verify_is_off(cli):
    real = shutil.which("git")
    wrapper = f"""
        #!/bin/bash
        {real} "$@" || exit
        if [[ $* == *'clone --mirror --progress'* ]]; then
            pack=$(echo "${{@: -1}}"/objects/pack/*.pack)
            chmod u+w "$pack"
            printf XXXX | dd of="$pack" bs=1 seek=3000000 conv=notrunc status=none
        fi
    """
    cli.write("bin/git", wrapper).chmod(0o755)
    env = {"PATH": f"{cli.folder}/bin:{os.environ['PATH']}"}
    flags = ("-repos", "blobs", "-builds", "after", "-reps", "1")
    cell = bench(cli, *flags, code=1, env=env).cell
    assert (cell["status"], failed_gates(cell)) == ("invalid", ["the clone passes git fsck"])
    assert "The clones were not verified" in bench(cli, *flags, "-verify=false", env=env).markdown


@slow
def test_a_push_that_fails_is_an_error_after_which_the_bucket_is_still_listed(cli, s3):
    s3.intercept = lambda request: buckets.s3_error(403, "AccessDenied") if request.path.endswith(".cue") else None
    cell = bench(cli, *s3.flags, *ONE, code=1).cell
    assert (cell["status"], cell["steps"]["clone"]["status"]) == ("error", "skipped")
    assert cell["steps"]["stored"]["value"]["keys"] == len(s3.sizes(s3.bucket)) == 1


@slow
def test_git_reaches_the_daemon_past_your_proxy(cli, s3):
    env = {"http_proxy": "http://127.0.0.1:1", "no_proxy": "localhost"}
    flags = ("-endpoint", s3.endpoint.replace("127.0.0.1", "localhost"), "-bucket", s3.bucket)
    run = bench(cli, *flags, *ONE, env=env)
    assert run.cell["values"]["clone_requests"] == 4


@slow
def test_a_push_at_its_limit_is_a_dnf_with_counts(cli, s3):
    stalled = stall(s3, lambda _: sum(each.method == "PUT" for each in s3.requests) == 4)
    run = bench(cli, *s3.flags, "-repos", "many", "-builds", "before", "-reps", "1", "-push-timeout", "4s", code=1)
    answered = sum(map(from_daemon, s3.requests)) - len(stalled)
    values, sizes = run.cell["values"], s3.sizes(s3.bucket)
    assert run.cell["status"] == "dnf"
    assert (values["push_requests"], values["push_puts"]) == (answered, 3)
    assert (values["stored_keys"], values["stored_bytes"]) == (3, sum(sizes.values()))
    assert values["push_s"] >= 4
    assert not [name for name in values if name.startswith(("clone", "wire"))]
    assert set(table(run, PUSH)["many", "before"]) == {"DNF"}
    assert re.search(rf"did not finish in 4 s.*requests\D+{answered}\b", run.markdown)


@slow
def test_a_clone_at_its_limit_is_a_dnf_that_keeps_the_push(cli, s3):
    stall(s3, lambda request: request.method == "GET" and request.path.endswith(".cue"))
    run = bench(cli, *s3.flags, *ONE, "-clone-timeout", "4s", "-allow-dnf")
    values = run.cell["values"]
    assert run.cell["status"] == "dnf"
    assert (values["clone_requests"], values["clone_lists"], values["wire_bytes"]) == (3, 1, 0)
    assert set(table(run, CLONE)["small", "after"]) == {"DNF"}
    assert table(run, PUSH)["small", "after"][1] == "5"


@slow
def test_a_clone_that_stalls_midway_reports_the_bytes_received(cli, tmp_path):
    source, flags = own_daemon(tmp_path / "my daemon")
    crawling = """
def crawl(app):
    import time

    def slowed(environ, start_response):
        def start(status, headers):
            write = start_response(status, headers)
            return lambda data: (write(data), time.sleep(len(data) / 500_000))

        return app(environ, start)

    return slowed


def main() -> None:"""
    source.commit("2", files=edited(source, "objgitd.py", "\ndef main() -> None:", crawling))
    source.commit("3", files=edited(source, "objgitd.py", "port, app)", "port, crawl(app))"))
    run = bench(cli, *flags, "-repos", "blobs", "-builds", "after", "-reps", "1", "-clone-timeout", "8s", code=1)
    assert run.cell["status"] == "dnf"
    assert 100_000 < run.cell["values"]["wire_bytes"] < 8 * 500_000 + 2**20


@slow
def test_sigkill_in_mid_cell_then_resume_and_cleanup(cli, s3):
    s3.client().put_object(Bucket=s3.bucket, Key="formatbench/not-ours", Body=b"x")
    stalled = stall(s3, lambda request: request.path.endswith(".cue"))
    flags = ("--", *s3.flags, "-repos", "small", "-reps", "1")
    process = cli.start("run", "formatbench", "--out", "out", *flags)
    eventually(lambda: stalled, timeout=120)
    process.kill()
    cli.finish(process, code=-9)
    finished, broken = (cli.folder / "out/repos.txt").read_text().split()
    assert any(key.startswith(broken) for key in s3.sizes(s3.bucket))
    s3.requests.clear()

    run = cli.finish(cli.start("run", "formatbench", "--resume", "out", *flags), "out", code=0)

    assert [(cell["matrix"]["build"], cell["status"]) for cell in run.cells] == [
        ("before", "passed"),
        ("after", "passed"),
    ]
    assert not [each for each in s3.requests if "before-small" in each.url or broken in each.path]
    assert (run.folder / "repos.txt").read_text().split()[:-1] == [finished, broken]
    assert "resumed" in run.markdown
    stored = s3.sizes(s3.bucket)
    plan = cli("cleanup", "out", "--dry-run", code=0)
    assert broken in plan.stdout + plan.stderr
    assert s3.sizes(s3.bucket) == stored
    for _ in range(2):
        cli("cleanup", "out", code=0)
        assert s3.sizes(s3.bucket) == {"formatbench/not-ours": 1}


@slow
def test_a_users_daemon_with_its_env_file_metric_and_ports(cli, s3, tmp_path, monkeypatch):
    source, flags = own_daemon(tmp_path / "my daemon")
    source.commit("2", files=edited(source, "bucket.py", "objgit_s3_requests", "mine") | {".gitignore": ".env\n"})
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    variables = f"BUCKET={s3.bucket}\nAWS_ENDPOINT_URL_S3={s3.endpoint}\nAWS_ACCESS_KEY_ID=from-file\n"
    (source.path / ".env").write_text(variables)

    wrong = bench(cli, *flags, *ONE, code=1).cell
    assert (wrong["status"], failed_gates(wrong)) == ("invalid", ["the daemon counts its requests"])

    with closing(Ports()) as ports:
        http, metrics = (f"127.0.0.1:{ports.take()}" for _ in range(2))
        run = bench(cli, *flags, *ONE, "-metric", "mine_total", "-http-bind", http, "-metrics-bind", metrics)
    assert (run.results["layer"], run.cell["values"]["push_requests"]) == ("real", 5)
    assert http in run.cell["steps"]["push"]["stderr"]
    assert "stand-in" not in run.markdown.partition("Run conditions")[0]
    assert all("=from-file/" in each.headers["Authorization"] for each in s3.requests)
    cli("cleanup", run.folder, code=0)
    assert s3.requests[-1].headers["Authorization"].count("=from-file/")


@slow
def test_a_wrong_bucket_or_a_taken_port_fails_before_any_build(cli, s3):
    run = bench(cli, "-endpoint", s3.endpoint, "-bucket", "absent", code=3)
    assert "NoSuchBucket" in run.results["reason"]
    assert "is in use" in bench(cli, "-http-bind", s3.endpoint.removeprefix("http://"), code=3).results["reason"]
    assert "-endpoint needs -bucket" in bench(cli, "-endpoint", s3.endpoint, code=3).results["reason"]
    assert not (cli.folder / ".runner").exists()
