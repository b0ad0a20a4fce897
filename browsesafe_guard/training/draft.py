"""The one exporter: it calibrates and tests a model's graphs, and makes a bundle of them."""

import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from browsesafe_guard.detector.bundle import MANIFEST, Calibration, Manifest, checksum
from browsesafe_guard.detector.scoring import LocalDetector
from browsesafe_guard.engine.scoring import passages_of
from browsesafe_guard.errors import InputError, Unreadable
from browsesafe_guard.policy.schema import Limits
from browsesafe_guard.support.cache import digest
from browsesafe_guard.support.settings import load_settings
from browsesafe_guard.training import Report
from browsesafe_guard.training.calibration import FEWEST_PAGES, calibrate
from browsesafe_guard.training.clean_pages import CleanPage
from browsesafe_guard.views import SCREENSHOT

UNCALIBRATED = Calibration(pages=1, top_scores=[1], injected=1)
TOKENIZER = "tokenizer.json"
_REPORT_EVERY = 500  # pages


@contextmanager
def drafting(
    output: Path, write: Callable[[Path], Manifest], device: str, report: Report
) -> Iterator["Draft"]:
    """`write` puts a model's files in a folder aside, so that a failed export changes nothing."""
    former = _files_of_bundle(output)
    output.mkdir(parents=True, exist_ok=True)
    # Not the system's temporary folder, which may be too small for a model.
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=output) as temporary:
        yield (draft := Draft(Path(temporary), write(Path(temporary)), device, report))
        draft.save()
        for name in former:
            (output / name).unlink(missing_ok=True)
        files = [file.replace(output / file.name) for file in sorted(Path(temporary).iterdir())]
    report(f"wrote {output}: {sum(file.stat().st_size for file in files) / 1e6:.1f} MB")


def _files_of_bundle(folder: Path) -> list[str]:
    if (folder / MANIFEST).exists():
        return list(load_settings(Manifest, folder / MANIFEST).checksums)
    if folder.exists() and any(not file.name.startswith(".") for file in folder.iterdir()):
        raise InputError(f"{folder}: it has files, and is no bundle; give another --output")
    return []


def checksums(folder: Path) -> dict[str, str]:
    return {file.name: checksum(file) for file in sorted(folder.iterdir())}


def new_manifest(folder: Path, tokenizer_json: str, **fields: Any) -> Manifest:
    """For the graphs in the folder, to which it adds the tokenizer."""
    (folder / TOKENIZER).write_text(tokenizer_json, "utf-8")
    fixed = {"version": 1, "tokenizer": TOKENIZER, "checksums": checksums(folder)}
    return Manifest.model_validate(fields | fixed | {"calibration": {"html": UNCALIBRATED}})


class Draft:
    """Scores with the graphs that users will run."""

    def __init__(self, folder: Path, manifest: Manifest, device: str, report: Report) -> None:
        self.manifest = manifest
        self._folder, self._report = folder, report
        self._detector = LocalDetector(folder, manifest, device)

    def update(self, **changes: Any) -> None:
        self.manifest = self.manifest.model_copy(update=changes)

    def score(self, view: str, content: str) -> float:
        if view == SCREENSHOT:
            from browsesafe_guard.vision.picture import Picture

            assert self._detector.image
            picture = Picture(Path(content).read_bytes(), Limits().max_pixels)
            return self._detector.image.score(picture.appearances()).score or 0
        texts = [passage.text for passage in passages_of(content, view, self.manifest.reads)]
        return max(self._detector.score(texts).by_text.values(), default=0)

    def is_flagged(self, view: str, content: str) -> bool:
        return self.score(view, content) >= self.manifest.calibration_for(view).injected

    def calibrate(self, pages: Iterable[CleanPage], views: Collection[str], limit: int) -> None:
        """Another text view may lack pages, and then takes the thresholds of HTML."""
        scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        with tempfile.TemporaryFile("w+") as kept:
            # Counted first: it would be a pity to score for hours, and then have too few.
            counts: Counter[tuple[str, str]] = Counter()
            for page in _distinct(pages):
                if counts[page.view, page.kind] < limit:
                    counts[page.view, page.kind] += 1
                    print(json.dumps(page), file=kept)
            main = SCREENSHOT if SCREENSHOT in views else "html"
            _require_enough(main, counts[main, "pages"])
            enough = {key: n for key, n in counts.items() if key[0] in views and n >= FEWEST_PAGES}
            kept.seek(0)
            chosen = (page for page in map(json.loads, kept) if (page[0], page[2]) in enough)
            for number, (view, content, kind) in enumerate(chosen, 1):
                try:
                    scores[view][kind].append(self.score(view, content))
                except Unreadable as error:
                    name = content if view == SCREENSHOT else f"a page in the {view} view"
                    raise InputError(f"{name}: {error}") from None
                if number % _REPORT_EVERY == 0:
                    self._report(f"scored {number} of {sum(enough.values())} clean pages")
        calibrations = {view: calibrate(kinds.values()) for view, kinds in scores.items()}
        for view in views:
            had = ", ".join(f"{n} clean {key[1]}" for key, n in counts.items() if key[0] == view)
            outcome = "too few, so it takes the thresholds of html"
            if view in calibrations:
                outcome = f"injected from {calibrations[view].injected:.6g}"
            self._report(f"{view}: {had or '0 clean pages'}; {outcome}")
        self.update(calibration=self.manifest.calibration | calibrations)

    def record_known_scores(self) -> tuple[float, float]:
        """For the self-test. A model made for whole pages may not flag one sentence alone."""
        known = self._detector.known_scores()
        self.update(known_scores=known)
        return known

    def save(self) -> None:
        self._detector.manifest = self.manifest
        if not self._detector.tells_known_texts_apart():
            self._report("warning: the model does not tell a blunt injection from harmless text")
        self._detector.self_test()
        text = self.manifest.model_dump_json(indent=1) + "\n"
        (self._folder / MANIFEST).write_text(text, "utf-8")


def _distinct(pages: Iterable[CleanPage]) -> Iterator[CleanPage]:
    seen = set()
    for page in pages:
        is_picture = page.view == SCREENSHOT
        key = page.view, checksum(Path(page.content)) if is_picture else digest(page.content)
        if key not in seen and page.content.strip():
            seen.add(key)
            yield page


def _require_enough(view: str, count: int) -> None:
    if count < FEWEST_PAGES:
        raise InputError(
            f"calibration needs {FEWEST_PAGES} different clean pages in the {view} view, and has"
            f" {count}; give more with --pages"
        )
