import pytest

from runner.load.control.cluster.url import Existing, Kubernetes, Local, is_loopback, parse
from runner.spec.problems import BadInput


@pytest.mark.parametrize(
    ("text", "cluster"),
    [
        ("local", Local()),
        (" tcp://Bench-1:9000/ ", Existing("tcp", "bench-1", 9000)),
        ("tls://[::1]?wait=2m", Existing("tls", "::1", 8786, wait=120)),
        ("k8s://bench", Kubernetes("bench")),
        (
            "k8s://bench?image=example.test/runner:1&cpu=500m&memory=2Gi&node-selector=pool=bench,example.test/a=",
            Kubernetes("bench", "example.test/runner:1", "500m", "2Gi", (("pool", "bench"), ("example.test/a", ""))),
        ),
    ],
)
def test_forms(text, cluster):
    assert parse(text) == cluster


def test_a_file_name_may_have_spaces_accents_and_plus_signs(tmp_path):
    (path := tmp_path / "my clé+1.pem").touch()
    cluster = parse(f"tls://bench?ca={path}&cert={str(path).replace(' ', '%20')}")
    assert (cluster.ca, cluster.cert, cluster.key) == (path, path, None)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "write local, tcp://"),
        ("bench:8786", "write local, tcp://"),
        ("http://bench:8787", "write local, tcp://"),
        ("tcp://bench:port", "a port is a number"),
        ("tcp://bench:0", "from 1 to 65535"),
        ("tcp://bench/status", "more here than a cluster"),
        ("tcp://bench?ca=x", "no option 'ca'"),
        ("tcp://bench?wait=5", "wait: .*unit"),
        ("tls://bench?ca=absent.pem", "there is no file"),
        (f"tls://bench?ca={__file__}", "both `ca` and `cert`"),
        ("k8s://Bench", "not a namespace"),
        ("k8s://bench?imag=x", "no option 'imag'.*image"),
        ("k8s://bench?cpu=0", "number of cores"),
        ("k8s://bench?cpu=1&cpu=2", "twice"),
        ("k8s://bench?memory=512m", "512Mi"),
        ("k8s://bench?node_selector=bench", "pool=bench"),
        ("k8s://bench?host=0.0.0.0", "pods cannot connect"),
    ],
)
def test_mistakes(text, problem):
    with pytest.raises(BadInput, match=problem):
        parse(text)


def test_loopback():
    here = ["127.0.0.1", "127.8.8.8", "::1", "::ffff:127.0.0.1", "0.0.0.0", "LOCALHOST", "localhost.", "a.localhost"]
    assert [host for host in [*here, "10.213.0.4", "localhost.test", "bench", ""] if is_loopback(host)] == here


@pytest.mark.parametrize(
    "form",
    [
        "tcp://bob:SECRET@bench",
        "tls://bob:SECRET?x=1@bench",
        "tls://bob:[SECRET]/@bench",
        "bob:SECRET@bench:8786",
        "tcp://bob:SECRET",
        "tcp://[SECRET]",
        "tcp://bob:12?wait=SECRET@bench",
        "https://bench/SECRET",
        "tls://bench?token=SECRET",
        "tls://bench?SECRET",
        "tls://bench#SECRET",
        "tls://bench?key=SECRET",
        "tls://bench?key=~SECRET",
        "tls://bench?cert=" + "SECRET" * 99,
        "k8s://bench?pull_secret=SECRET",
        "k8s://bench?image=bob:SECRET@example.test/runner",
    ],
)
def test_a_credential_in_the_url_is_refused_and_not_repeated(form):
    with pytest.raises(BadInput) as refusal:
        parse(form.replace("SECRET", "s3cr3tXYZ"))
    assert "s3cr3t" not in str(refusal.value)


def test_an_option_may_hold_an_at_sign():
    image = f"example.test/runner@sha256:{'ab' * 32}"
    assert parse(f"k8s://bench?image={image}&context=bob@prod") == Kubernetes("bench", image, context="bob@prod")
