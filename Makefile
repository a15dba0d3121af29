PYTHON ?= python3
BIN := .venv/bin
# Where a library's newest release has no wheel, as PyQt6 on older Linux, take an earlier one.
INSTALL := $(BIN)/pip install --quiet --prefer-binary

.PHONY: demo gui test bounds lint bench accuracy docs figures

demo: .venv/installed
	$(BIN)/corrflow run pulses-in-noise --out out

gui: .venv/installed-gui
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
	$(INSTALL) -e ".[bench]"
	$(BIN)/python benchmarks/run_all.py

accuracy: .venv/installed
	$(INSTALL) -e ".[accuracy]"
	$(BIN)/python benchmarks/run_accuracy.py

docs: .venv/installed
	$(BIN)/corrflow blocks --markdown > docs/blocks.md

# The manual's figures and printed results, from the recordings in CORRFLOW_DATA.
figures: .venv/installed
	$(INSTALL) -e ".[sigmf]"
	$(BIN)/python docs/figures.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) -e ".[wfdb]"
	touch $@

.venv/installed-gui: pyproject.toml | $(BIN)/pip
	$(INSTALL) -e ".[gui,sound,wfdb]"
	touch $@ .venv/installed

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(INSTALL) -e ".[dev]"
	touch $@ .venv/installed .venv/installed-gui
