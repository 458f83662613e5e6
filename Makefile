PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
LOCK := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate

# An objective is text: neither make nor the shell may expand it.
override OBJECTIVE := $(value OBJECTIVE)
export OBJECTIVE
MAKEOVERRIDES :=
MAKEFLAGS += --no-print-directory

.PHONY: docs run test bench lint install install-local lock

run: install
	@target=$$($(BIN)/python -m bot.first_run --install-target) && $(MAKE) --silent $$target
	@exec $(BIN)/python -m bot.first_run

test: .venv/.dev
	$(BIN)/python -m pytest -q -rs -n 4

bench: .venv/.dev
	$(BIN)/python -m benchmarks.speed $(ONLY)

# mypy reads the local model's libraries too.
lint: .venv/.dev .venv/.local
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python -m bot.operations.reference

install: .venv/.installed
install-local: .venv/.local

.venv/.installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("Taskthread needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	@echo "Installing Taskthread in .venv" >&2
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(PIP) -r requirements.txt -e . >&2
	@touch $@

.venv/.dev .venv/.local: .venv/.%: requirements-%.txt .venv/.installed
	@echo "Installing the $* packages" >&2
	@$(PIP) -r $< >&2
	@touch $@

# Pins what pyproject.toml declares, and keeps each pin that still fits.
lock: .venv/.dev
	$(LOCK) --extra sandbox -o requirements.txt
	$(LOCK) --extra local -c requirements.txt -o requirements-local.txt
	$(LOCK) --extra dev -c requirements.txt -c requirements-local.txt -o requirements-dev.txt
