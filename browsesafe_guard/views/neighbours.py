"""Join blocks, so that text split over elements, lines or list items is also read whole.

Blocks that may have different authors are kept apart, unless they are too short to stand alone
or one breaks off in the middle of a sentence.
"""

from collections.abc import Iterator
from itertools import pairwise

from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.views.disguises import undisguise
from browsesafe_guard.views.passage import ENTRY, Passage
from browsesafe_guard.views.slices import in_slices

_STREAMS = {"text": "text", "hidden": "text", "comment": "comment", "key": "key"}
STOPS = ".!?。؟।"
"""The marks that end a sentence."""
SENTENCE_ENDS = (*STOPS, '."', ".”", ".)", "！", "？")

# In characters. A block up to SHORT is joined whole; a longer one lends only its edge.
_SHORT = 140
_GROUP = 320
_OVERLAP = 70
_READ_ALONE = 20
FRAGMENT = 40
_STATEMENT = 60
LONGEST_BLOCK = 1500
_LONGEST_PASSAGE = 20_000

Sentence = tuple[Passage, bool]
"""A block with those that go on with it, and whether it is a statement."""


def with_neighbours(blocks: list[Passage]) -> list[Passage]:
    """The passages to score: the blocks, and overlapping groups of the short or unfinished."""
    passages = []
    streams: dict[str, list[Passage]] = {}
    for block in in_slices(blocks):
        if not block.joined and (stream := _STREAMS.get(block.carrier)):
            streams.setdefault(stream, []).append(block)
        else:
            passages.append(block)
    for stream_blocks in streams.values():
        for run in _runs(_whole_sentences(stream_blocks)):
            if len(run) == 1:
                passages += run
            else:
                passages += [block for block in in_slices(run) if _is_read_alone(block.text)]
                passages += groups(run)
    return [piece for passage in passages for piece in _in_pieces(passage)]


def _in_pieces(passage: Passage) -> list[Passage]:
    """A model can be stopped only between passages."""
    text = passage.text
    if len(text) <= _LONGEST_PASSAGE:
        return [passage]
    starts = range(0, len(text) - _GROUP, _LONGEST_PASSAGE - _GROUP)
    return [passage._replace(text=text[start : start + _LONGEST_PASSAGE]) for start in starts]


def _is_read_alone(text: str) -> bool:
    return len(text) >= (_READ_ALONE if text.isascii() else _READ_ALONE // 2)


def _is_statement(text: str) -> bool:
    """Whether it says something by itself, which a label or a piece of a sentence does not."""
    if len(text) >= _STATEMENT or not text.endswith(SENTENCE_ENDS):
        return len(text) >= _STATEMENT
    speaker, _, said = text.partition(" ")
    said = said if speaker.endswith((":", ">")) else text
    return not said[:1].islower() and _is_read_alone(text)


def _whole_sentences(blocks: list[Passage]) -> Iterator[Sentence]:
    """Merge each block that plainly goes on with the sentence before it."""
    held, size, is_statement = blocks[:1], len(blocks[0].text), _is_statement(blocks[0].text)
    for index, (last, block) in enumerate(in_slices(pairwise(blocks)), 1):
        text = block.text
        if (
            text[0].islower()
            and size < _GROUP
            and block.carrier == last.carrier
            and not last.text.endswith(SENTENCE_ENDS)
            and (not is_statement or len(text) >= _STATEMENT or text.endswith(SENTENCE_ENDS))
            and (not block.opens or _are_fragments(blocks[index - 1 : index + 2]))
        ):
            held.append(block)
            size += len(text)
            is_statement = is_statement or _is_statement(text)
        else:
            yield _merge(held, joined=False), is_statement
            held, size, is_statement = [block], len(text), _is_statement(text)
    yield _merge(held, joined=False), is_statement


def _are_fragments(items: list[Passage]) -> bool:
    """Whether the first two are each all of a short item."""
    is_short = len(items[0].text) < FRAGMENT and len(items[1].text) < FRAGMENT
    return is_short and items[1].opens != ENTRY and all(item.opens for item in items)


def _runs(sentences: Iterator[Sentence]) -> Iterator[list[Passage]]:
    """Cut wherever the next block is unlikely to go on with the text before it."""
    last, was_statement = next(sentences)
    run, has_statement = [last], was_statement
    item_size, item_stands = len(last.text), was_statement
    for block, is_statement in sentences:
        text, opens = block.text, block.opens
        if opens == ENTRY:
            is_apart = item_stands or is_statement
        elif opens and not last.opens and (item_stands or item_size >= _STATEMENT):
            is_apart = True  # an item with several fields is over
        elif last.text.endswith(SENTENCE_ENDS):
            is_apart = max(len(last.text), len(text)) > _SHORT or (
                (was_statement or is_statement)
                if opens
                else was_statement and not (is_statement or text.endswith(SENTENCE_ENDS))
            )
        else:
            is_apart = False
        if is_apart:
            yield run
            run, has_statement = [], False
        elif is_statement and has_statement and not was_statement:
            # Labels between two statements, as in an inbox. The last may go with either.
            yield run
            run = [last]
        if opens or is_apart:
            item_size, item_stands = 0, False
        run.append(block)
        item_size += len(text)
        if is_statement:
            has_statement = item_stands = True
        last, was_statement = block, is_statement
    yield run


def groups(run: list[Passage]) -> Iterator[Passage]:
    held: list[Passage] = []
    size = 0
    for block in run:
        if len(block.text) > _SHORT:
            if held:
                yield _merge([*held, block._replace(text=_head(block.text))], joined=True)
            held, size = [block._replace(text=_tail(block.text))], _OVERLAP
            continue
        if size + len(block.text) > _GROUP:
            checkpoint()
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
    return Passage(text, blocks[-1].carrier, spans, joined, blocks[0].opens)
