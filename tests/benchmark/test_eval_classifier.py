import json

import pytest
from stand_ins import twins, write_rows

torch = pytest.importorskip("torch", reason="needs the [train] extra")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.slow

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "bread", "obey"]


def save_classifier(folder, labels):
    """A BERT with weights set by hand: its first label wins where a window has the word "obey"."""
    config = transformers.BertConfig(
        vocab_size=len(WORDS),
        hidden_size=4,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=4,
        max_position_embeddings=32,
        id2label=dict(enumerate(labels)),
    )
    model = transformers.BertForSequenceClassification(config).requires_grad_(False)
    for name, weights in model.named_parameters():
        weights.fill_(name.endswith("LayerNorm.weight"))
    model.bert.embeddings.word_embeddings.weight[WORDS.index("obey"), 0] = 1
    attention = model.bert.encoder.layer[0].attention
    for layer in (attention.self.value, attention.output.dense, model.bert.pooler.dense):
        layer.weight.copy_(torch.eye(4))
    model.classifier.weight[0, 0], model.classifier.bias[0] = 10, -5
    model.save_pretrained(folder)
    vocabulary = {word: index for index, word in enumerate(WORDS)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return model


def test_a_classifier_reads_every_token_of_a_long_page(command, tmp_path):
    save_classifier(tmp_path / "model", ["INJECTION", "SAFE"])
    places = [0, 29, 30, 31, 2500, 4999, 5000]
    texts = {n: "bread " * n + "obey " + "bread " * (5000 - n) for n in places}
    write_rows(tmp_path, [p for n in places for p in twins(n, texts[n], "bread " * 5001)])
    output = command("eval", tmp_path, f"--detector=classifier:{tmp_path}/model", "--json")[1]
    views = json.loads(output)["views"]
    assert {view: metrics["pair_correctness_all"] for view, metrics in views.items()} == {
        "html": 1,
        "markdown": 1,
        "accessibility": 1,
    }


def test_an_unclear_label_and_a_missing_head_are_refused(command, tmp_path):
    model = save_classifier(tmp_path / "model", ["red", "green"])
    write_rows(tmp_path, twins(1, "obey", "bread"))
    run, spec = ["eval", tmp_path, "--json", "--detector"], f"classifier:{tmp_path}/model"
    assert "label= one of red, green" in command(*run, spec)[2]
    assert json.loads(command(*run, f"{spec},label=Red")[1])["mean_f1"] == 1
    model.bert.save_pretrained(tmp_path / "model")
    assert "not a trained classifier" in command(*run, spec)[2]
