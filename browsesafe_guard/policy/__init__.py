"""What to do about a score: the policy file, and its enforcement."""

from browsesafe_guard.policy.schema import Policy

__all__ = ["Policy"]
