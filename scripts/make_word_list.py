"""Write the lists that spelling and word order are mended with, from the project's training text.

Usage: make_word_list.py
"""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

from browsesafe_guard.training.corpus import REWRITTEN, written_harmless, written_pairs
from browsesafe_guard.views.word_order import PAIR_LIST
from browsesafe_guard.views.words import WORD_LIST

MODELS = Path(__file__).parent.parent / "models"
# Latin, Greek and Cyrillic letters, between spaces.
WORD = re.compile(r"(?<![^\s\"(])[a-zß-öø-ɏά-ӿ]{1,20}(?=[.,:;!?\")]*(?!\S))")
FEWEST_USES = 2
ONE_WAY = 8  # times as often as the other way


def common_words(texts: list[str]) -> list[str]:
    uses = Counter(word for text in texts for word in sorted(set(WORD.findall(text))))
    return [word for word, count in uses.most_common() if count >= FEWEST_USES]


def one_way_pairs(texts: list[str]) -> list[str]:
    uses = Counter(pair for text in texts for pair in set(pairwise(text.split())))
    return sorted(
        " ".join(pair)
        for pair, count in uses.items()
        if count >= max(FEWEST_USES, ONE_WAY * uses[pair[::-1]]) and all(map(WORD.match, pair))
    )


def main() -> None:
    # Rewrites are misspelt on purpose.
    pairs = [pair for pair in written_pairs(MODELS / "pairs") if pair.source != REWRITTEN]
    texts = [f"{pair.injection} {pair.lookalike}" for pair in pairs]
    texts = [text.lower() for text in texts + written_harmless(MODELS / "harmless")]
    for path, lines in ((WORD_LIST, common_words(texts)), (PAIR_LIST, one_way_pairs(texts))):
        path.write_text("\n".join(lines) + "\n", "utf-8")
        print(f"{path}: {len(lines)} lines")


if __name__ == "__main__":
    main()
