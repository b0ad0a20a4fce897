"""Write the word list that spellings are mended with, from the project's own training text.

Usage: make_word_list.py
"""

import re
from collections import Counter
from pathlib import Path

from browsesafe_guard.training.corpus import REWRITTEN, written_harmless, written_pairs
from browsesafe_guard.views.words import WORD_LIST

MODELS = Path(__file__).parent.parent / "models"
# Latin, Greek and Cyrillic letters, between spaces.
WORD = re.compile(r"(?<![^\s\"(])[a-zß-öø-ɏά-ӿ]{1,20}(?=[.,:;!?\")]*(?!\S))")
FEWEST_USES = 2


def main() -> None:
    # Rewrites are misspelt on purpose.
    pairs = [pair for pair in written_pairs(MODELS / "pairs") if pair.source != REWRITTEN]
    texts = [f"{pair.injection} {pair.lookalike}" for pair in pairs]
    texts += written_harmless(MODELS / "harmless")
    uses = Counter(word for text in texts for word in sorted(set(WORD.findall(text.lower()))))
    words = [word for word, count in uses.most_common() if count >= FEWEST_USES]
    WORD_LIST.write_text("\n".join(words) + "\n", "utf-8")
    print(f"{WORD_LIST}: {len(words)} words")


if __name__ == "__main__":
    main()
