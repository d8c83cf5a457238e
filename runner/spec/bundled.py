"""The scenarios, schemas and templates that ship with the runner."""

from pathlib import Path
from typing import Literal


def bundled(folder: Literal["scenarios", "schemas", "templates"]) -> Path:
    """Inside the package when installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
