"""Benchmarks and failure tests described in YAML. What is exported here is the whole Python API.

The names are imported on first use, and `typing` never: the command comes through here before it can handle Ctrl-C.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner.api import Run, load_results, run
    from runner.results.records import Cell, Check
    from runner.spec.problems import BadInput

__all__ = ["BadInput", "Cell", "Check", "Run", "load_results", "run"]

_MODULES = {
    "BadInput": "runner.spec.problems",
    "Cell": "runner.results.records",
    "Check": "runner.results.records",
    "Run": "runner.api",
    "load_results": "runner.api",
    "run": "runner.api",
}

if not TYPE_CHECKING:  # A type checker would take any misspelled name for valid.

    def __getattr__(name: str) -> object:
        import importlib

        if name not in _MODULES:
            raise AttributeError(f"module 'runner' has no attribute '{name}'")
        return getattr(importlib.import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
