"""One structlog event a decision, sent wherever the host program sends its logs."""

import logging
from typing import Any

import structlog

from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.support.places import written_host
from browsesafe_guard.verdict import Verdict

_NAME = "browsesafe_guard"

# Unconfigured, structlog prints to stdout. Such a host gets the events through `logging`.
_standard_logger = logging.getLogger(_NAME)
_standard_logger.addHandler(logging.NullHandler())
_through_logging = structlog.wrap_logger(
    _standard_logger,
    processors=[structlog.stdlib.filter_by_level, structlog.processors.JSONRenderer()],
    wrapper_class=structlog.stdlib.BoundLogger,
)


def logger() -> Any:
    return structlog.get_logger(_NAME) if structlog.is_configured() else _through_logging


def log_decision(verdict: Verdict[Any], view: str, origin: Origin) -> None:
    rare: dict[str, Any] = {"tool": origin.tool} if origin.tool else {}
    if opinion := verdict.second_opinion:
        rare["second_opinion"] = opinion.failure or list(opinion.scores)
    logger().log(
        logging.INFO if verdict.is_clean else logging.WARNING,
        "decision",
        id=verdict.id,
        action=verdict.action,
        would=verdict.would,
        rule=verdict.rule,
        injected=verdict.injected,
        score=verdict.score,
        fingerprints=[finding.fingerprint for finding in verdict.findings],
        unscanned=list(verdict.unscanned),
        view=view,
        host=written_host(origin.url),  # the rest of a URL can hold secrets or a prompt
        client=origin.client,
        **rare,
    )
