"""For adapters to agent frameworks: check the arguments of tools, and what they return."""

from browsesafe_guard.guard import default_guard
from browsesafe_guard.support.calls import in_thread
from browsesafe_guard.toolcalls.blocks import check_block, check_blocks, text_block
from browsesafe_guard.toolcalls.calls import ToolCall, requested_url
from browsesafe_guard.toolcalls.checker import Blocked, ResultChecker
from browsesafe_guard.toolcalls.descriptions import check_description
from browsesafe_guard.toolcalls.opinions import ModelOpinions
from browsesafe_guard.toolcalls.parts import check_parts
from browsesafe_guard.verdict import REMOVED

__all__ = [
    "REMOVED",
    "Blocked",
    "ModelOpinions",
    "ResultChecker",
    "ToolCall",
    "check_block",
    "check_blocks",
    "check_description",
    "check_parts",
    "default_guard",
    "in_thread",
    "requested_url",
    "text_block",
]
