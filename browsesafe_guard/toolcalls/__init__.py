"""For adapters to agent frameworks: check the shapes in which tools return content."""

from browsesafe_guard.guard import default_guard
from browsesafe_guard.toolcalls.blocks import check_block
from browsesafe_guard.toolcalls.checker import Blocked, ResultChecker, requested_url
from browsesafe_guard.verdict import REMOVED

__all__ = ["REMOVED", "Blocked", "ResultChecker", "check_block", "default_guard", "requested_url"]
