"""What the exporter needs of a Hugging Face sequence classifier: one traced graph."""

import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from browsesafe_guard.detector.bundle import Graphs, Manifest
from browsesafe_guard.detector.networks import Network
from browsesafe_guard.detector.runtime import CPU
from browsesafe_guard.detector.scoring import KNOWN_HARMLESS, KNOWN_INJECTION
from browsesafe_guard.detector.windows import Windows
from browsesafe_guard.errors import InputError
from browsesafe_guard.training import Report
from browsesafe_guard.training.agreement import check_exact
from browsesafe_guard.training.classifier import injection_label, load_classifier
from browsesafe_guard.training.clean_pages import TEXT_VIEWS, clean_pages
from browsesafe_guard.training.draft import drafting, new_manifest
from browsesafe_guard.training.pretrained import plain_tokenizer

_GRAPH = "classifier.onnx"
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
    with drafting(output, lambda f: _write(source, label, f, report), device, report) as draft:
        injection, harmless = draft.record_known_scores()
        if injection <= harmless:
            raise InputError(
                f"{source}: for the label {draft.manifest.provenance['label']}, a blunt injection"
                " scores no higher than a harmless sentence; check --label"
            )
        draft.calibrate(clean_pages(pages, TEXT_VIEWS, limit), TEXT_VIEWS, limit)


@torch.no_grad()
def _write(source: str, label: str | None, folder: Path, report: Report) -> Manifest:
    tokenizer, model, _ = load_classifier(source)
    attack = injection_label(source, model.config.id2label, label)
    network = _LogOdds(model.float(), attack).eval()
    plain, graphs = plain_tokenizer(tokenizer), _with_markers(tokenizer)
    positions = getattr(model.config, "max_position_embeddings", _LONGEST_INPUT)
    # RoBERTa spends two of its positions on padding.
    longest = min(_LONGEST_INPUT, tokenizer.model_max_length, positions - 2)
    window = longest - len(graphs.prefix) - len(graphs.suffix)

    [tokens] = Windows(plain, window, window).tokens([f"{KNOWN_INJECTION} {KNOWN_HARMLESS}"])
    windows = [(tokens * n)[:n] for n in (1, 9, 10, window // 3, window - 3, window)]
    rows = (torch.tensor([graphs.prefix + w + graphs.suffix]) for w in windows)
    expected = torch.cat([network(row, torch.ones_like(row)) for row in rows])
    _trace(network, folder / _GRAPH)
    logits = Network(folder / _GRAPH, graphs, CPU, 2 * longest)(windows)
    name = Path(source).name if source.startswith("hf:") else Path(source).resolve().name
    return new_manifest(
        folder,
        plain,
        name=name,
        window=window,
        stride=max(1, window * 3 // 4),
        judge=graphs,
        provenance={
            "classifier": source if source.startswith("hf:") else name,
            "label": model.config.id2label[attack],
            "difference_from_torch": check_exact(_GRAPH, logits, expected, report),
        },
    )


def _with_markers(tokenizer: Any) -> Graphs:
    """The tokens that the tokenizer would put before and after a text."""
    encoded = tokenizer(KNOWN_HARMLESS, return_special_tokens_mask=True)
    ids, is_marker = encoded["input_ids"], encoded["special_tokens_mask"]
    first, end = is_marker.index(0), len(ids) - is_marker[::-1].index(0)
    return Graphs(cpu=_GRAPH, cuda=_GRAPH, prefix=ids[:first], suffix=ids[end:])


class _LogOdds(nn.Module):
    """A classifier with a bundle's inputs and output: ids and a mask in, one logit out."""

    def __init__(self, model: Any, attack: int) -> None:
        super().__init__()
        self.model, self._attack, config = model, attack, model.config
        if config.pad_token_id is None:
            # A decoder finds its last token by this id, and takes no batch without one.
            config.pad_token_id = config.eos_token_id
        config.use_cache = False
        model.set_attn_implementation("eager")
        is_alone = config.problem_type == "multi_label_classification"
        self._rivals = [n for n in range(config.num_labels) if n != attack and not is_alone]

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        ids = input_ids.where(attention_mask.bool(), self.model.config.pad_token_id or 0)
        logits: Tensor = self.model(input_ids=ids, attention_mask=attention_mask).logits
        rest = logits[:, self._rivals].logsumexp(1) if self._rivals else 0
        return logits[:, self._attack] - rest


def _trace(network: _LogOdds, path: Path) -> None:
    ids = torch.full((2, 9), 3)
    sizes = {0: "windows", 1: "tokens"}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists what is not installed
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                network,
                (ids, torch.ones_like(ids)),
                path,
                output_names=["logits"],
                dynamic_shapes=(sizes, sizes),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0][:300]
        kind = network.model.config.model_type
        raise InputError(f"PyTorch cannot export {kind} to ONNX: {reason}") from None
