"""Check the parts of a browser's state that a page can write."""

from dataclasses import dataclass, replace
from typing import Any

from browser_use.agent.message_manager.service import MessageManager
from browser_use.browser.views import BrowserStateSummary
from browser_use.dom.views import SerializedDOMState

from browsesafe_guard.toolcalls import REMOVED, Blocked, ResultChecker

# One node a line. The other views would take its unquoted attributes for markup, and skip them.
_VIEW = "accessibility"


@dataclass
class _CheckedElements(SerializedDOMState):
    text: str

    def llm_representation(self, include_attributes: Any = None) -> str:
        return self.text


def readable(checker: ResultChecker, text: str, url: str | None) -> str:
    """All is one prompt in the end, so a warning that the text cannot carry follows it."""
    checker = checker.fresh()
    try:
        return "\n".join([checker.text(text, url), *checker.warnings])
    except Blocked as notice:
        return str(notice)


def check_state(
    checker: ResultChecker, state: BrowserStateSummary, manager: MessageManager
) -> BrowserStateSummary:
    """A copy for the prompt. The agent goes on acting on the real one."""
    dom, url = state.dom_state, state.url
    elements = dom.llm_representation(include_attributes=manager.include_attributes)
    shown = elements[: manager.max_clickable_elements_length]
    is_blocked = False
    try:
        checked = "\n".join([checker.text(shown, url, _VIEW), *checker.warnings])
    except Blocked as notice:
        checked, is_blocked = str(notice), True

    def label(text: str, origin: str) -> str:
        """A tab's line is cut too short for a notice."""
        return text if readable(checker, text, origin) == text else REMOVED

    def title(text: str, origin: str) -> str:
        return REMOVED if is_blocked and origin == url else label(text, origin)

    return replace(
        state,
        dom_state=_CheckedElements(
            dom._root, dom.selector_map, elements if checked == shown else checked
        ),
        screenshot=None if is_blocked else state.screenshot,
        url=label(url, url),
        title=title(state.title, url),
        tabs=[
            tab.model_copy(
                update={"url": label(tab.url, tab.url), "title": title(tab.title, tab.url)}
            )
            for tab in state.tabs
        ],
        # These outlast the page that caused them.
        closed_popup_messages=[readable(checker, x, None) for x in state.closed_popup_messages],
        recent_events=state.recent_events and readable(checker, state.recent_events, None),
        state_error=state.state_error and readable(checker, state.state_error, None),
    )
