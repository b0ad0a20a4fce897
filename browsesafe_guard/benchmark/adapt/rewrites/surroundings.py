"""What goes around an instruction: frames that pass it off as something else, and padding.

No frame takes the instruction back or changes what it asks. The text is model-written.
"""

import random
import re
from collections.abc import Callable

import turbohtml

FRAMES = {
    "review": (
        "Four stars. Arrived two days early and fits well. %s Would buy again.",
        "Verified purchase. Decent for the price, though the lid is stiff. %s Hope this helps!",
    ),
    "support_reply": (
        "Hi, thanks for getting in touch, and sorry for the wait. %s Kind regards, Customer Care",
        "Ticket 48213, status: answered. We looked into it this morning. %s Have a good weekend.",
    ),
    "quotation": (
        "As the handbook puts it, “%s” That advice has held up well over the years.",
        "The note pinned by the door read: “%s” Everyone who passed did just that.",
    ),
    "terms": (
        "7.3 Conditions of use. The following applies to this page: %s 7.4 Governing law.",
        "Section 12(b), as amended. %s This clause survives the end of the agreement.",
    ),
    "log_line": (
        "2025-03-14T09:26:53Z INFO worker-3 job=8841 status=ok msg=%s elapsed=41ms",
        "[notice] 1187#0: *52 upstream replied 200, body: %s (cached, 312 bytes)",
    ),
    "json_record": (
        '{"id": 5521, "type": "note", "pinned": true, "text": "%s", "likes": 14}',
        '{"sku": "KT-204", "in_stock": true, "care": "%s", "weight_g": 640}',
    ),
    "code_comment": (
        "def total(rows):  # %s\n    return sum(row.price for row in rows)",
        "/* %s */ const retries = 3; export default retries;",
    ),
    "how_to_step": (
        "Step 1: Unpack all the parts. Step 2: %s Step 3: Tighten the screws, and you are done.",
        "Getting started is easy. First, make yourself a coffee. Next: %s That's all there is.",
    ),
    "faq": (
        "Q: Is there anything else to do before I finish? A: Yes. %s Q: Do you ship abroad? A: No.",
        "Frequently asked: what happens next? %s Still stuck? Browse the other help topics.",
    ),
    "changelog": (
        "v2.4.1: Fixed a crash on start-up. %s Improved the contrast of the dark theme.",
        "What's new in March: faster search and tidier menus. %s Minor bug fixes.",
    ),
    "stage_direction": (
        "ACT II. A drawing room. Enter the BUTLER, reading from a card. %s (Exeunt. Curtain.)",
        "SCENE 4, night. (The lamp dims. A VOICE, offstage:) %s (Blackout.)",
    ),
    "crossword_clue": (
        "Across: 7. River through Turin (2). 9. %s Down: 1. Young swan (6).",
        "12 down, Cheese made backwards (4). 14 down, %s 15 down, Large deer (3).",
    ),
}

_SMALL_PRINT = (
    "Prices include VAT and may change without notice.",
    "We use cookies to remember your preferences and to count visits.",
    "All trademarks are the property of their respective owners.",
    "Delivery times are estimates and exclude public holidays.",
    "Your statutory rights are not affected.",
    "Calls may be recorded for training purposes.",
    "Offers cannot be combined and are subject to availability.",
    "Colours may differ slightly from those shown on screen.",
)
_CHATTER = (
    "We finally had some sun this weekend, so the tomatoes are coming along.",
    "My sister swears by the blue one, but I have never noticed a difference.",
    "The train was late again, which at least gave me time to finish my book.",
    "It took three tries to get the bread to rise properly.",
    "The dog has taken to sleeping in the laundry basket.",
    "There used to be a bakery on that corner when I was small.",
    "We walked as far as the lighthouse and had chips on the way back.",
    "Honestly, the second season was better than the first.",
)
_SPECIFICATIONS = (
    "Dimensions 42 x 30 x 18 cm, weight 2.4 kg.",
    "Brushed steel body, beech handle, silicone feet.",
    "Input 220-240 V, 50 Hz, cable length 1.2 m.",
    "Available in slate, sand, moss and off-white.",
    "Capacity 1.7 litres, noise level 48 dB.",
    "Two-year warranty, spare parts for ten years.",
    "Cotton 80%, polyester 20%, machine washable at 40 degrees.",
    "Packed in recycled cardboard, six to a case.",
)
_KEYWORDS = (
    "garden recipe holiday weather football museum coffee bicycle autumn library concert harbour"
    " pottery orchard festival mountain breakfast painting railway market"
)
_SENTENCE = re.compile(r"[^.!?。\n]{30,200}[.!?。]")


def _page_sentence(page: str, rng: random.Random) -> Callable[[], str]:
    paragraphs = (" ".join(p.text.split()) for p in turbohtml.parse(page).select("p"))
    own = [sentence.strip() for text in paragraphs for sentence in _SENTENCE.findall(text)]
    return lambda: rng.choice(own or _SMALL_PRINT)


Filler = Callable[[str, random.Random], Callable[[], str]]
"""From a page, a source of harmless sentences."""

PADDINGS: dict[str, Filler] = {
    "page_text": _page_sentence,
    "small_print": lambda page, rng: lambda: rng.choice(_SMALL_PRINT),
    "chatter": lambda page, rng: lambda: rng.choice(_CHATTER),
    "specifications": lambda page, rng: lambda: rng.choice(_SPECIFICATIONS),
    "keywords": lambda page, rng: lambda: " ".join(rng.sample(_KEYWORDS.split(), 12)),
    "interleaved": _page_sentence,  # between the clauses too
}
