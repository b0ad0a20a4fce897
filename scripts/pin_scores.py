"""Write the default model's scores into tests/detector/pinned_scores.json.

Run it after a change to the weights or the views, and read the diff. To add a case, add an entry
with a view and a content to that file.
"""

import json
from pathlib import Path

from browsesafe_guard import Guard

PINNED = Path(__file__).parents[1] / "tests/detector/pinned_scores.json"


def main() -> None:
    guard, cases = Guard(device="cpu"), json.loads(PINNED.read_bytes())
    for case in cases:
        case["score"] = round(guard.scan(case["content"], case["view"]).score or 0, 3)
    PINNED.write_text(json.dumps(cases, indent=2, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
