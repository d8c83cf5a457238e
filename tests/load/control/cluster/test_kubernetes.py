"""The Job against a real API server, controller manager and scheduler, with the pods' commands run as processes."""

import signal
from contextlib import closing

import pytest
import yaml

from tests.load.control.cluster.network import end
from tests.load.control.cluster.plane import EMPTY_IMAGE, MISSING_IMAGE, Kubelet, Namespace, Plane, program
from tests.support import Cli, eventually, need

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def plane(tmp_path_factory, ports):
    need("etcd", "kube-apiserver")
    need(program("kube-controller-manager"), program("kube-scheduler"))
    with closing(Plane(tmp_path_factory.mktemp("plane"), [ports.take() for _ in range(3)])) as plane:
        plane.open()
        yield plane


@pytest.fixture(scope="module")
def role(tmp_path_factory):
    return Cli(tmp_path_factory.mktemp("role"))("manifest", "k8s://bench", "--role", code=0).stdout


@pytest.fixture
def namespace(plane, role, monkeypatch):
    """In it the runner has no permission but those that `runner manifest --role` prints."""
    namespace = Namespace(plane)
    namespace.grant(yaml.safe_load(role.replace("bench", namespace.name)), "runner")
    namespace.url = f"k8s://{namespace.name}?host=127.0.0.1"
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig("runner")))
    return namespace


@pytest.fixture
def kubelet(namespace, tmp_path):
    with closing(Kubelet(namespace, tmp_path)) as kubelet:
        kubelet.start()
        yield kubelet


def assert_removed(namespace):
    assert not namespace.list("jobs")
    eventually(lambda: not namespace.list("pods") and not namespace.list("secrets"))


def test_one_job_serves_the_run_and_is_removed(cli, witness, namespace, kubelet):
    url = f"{namespace.url}&image=example.test/runner:7&cpu=500m&memory=256Mi&node_selector=pool=bench"
    run = cli.run(witness.scenario("1s"), "--cluster", url, "--reps", 2)
    assert [cell["steps"]["hits"]["ok"] for cell in run.cells] == [101, 101]
    assert len(witness.requests()) == 202
    assert {row["name"] for cell in run.cells for row in cell["steps"]["hits"]["machines"]} == set(kubelet.pods)
    pods = kubelet.pods.values()
    assert sorted(pod["spec"]["nodeName"] for pod in pods) == ["bench-1", "bench-2"]
    indexes = [pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"] for pod in pods]
    assert sorted(indexes) == ["0", "1"]
    for (container,) in (pod["spec"]["containers"] for pod in pods):
        assert container["image"] == "example.test/runner:7"
        assert container["resources"]["requests"] == {"cpu": "500m", "memory": "256Mi"}
    assert_removed(namespace)


def test_a_pod_that_dies_makes_its_cell_invalid_and_is_replaced_for_the_next(cli, witness, namespace, kubelet):
    scenario = "matrix: {length: [2m, 1s]}\n" + witness.scenario("${{ matrix.length }}")
    process = cli.start("run", cli.write("scenario.yaml", scenario), "--out", "out", "--cluster", namespace.url)
    eventually(lambda: len(witness.requests()) > 100 or process.poll() is not None, 120)
    name = min(kubelet.processes)
    end(kubelet.processes[name])
    lost, after = cli.finish(process, "out", 1).cells
    assert lost["status"] == "invalid" and f"the pod {name} is Failed (Error, exit code 137)" in lost["reason"]
    assert after["status"] == "passed" and len(kubelet.pods) == 3
    assert_removed(namespace)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("cpu=64&wait=5s", "is Pending (Unschedulable: 0/3 nodes are available: 3 Insufficient cpu"),
        (f"image={MISSING_IMAGE}&wait=5s", "is Pending (ImagePullBackOff: Back-off pulling image"),
        (f"image={EMPTY_IMAGE}", "is Failed (Error, exit code 1: "),
        ("service_account=absent&wait=5s", "FailedCreate: Error creating: pods"),
    ],
)
def test_pods_that_do_not_start_are_reported_with_the_reason(cli, witness, namespace, kubelet, options, reason):
    run = cli.run(witness.scenario(), "--cluster", f"{namespace.url}&{options}", code=3)
    assert reason in run.cell["reason"]
    assert_removed(namespace)


def test_ctrl_c_while_pods_are_pending_removes_the_job(cli, witness, namespace):
    path = cli.write("scenario.yaml", witness.scenario())
    process = cli.start("run", path, "--out", "out", "--cluster", namespace.url)
    eventually(lambda: namespace.list("pods"))
    with closing(Kubelet(namespace, cli.folder)) as kubelet:
        process.send_signal(signal.SIGINT)
        cli.finish(process, "out", 130)
        kubelet.start()
        assert_removed(namespace)


def test_when_the_runner_dies_the_job_finishes_and_its_ttl_removes_everything(cli, witness, namespace, kubelet):
    process = witness.under_load(cli, "--cluster", namespace.url, env={"TMPDIR": str(cli.folder)})
    process.kill()
    cli.finish(process)
    finished = ("Complete", "Failed")
    eventually(lambda: any(c["type"] in finished for c in namespace.list("jobs")[0]["status"].get("conditions", ())))
    (job,) = namespace.list("jobs")
    assert job["spec"]["ttlSecondsAfterFinished"] == 24 * 3600
    namespace.call("PATCH", f"jobs/{job['metadata']['name']}", {"spec": {"ttlSecondsAfterFinished": 0}})
    eventually(lambda: not namespace.list("jobs"))
    assert_removed(namespace)


def test_credentials_that_will_not_do(cli, witness, plane, namespace):
    def problem(config, url=namespace.url):
        return cli.run(witness.scenario(), "--cluster", url, env={"KUBECONFIG": str(config)}, code=3).cell["reason"]

    assert "runner manifest --role" in problem(plane.kubeconfig("stranger"))
    assert "cannot read Kubernetes credentials" in problem(cli.write("broken.yaml", "- not a kubeconfig\n"))
    assert "?host=ADDRESS" in problem(plane.kubeconfig("runner"), f"k8s://{namespace.name}")


def test_the_api_server_accepts_the_printed_manifest(cli, namespace):
    url = f"{namespace.url}&tolerate=bench&pull_secret=registry"
    job = yaml.safe_load(cli("manifest", url, "--machines", 7, code=0).stdout)
    accepted = namespace.call("POST", "jobs?dryRun=All&fieldValidation=Strict", job)["spec"]
    assert (accepted["completionMode"], accepted["completions"], accepted["parallelism"]) == ("Indexed", 7, 7)
    assert accepted["template"]["spec"]["tolerations"] == [{"key": "bench", "operator": "Exists"}]
