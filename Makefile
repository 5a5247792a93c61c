PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11) and "fleetbus needs Python 3.11 or later. Name one: make PYTHON=python3.13 demo" or 0)

.PHONY: install demo run test lint chaos bench bench-relay real-model

install: .venv/.installed

demo: install
	@$(BIN)/fleetbus demo

run: install
	@test -f fleet.yaml || cp fleet.example.yaml fleet.yaml
	@$(BIN)/fleetbus up

test: lint
	$(BIN)/pytest --numprocesses 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv/.dev
	@$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv/.bench
	@$(BIN)/python -m benchmarks $(ARGS)

bench-relay: .venv/.bench
	@$(BIN)/python -m benchmarks.relay

real-model: .venv/.bench
	@$(BIN)/python -m benchmarks.real_model.story

.venv/.installed: pyproject.toml constraints.txt
	@echo "Installing fleetbus into .venv (once)…" >&2
	@test -x $(BIN)/pip || { $(PYTHON) -c '$(NEW_ENOUGH)' && $(PYTHON) -m venv .venv; }
	@$(PIP) --editable . >&2
	@$(BIN)/python -m compileall -q schemas bus services
	@touch $@

.venv/.dev .venv/.bench: .venv/.%: .venv/.installed
	@echo "Installing the $* tools (once)…" >&2
	@$(PIP) --editable '.[$*]' >&2
	@touch $@
