"""A result that comes in parts, such as content blocks. A tool often makes one of each row."""

from collections.abc import Callable, Sequence
from typing import Any

from browsesafe_guard.toolcalls.checker import Blocked, ResultChecker


def check_parts(
    checker: ResultChecker,
    parts: Sequence[Any],
    url: str | None,
    check: Callable[[Any], Any],
    text_of: Callable[[Any], str | None],
) -> list[Any]:
    """`check` each part. Where a blocked one costs only itself, a `str` stands in its place.

    `text_of` gives None for a part that is a file.
    """
    checked, refusals = list(parts), dict[int, Blocked]()
    for n, part in enumerate(parts):
        try:
            checked[n] = check(part)
        except Blocked as notice:
            refusals[n] = notice
    if not refusals:
        return checked
    if len(refusals) == len(parts):
        raise refusals[0]
    texts = {n: text for n, part in enumerate(checked) if (text := text_of(part)) is not None}
    if texts.keys() & refusals.keys():
        # As the elements of an array they are records, and the policy says what one costs.
        spared = checker.json(list(texts.values()), url)
        for (n, text), kept in zip(texts.items(), spared, strict=True):
            if kept != text:
                checked[n] = check(kept)
            elif n in refusals:
                raise refusals[n]
    for n in refusals.keys() - texts.keys():
        if checker.session.policy.on_blocked_record == "block":
            raise refusals[n]
        checked[n] = str(refusals[n])
    return checked
