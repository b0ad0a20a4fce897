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
.venv-browser-use/installed: PACKAGES = $(call with_integrations,browser-use) "browser-use<1"

# browser-use 1.0 cannot be installed beside 0.13.
.venv-browser-use-1/installed: PACKAGES = $(call with_integrations,browser-use) "browser-use>=1" \
	--override integrations/browser-use/overrides.txt

# LiteLLM's proxy pins most of its dependencies.
.venv-litellm/installed: PACKAGES = $(call with_integrations,litellm) pip reportlab cryptography types-cachetools

# JupyterLab is one of the programs that tests/applications drives, so none of this project is in it.
.venv-applications/installed: PACKAGES = jupyterlab

# mitmproxy 12 needs Python 3.12. On Python 3.11, the environments above get mitmproxy 11.
.venv-py312/installed: PACKAGES = -e ".[dev]"
.venv-py312/installed: INTERPRETER = $(PYTHON312)

INTERPRETER = $(PYTHON)
MARKS = not slow
test-browser-use-1 test-litellm: MARKS =
UV := .venv/bin/uv
INTEGRATION_TESTS := $(addprefix test-,$(FRAMEWORKS) browser-use typescript)
TYPESCRIPT := integrations/typescript
with_integrations = -e ".[vision]" $(addprefix -e integrations/,$1) mypy pytest pytest-asyncio uv

.PHONY: demo test lint test-full test-slow test-mitmproxy-12 test-integrations browser
.PHONY: $(INTEGRATION_TESTS) test-browser-use-1 test-litellm test-applications test-slow-integrations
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
test-full: test-slow-integrations test-browser-use-1 test-litellm test-applications

test-slow: .venv-train/installed browser
	.venv-train/bin/pytest -m slow --ignore tests/applications

test-applications: .venv-applications/conda browser
	PATH="$$PATH:$(CURDIR)/.venv-applications/bin:$(CURDIR)/$</bin" .venv/bin/pytest tests/applications

test-mitmproxy-12: .venv-py312/installed browser
	.venv-py312/bin/pytest -m "not slow" tests/mitm

test-integrations: $(INTEGRATION_TESTS)

$(addprefix test-,$(FRAMEWORKS)): test-%: .venv-frameworks/installed browser
	$(call check_integration,$*,$(<D))

test-browser-use: .venv-browser-use/installed browser
	$(call check_integration,browser-use,$(<D),/v0)

test-browser-use-1: .venv-browser-use-1/installed browser
	$(call check_integration,browser-use,$(<D),/v1)

test-litellm: .venv-litellm/installed
	$(call check_integration,litellm,$(<D))

test-typescript: $(TYPESCRIPT)/node_modules browser
	cd $(TYPESCRIPT) && npm run --silent build && npm run --silent lint
	.venv/bin/pytest -c integrations/pytest.ini -m "$(MARKS)" $(TYPESCRIPT)/tests

# The tests that build a package and install it elsewhere.
test-slow-integrations:
	$(MAKE) test-mcp test-typescript MARKS=slow

test-mcp: .venv-frameworks/node_modules

define check_integration
cd integrations/$1 && ../../$2/bin/mypy --strict --cache-dir ../../$2/mypy browsesafe_guard_$(subst -,_,$1)$3
$2/bin/pytest -c integrations/pytest.ini -m "$(MARKS)" integrations/$1/tests$3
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

$(TYPESCRIPT)/node_modules: $(TYPESCRIPT)/package-lock.json
	cd $(@D) && npm ci --silent && touch node_modules

# Without micromamba, the tests that need Gitea and Mailpit skip, and say so.
.venv-applications/conda: | .venv-applications/installed
	-micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge gitea=1.25.5 mailpit=1.30.1
