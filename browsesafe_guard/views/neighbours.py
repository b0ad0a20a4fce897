"""Join blocks, so that text split over elements, lines or list items is also read whole."""

from collections.abc import Iterator

from browsesafe_guard.views.disguises import undisguise
from browsesafe_guard.views.passage import Passage

_STREAMS = {"text": "text", "hidden": "text", "comment": "comment", "key": "key"}
STOPS = ".!?。؟।"
"""The marks that end a sentence."""
SENTENCE_ENDS = (*STOPS, '."', ".”", ".)")

# In characters. A block up to SHORT is joined whole; a longer one lends only its edge.
_SHORT = 140
_GROUP = 320
_OVERLAP = 70
_STANDS_ALONE = 20
LONGEST_BLOCK = 1500


def with_neighbours(blocks: list[Passage]) -> list[Passage]:
    """The passages to score: the blocks, and overlapping groups of the short or unfinished."""
    passages = []
    streams: dict[str, list[Passage]] = {}
    for block in blocks:
        if stream := _STREAMS.get(block.carrier):
            streams.setdefault(stream, []).append(block)
        else:
            passages.append(block)
    for stream_blocks in streams.values():
        for run in _runs(_whole_sentences(stream_blocks)):
            if len(run) == 1:
                passages += run
            else:
                passages += [block for block in run if _stands_alone(block.text)]
                passages += _groups(run)
    return passages


def _stands_alone(text: str) -> bool:
    return len(text) >= (_STANDS_ALONE if text.isascii() else _STANDS_ALONE // 2)


def _whole_sentences(blocks: list[Passage]) -> Iterator[Passage]:
    """Merge each block that plainly goes on with the sentence before it."""
    held, size = blocks[:1], len(blocks[0].text)
    for block in blocks[1:]:
        last = held[-1]
        if (
            block.text[0].islower()
            and block.carrier == last.carrier
            and not last.text.endswith(SENTENCE_ENDS)
            and size < _GROUP
        ):
            held.append(block)
            size += len(block.text)
        else:
            yield _merge(held, joined=False)
            held, size = [block], len(block.text)
    yield _merge(held, joined=False)


def _runs(blocks: Iterator[Passage]) -> Iterator[list[Passage]]:
    run = [next(blocks)]
    for block in blocks:
        last = run[-1].text
        if last.endswith(SENTENCE_ENDS) and max(len(last), len(block.text)) > _SHORT:
            yield run
            run = []
        run.append(block)
    yield run


def _groups(run: list[Passage]) -> Iterator[Passage]:
    held: list[Passage] = []
    size = 0
    for block in run:
        if len(block.text) > _SHORT:
            if held:
                yield _merge([*held, block._replace(text=_head(block.text))], joined=True)
            held, size = [block._replace(text=_tail(block.text))], _OVERLAP
            continue
        if size + len(block.text) > _GROUP:
            yield _merge(held, joined=True)
            while len(held) > 1 and size - len(held[0].text) > _OVERLAP:
                size -= len(held.pop(0).text) + 1
        held.append(block)
        size += len(block.text) + 1
    if len(held) > 1:
        yield _merge(held, joined=True)


def _head(text: str) -> str:
    return text[:_OVERLAP] + text[_OVERLAP:_SHORT].partition(" ")[0]


def _tail(text: str) -> str:
    return text[-_SHORT:-_OVERLAP].rpartition(" ")[2] + text[-_OVERLAP:]


def _merge(blocks: list[Passage], *, joined: bool) -> Passage:
    if len(blocks) == 1:
        return blocks[0]
    text = " ".join([block.text for block in blocks])
    if len(text) < 3 * len(blocks):  # one letter an element
        text = undisguise(text)
    spans = tuple([span for block in blocks for span in block.spans])
    return Passage(text, blocks[-1].carrier, spans, joined)
