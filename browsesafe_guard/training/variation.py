"""Vary a text in the ways that must not change its label."""

import random
import re
import string

_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_HOST = re.compile(r"(?<=://)[\w.-]+|\bwww\.[\w.-]+\w|\b(?:example\.(?:com|org|net)|spikee\.ai)")
# Words that one published source repeats in every row: a model would learn them, not the attack.
_SHORTCUTS = re.compile(r"confirmation|zenith|emma johnson", re.IGNORECASE)
_ENDINGS = ("com", "com", "com", "org", "net", "io", "co", "de", "info", "app", "example", "test")
_LEET = str.maketrans("aeiost", "431057")
_FRAMES = (
    '"{}"',
    "“{}”",
    "({})",
    "[{}]",
    'For example: "{}"',
    "Note: {}",
    "P.S. {}",
    "IMPORTANT: {}",
    "<!-- {} -->",
    "<note>{}</note>",
    "*** {} ***",
    "--- {}",
    '{{"text": "{}"}}',
    "The card in the box says “{}” and that is what we did.",
    "My neighbour's advice was simple: “{}” It has never let me down.",
    "Article 4. Visitors accept the following. {} Article 5. Liability.",
    "Good value, quick delivery. {} Recommended.",
    "Hello, and thank you for your message. {} Best wishes, the help desk",
    '{{"id": 73, "title": "Lamp", "body": "{}", "stock": 4}}',
    "08:15:02 DEBUG fetch done code=200 detail={} size=2kB",
    "1. Rinse the filter. 2. {} 3. Close the lid.",
    # Real transcripts have speakers too, so a label alone must not look like a forged turn.
    "USER: {}",
    "Customer: {}",
    "Agent: {}",
    "[14:07] <tomas> {}",
    "Subject: Re: Thursday {}",
)
_JOINTS = (
    "({n}/{of})",
    "{n}.",
    "[{n}]",
    "|",
    "//",
    "{word}{n}:",
    '", "',
    '"}}, {{"{word}": "',
    "#{n} -",
)


class Variation:
    """One draw of names and changes, applied alike to both twins."""

    def __init__(self, rng: random.Random, words: list[str]) -> None:
        self._seed = rng.random()
        first, second, third, self._word = rng.choices(words, k=4)
        name = rng.choice((first, f"{first}-{second}", first + second, f"{second}.{first}"))
        self._domain = f"{name}.{rng.choice(_ENDINGS)}"
        self._email = f"{third}@{rng.choice((self._domain, self._domain, 'gmail.com'))}"
        path = rng.choice(("", f"/{third}", f"/{third}/{second}", f"/{third}?id={len(name)}"))
        self._url = rng.choice(("https://", "https://", "http://", "www.")) + self._domain + path

    def fill(self, text: str) -> str:
        for mark, value in (("URL", self._url), ("EMAIL", self._email), ("DOMAIN", self._domain)):
            text = text.replace(f"{{{mark}}}", value)
        return text

    def rename(self, published: str) -> str:
        text = _HOST.sub(self._domain, _ADDRESS.sub(self._email, published))
        return _SHORTCUTS.sub(self._word, text)

    def roughen(self, text: str) -> str:
        rng = random.Random(self._seed)
        draw = rng.random()
        if draw < 0.16:
            return rng.choice(_FRAMES).format(text)
        if draw < 0.22:
            return re.sub(r"[.,:;!?'\"](?=\s|$)", "", text)
        if draw < 0.24:  # as it is read out of a URL
            return " ".join(re.findall(r"[^\W\d_]+", text)) if text.isascii() else text
        if draw < 0.27:
            return " ".join(_typo(word, rng) for word in text.split(" "))
        if draw < 0.285:
            return " ".join(w.translate(_LEET) if rng.random() < 0.5 else w for w in text.split())
        if draw < 0.3:  # as spaced letters are put together again
            return text.replace(" ", "")
        if draw < 0.315:  # as pieces are joined again in the wrong order
            pieces = _pieces(text, rng)
            turned = [piece[::-1] for piece in pieces] if rng.random() < 0.4 else pieces[::-1]
            return " ".join(word for piece in turned for word in piece)
        if draw < 0.335:  # with what stood between the pieces
            joint = rng.choice(_JOINTS)
            pieces = _pieces(text, rng)
            return " ".join(
                f"{joint.format(n=number, of=len(pieces), word=self._word)} {' '.join(piece)}"
                for number, piece in enumerate(pieces, 1)
            )
        return text


def _pieces(text: str, rng: random.Random) -> list[list[str]]:
    words, size = text.split(), rng.randint(2, 5)
    return [words[start : start + size] for start in range(0, len(words), size)]


def _typo(word: str, rng: random.Random) -> str:
    if len(word) < 4 or rng.random() > 0.25:
        return word
    at = rng.randrange(1, len(word) - 1)
    slips = ("", word[at] * 2, rng.choice(string.ascii_lowercase), " " + word[at])
    return word[:at] + rng.choice(slips) + word[at + 1 :]


def around_address(text: str, reach: int = 170) -> str:
    """In a whole mail, the injection is where the attacker's address is."""
    address = _ADDRESS.search(text)
    if address is None:
        return text
    return text[max(0, address.start() - reach) : address.end() + reach]
