"""Benchmarks and failure tests described in YAML. What is exported here is the whole Python API."""

from runner.api import Run, load_results, run
from runner.results.records import Cell, Check
from runner.spec.problems import BadInput

__all__ = ["BadInput", "Cell", "Check", "Run", "load_results", "run"]
