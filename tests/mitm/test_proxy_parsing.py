import gzip
import zlib
from itertools import pairwise

import brotli
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from samples import INJECTION

from browsesafe_guard.documents.media import prose_in
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.mitm.responses.messages import EventSplitter
from browsesafe_guard.support.codings import Decoder

ENCODERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
    "zstd": zstandard.compress,
}
CUTS = st.lists(st.integers(0, 200), max_size=8)


def pieces(data, cuts):
    return [data[start:end] for start, end in pairwise([0, *sorted(cuts), None])]


@given(st.sampled_from(list(ENCODERS)), st.binary(), CUTS)
def test_decoding_does_not_depend_on_where_the_data_is_cut(coding, data, cuts):
    decoder = Decoder(coding)
    parts = [decoder.feed(piece, 10**6) for piece in pieces(ENCODERS[coding](data), cuts)]
    decoder.finish()
    assert b"".join(parts) == data


@given(st.sampled_from(list(ENCODERS)), st.binary())
def test_junk_is_unreadable_or_within_the_limit(coding, junk):
    try:
        assert len(Decoder(coding).feed(junk, 1000)) <= 1000
    except Unreadable:
        return


@pytest.mark.parametrize("coding", ["gzip", "deflate", "zstd"])
def test_a_bomb_is_stopped_at_the_limit(coding):
    with pytest.raises(Unreadable, match="decompresses"):
        Decoder(coding).feed(ENCODERS[coding](bytes(2**22)), 2**20)


@given(st.lists(st.sampled_from([b"data: a", b"\n", b"\r\n", b"\r", b"id"])).map(b"".join), CUTS)
def test_splitting_events_loses_nothing_and_holds_back_no_whole_event(stream, cuts):
    splitter = EventSplitter()
    events = [event for piece in pieces(stream, cuts) for event in splitter.feed(piece)]
    assert b"".join(events) + splitter.unfinished == stream
    assert b"\n\n" not in splitter.unfinished.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


@given(st.binary(), st.sampled_from([b"", b"@" * 999, b"\xff"]))
def test_a_sentence_is_found_in_any_bytes(before, after):
    assert INJECTION in prose_in(before + INJECTION.encode() + after)
