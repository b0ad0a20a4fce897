# One environment for each integration: the frameworks pin versions that exclude one another.
PYTHON ?= python3
NAMES := mcp browser-use pydantic-ai langchain crawl4ai

.PHONY: test $(NAMES)

test: $(NAMES)

$(NAMES): %: %/.venv/installed
	@sh ../scripts/get-browser.sh $@/.venv/bin/python
	cd $@ && .venv/bin/mypy --strict browsesafe_guard_$(subst -,_,$@)
	$@/.venv/bin/pytest -c pytest.ini $@/tests

mcp: mcp/.venv/node_modules

mcp/.venv/node_modules: | mcp/.venv/installed
	npm install --silent --no-save --prefix mcp/.venv @playwright/mcp@0.0.86

%/.venv/installed: %/pyproject.toml ../pyproject.toml
	$(PYTHON) -m venv $*/.venv
	$*/.venv/bin/pip install --quiet --editable "..[vision]" --editable ./$* mypy pytest pytest-asyncio
	@touch $@
