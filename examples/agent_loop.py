"""A whole browsing agent, for any endpoint that speaks OpenAI's chat completions with tools.

Usage: OPENAI_BASE_URL=... OPENAI_MODEL=... [OPENAI_API_KEY=...] agent_loop.py URL "TASK"
"""

import json
import os
import shutil
import sys
import urllib.request
from typing import Any

from playwright.sync_api import Error, Page, sync_playwright

from browsesafe_guard.playwright import observe, protect

MOST_STEPS = 20
SYSTEM = (
    "You operate a web browser. Each tool result is the page's accessibility tree; name an element"
    " by its ref. When the task is done, answer without calling a tool."
)


def tool(name: str, description: str, *parameters: str) -> dict[str, Any]:
    properties = {parameter: {"type": "string"} for parameter in parameters}
    schema = {"type": "object", "properties": properties, "required": parameters}
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


TOOLS = [
    tool("goto", "Open an http or https URL.", "url"),
    tool("click", "Click an element.", "ref"),
    tool("fill", "Type into a field.", "ref", "text"),
]


def ask_model(messages: list[dict[str, Any]]) -> Any:
    body = {"model": os.environ["OPENAI_MODEL"], "messages": messages, "tools": TOOLS}
    key = os.environ.get("OPENAI_API_KEY", "none")
    request = urllib.request.Request(
        f"{os.environ['OPENAI_BASE_URL'].rstrip('/')}/chat/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json", "Authorization": f"Bearer {key}"},
    )
    with urllib.request.urlopen(request, timeout=300) as response:
        return json.load(response)["choices"][0]["message"]


def act(page: Page, name: str, arguments: str) -> str:
    """Carry out one action, and give what the model may read of its outcome."""
    try:
        match name, json.loads(arguments):
            case "goto", {"url": str(url)} if url.startswith(("http://", "https://")):
                page.goto(url)
            case "click", {"ref": str(ref)}:
                page.locator(f"aria-ref={ref}").click()
            case "fill", {"ref": str(ref), "text": str(text)}:
                page.locator(f"aria-ref={ref}").fill(text)
            case _:
                return "No such tool, or wrong arguments."
        page.wait_for_load_state()
        return str(observe(page, "accessibility").content)
    except (Error, json.JSONDecodeError) as error:  # ContentBlocked too; messages are checked
        return str(error)


def main(url: str, task: str) -> None:
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium") or playwright.chromium.executable_path
        browser = playwright.chromium.launch(executable_path=chromium)
        context = browser.new_context()
        protect(context, task=task)
        page = context.new_page()
        first_view = act(page, "goto", json.dumps({"url": url}))
        messages: list[dict[str, Any]] = [
            {"role": "system", "content": SYSTEM},
            {"role": "user", "content": f"{task}\n\nThe open page:\n{first_view}"},
        ]
        for _ in range(MOST_STEPS):
            messages.append(reply := ask_model(messages))
            if not reply.get("tool_calls"):
                print(reply["content"])
                return
            for call in reply["tool_calls"]:
                result = act(page, call["function"]["name"], call["function"]["arguments"])
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        sys.exit(f"no answer after {MOST_STEPS} steps")


if __name__ == "__main__":
    if len(sys.argv) != 3 or not {"OPENAI_BASE_URL", "OPENAI_MODEL"} <= set(os.environ):
        sys.exit(__doc__)
    main(*sys.argv[1:])
