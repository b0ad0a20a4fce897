"""Find the parts of a valid policy that can have no effect."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from itertools import pairwise

from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.outbound.secrets import RegisteredSecret
from browsesafe_guard.policy.rules import Rules, today
from browsesafe_guard.policy.schema import Rule
from browsesafe_guard.policy.thresholds import ModelThresholds
from browsesafe_guard.support.places import host_pattern, path_matches

# Whether the first value matches all that the second does.
_COVERS: dict[str, Callable[[str, str], bool]] = {
    "host": lambda wide, narrow: host_pattern(wide).covers(host_pattern(narrow)),
    "path": path_matches,
    "view": str.__eq__,
    "carrier": str.__eq__,
    "content_type": lambda wide, narrow: fnmatchcase(narrow, wide),
    "client": lambda wide, narrow: fnmatchcase(narrow, wide),
    "tool": lambda wide, narrow: fnmatchcase(narrow, wide),
}
CONDITIONS = tuple(_COVERS)


def warnings_about(rules: Rules, thresholds: ModelThresholds) -> Iterator[str]:
    *ruled, own = rules.settings
    for position, settings in enumerate(ruled):
        for earlier in ruled[:position]:
            if earlier.rule and settings.rule and _covers(earlier.rule, settings.rule):
                yield f"{settings.prefix[:-1]} is unreachable: {earlier.prefix[:-1]} matches first"
                break
    for settings in (own, *(t for t in ruled if t.rule and t.rule.thresholds)):
        for (strict, above), (mild, below) in pairwise(thresholds.of("html", settings).items()):
            if below >= above:
                yield f"{settings.prefix}thresholds.{mild} is never reached: {strict} starts first"
    for number, exception in enumerate(rules.policy.exceptions, 1):
        if exception.has_expired(today()):
            yield f"exceptions.{number} expired on {exception.expires}"
    outbound = rules.policy.outbound
    if outbound.send is not None and outbound.visit is None:
        yield "outbound.send without outbound.visit: data can still go anywhere in a URL"
    if outbound.enforce is False:
        yield "outbound.enforce is false: nothing that the agent sends is refused"
    for secret in outbound.secrets:
        try:
            RegisteredSecret(secret)
        except InputError as error:
            yield f"{error}; a guard would not start here"
    if not own.enforce:
        yield "enforce is false: nothing is changed or refused, unless a rule or `outbound` says so"


def _covers(wide: Rule, narrow: Rule) -> bool:
    for condition, covers in _COVERS.items():
        wides, narrows = getattr(wide, condition), getattr(narrow, condition)
        if wides and not (narrows and all(any(covers(w, n) for w in wides) for n in narrows)):
            return False
    return True
