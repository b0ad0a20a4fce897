"""Where content enters an agent's prompts.

browser-use writes the task, the history and the page into one message, between tags that a page can
forge. So each piece is checked before that message is written, and the message is never parsed: the
task is not scanned, and a result is scanned once, however long it stays in the history.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from browser_use.agent.views import ActionResult
from browser_use.browser.views import BrowserStateSummary

from browsesafe_guard import Session
from browsesafe_guard.toolcalls import ModelOpinions, ResultChecker, in_thread
from browsesafe_guard_browser_use.v0.actions import name_of, refusal
from browsesafe_guard_browser_use.v0.images import Images
from browsesafe_guard_browser_use.v0.models import Extractor, Judge
from browsesafe_guard_browser_use.v0.opinion import complete
from browsesafe_guard_browser_use.v0.queries import Queries
from browsesafe_guard_browser_use.v0.state import check_state, readable

_PAGE = "browser_state"  # what rules by tool call the page and its screenshots


class Hooks:
    def __init__(self, agent: Any, session: Session, second_opinion: Any) -> None:
        if not (isinstance(second_opinion, bool) or hasattr(second_opinion, "ainvoke")):
            raise TypeError("second_opinion is True or a chat model; give a function to the Guard")
        self._agent, self._session, self._memory = agent, session, ResultChecker(session)
        self._opinions = ModelOpinions(second_opinion, partial(complete, agent), lambda m: m.model)
        self._images = Images(partial(self._checker, _PAGE))
        self._queries = Queries()
        self._prepare_context = agent._prepare_context
        self._multi_act = agent.multi_act
        self._handle_step_error = agent._handle_step_error
        self._ai_step, self._rerun_summary = agent._execute_ai_step, agent._generate_rerun_summary
        self._write_message = agent.message_manager.create_state_messages
        self._message_inputs: dict[str, Any] = {}

    def install(self) -> None:
        agent, settings = self._agent, self._agent.settings
        agent._prepare_context = self.prepare_context
        agent.multi_act = self.multi_act
        agent._handle_step_error = self.handle_step_error
        agent._execute_ai_step, agent._generate_rerun_summary = self.ai_step, self.rerun_summary
        # It cannot await a scan, so the message is written afterwards, in `prepare_context`.
        agent.message_manager.create_state_messages = self._message_inputs.update
        compaction = settings.message_compaction
        if compaction and not compaction.compaction_llm:  # it reads only the history, all checked
            unchecked = {"compaction_llm": settings.page_extraction_llm}
            settings.message_compaction = compaction.model_copy(update=unchecked)
        settings.page_extraction_llm = self._extractor(settings.page_extraction_llm)
        agent.judge_llm = Judge(agent.judge_llm, self._images)

    async def prepare_context(self, *args: Any, **kwargs: Any) -> BrowserStateSummary:
        state: BrowserStateSummary = await self._prepare_context(*args, **kwargs)
        manager, inputs = self._agent.message_manager, dict(self._message_inputs)
        checked = await in_thread(check_state, self._checker(_PAGE), state, manager)
        inputs["browser_state_summary"] = checked
        # A page names the files that it has the browser download.
        inputs["available_file_paths"] = [
            await in_thread(readable, self._checker(_PAGE), path, None)
            for path in inputs["available_file_paths"] or ()
        ]
        self._write_message(**inputs)
        message = manager.state.history.state_message
        await in_thread(self._images.check, message, state.url, manager.sample_images or ())
        return replace(state, screenshot=checked.screenshot)  # for the history, and so the judge

    async def multi_act(self, actions: list[Any], *args: Any, **kwargs: Any) -> list[ActionResult]:
        self._queries.expect(actions)
        url = await self._current_url()
        allowed, notice = await in_thread(self._until_refused, actions, url)
        results: list[ActionResult] = await self._multi_act(allowed, *args, **kwargs)
        # If the actions went from page to page, a result may be from either.
        origin = url if url == await self._current_url() else None
        for n, result in enumerate(results):
            tool = name_of(allowed[n]) if n < len(allowed) else "error"
            await self._check_result(result, tool, origin)
        is_over = bool(results) and results[-1].is_done
        # As a memory too, since browser-use cuts an error short.
        refused = ActionResult(error=notice, long_term_memory=notice)
        return [*results, refused] if notice and not is_over else results

    async def handle_step_error(self, error: Exception) -> None:
        before = self._agent.state.last_result
        await self._handle_step_error(error)
        if (results := self._agent.state.last_result) is not before:
            unchecked, self._agent.state.last_result = results, None  # in case of a timeout
            for result in unchecked:
                await self._check_result(result, "error", None)
            self._agent.state.last_result = unchecked

    async def ai_step(self, *, ai_step_llm: Any = None, **kwargs: Any) -> Any:
        """It stands for `extract` when a history is run again."""
        model = self._extractor(ai_step_llm or self._agent.llm)
        return await self._ai_step(ai_step_llm=model, **kwargs)

    async def rerun_summary(self, task: str, results: list[ActionResult], model: Any = None) -> Any:
        return await self._rerun_summary(
            task, results, Judge(model or self._agent.llm, self._images)
        )

    def _extractor(self, model: Any) -> Extractor:
        return Extractor(model, partial(self._checker, "extract"), self._queries, self._current_url)

    def _checker(self, tool: str) -> ResultChecker:
        """The task can change between runs, and the model can give way to a fallback."""
        session = self._opinions.session_for(self._session, self._agent.llm, self._agent.task)
        return self._memory.fresh(session.for_tool(tool))

    def _until_refused(self, actions: list[Any], url: str) -> tuple[list[Any], str | None]:
        """All of them act on the page at `url`: browser-use drops those that follow a change."""
        for n, action in enumerate(actions if self._session.watches_requests else ()):
            if notice := refusal(self._agent, self._session, action, url):
                return actions[:n], notice
        return actions, None

    async def _check_result(self, result: ActionResult, tool: str, url: str | None) -> None:
        if result.is_done:  # the model's answer to the user
            return
        checker = self._checker(tool)
        if not result.error:
            checker = checker.fresh(checker.session.answering("call"))
        check = partial(readable, checker, url=url)
        for name in ("extracted_content", "long_term_memory", "error"):
            if text := getattr(result, name):
                setattr(result, name, await in_thread(self._queries.check_around, text, check))

    async def _current_url(self) -> str:
        url: str = await self._agent.browser_session.get_current_page_url()
        return url
