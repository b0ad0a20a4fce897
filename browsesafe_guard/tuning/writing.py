"""Make a policy from another, and write it as YAML."""

import copy
import glob
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.rules import today
from browsesafe_guard.policy.schema import PRESETS, PassageException, Policy, load_policy
from browsesafe_guard.support.addresses import as_in_url
from browsesafe_guard.support.packaged import packaged
from browsesafe_guard.support.places import host_pattern
from browsesafe_guard.support.settings import LARGEST_FILE
from browsesafe_guard.tuning.editing import edited
from browsesafe_guard.tuning.marks import NOWHERE, Marks, Sighting

_REASON = "Marked harmless in review"
_ESCAPED = re.compile(r"\[([*?[])]")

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


class Revision(NamedTuple):
    """A new policy, and how its exceptions differ. Each is a fingerprint and a place."""

    policy: Policy
    written: dict[str, Any]
    added: list[tuple[str, str]]
    removed: list[tuple[str, str]]
    nowhere: set[str]
    """Harmless passages that were flagged with nothing that an exception could name."""


class PolicyFile:
    """A policy as it was written, so that a new one keeps its comments and relative paths."""

    def __init__(self, name: str) -> None:
        self.policy = load_policy(name)
        self.path = None if name.lower() in PRESETS else Path(name).expanduser()
        if self.path is None:
            self._text = f"{_heading()}version: 1\nextends: {name.lower()}\n"
        elif self.path.suffix.lower() == ".json":
            self._text = yaml.safe_dump(json.loads(self.path.read_bytes()), sort_keys=False)
        else:
            data = self.path.read_bytes()
            self._text = data.decode(json.detect_encoding(data)).replace("\r\n", "\n")
        self._written: dict[str, Any] = yaml.safe_load(self._text)

    def revised(
        self,
        marks: Marks,
        flagged: Iterable[Sighting],
        thresholds: Mapping[str, Any] | None = None,
        enforce: bool | None = None,
    ) -> Revision:
        """With an exception for each harmless passage where it was flagged, none for an attack."""
        written, policy = dict(self._written), self.policy
        if thresholds is not None:
            own, now = written.get("thresholds") or {}, policy.thresholds.model_dump()
            changed = {a: thresholds.get(a) for a in now if thresholds.get(a) != now[a]}
            # Without `extends`, a file's thresholds replace the default ones as a whole.
            merged = own | changed if policy.extends else now | changed
            if changed:
                written["thresholds"] = {a: t for a, t in merged.items() if t or policy.extends}
        if enforce not in (None, policy.enforce):
            written["enforce"] = enforce

        wanted, attacks = set(marks.exceptions(flagged)), marks.attacks()
        kept, removed, in_force = [], [], set()
        for exception, entry in zip(
            policy.exceptions, written.get("exceptions") or (), strict=True
        ):
            name, label = _name(exception), marks.labels.get(exception.fingerprint)
            is_taken_back = label and not label.label and exception.reason.startswith(_REASON)
            if exception.fingerprint in attacks or is_taken_back:
                removed.append(name)
            else:
                kept.append(entry)
                in_force |= set() if exception.has_expired(today()) else {name}
        added = sorted(each for each in wanted - in_force if each[1] != NOWHERE)
        if added or removed:
            written["exceptions"] = kept + [_entry(*each) for each in added] or None
        nowhere = {name for name, place in wanted if place == NOWHERE}
        return Revision(Policy(**written), written, added, removed, nowhere)

    def as_yaml(self, revision: Revision, folder: Path | None = None) -> str:
        """`folder` is where it will be saved, if that is known."""
        written = copy.deepcopy(revision.written)
        if self.path and folder and folder.resolve() != self.path.parent.resolve():
            secrets = (written.get("outbound") or {}).get("secrets") or []
            for secret in secrets if isinstance(secrets, list) else [secrets]:
                if (file := secret.get("file")) and not Path(file).expanduser().is_absolute():
                    secret["file"] = os.path.relpath(self.path.parent / file, folder)
        text = edited(self._text, written)
        if len(text.encode()) > LARGEST_FILE:
            raise InputError(f"the policy would be over {LARGEST_FILE} bytes: too many exceptions")
        return text


def _name(exception: PassageException) -> tuple[str, str]:
    site = exception.site and host_pattern(exception.site).host
    named = {"site": site, "tool": exception.tool, "client": exception.client}
    place = ", ".join(f"{key} {name}" for key, name in named.items() if name)
    return exception.fingerprint, _ESCAPED.sub(r"\1", place)


def exception_keys(place: str) -> dict[str, str]:
    """A client or a tool is a pattern there, and must match only itself."""
    key, _, name = place.partition(" ")
    return {key: as_in_url(name) if key == "site" else glob.escape(name)}


def _entry(fingerprint: str, place: str) -> dict[str, str]:
    reason = f"{_REASON}, exported {today()}"
    return {"fingerprint": fingerprint, **exception_keys(place), "reason": reason}
