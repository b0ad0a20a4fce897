"""Make a policy from another, and write it as YAML."""

from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.rules import today
from browsesafe_guard.policy.schema import Policy
from browsesafe_guard.support.addresses import as_in_url
from browsesafe_guard.support.packaged import packaged
from browsesafe_guard.support.places import host_pattern
from browsesafe_guard.support.settings import LARGEST_FILE

MODEL_APIS = (
    "api.anthropic.com",
    "api.openai.com",
    "generativelanguage.googleapis.com",
    "api.mistral.ai",
    "api.groq.com",
    "api.deepseek.com",
    "api.x.ai",
)

_TEMPLATE = """\
version: 1
extends: {preset}  # balanced, strict, tolerant or monitor

# A percentage is the share of clean pages that reach the threshold.
# thresholds: {{block: 0.5%, redact: 1%, warn: 2%}}

# The first rule that matches wins.
rules:
#  - name: forum
#    host: forum.example.com
#    on_finding: redact

# `browsesafe-guard explain` prints an exception that is ready to paste.
exceptions:

# Where the agent may go, and what it may take there.
# outbound:
#   visit: [docs.example.com]
#   send: [shop.example.com]
#   secrets:
#     - {{name: shop-token, env: SHOP_TOKEN, origins: ["https://shop.example.com"]}}

audit:
  excerpts: true  # false: keep no page text
  near_misses: 0%  # with a sample, such as 10%, `policy tune` can estimate recall

proxy:
  # Their responses pass unscanned. A model's answer can quote a page that its own tools fetched.
  exempt_hosts:
{hosts}
"""


def _heading() -> str:
    return f"# yaml-language-server: $schema={packaged('policies/schema.json').as_uri()}\n"


def starting_policy(preset: str, *, exempts_model_apis: bool) -> str:
    lead = "    - " if exempts_model_apis else "#    - "
    hosts = "\n".join(lead + host for host in MODEL_APIS)
    return _heading() + _TEMPLATE.format(preset=preset, hosts=hosts)


def revised(
    policy: Policy, changes: Mapping[str, Any], harmless: Iterable[tuple[str, str]] = ()
) -> Policy:
    """With those keys changed, and an exception for each harmless fingerprint on its site."""
    in_force = (e for e in policy.exceptions if not e.has_expired(today()))
    known = {(e.fingerprint, host_pattern(e.site).host) for e in in_force}
    reason = f"Marked harmless in review, exported {today()}"
    added = [
        {"fingerprint": fingerprint, "site": as_in_url(site), "reason": reason}
        for fingerprint, site in sorted(set(harmless) - known)
        if site
    ]
    written = _as_written(policy) | dict(changes)
    if added:
        written["exceptions"] = written.get("exceptions", []) + added
    return Policy(**written)


def as_yaml(policy: Policy) -> str:
    text = _heading() + yaml.safe_dump(_as_written(policy), sort_keys=False, allow_unicode=True)
    if len(text.encode()) > LARGEST_FILE:
        raise InputError(f"the policy would be over {LARGEST_FILE} bytes: too many exceptions")
    return text


def _as_written(policy: Policy) -> dict[str, Any]:
    # What `extends` brought in counts as set, so the result no longer needs it.
    return policy.model_dump(
        mode="json", exclude_unset=True, exclude_none=True, exclude={"extends"}
    )
