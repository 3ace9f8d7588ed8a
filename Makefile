PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test check wine bench translations reference screenshot compiled

run: .venv/.installed compiled
	@$(BIN)/tracker $(ARGS)

test: .venv/.installed-dev compiled
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

check: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

wine: .venv/.installed-dev
	scripts/wine.sh $(ARGS)

bench: .venv/.installed-dev compiled
	$(BIN)/python -m benchmarks $(ARGS)

translations: .venv/.installed-dev
	$(BIN)/python -m scripts.translations

reference: .venv/.installed-dev
	$(BIN)/python -m scripts.rules_reference

screenshot: .venv/.installed-dev
	$(BIN)/python -m scripts.screenshot

# As an installer would, so that start-up is as quick where Python is told to write no bytecode.
compiled: $(BIN)/python
	@$(BIN)/python -m compileall -q tracker

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Python 3.15 or later is needed: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/.installed
