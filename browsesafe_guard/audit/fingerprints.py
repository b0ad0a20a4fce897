"""Name a passage so that it keeps its name when only its dates, numbers or letter case change."""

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


def fingerprint(text: str) -> str:
    steady = re.sub(_DATE_OR_NUMBER, "0", text.casefold())
    return digest(steady).hex()[:16]
