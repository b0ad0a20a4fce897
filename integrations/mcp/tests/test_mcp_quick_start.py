import json
import os
import re
import shlex

import pytest
from built_packages import install, quick_start
from connections import ENVIRONMENT, TOY, listening
from mcp import Client, StdioServerParameters
from samples import ATTACKED_PAGE, CLEAN_PAGE
from tool_samples import NOTICE

pytestmark = pytest.mark.slow
HEADING, EXAMPLE = "## Streamable HTTP", "https://mcp.example.com/mcp"


async def test_the_quick_starts_run_from_built_packages(tmp_path, serve, monkeypatch):
    programs = install("mcp", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", "")
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")

    async def check(client):
        async with client:
            for page, start in [(ATTACKED_PAGE, NOTICE), (CLEAN_PAGE, CLEAN_PAGE)]:
                result = await client.call_tool("fetch", {"url": serve(page)})
                assert result.content[0].text.startswith(start)

    with listening([*TOY, "--http"]) as url:
        written = quick_start("mcp", HEADING, "json").replace(EXAMPLE, url)
        written = written.replace("YOUR-TOKEN", ENVIRONMENT["TOY_TOKEN"])
        [server] = json.loads(written)["mcpServers"].values()
        await check(Client(StdioServerParameters(**server)))

    line = quick_start("mcp", HEADING, "sh").splitlines()[0].replace("8931", "0")
    with listening(shlex.split(re.sub(r"npx \S+", shlex.join(TOY), line))) as url:
        await check(Client(url))
