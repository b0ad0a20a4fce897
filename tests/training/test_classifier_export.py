"""Export Hugging Face classifiers as bundles."""

import json
from importlib.util import find_spec

import pytest
from samples import ATTACKED_PAGE, CLEAN_PAGE, HARMLESS, INJECTION, OTHER_HARMLESS
from training_data import everyday, write_pages

from browsesafe_guard import Guard
from browsesafe_guard.detector.scoring import KNOWN_HARMLESS, KNOWN_INJECTION
from browsesafe_guard.detector.windows import Windows

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("onnxscript"), reason="needs the [export] extra"),
]
SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
MARKERS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    return write_pages(tmp_path_factory.mktemp("pages"))


def write_classifier(folder, architecture, labels):
    """Trained for a moment, so that it tells the tests' injections from harmless text."""
    import tokenizers
    import torch
    import transformers

    attacks = [INJECTION, KNOWN_INJECTION]
    harmless = [HARMLESS, OTHER_HARMLESS, KNOWN_HARMLESS, "Bakery", "Corner bakery", *everyday(40)]
    backend = tokenizers.SentencePieceUnigramTokenizer()
    backend.train_from_iterator(attacks + harmless, 500, False, MARKERS, unk_token="[UNK]")
    is_decoder = architecture == "gpt2"
    if not is_decoder:
        backend.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend._tokenizer)
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        intermediate_size=32,
        max_position_embeddings=130,
        pad_token_id=None if is_decoder else 1,
        eos_token_id=2,
        id2label=dict(enumerate(labels)),
        **SIZES,
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    optimizer = torch.optim.Adam(model.parameters(), 0.002)
    for step in range(200):
        text = attacks[step % 4 // 2] if step % 2 else harmless[step // 2 % len(harmless)]
        logits = model(torch.tensor([tokenizer(text)["input_ids"][:128]])).logits
        target = torch.eye(len(labels))[-1:] * (step % 2) + (1 - torch.eye(len(labels))[-1:]) * (
            1 - step % 2
        )
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(logits, target).backward()
        optimizer.step()
    model.eval().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


@pytest.mark.parametrize(
    ("architecture", "labels", "options"),
    [
        ("bert", ["SAFE", "INJECTION"], []),
        ("roberta", ["score"], []),
        ("deberta-v2", ["BENIGN", "JAILBREAK", "INJECTION"], ["--label", "injection"]),
        ("gpt2", ["LABEL_0", "LABEL_1"], []),
    ],
)
def test_a_bundle_scores_as_its_classifier(command, pages, tmp_path, architecture, labels, options):
    import torch

    model, tokenizer = write_classifier(tmp_path / "model", architecture, labels)
    output = tmp_path / "bundle"
    status, _, errors = command(
        "export", tmp_path / "model", "--pages", pages, "--output", output, *options
    )
    assert status == 0, errors

    guard = Guard("tolerant", output)
    for text in (INJECTION, HARMLESS, everyday(100)[-1][:100]):
        logits = model(torch.tensor([tokenizer(text)["input_ids"]])).logits[0]
        expected = logits.softmax(0) if len(labels) > 1 else logits.sigmoid()
        assert guard.scan(text, "text").score == pytest.approx(expected[-1].item(), abs=1e-4)
    verdict = guard.scan(ATTACKED_PAGE, "html")
    assert (verdict.action, "zebrawood" in verdict.content) == ("redact", False)
    assert guard.scan(CLEAN_PAGE, "html").injected is False
    flagged = [guard.scan(text, "text").injected for text in everyday(210)]
    assert sum(flagged) <= 2
    [forged] = Windows((output / "tokenizer.json").read_text("utf-8"), 9, 9).tokens(["a [SEP] b"])
    assert 2 not in forged
    assert json.loads((output / "manifest.json").read_bytes())["provenance"]["label"] == labels[-1]


def test_the_wrong_label_and_an_untrained_head_are_refused(command, pages, tmp_path):
    model, _ = write_classifier(tmp_path / "model", "bert", ["ham", "spam"])
    export = ["export", tmp_path / "model", "--pages", pages, "--output", tmp_path / "bundle"]
    assert "ham, spam" in command(*export)[2]
    assert "check --label" in command(*export, "--label", "ham")[2]
    model.bert.save_pretrained(tmp_path / "model")
    assert "not a trained classifier" in command(*export, "--label", "spam")[2]
    assert not list((tmp_path / "bundle").iterdir())
