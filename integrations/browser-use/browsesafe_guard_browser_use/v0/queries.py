"""An `extract` action's query often repeats the task, and is echoed beside the page's text."""

import re
from collections.abc import Callable
from typing import Any

# How the action opens its prompt, its result and its note in the history.
_OPENINGS = (
    r"()<query>\n{}\n</query>\n\n",
    r"(<url>\n\S*\n</url>\n)<query>\n{}\n</query>\n",
    r"()Query: {}\n",
)


class Queries:
    """Exempts only the exact words of the step's own queries, where no page text can stand."""

    def __init__(self) -> None:
        self._openings: list[str] = []

    def expect(self, actions: list[Any]) -> None:
        extractions = (action.model_dump(exclude_unset=True).get("extract") for action in actions)
        self._openings = [
            opening.format(re.escape(extraction["query"]))
            for extraction in extractions
            if extraction and "query" in extraction
            for opening in _OPENINGS
        ]

    def check_around(self, text: str, check: Callable[[str], str]) -> str:
        for opening in self._openings:
            if match := re.match(opening, text):
                query = text[match.end(1) : match.end()]
                return check(match[1]) + query + check(text[match.end() :])
        return check(text)
