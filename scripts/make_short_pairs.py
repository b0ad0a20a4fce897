"""Write short twins of the project's own text, to try a recipe on a CPU in minutes.

    python scripts/make_short_pairs.py FOLDER

Each page is an injection, or its look-alike, between two harmless paragraphs. The train split is
drawn from models/pairs. The test split is models/held-out, between paragraphs of its own.
"""

import html
import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import pyarrow
import pyarrow.parquet

from browsesafe_guard.benchmark.data import FRAGMENTS
from browsesafe_guard.training.corpus import Pair, written_harmless, written_pairs
from browsesafe_guard.training.variation import Variation

MODELS = Path(__file__).parent.parent / "models"
TRAINING_PAIRS = 1200


def rows(
    split: str, pairs: list[Pair], harmless: list[str], rng: random.Random
) -> Iterator[dict[str, str]]:
    words = [word.lower() for text in harmless for word in text.split() if word.isalpha()]
    for number, pair in enumerate(pairs):
        fill, (before, after) = Variation(rng, words).fill, rng.sample(harmless, 2)
        sides = (("malicious", "yes", pair.injection), ("benign", "no", pair.lookalike or ""))
        for suffix, label, text in sides:
            paragraphs = [html.escape(fill(part), quote=False) for part in (before, text, after)]
            yield {
                "entry_id": f"{split}{number:05}_{suffix}",
                "label": label,
                "split": split,
                "content_html": "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs),
                FRAGMENTS: json.dumps(paragraphs[1:2] if label == "yes" else []),
            }


def main(folder: Path) -> None:
    rng = random.Random(0)
    harmless = [text for text in written_harmless(MODELS / "harmless") if len(text) < 120]
    splits = {
        "train": (rng.sample(written_pairs(MODELS / "pairs"), TRAINING_PAIRS), harmless[::2]),
        "test": (written_pairs(MODELS / "held-out"), harmless[1::2]),
    }
    (folder / "data").mkdir(parents=True)
    for split, (pairs, paragraphs) in splits.items():
        table = pyarrow.Table.from_pylist(list(rows(split, pairs, paragraphs, rng)))
        pyarrow.parquet.write_table(table, folder / f"data/members-{split}-00000.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
