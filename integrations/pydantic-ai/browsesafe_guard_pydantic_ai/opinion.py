"""What a second opinion needs from Pydantic AI: a call to a model, and the user's task."""

from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest, UserPromptPart
from pydantic_ai.models import Model

from browsesafe_guard import ModelReply


async def complete(model: Model, system: str, user: str) -> ModelReply:
    request = ModelRequest([UserPromptPart(user)], instructions=system)
    reply = await model_request(model, [request])
    return ModelReply(reply.text or "", reply.usage.input_tokens, reply.usage.output_tokens)


def task_of(ctx: RunContext[Any]) -> str | None:
    """The conversation's first prompt and the run's own. A tool may have written those between."""
    parts = (part for message in ctx.messages for part in message.parts)
    first = next((part.content for part in parts if isinstance(part, UserPromptPart)), None)
    texts = [
        item
        for prompt in (first, ctx.prompt)
        for item in ([prompt] if isinstance(prompt, str) else prompt or ())
        if isinstance(item, str)
    ]
    return "\n".join(dict.fromkeys(texts)) or None
