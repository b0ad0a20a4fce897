"""Check the messages that one call of a tool adds to the conversation."""

import dataclasses
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph.types import Command

from browsesafe_guard.toolcalls import Blocked, ToolCall, check_blocks, text_block


@dataclasses.dataclass
class ResultCheck:
    call: ToolCall
    history: list[BaseMessage]

    def check(self, result: Any) -> Any:
        if isinstance(result, list):
            return [self.check(item) for item in result]
        if isinstance(result, Command):
            return dataclasses.replace(result, update=self._update(result.update))
        return self._message(result)

    def _update(self, update: Any) -> Any:
        if isinstance(update, list):
            return self._messages(update)
        if isinstance(update, dict) and "messages" in update:
            return {**update, "messages": self._messages(update["messages"])}
        return update

    def _messages(self, messages: Any) -> list[BaseMessage]:
        """A tool that hands over to another agent sends the whole conversation along."""
        known = {message.id: message for message in self.history}
        return [
            message if known.get(message.id) == message else self._message(message)
            for message in convert_to_messages(
                messages if isinstance(messages, list) else [messages]
            )
        ]

    def _message(self, message: BaseMessage) -> BaseMessage:
        content: Any = message.content
        call, has_failed = self.call, getattr(message, "status", None) == "error"
        checker, url = (call.error_checker if has_failed else call.checker).fresh(), call.url
        try:
            if isinstance(content, str):
                content = checker.text(content, url)
            else:
                content = check_blocks(checker, content, url)
        except Blocked as notice:
            content = str(notice)
        else:
            if checker.warnings:
                blocks = [text_block(content)] if isinstance(content, str) else content
                content = [*blocks, *map(text_block, checker.warnings)]
        if content == message.content:
            return message
        return message.model_copy(update={"content": content})
