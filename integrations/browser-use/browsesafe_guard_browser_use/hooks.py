"""Where content enters an agent's prompts.

browser-use writes the task, the history and the page into one message, between tags that a page can
forge. So each piece is checked before that message is written, and the message is never parsed: the
task is not scanned, and a result is scanned once, however long it stays in the history.
"""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Any

from browser_use.agent.views import ActionResult
from browser_use.browser.views import BrowserStateSummary

from browsesafe_guard.toolcalls import ResultChecker
from browsesafe_guard_browser_use.images import Images
from browsesafe_guard_browser_use.models import Extractor, Judge
from browsesafe_guard_browser_use.queries import Queries
from browsesafe_guard_browser_use.state import check_state, readable


class Hooks:
    def __init__(self, agent: Any, checker: ResultChecker) -> None:
        self._agent, self._checker = agent, checker
        self._images = Images(checker)
        self._queries = Queries()
        self._prepare_context = agent._prepare_context
        self._multi_act = agent.multi_act
        self._handle_step_error = agent._handle_step_error
        self._write_message = agent.message_manager.create_state_messages
        self._message_inputs: dict[str, Any] = {}

    def install(self) -> None:
        agent, settings = self._agent, self._agent.settings
        agent._prepare_context = self.prepare_context
        agent.multi_act = self.multi_act
        agent._handle_step_error = self.handle_step_error
        # It cannot await a scan, so the message is written afterwards, in `prepare_context`.
        agent.message_manager.create_state_messages = self._message_inputs.update
        compaction = settings.message_compaction
        if compaction and not compaction.compaction_llm:  # it reads only the history, all checked
            unchecked = {"compaction_llm": settings.page_extraction_llm}
            settings.message_compaction = compaction.model_copy(update=unchecked)
        settings.page_extraction_llm = Extractor(
            settings.page_extraction_llm, self._checker, self._queries, self._current_url
        )
        agent.judge_llm = Judge(agent.judge_llm, self._images)

    async def prepare_context(self, *args: Any, **kwargs: Any) -> BrowserStateSummary:
        state: BrowserStateSummary = await self._prepare_context(*args, **kwargs)
        manager, inputs = self._agent.message_manager, dict(self._message_inputs)
        checked = await asyncio.to_thread(check_state, self._checker, state, manager)
        inputs["browser_state_summary"] = checked
        # A page names the files that it has the browser download.
        inputs["available_file_paths"] = [
            await asyncio.to_thread(readable, self._checker, path, None)
            for path in inputs["available_file_paths"] or ()
        ]
        self._write_message(**inputs)
        message = manager.state.history.state_message
        await asyncio.to_thread(self._images.check, message, state.url, manager.sample_images or ())
        return replace(state, screenshot=checked.screenshot)  # for the history, and so the judge

    async def multi_act(self, actions: list[Any], *args: Any, **kwargs: Any) -> list[ActionResult]:
        self._queries.expect(actions)
        url = await self._current_url()
        results: list[ActionResult] = await self._multi_act(actions, *args, **kwargs)
        # If the actions went from page to page, a result may be from either.
        await self._check_results(results, url if url == await self._current_url() else None)
        return results

    async def handle_step_error(self, error: Exception) -> None:
        before = self._agent.state.last_result
        await self._handle_step_error(error)
        if (results := self._agent.state.last_result) is not before:
            unchecked, self._agent.state.last_result = results, None  # in case of a timeout
            await self._check_results(unchecked, None)
            self._agent.state.last_result = unchecked

    async def _check_results(self, results: list[ActionResult], url: str | None) -> None:
        check = partial(readable, self._checker, url=url)
        for result in results:
            if result.is_done:  # the model's answer to the user
                continue
            for name in ("extracted_content", "long_term_memory", "error"):
                if text := getattr(result, name):
                    checked = await asyncio.to_thread(self._queries.check_around, text, check)
                    setattr(result, name, checked)

    async def _current_url(self) -> str:
        url: str = await self._agent.browser_session.get_current_page_url()
        return url
