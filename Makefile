PYTHON ?= python3
BIN := .venv/bin
# Training has an environment of its own: it is large, and transformers needs an older tokenizers.
TRAIN_BIN := .venv-train/bin
TORCH ?= torch==2.13.0

.PHONY: demo test test-full lint browser

demo: browser
	$(BIN)/browsesafe-guard demo

test: browser
	$(BIN)/pytest -m "not slow"

test-full: test .venv-train/installed
	$(TRAIN_BIN)/pytest -m slow

lint: .venv-train/installed
	$(TRAIN_BIN)/ruff check .
	$(TRAIN_BIN)/ruff format --check .
	$(TRAIN_BIN)/mypy
	$(TRAIN_BIN)/lint-imports

browser: .venv/installed
	@sh scripts/get-browser.sh $(BIN)/python

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	@touch $@

.venv-train/installed: pyproject.toml
	$(PYTHON) -m venv .venv-train
	$(TRAIN_BIN)/pip install --quiet "$(TORCH)" --editable ".[dev,train]"
	@touch $@
