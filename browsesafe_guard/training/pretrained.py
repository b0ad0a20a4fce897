"""Models and tokenizers from Hugging Face, or from a folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import transformers

from browsesafe_guard.errors import InputError


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"{name}: cannot load it, from a folder or the Hub: {reason}") from None


def load_tokenizer(name: str) -> Any:
    with loading(name):
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"{name}: its tokenizer cannot be saved as a tokenizer.json")
    return tokenizer


def plain_tokenizer(tokenizer: Any) -> str:
    """A tokenizer.json that adds and cuts nothing, and in which no text spells a control token."""
    plain = json.loads(tokenizer.backend_tokenizer.to_str())
    if plain["model"]["type"] == "Unigram":
        # It would still find them among its pieces. No word that it is given holds a space.
        control = {token["content"] for token in plain["added_tokens"] if token["special"]}
        for entry in plain["model"]["vocab"]:
            if entry[0] in control:
                entry[0] += " "
    plain.update(added_tokens=[], padding=None, truncation=None, post_processor=None)
    return json.dumps(plain, ensure_ascii=False, separators=(",", ":"))
