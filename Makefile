PYTHON ?= python3
BIN := .venv/bin
DERIVATIONS := $(wildcard derivations/*.py)

.PHONY: reports test lint bench clean

reports: .venv/installed
	@set -e; for script in $(DERIVATIONS); do echo "$$script"; $(BIN)/python $$script; done

test: .venv/installed
	$(BIN)/pytest -q -n auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/python -m compileall -q hsym
	$(BIN)/python benchmarks/peers.py
	$(BIN)/python benchmarks/features.py
	$(BIN)/python benchmarks/glmer.py

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable ".[test]"
	$(BIN)/python -m compileall -q hsym
	touch $@

clean:
	rm -rf .venv build dist *.egg-info
