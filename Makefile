PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: demo test test-newest benchmarks figures reference

demo: $(VENV)/.installed
	$(BIN)/kgx demo

test: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(PYTEST)

test-newest: $(VENV)/.installed-dev
	KGX_TEST_NEO4J=newest $(PYTEST)

benchmarks: $(VENV)/.installed-benchmarks
	$(BIN)/python -m benchmarks

figures: $(VENV)/.installed-benchmarks
	$(BIN)/python -m benchmarks --slow --write

reference: $(VENV)/.installed
	$(BIN)/python -m kgx.cli.reference > docs/reference.md

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@
