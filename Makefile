PYTHON ?= python3
PYTHON312 ?= PYENV_VERSION=3.12 python3.12
TORCH ?= torch==2.13.0

# The environments. Each one after the first exists because of the conflict that is named above it.
.venv/installed: PACKAGES = -e ".[dev]"

# transformers excludes tokenizers 1.x, which users get and which `make test` must therefore run on.
.venv-train/installed: PACKAGES = -e ".[dev,export,fleet]" "$(TORCH)"

# These need a newer h11 or pyOpenSSL than mitmproxy 11 allows.
FRAMEWORKS := crawl4ai langchain mcp pydantic-ai
.venv-frameworks/installed: PACKAGES = $(call with_integrations,$(FRAMEWORKS))

# browser-use pins an older mcp than our MCP integration needs, and an older click than [dev] does.
.venv-browser-use/installed: PACKAGES = $(call with_integrations,browser-use)

# mitmproxy 12 needs Python 3.12. On Python 3.11, the environments above get mitmproxy 11.
.venv-py312/installed: PACKAGES = -e ".[dev]"
.venv-py312/installed: INTERPRETER = $(PYTHON312)

INTERPRETER = $(PYTHON)
UV := .venv/bin/uv
INTEGRATION_TESTS := $(addprefix test-,$(FRAMEWORKS) browser-use)
with_integrations = -e ".[vision]" $(addprefix -e integrations/,$1) mypy pytest pytest-asyncio

.PHONY: demo test lint test-full test-slow test-mitmproxy-12 test-integrations browser
.PHONY: $(INTEGRATION_TESTS)
.DEFAULT_GOAL := demo

demo: browser
	.venv/bin/browsesafe-guard demo

test: browser
	.venv/bin/pytest -m "not slow"

lint: .venv-train/installed
	.venv-train/bin/ruff check .
	.venv-train/bin/ruff format --check .
	.venv-train/bin/mypy
	.venv-train/bin/lint-imports

test-full: test test-integrations test-slow test-mitmproxy-12

test-slow: .venv-train/installed browser
	.venv-train/bin/pytest -m slow

test-mitmproxy-12: .venv-py312/installed browser
	.venv-py312/bin/pytest -m "not slow" tests/mitm

test-integrations: $(INTEGRATION_TESTS)

$(addprefix test-,$(FRAMEWORKS)): test-%: .venv-frameworks/installed browser
	$(call check_integration,$*,$(<D))

test-browser-use: .venv-browser-use/installed browser
	$(call check_integration,browser-use,$(<D))

test-mcp: .venv-frameworks/node_modules

define check_integration
cd integrations/$1 && ../../$2/bin/mypy --strict --cache-dir ../../$2/mypy browsesafe_guard_$(subst -,_,$1)
$2/bin/pytest -c integrations/pytest.ini integrations/$1/tests
endef

browser: .venv/installed
	@sh scripts/get-browser.sh .venv/bin/python

# uv downloads each package once and shares its files between the environments. It does not read
# pip's settings, so a folder of local wheels is passed on to it.
%/installed: Makefile pyproject.toml $(wildcard integrations/*/pyproject.toml) | $(UV)
	@test -x $*/bin/python || $(INTERPRETER) -m venv --without-pip $*
	$(UV) pip install --quiet --python $* $(addprefix --find-links ,$(PIP_FIND_LINKS)) $(PACKAGES)
	@touch $@

$(UV):
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet "uv>=0.14,<1"

.venv-frameworks/node_modules: | .venv-frameworks/installed
	npm install --silent --no-save --prefix $(@D) @playwright/mcp@0.0.86
