"""What the trainer is given, and how a bundle that reads a whole view is run. None needs torch."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ATTACKED_PAGE, CLEAN_PAGE, HARMLESS, INJECTION, page
from saved_labels import save_label
from training_data import write_pairs, write_recipe

from browsesafe_guard import Guard, Policy
from browsesafe_guard.benchmark.data import PairSet
from browsesafe_guard.detector.tiles import padded, tiles
from browsesafe_guard.errors import InputError
from browsesafe_guard.training import examples
from browsesafe_guard.training.calibration import calibrate
from browsesafe_guard.training.clean_pages import clean_pages
from browsesafe_guard.training.conversations import item_views, talk_items
from browsesafe_guard.training.large.crops import image_crops, text_crops
from browsesafe_guard.training.pair_recipe import KINDS, find_recipe
from browsesafe_guard.views import extract_passages


class Characters:
    """A tokenizer whose tokens are easy to read back."""

    size = 40

    def tokens(self, texts):
        return [list(text) for text in texts]


prose = st.text("ab ", max_size=900)


@given(prose, prose, st.text("XYZ", min_size=1, max_size=39), st.booleans(), st.integers())
def test_a_crop_holds_the_injection_and_its_twin_does_not(
    before, after, injection, is_listed, seed
):
    attacked, clean = f"<{before}{injection}{after}", f"<{before}{after}"
    fragments = ["not verbatim", *[injection] * is_listed]
    crop, twin = text_crops(attacked, clean, fragments, Characters(), random.Random(seed))
    assert injection in "".join(crop)
    assert len(crop) == min(40, len(attacked))
    assert twin and "".join(twin) in clean


@given(st.integers(0, 899), st.integers(0, 299), st.integers())
def test_an_image_crop_holds_the_first_change(row, column, seed):
    clean = np.full((900, 300, 3), 255, np.uint8)
    attacked = clean - 20  # as JPEG's noise
    attacked[row, column] = 0
    crop, twin = image_crops(attacked, clean, 128, 96, random.Random(seed))
    assert (crop.min(), crop.shape, twin.shape) == (0, (128, 96, 3), (128, 96, 3))


@given(st.integers(1, 400), st.integers(1, 300))
def test_tiles_cover_every_pixel(height, width):
    pixels = np.ones((height, width, 3), np.uint8)
    for tile in tiles(pixels, 96, 64):
        tile[:] = 0
        assert padded(tile, 32).shape in {(h, w, 3) for h in (32, 64, 96) for w in (32, 64)}
    assert not pixels.any()


def test_test_pages_are_never_trained_on(tmp_path):
    recipe = find_recipe("guard-text")
    write_pairs(tmp_path, [(ATTACKED_PAGE, CLEAN_PAGE)] * 3, "test")
    with pytest.raises(InputError, match="only test pages"):
        examples.training_pairs(str(tmp_path), recipe)
    write_pairs(tmp_path, [(ATTACKED_PAGE, CLEAN_PAGE)] * 2)
    pairs, left_out = examples.training_pairs(str(tmp_path), recipe), Counter()
    found = examples.pair_examples(pairs, ["html", "markdown"], lambda _: None, left_out, tmp_path)
    assert [example.pair for example in found] == ["train0", "train1"]
    assert left_out == {"markdown: a twin has no such view": 2}


def test_the_hold_out_is_never_trained_on(tmp_path):
    write_pairs(tmp_path, [(ATTACKED_PAGE, CLEAN_PAGE)] * 60)
    trained = examples.training_pairs(str(tmp_path), find_recipe("guard-text"))
    held, used = ({p.id for p in s.stream([])} for s in (PairSet(tmp_path, hold_out=True), trained))
    assert held and len(held | used) == len(held) + len(used) == 60


def test_all_views_of_a_pair_fall_on_one_side_and_labels_are_not_held_out(tmp_path):
    labels, left_out = tmp_path / "labels.jsonl", Counter()
    for number in range(9):
        save_label(labels, str(number), "attack", INJECTION if number else None)
    twins = [examples.Example(str(n), v, "a\ud800", "b") for n in range(40) for v in ("x", "y")]
    every = [*examples.label_examples(labels, left_out), *twins]
    examples.save_examples(tmp_path / "store", every, 0.5)
    trained, held_out = (examples.Examples(tmp_path / "store", held_out=h) for h in (False, True))
    assert (len(trained) + len(held_out), left_out.total()) == (88, 1)
    assert [example.attacked for example in trained].count(INJECTION) == 8
    assert set(Counter(example.pair for example in held_out).values()) == {2}


@pytest.mark.parametrize("kind", KINDS)
def test_a_recipe_file_changes_only_the_keys_that_it_gives(tmp_path, kind):
    file = write_recipe(tmp_path / "mine.yaml", kind.upper(), seed=7)
    file.write_text(file.read_text(), "utf-16", newline="\r\n")
    assert find_recipe(str(file)) == find_recipe(kind).model_copy(update={"seed": 7})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train guard-txt --source x", "no such recipe"),
        ("train guard-text", "needs --source"),
        ("train fine-tune", "needs --source or --labels"),
        ("train guard-text --source x --labels y", "--labels does not apply"),
        ("export guard-text --output x --model y", "--model does not apply"),
        ("export hf:org/name --output x", "needs --pages"),
        ("export fine-tune --output x --pages nowhere", "no such file"),
    ],
)
def test_a_mistaken_command_says_what_is_wrong(command, arguments, message):
    status, _, errors = command(*arguments.split())
    assert (status, message in errors) == (2, True)


def test_clean_pages_are_read_as_people_save_them(tmp_path):
    (tmp_path / ".cache").mkdir()
    (tmp_path / ".cache/old.html").write_text("<p>old</p>")
    (tmp_path / "a.HTM").write_text("<p>Grüße</p>", "utf-16")
    (tmp_path / "b.html").write_text('<meta charset="windows-1252"><p>café</p>', "cp1252")
    found = list(clean_pages(tmp_path, ["html", "markdown"], 10))
    assert [text.strip() for view, text, _ in found if view == "markdown"] == ["Grüße", "café"]
    with pytest.raises(InputError, match="Parquet with a column html"):
        list(clean_pages(tmp_path / "b.html", ["html"], 10))


def test_a_model_that_could_flag_nothing_is_not_calibrated():
    assert calibrate([[n / 1000 for n in range(199)]]).injected == pytest.approx(0.197)
    with pytest.raises(InputError, match="could never flag"):
        calibrate([[1.0] * 3 + [0.1] * 196])


@given(st.lists(st.tuples(st.integers(199, 900), st.floats(0.1, 0.9)), min_size=1, max_size=3))
def test_a_budget_holds_for_each_kind_of_content(shapes):
    kinds = [[top * n / count for n in range(count)] for count, top in shapes]
    calibration = calibrate(kinds)
    for budget in (0.0075, 0.01, 0.02, 0.1):
        shares = [np.mean(np.array(kind) >= calibration.threshold(budget)) for kind in kinds]
        assert budget - 3 / 199 < max(shares) <= budget  # a rank is rounded down three times


def test_talk_is_put_together_by_source_and_reads_alike_in_every_view():
    rows = [
        {"text": f"{source} {number}: {HARMLESS}", "source": source, "group": "g", "kind": kind}
        for number in range(300)
        for source, kind in (("list", "mail"), ("registry", "tool_description"))
    ]
    items = list(talk_items(rows))
    found = {(kind, message.split()[0]) for kind, messages in items for message in messages}
    assert found == {("conversations", "list"), ("tool results", "registry")}
    messages = items[0][1]
    for view, content in item_views(messages).items():
        assert set(messages) <= {passage.text for passage in extract_passages(content, view)}


@pytest.mark.parametrize("reads", ["source", "prose"])
def test_a_bundle_that_reads_whole_views_gives_no_location(bundle, reads):
    bundle.edit(lambda manifest: manifest.update(reads=reads, screen=None, screen_weight=0))
    long_page = page(f"<p>{HARMLESS}</p>" * 40 + f"<p>{INJECTION} {INJECTION}</p>")
    guard = Guard("tolerant", bundle.folder)
    verdict = guard.scan(long_page, "html")
    assert (verdict.action, verdict.injected) == ("block", True)
    assert [(finding.text, finding.start) for finding in verdict.findings] == [("", None)]
    assert guard.scan(CLEAN_PAGE, "html").content == CLEAN_PAGE
    assert guard.scan("", "html").injected is False
    warning = Guard(Policy(version=1, thresholds={"warn": "2%"}), guard.detector)
    assert warning.scan(long_page, "html").action == "warn"
