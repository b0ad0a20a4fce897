PYTHON ?= python3
BIN := .venv/bin
# Training has an environment of its own: it is large, and transformers needs an older tokenizers.
TRAIN_BIN := .venv-train/bin
TORCH ?= torch==2.13.0
# mitmproxy 12 needs Python 3.12 or later; on 3.11 the other environments get mitmproxy 11.
PYTHON312 ?= PYENV_VERSION=3.12 python3.12
TEST_TOOLS := hypothesis pytest pytest-asyncio

.PHONY: demo test test-full test-slow test-export test-mitmproxy-12 test-integrations lint browser

demo: browser
	$(BIN)/browsesafe-guard demo

test: browser
	$(BIN)/pytest -m "not slow"

test-full: test test-slow test-export test-mitmproxy-12 test-integrations

test-slow: .venv-train/installed browser
	$(TRAIN_BIN)/pytest -m slow

# optimum needs an older transformers than training does.
test-export: .venv-export/installed browser
	.venv-export/bin/pytest tests/test_classifier_export.py

test-mitmproxy-12: .venv-py312/installed browser
	.venv-py312/bin/pytest tests/test_proxy*.py

test-integrations: browser
	$(MAKE) -C integrations test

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
	$(TRAIN_BIN)/pip install --quiet "$(TORCH)" --editable ".[dev,fleet,train]"
	@touch $@

.venv-export/installed: pyproject.toml
	$(PYTHON) -m venv .venv-export
	.venv-export/bin/pip install --quiet "$(TORCH)" --editable ".[export]" $(TEST_TOOLS)
	@touch $@

.venv-py312/installed: pyproject.toml
	$(PYTHON312) -m venv .venv-py312
	.venv-py312/bin/pip install --quiet --editable ".[proxy]" $(TEST_TOOLS) hypercorn trustme
	@touch $@
