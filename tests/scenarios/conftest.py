import pytest

from tests.builds.repos import GIT_ENV

FORMATBENCH_VARIABLES = """
    REPOS BUILDS BEFORE_REF REPS ORG VERIFY BUCKET HTTP_BIND METRICS_BIND MIRROR_DIR WORKTREE_DIR REFRESH_MIRRORS
    ALLOW_DNF CLEANUP OUT TIGRIS_STORAGE_ACCESS_KEY_ID TIGRIS_STORAGE_SECRET_ACCESS_KEY
"""


@pytest.fixture
def no_formatbench_flags(monkeypatch):
    for name in FORMATBENCH_VARIABLES.split():
        monkeypatch.delenv(name, raising=False)
    for name, value in GIT_ENV.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file:http")  # so never GitHub
