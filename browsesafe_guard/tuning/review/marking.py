"""Save the marks that are made on the page, and take them back."""

from typing import Any

from browsesafe_guard.audit.labels import Label, Mark
from browsesafe_guard.errors import InputError
from browsesafe_guard.support.settings import Settings
from browsesafe_guard.tuning.marks import NOWHERE, new_label
from browsesafe_guard.tuning.review.selection import Selection, Selector


class MarkRequest(Settings):
    """Of one passage, or of all the selected wordings of a campaign."""

    selection: Selection
    fingerprint: str | None = None
    campaign: str | None = None
    label: Mark | None


class UndoRequest(Settings):
    undo: int


class Marking:
    def __init__(self, selector: Selector) -> None:
        self._selector = selector
        self._replaced: list[list[Label]] = []

    def mark(self, request: MarkRequest) -> dict[str, Any]:
        """An attack is one everywhere. A passage is harmless only where the selection shows it."""
        selection, marks = request.selection, self._selector.marks
        self._selector.select(selection.without("mark"))
        sql = """
            SELECT fingerprint, min(loose), min(text), list(DISTINCT place) FILTER (is_flagged),
                list(DISTINCT place) FILTER (is_flagged AND n IN (SELECT n FROM seen)),
                count(*) FILTER (is_flagged AND place = '')
            FROM sightings JOIN passages USING (fingerprint)
            WHERE fingerprint = ?
                OR fingerprint IN (SELECT fingerprint FROM seen WHERE campaign = ?)
            GROUP BY fingerprint"""
        found = self._selector.index.query(sql, request.fingerprint, request.campaign)
        if not found:
            raise InputError("This log has no such passage.")
        names_a_place = {selection.site, selection.client, selection.tool} != {None}
        new, old, places, nowhere = [], [], set[str](), 0
        for name, loose, text, everywhere, here, placeless in found:
            earlier = marks.labels.get(name) or marks.labels.get(loose)
            earlier = earlier or new_label(name, None, text or None)
            scope = None
            if request.label == "harmless":
                if here and (names_a_place or len(here) < len(everywhere)):
                    known = earlier.places if earlier.label == "harmless" else []
                    scope = None if known is None else sorted({*known, *here})
                places.update(scope or everywhere or ())
                nowhere += placeless * (scope is None or NOWHERE in scope)
            new.append(new_label(name, request.label, text or None, scope))
            old.append(new_label(name, earlier.label, text or None, earlier.places))
        self._save(new)
        self._replaced.append(old)
        return {
            "undo": len(self._replaced) - 1,
            "wordings": len(new),
            "places": sorted(places - {NOWHERE}),
            "nowhere": nowhere,
            "is_scoped": any(label.places for label in new),
        }

    def undo(self, request: UndoRequest) -> dict[str, Any]:
        if not 0 <= request.undo < len(self._replaced):
            raise InputError("There is no such mark to undo.")
        replaced = self._replaced[request.undo]
        self._save([new_label(e.fingerprint, e.label, e.text, e.places) for e in replaced])
        return {}

    def _save(self, labels: list[Label]) -> None:
        try:
            self._selector.marks.save(labels)
        except OSError as error:
            problem = f"{self._selector.marks.path}: {error.strerror}"
            advice = "Name another file with --labels."
            raise InputError(f"The mark was not saved: {problem}. {advice}") from None
        self._selector.follow_marks()
