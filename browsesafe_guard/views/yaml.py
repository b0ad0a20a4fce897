"""Recognise YAML, whose blocks are read like Markdown's."""

import re
from collections.abc import Iterator

import yaml

from browsesafe_guard.views.slices import in_slices

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_START = re.compile(r"""(?:[\s\ufeff]++|[#%][^\n]*+|---)*+(?:- ++)?["']?[\w.-]++["']?:\s""")
_NESTED = re.compile(r"""\n(?: ++(?:- )?|- |---\s++)["']?[\w.-]++["']?:\s|:\s*?\n *+- """)
_DEEPEST = 200  # the parser's time grows with the square of the depth


def yaml_events(source: str) -> Iterator[yaml.Event]:
    """Raises ValueError if it is not YAML."""
    source = re.sub("^\ufeff", "\n", source)  # the parser would not count it as a place
    depth = 0
    try:
        for event in in_slices(yaml.parse(source, _PARSER)):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST:
                raise ValueError("YAML nested too deeply")
            yield event
    except yaml.YAMLError as error:
        raise ValueError("not valid YAML") from error


def is_valid_yaml(source: str) -> bool:
    try:
        return all(yaml_events(source))
    except ValueError:
        return False


def is_yaml(source: str) -> bool:
    """Almost any lines are valid YAML, so it must also begin with a key and have some nesting."""
    if not (_START.match(source) and _NESTED.search(source)):
        return False
    try:
        # A page under its front matter would be a second document that is one string.
        events = yaml_events(source)
        return not any(
            isinstance(event, yaml.DocumentStartEvent) and _is_prose(next(events))
            for event in events
        )
    except ValueError:
        return False


def _is_prose(event: yaml.Event) -> bool:
    return isinstance(event, yaml.ScalarEvent) and bool(event.value)
