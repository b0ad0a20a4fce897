"""What a second opinion needs from crawl4ai: a call to a model, and the user's task."""

from typing import Any

from crawl4ai import LLMConfig, LLMContentFilter, LLMExtractionStrategy
from crawl4ai.utils import perform_completion_with_backoff

from browsesafe_guard import ModelReply, Session
from browsesafe_guard.toolcalls import ModelOpinions


class Sessions:
    def __init__(self, session: Session, choice: bool | LLMConfig, task: str | None) -> None:
        self._session, self._task = session, task
        self._opinions = ModelOpinions(choice, _complete, lambda model: model.provider)

    def for_crawl(self, config: Any) -> Session:
        generator = getattr(config, "markdown_generator", None)
        steps = getattr(config, "extraction_strategy", 0), getattr(generator, "content_filter", 0)
        for step in steps:
            if isinstance(step, LLMExtractionStrategy | LLMContentFilter):
                task = self._task or step.instruction
                return self._opinions.session_for(self._session, step.llm_config, task)
        return self._opinions.session_for(self._session, None, self._task)


def _complete(model: LLMConfig, system: str, user: str) -> ModelReply:
    reply = perform_completion_with_backoff(
        model.provider,
        user,
        model.api_token,
        base_url=model.base_url,
        max_attempts=1,
        messages=[{"role": "system", "content": system}, {"role": "user", "content": user}],
    )
    usage = reply.usage
    return ModelReply(
        reply.choices[0].message.content, usage.prompt_tokens, usage.completion_tokens
    )
