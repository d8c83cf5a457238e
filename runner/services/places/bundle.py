"""The agent's code, packed so that any Python from 3.9 on can take it from its input and run it."""

import functools
import io
import zipfile
from pathlib import Path

# These may import only each other and the standard library.
MODULES = (
    "results/failures",
    *(f"process/{name}" for name in ("command", "group", "keeper", "ports", "process", "reach", "reaper")),
    *(f"process/{name}" for name in ("limits", "started", "tree", "users", "volley")),
    *(f"services/places/{name}" for name in ("agent", "folder", "here", "outputs", "place", "usage", "wire")),
    "services/places/terms",
    *(f"process/cgroups/{name}" for name in ("cgroup", "hierarchy", "systemd")),
    "services/places/remains",
    "services/places/lending",
    "probes/disk",
    *(f"services/places/containers/{name}" for name in ("arguments", "contained", "engine", "ownership", "running")),
    *(f"services/places/containers/{name}" for name in ("first", "visit")),
)
GREETING = b"runner-agent-listens"
ENTRY = "import sys;exec(sys.stdin.buffer.read(int(sys.stdin.buffer.readline())))"  # safe in '' for every shell

# It must parse in any Python 3, to be able to say that it is too old.
_BOOTSTRAP = """
import io, os, shutil, zipfile
if sys.version_info < (3, 9) or sys.platform != "linux":
    sys.exit("it needs Linux and Python 3.9 or later, but python3 is %s on %s" % (sys.version.split()[0], sys.platform))
code = io.BytesIO(sys.stdin.buffer.read(size))
try:
    os.mkdir(root)
except OSError as error:
    sys.exit("cannot make the folder %s: %s" % (root, error.strerror))
try:
    os.chmod(root, 0o711)
    os.mkdir(root + "/code", 0o700)
    zipfile.ZipFile(code).extractall(root + "/code")
    sys.path.insert(0, root + "/code")
    from runner.services.places import agent
    os.write(1, b"\\n" + greeting + b"\\n")
except BaseException:
    shutil.rmtree(root, ignore_errors=True)
    raise
agent.main(root)
"""


def opening(root: Path) -> bytes:
    """What ENTRY is to read. The agent keeps all its files in `root`, which must not exist yet."""
    code = _zipped()
    program = f"root, size, greeting = {str(root)!a}, {len(code)}, {GREETING!r}{_BOOTSTRAP}".encode()
    return b"%d\n%b%b" % (len(program), program, code)


@functools.cache
def _zipped() -> bytes:
    source, packed = Path(__file__).parents[2], io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for package in {parent for name in MODULES for parent in Path("runner", name).parents[:-1]}:
            archive.writestr(f"{package}/__init__.py", "")
        for name in MODULES:
            archive.writestr(f"runner/{name}.py", (source / f"{name}.py").read_bytes())
    return packed.getvalue()
