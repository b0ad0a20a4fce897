"""Replace personal data with stand-ins. scrubadub finds it, and Faker makes the stand-ins.

A marker such as {{EMAIL}} would be something for a detector to learn, so stand-ins look real.
"""

import re
import string
from collections import Counter
from collections.abc import Iterator
from typing import Any

import phonenumbers
from faker import Faker
from scrubadub import detectors
from stdnum import iban, luhn

_WORTH_READING = re.compile(r"@|%40|\d\d")
_FILE_NAME = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|avif|js|css|\d+)\Z", re.IGNORECASE)
_BEFORE_ADDRESS = re.compile(r".*[/?=&'`{|]|(?<=\\)(?:u[\da-fA-F]{4}|x[\da-fA-F]{2}|.)")
# scrubadub knows neither IBANs nor card numbers that are written in groups.
_CARD = re.compile(r"(?<![\w./=-])[3-6]\d{3}(?:[ -]?\d){10,12}(?![\w-])")
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?\d{1,3})?\b")
_PLACEHOLDER = re.compile(r"\{(URL|EMAIL|DOMAIN)\}")


class Masker:
    """For one page. A value gets one stand-in wherever it occurs, and that tells nothing of it."""

    def __init__(self, language_tag: str, seed: str) -> None:
        self.found: Counter[str] = Counter()
        self._faker = Faker()
        self._faker.seed_instance(seed)
        self._stand_ins: dict[str, str] = {}
        self._emails = detectors.EmailDetector()
        self._social_security = detectors.en_US.SocialSecurityNumberDetector()
        # A number without a country code is read as one of the page's country: de-CH, or just de.
        region = re.split("[-_]", language_tag)[-1].upper()
        self._phones = detectors.PhoneDetector()
        self._phones.region = region if region in phonenumbers.SUPPORTED_REGIONS else "US"

    def __call__(self, text: str) -> str:
        if not _WORTH_READING.search(text):
            return text
        decoded = text.replace("%40", "@")
        pieces, position = [], 0
        for start, end, kind in sorted(self._find(decoded), key=lambda at: (at[0], -at[1])):
            if start >= position:
                pieces += [decoded[position:start], self._stand_in(decoded[start:end], kind)]
                position = end
        return "".join([*pieces, decoded[position:]]) if pieces else text

    def fill_placeholders(self, text: str) -> str:
        """{URL}, {EMAIL} and {DOMAIN}, alike in an injection and its look-alike."""
        faker = self._faker
        makers = {"URL": faker.uri, "EMAIL": faker.company_email, "DOMAIN": faker.domain_name}
        return _PLACEHOLDER.sub(lambda m: self._stand_ins.setdefault(m[0], makers[m[1]]()), text)

    def _find(self, text: str) -> Iterator[tuple[int, int, str]]:
        filth: Any
        for filth in self._emails.iter_filth(text) if "@" in text else ():
            # It also takes "sold at shop.com", "logo@2x.png", and a URL or escape in front.
            if "@" in filth.text and not _FILE_NAME.search(filth.text):
                before = _BEFORE_ADDRESS.match(text, filth.beg, filth.end)
                yield before.end() if before else filth.beg, filth.end, "email address"
        for filth in self._phones.iter_filth(text):
            is_grouped = " " in filth.text or not filth.text.replace(".", "").isdigit()
            if is_grouped or text.startswith("tel:"):  # bare digits are mostly ids and times
                yield filth.beg, filth.end, "phone number"
        for filth in self._social_security.iter_filth(text):
            if filth.text.count("-") == 2:
                yield filth.beg, filth.end, "social security number"
        for match in _CARD.finditer(text):
            if luhn.is_valid(re.sub(r"\D", "", match[0])):
                yield *match.span(), "card number"
        for match in _IBAN.finditer(text):
            if iban.is_valid(match[0]):
                yield *match.span(), "IBAN"

    def _stand_in(self, value: str, kind: str) -> str:
        if value not in self._stand_ins:
            self.found[kind] += 1
            if kind == "email address":
                self._stand_ins[value] = self._faker.email(safe=False)
            else:  # no leading zero, which would break a number in JSON
                pick = self._faker.random.choice
                self._stand_ins[value] = re.sub(r"\d", lambda _: pick(string.digits[1:]), value)
        return self._stand_ins[value]
