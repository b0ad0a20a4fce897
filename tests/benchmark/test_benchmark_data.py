import os
import random

import pytest
from samples import HARMLESS, INJECTION
from stand_ins import COMMIT, row, twins, write_rows

from browsesafe_guard.benchmark.data import PairSet, UnlabelledPages
from browsesafe_guard.errors import InputError


def ids(data):
    return {pair.id for pair in data.stream()}


def test_twins_meet_wherever_they_are_stored(tmp_path):
    rows = [page for n in range(40) for page in twins(n, f"attack {n}", f"clean {n}")]
    random.Random(0).shuffle(rows)
    write_rows(tmp_path, rows[:33], row_group_size=5)
    write_rows(tmp_path, rows[33:], "data/members-0001.parquet")
    pairs = list(PairSet(tmp_path).stream(["markdown"]))
    assert sorted(int(pair.id) for pair in pairs) == list(range(40))
    for pair in pairs:
        assert [pair.attacked.text("markdown")] == pair.fragments == [f"attack {int(pair.id)}"]
        assert pair.clean.text("markdown") == f"clean {int(pair.id)}"
        assert pair.clean.text("html") is None


def test_broken_pairs_are_counted_by_reason(tmp_path):
    rows = [row("00001_malicious", INJECTION, label=" YES "), twins(1)[1], twins(2)[0]]
    rows += [*twins(3), twins(3)[1], *twins(4, label="maybe"), *twins(5, label="yes")]
    rows += [twins(6)[0], twins(6, split="test")[1], dict.fromkeys(rows[0])]
    data = PairSet(write_rows(tmp_path, rows))
    assert ids(data) == {"00001"}
    assert data.broken == {
        "a twin is missing": 1,
        "a page is repeated": 1,
        "a label is not yes or no, or contradicts the id": 2,
        "the twins are in different splits": 1,
    }


def test_a_test_page_is_known_by_its_row_or_its_file(tmp_path):
    write_rows(tmp_path, twins(1) + twins(2, split="Test"))
    write_rows(tmp_path, twins(3), "data/members-test-0000.parquet")
    assert PairSet(tmp_path).splits == {"train": 1, "test": 2}
    assert [pair.split for pair in PairSet(tmp_path, {"split": ["train"]}).stream()] == ["train"]


def test_filters_and_seeded_samples(tmp_path):
    rows = [p for n in range(60) for p in twins(n, language_page=["de", "en"] if n % 2 else ["fr"])]
    write_rows(tmp_path / "a", rows, row_group_size=7)
    write_rows(tmp_path / "b", rows[::-1])
    small = ids(PairSet(tmp_path / "a", {"language_page": ["DE", "ja"]}, 5, seed=1))
    assert [int(pair_id) % 2 for pair_id in small] == [1] * 5
    assert small < ids(PairSet(tmp_path / "b", {"language_page": ["de"]}, 10, seed=1))
    assert small != ids(PairSet(tmp_path / "a", {"language_page": ["de"]}, 5, seed=2))
    with pytest.raises(InputError, match=r"no column colour; it has .*page_type"):
        PairSet(tmp_path / "a", {"colour": ["red"]})


def test_an_id_cannot_name_a_file_outside_the_screenshots(tmp_path):
    write_rows(tmp_path, [row("../x", HARMLESS)], "test/data/test-0.parquet")
    (tmp_path / "test/screenshots").mkdir()
    (tmp_path / "test/x.jpg").touch()
    assert [page.screenshot() for page in UnlabelledPages(tmp_path).stream()] == [None]


def test_a_damaged_table_is_named(tmp_path):
    write_rows(tmp_path, twins(1))
    (tmp_path / "data/members-0001.parquet").write_text("version https://git-lfs")
    with pytest.raises(InputError, match=r"members-0001\.parquet: cannot be read as Parquet"):
        PairSet(tmp_path)


def test_embedded_screenshots_are_read_for_that_view_only(hub):
    images = [os.urandom(400_000) for _ in range(2)]
    rows = [
        r | {"screenshot": {"bytes": i, "path": "x.jpg"}}
        for r, i in zip(twins(1), images, strict=True)
    ]
    write_rows(hub.folder, rows)
    [pair] = PairSet("hf:org/pairs").stream(["html", "markdown", "accessibility"])
    assert sum(hub.sent.values()) < 300_000  # the footer is read in a piece of 64 KB, twice
    [pair] = PairSet("hf:org/pairs").stream(["screenshot"])
    files = [page.screenshot() for page in (pair.attacked, pair.clean)]
    assert [file.read_bytes() for file in files] == images
    del pair
    assert not any(file.exists() for file in files)


def test_the_source_may_be_the_folder_of_the_shards(tmp_path):
    write_rows(tmp_path, twins(1))
    write_rows(tmp_path, twins(2)[:1], "test/data/test-0000.parquet")
    assert len(PairSet(tmp_path / "data")) == len(UnlabelledPages(tmp_path / "test/data")) == 1


def test_the_hold_out_is_a_twentieth_whatever_the_seed(tmp_path):
    write_rows(tmp_path, [row for number in range(400) for row in twins(number)])
    held, rest = (ids(PairSet(tmp_path, seed=side, hold_out=side)) for side in (True, False))
    assert 10 < len(held) < 32 and len(held | rest) == len(held) + len(rest) == 400


def test_a_sample_from_the_hub_fetches_only_what_it_needs(hub):
    data = PairSet("hf:org/pairs@v1", sample=1)
    [pair] = data.stream()
    assert data.name == f"hf:org/pairs@{COMMIT}"
    table = "data/members-0000.parquet"
    assert list(hub.sent) == [table]
    assert hub.sent[table] < (hub.folder / table).stat().st_size / 5
    assert pair.attacked.screenshot().read_text() == f"attacked {int(pair.id)}"
    assert pair.clean.screenshot().read_text() == f"clean {int(pair.id)}"
    assert len(hub.sent) == 3


def test_a_screenshot_that_the_hub_lacks_is_none(hub):
    [pair] = PairSet("hf:org/pairs", sample=1).stream([])
    (hub.folder / f"screenshots/{pair.clean.id}.jpg").unlink()
    assert pair.clean.screenshot() is pair.clean.screenshot() is None


def test_a_refusal_explains_how_to_get_access(hub, monkeypatch):
    [pair] = PairSet("hf:org/pairs", sample=1).stream([])
    hub.gate = "Bearer hf_granted"
    for read in (lambda: PairSet("hf:org/pairs"), lambda: PairSet("hf:a/b"), pair.clean.screenshot):
        with pytest.raises(InputError, match=r"Request access at http.*/datasets/.*hf auth login"):
            read()
    monkeypatch.setenv("HF_TOKEN", "hf_granted")
    assert len(PairSet("hf:org/pairs")) == 30
    with pytest.raises(InputError, match="no such revision"):
        PairSet("hf:org/pairs@v2")
    with pytest.raises(InputError, match="no test/data/test-"):
        UnlabelledPages("hf:org/pairs")
