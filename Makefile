PYTHON ?= python3
BIN := .venv/bin
WORKERS ?= 4

# Tests start Python hundreds of times, which is slow without cached bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-lowest lint mutants schema bench

demo: .venv/base
	$(BIN)/runner run quickstart

test: .venv/test
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m "not slow"

test-slow: .venv/test
	$(BIN)/pytest -n 2 --dist loadfile -m slow

test-lowest: .venv/base
	$(BIN)/pip install --quiet --disable-pip-version-check packaging uv
	$(BIN)/python tools/lower_bounds.py -n $(WORKERS)

lint: .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy runner tools
	for folder in $$(find scenarios -name standin -not -path '*/__pycache__/*'); do \
		(cd $$folder && $(CURDIR)/$(BIN)/mypy --config-file $(CURDIR)/pyproject.toml \
			--cache-dir $(CURDIR)/.mypy_cache .) || exit 1; done
	$(BIN)/lint-imports

mutants: .venv/mutants
	$(BIN)/python tools/mutants.py

schema: .venv/base
	$(BIN)/python tools/build_schema.py
	$(BIN)/python tools/build_results_schema.py
	$(BIN)/python tools/build_reference.py

bench: .venv/base
	$(BIN)/runner run bench

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check -e .
	touch $@

.venv/test .venv/lint .venv/mutants: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[test,$(@F)]'
	touch $@ .venv/base
