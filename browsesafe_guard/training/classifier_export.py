"""Turn a Hugging Face sequence classifier into a bundle, through optimum."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from browsesafe_guard.detector.bundle import Graphs, Manifest
from browsesafe_guard.detector.runtime import CPU, Network
from browsesafe_guard.detector.scoring import KNOWN_HARMLESS, KNOWN_INJECTION
from browsesafe_guard.detector.windows import Window, Windows
from browsesafe_guard.errors import InputError
from browsesafe_guard.training import Report
from browsesafe_guard.training.agreement import check_exact
from browsesafe_guard.training.classifier import injection_label, load_classifier
from browsesafe_guard.training.clean_pages import TEXT_VIEWS, clean_pages
from browsesafe_guard.training.draft import UNCALIBRATED, Draft, checksums, drafting
from browsesafe_guard.training.graph_writer import TOKENS
from browsesafe_guard.training.pretrained import plain_tokenizer

_GRAPH, _WEIGHTS, _TOKENIZER = "classifier.onnx", "classifier.bin", "tokenizer.json"
_LONGEST_INPUT = 512  # tokens; a passage seldom has more


def export_classifier(
    source: str,
    output: Path,
    report: Report,
    *,
    pages: Path,
    limit: int,
    label: str | None,
    device: str,
) -> None:
    """`source` is a folder, or `hf:org/name[@revision]`."""
    name = Path(source).name if source.startswith("hf:") else Path(source).resolve().name
    with drafting(output, report) as folder:
        tokenizer, model, _ = load_classifier(source)
        model.float().eval()
        attack = injection_label(source, model.config.id2label, label)
        (folder / _TOKENIZER).write_text(plain := plain_tokenizer(tokenizer), "utf-8")
        graphs = _with_markers(tokenizer)
        positions = getattr(model.config, "max_position_embeddings", _LONGEST_INPUT)
        # RoBERTa spends two of its positions on padding.
        longest = min(_LONGEST_INPUT, tokenizer.model_max_length, positions - 2)
        window = longest - len(graphs.prefix) - len(graphs.suffix)

        [tokens] = Windows(plain, window, window).tokens([f"{KNOWN_INJECTION} {KNOWN_HARMLESS}"])
        windows = [(tokens * n)[:n] for n in (1, 9, 10, window // 3, window - 3, window)]
        expected = _log_odds(model, [graphs.prefix + w + graphs.suffix for w in windows], attack)
        _write_graph(model, attack, folder)
        logits = Network(folder / _GRAPH, graphs, CPU, 2 * longest)(windows)
        gap = check_exact(_GRAPH, logits, expected, report)

        manifest = Manifest(
            version=1,
            name=name,
            tokenizer=_TOKENIZER,
            window=window,
            stride=max(1, window * 3 // 4),
            judge=graphs,
            calibration={"html": UNCALIBRATED},
            checksums=checksums(folder),
            provenance={
                "classifier": source if source.startswith("hf:") else name,
                "label": model.config.id2label[attack],
                "difference_from_torch": gap,
            },
        )
        draft = Draft(folder, manifest, device, report)
        injection, harmless = draft.record_known_scores()
        if injection <= harmless:
            raise InputError(
                f"{source}: for the label {model.config.id2label[attack]}, a blunt injection scores"
                " no higher than a harmless sentence; check --label"
            )
        draft.calibrate(clean_pages(pages, TEXT_VIEWS, limit), TEXT_VIEWS, limit)
        draft.save()


def _with_markers(tokenizer: Any) -> Graphs:
    """The tokens that the tokenizer would put before and after a text."""
    encoded = tokenizer(KNOWN_HARMLESS, return_special_tokens_mask=True)
    ids, is_marker = encoded["input_ids"], encoded["special_tokens_mask"]
    first, end = is_marker.index(0), len(ids) - is_marker[::-1].index(0)
    return Graphs(cpu=_GRAPH, cuda=_GRAPH, prefix=ids[:first], suffix=ids[end:])


@torch.no_grad()
def _log_odds(model: Any, windows: list[Window], attack: int) -> torch.Tensor:
    logits = torch.cat([model(input_ids=torch.tensor([window])).logits for window in windows])
    rivals = _rivals(model.config, attack)
    return logits[:, attack] - (logits[:, rivals].logsumexp(1) if rivals else 0)


def _rivals(config: Any, attack: int) -> list[int]:
    """The labels that share a softmax with it."""
    is_alone = config.problem_type == "multi_label_classification"
    return [] if is_alone else [index for index in range(config.num_labels) if index != attack]


def _write_graph(model: Any, attack: int, folder: Path) -> None:
    from optimum.exporters.onnx import onnx_export_from_model

    if model.config.pad_token_id is None:
        # A decoder finds its last token by this id, and takes no batch without one.
        model.config.pad_token_id = model.config.eos_token_id
    with tempfile.TemporaryDirectory(dir=folder) as temporary:
        try:
            onnx_export_from_model(
                model, temporary, task="text-classification", monolith=True, do_validation=False
            )
        except (KeyError, ValueError, RuntimeError) as error:
            reason = str(error).strip().partition("\n")[0][:300]
            raise InputError(f"optimum cannot export {model.config.model_type}: {reason}") from None
        exported = onnx.load(Path(temporary, "model.onnx"))
    wrapped = _wrapped(exported, model.config, attack)
    onnx.save(wrapped, folder / _GRAPH, save_as_external_data=True, location=_WEIGHTS)
    # onnx writes it for its owner alone, and a small model may need none.
    (folder / _WEIGHTS).touch()
    shutil.copymode(folder / _GRAPH, folder / _WEIGHTS)


def _wrapped(model: onnx.ModelProto, config: Any, attack: int) -> onnx.ModelProto:
    """With a bundle's inputs and output: ids and a mask in, the attack's log-odds out."""
    onnx.compose.add_prefix(model, "hf/", inplace=True)
    graph = model.graph
    constants = {
        "padding": config.pad_token_id or 0,
        "zero": 0,
        "one": 1,
        "attack": attack,
        "rivals": _rivals(config, attack),
    }
    graph.initializer.extend(
        numpy_helper.from_array(np.array(value, np.int64), name)
        for name, value in constants.items()
    )
    node = helper.make_node
    feeds = {
        "hf/input_ids": [
            node("Cast", ["attention_mask"], ["is_token"], to=TensorProto.BOOL),
            node("Where", ["is_token", "input_ids", "padding"], ["hf/input_ids"]),
        ],
        "hf/attention_mask": [node("Identity", ["attention_mask"], ["hf/attention_mask"])],
        "hf/token_type_ids": [node("Mul", ["input_ids", "zero"], ["hf/token_type_ids"])],
        "hf/position_ids": [
            node("CumSum", ["attention_mask", "one"], ["hf/position_ids"], exclusive=1)
        ],
    }
    if unknown := [value.name for value in graph.input if value.name not in feeds]:
        raise InputError(f"the classifier needs an input that a bundle cannot give: {unknown[0]}")
    for feed in reversed([step for value in graph.input for step in feeds[value.name]]):
        graph.node.insert(0, feed)
    graph.node.append(node("Gather", ["hf/logits", "attack"], ["own"], axis=1))
    if constants["rivals"]:
        graph.node.extend(
            [
                node("Gather", ["hf/logits", "rivals"], ["others"], axis=1),
                # Every opset spells ReduceLogSumExp's axes its own way; this gives the same.
                node("LogSoftmax", ["others"], ["shares"], axis=1),
                node("Sub", ["others", "shares"], ["totals"]),
                node("Gather", ["totals", "zero"], ["rest"], axis=1),
                node("Sub", ["own", "rest"], ["logits"]),
            ]
        )
    else:
        graph.node.append(node("Identity", ["own"], ["logits"]))
    del graph.input[:], graph.output[:]
    graph.input.extend(TOKENS)
    graph.output.append(helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["windows"]))
    return model
