"""Check the images in a message, as the model would get them."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

from browser_use.llm.messages import ContentPartImageParam, ContentPartTextParam

from browsesafe_guard.toolcalls import Blocked, ResultChecker


class Images:
    def __init__(self, new_checker: Callable[[], ResultChecker]) -> None:
        self._new_checker = new_checker
        self._origins: dict[bytes, str] = {}
        """The judge gets the run's screenshots again, without their URLs."""

    def check(self, message: Any, url: str | None, examples: Sequence[object] = ()) -> None:
        """Changes `message`. The developer's own `examples` are left alone."""
        if isinstance(message.content, list):
            checker = self._new_checker()
            message.content = [
                self._checked(checker, part, url)
                if isinstance(part, ContentPartImageParam) and part not in examples
                else part
                for part in message.content
            ]
            message.content += [ContentPartTextParam(text=text) for text in checker.warnings]

    def _checked(
        self, checker: ResultChecker, part: ContentPartImageParam, url: str | None
    ) -> ContentPartImageParam | ContentPartTextParam:
        image = part.image_url
        key = hashlib.sha256(image.url.encode(errors="replace")).digest()
        if url:
            self._origins[key] = url
        try:
            checked = checker.link(image.url, self._origins.get(key))
        except Blocked as notice:
            return ContentPartTextParam(text=str(notice))
        return ContentPartImageParam(image_url=image.model_copy(update={"url": checked}))
