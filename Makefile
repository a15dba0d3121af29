PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo gui test bounds lint bench accuracy docs

demo: .venv/installed
	$(BIN)/corrflow run pulses-in-noise --out out

gui: .venv/installed
	$(BIN)/corrflow gui --out out

test: .venv/installed-dev
	$(BIN)/pytest -n auto

# Every block once more, with each index checked. That compiles all kernels again.
bounds: .venv/installed-dev
	$(BIN)/pytest -n auto -m slow tests/blocks/test_conformance.py

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/pip install --quiet -e ".[bench]"
	$(BIN)/python benchmarks/run_all.py

accuracy: .venv/installed
	$(BIN)/pip install --quiet -e ".[accuracy]"
	$(BIN)/python benchmarks/run_accuracy.py

docs: .venv/installed
	$(BIN)/corrflow blocks --markdown > docs/blocks.md

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e ".[wfdb]"
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e ".[dev]"
	touch $@ .venv/installed
