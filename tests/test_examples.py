import json
import os
import subprocess
import sys
from pathlib import Path

from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS, page

EXAMPLES = Path(__file__).parent.parent / "examples"


def run(example, *arguments, **environment):
    command = [sys.executable, EXAMPLES / example, *arguments]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=120)


def test_the_short_example_prints_a_page_or_the_notice(site):
    assert HARMLESS in run("agent.py", site.add(CLEAN_PAGE))
    assert run("agent.py", site.add(ATTACKED_PAGE)).startswith("browsesafe-guard blocked")


def test_the_agent_loop_keeps_an_injection_from_the_model(site):
    attacked = site.add(ATTACKED_PAGE)
    start = site.add(page(f'<a href="{attacked}">Reviews</a>'))
    prompts = []

    def stand_in_model(body):
        messages = json.loads(body)["messages"]
        prompts.append(messages[-1]["content"])
        if len(prompts) == 3:
            return {"choices": [{"message": {"role": "assistant", "content": "At seven."}}]}
        name, arguments = "goto", {"url": attacked}
        if len(prompts) == 1:
            ref = prompts[0].partition('link "Reviews" [ref=')[2].partition("]")[0]
            name, arguments = "click", {"ref": ref}
        call = {"id": "1", "function": {"name": name, "arguments": json.dumps(arguments)}}
        return {"choices": [{"message": {"role": "assistant", "tool_calls": [call]}}]}

    site.answer_post = stand_in_model
    endpoint = {"OPENAI_BASE_URL": site.add(""), "OPENAI_MODEL": "stand-in", "OPENAI_API_KEY": "-"}
    assert run("agent_loop.py", start, "When does it open?", **endpoint) == "At seven.\n"
    assert HARMLESS in prompts[0]
    assert all("browsesafe-guard blocked" in prompt for prompt in prompts[1:])
    assert CANARY not in str(prompts)
