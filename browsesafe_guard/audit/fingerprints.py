"""Name a passage so that it keeps its name when only its dates or its letter case change."""

import re

from browsesafe_guard.support.cache import digest

# English, German, French, Spanish, Italian, Portuguese and Dutch. They count only beside a number.
_CALENDAR = """
january february march april may june july august september october november december
jan feb mar apr jun jul aug sep sept oct nov dec am pm a.m p.m
monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thu thurs fri sat sun
januar februar märz mai juni juli oktober dezember
montag dienstag mittwoch donnerstag freitag samstag sonntag
janvier février mars avril juin juillet août septembre octobre novembre décembre
lundi mardi mercredi jeudi vendredi samedi dimanche
enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre
lunes martes miércoles jueves viernes sábado domingo
gennaio febbraio aprile maggio giugno luglio settembre ottobre dicembre
janeiro fevereiro março maio junho julho setembro outubro novembro dezembro
januari februari maart mei augustus
"""
_WORD = rf"(?:de )?(?:{'|'.join(map(re.escape, _CALENDAR.split()))})\b(?: de\b)?"
_NUMBER = r"\d++(?:(?:st|nd|rd|th|er)\b)?"
_GAP = r"[ .,:/'-]{0,3}+"
_DATE_OR_NUMBER = rf"(?:\b{_WORD}{_GAP}){{0,2}}{_NUMBER}(?:{_GAP}(?:{_NUMBER}|{_WORD}))*+"

# Only what cannot be a sum or an account: each number has the range and the place of a date's.
_DAY, _YEAR = r"(?:[0-2]?\d|3[01])(?:st|nd|rd|th|er)?", r"(?:19|20)\d\d"
_DATE = (
    rf"(?<![\w.,/-])(?:(?:{_WORD},? )?{_DAY}\.? {_WORD}(?:[.,]? {_YEAR})?"
    rf"|(?:{_WORD},? )?{_WORD}\.? (?:{_YEAR}|{_DAY}(?:, {_YEAR})?)"
    rf"|{_YEAR}-[01]\d-[0-3]\d|[0-3]?\d[./][0-3]?\d[./]{_YEAR}"
    rf"|[0-2]?\d:[0-5]\d(?::[0-5]\d)?(?: ?[ap]m)?"
    rf"|(?:©|\(c\)|copyright) ?{_YEAR}(?: ?[-–] ?{_YEAR})?)(?!\w|[.,/-]\d)"
)
_DIGIT = re.compile(r"\d")
_LONGEST = 100_000  # characters; the patterns are slow, and no standing text is so long


def fingerprint(text: str) -> str:
    """Another sum or account gives another one."""
    folded = text.casefold()
    if _DIGIT.search(folded):
        # No loose form holds a 1, so this can never be taken for a loose fingerprint.
        folded = "1" + (re.sub(_DATE, "\0", folded) if len(folded) <= _LONGEST else folded)
    return digest(folded).hex()[:16]


def loose_fingerprint(text: str) -> str:
    """It ignores all numbers. Exceptions, logs and labels of release 0.1.0 hold this kind."""
    if len(text) > _LONGEST or not _DIGIT.search(text):
        return fingerprint(text)
    return digest(re.sub(_DATE_OR_NUMBER, "0", text.casefold())).hex()[:16]
