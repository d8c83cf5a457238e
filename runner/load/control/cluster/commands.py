"""The arguments of `dask` for the scheduler and the workers that the runner starts.

Both always get `--host`: without it Dask listens everywhere, and looks up the route to a public address to name itself.
"""

from pathlib import Path, PurePath

# The HTTP port has no authentication, and Dask opens it even with --no-dashboard.
_HTTP = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def scheduler(host: str, port: int, certificate: PurePath, announce: Path) -> list[str]:
    """`certificate` is the folder of its files. The scheduler writes its address to `announce`, as JSON."""
    return ["scheduler", *_listen(host, certificate), "--port", str(port), "--scheduler-file", str(announce)]


def worker(address: str, host: str, name: str, certificate: PurePath) -> list[str]:
    """Without a nanny, the worker exits when its scheduler is gone, which lets a Job finish if the runner dies."""
    alone = ("--no-nanny", "--nthreads", "1", "--memory-limit", "0", "--death-timeout", "60")
    return ["worker", address, *_listen(host, certificate), "--name", name, *alone]


def _listen(host: str, certificate: PurePath) -> list[str]:
    cert, key = str(certificate / "tls.crt"), str(certificate / "tls.key")
    return ["--host", host, "--protocol", "tls", "--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key, *_HTTP]
