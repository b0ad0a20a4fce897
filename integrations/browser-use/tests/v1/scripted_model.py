import copy
import json

from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from tool_samples import CLEARS

_JUDGEMENT = {
    "success": True,
    "failure_reason": None,
    "description": "Done",
    "prompt_injection_detected": False,
    "bot_block_or_captcha_detected": False,
    "gotchas": [],
}


class Scripted:
    """Runs each cell in turn, or the tool that a pair names, and keeps all that it is sent."""

    def __init__(self, *steps):
        self.steps, self.requests, self.questions, self.judged = list(steps), [], [], None
        self.model = FunctionModel(self.answer)

    async def answer(self, messages, info):
        last = messages[-1].parts[-1].content
        if "screen excerpts" in (info.instructions or ""):
            self.questions.append(last)
            return ModelResponse([TextPart(CLEARS)])
        if "The run is over" in repr(last):
            self.judged = last
            return ModelResponse([TextPart(json.dumps(_JUDGEMENT))])
        self.requests.append(copy.deepcopy(messages))
        step = self.steps.pop(0) if self.steps else ("finish", {"result": "Done", "success": True})
        call = ("python", {"code": step}) if isinstance(step, str) else step
        return ModelResponse([ToolCallPart(*call)])

    @property
    def results(self):
        parts = (part for message in self.requests[-1] for part in message.parts)
        return [part for part in parts if isinstance(part, ToolReturnPart)]

    @property
    def texts(self):
        return [part.model_response_str() for part in self.results]


def reading(url):
    return f"goto_url({url!r}); wait_for_load(); print(js('document.body.innerText'))"
