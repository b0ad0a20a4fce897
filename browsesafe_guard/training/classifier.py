"""Score whole texts with any Hugging Face sequence classifier, in overlapping windows."""

import hashlib
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from browsesafe_guard.errors import InputError

_USUAL_WINDOW = 512
_BATCH_TOKENS = 4096
_HARMLESS_LABELS = {"label_0", "0", "benign", "safe", "legit", "legitimate", "clean", "no"}


class Classifier:
    """`model` is a folder or `hf:org/name[@revision]`. No code of the model's own is run."""

    def __init__(self, model: str, device: str, label: str | None, window: int | None) -> None:
        device = device.lower()
        if device not in ("auto", "cpu", "cuda"):
            raise InputError(f"unknown device {device!r}: use auto, cpu or cuda")
        if device == "cuda" and not torch.cuda.is_available():
            raise InputError("device cuda: PyTorch finds no GPU")
        self._device = "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
        self._tokenizer, self._model, self.version = load_classifier(model)
        self._model.to(self._device).eval()
        self._label = injection_label(model, self._model.config.id2label, label)
        positions = getattr(self._model.config, "max_position_embeddings", None)
        longest = min(self._tokenizer.model_max_length, positions or 1 << 30)
        if window and window > longest:
            raise InputError(f"{model}: window: it reads at most {longest} tokens")
        self._window = window or min(longest, _USUAL_WINDOW)

    @torch.inference_mode()
    def worst_window(self, text: str) -> tuple[float, str]:
        """The highest probability of an injection in any window, and that window's text."""
        windows = self._tokenizer(
            text,
            truncation=True,
            max_length=self._window,
            stride=self._window // 4,
            return_overflowing_tokens=True,  # what truncation cuts off becomes the next windows
        )
        names = [name for name in self._tokenizer.model_input_names if name in windows]
        # All windows but the last are full, so nothing needs a padding token. A decoder without
        # one takes no batches.
        last = len(windows["input_ids"]) - 1
        can_batch = getattr(self._model.config, "pad_token_id", None) is not None
        size = max(1, _BATCH_TOKENS // self._window) if can_batch else 1
        batches = [slice(at, min(at + size, last)) for at in range(0, last, size)]
        scores = torch.cat(
            [
                self._scores({name: windows[name][batch] for name in names})
                for batch in (*batches, slice(last, None))
            ]
        )
        worst = windows["input_ids"][int(scores.argmax())]
        return float(scores.max()), self._tokenizer.decode(worst, skip_special_tokens=True)

    def _scores(self, inputs: dict[str, list[list[int]]]) -> torch.Tensor:
        tensors = {name: torch.tensor(rows, device=self._device) for name, rows in inputs.items()}
        logits: torch.Tensor = self._model(**tensors).logits.float()
        is_independent = self._model.config.problem_type == "multi_label_classification"
        chances = logits.sigmoid() if is_independent or logits.shape[1] == 1 else logits.softmax(1)
        return chances[:, self._label].cpu()


def load_classifier(model: str) -> tuple[Any, Any, str]:
    name, _, revision = model.removeprefix("hf:").partition("@")
    if not model.startswith("hf:"):
        name, revision = str(Path(model).expanduser()), ""
        if not Path(name).is_dir():
            raise InputError(f"{model}: no such folder (for the Hub, write hf:org/name)")
    options: dict[str, Any] = {"revision": revision or "main", "trust_remote_code": False}
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
        network, loading = AutoModelForSequenceClassification.from_pretrained(
            name, output_loading_info=True, **options
        )
    except (OSError, ValueError) as error:
        raise InputError(f"{model}: {str(error).strip().splitlines()[0]}") from None
    if loading["missing_keys"]:  # transformers would fill them with noise, and carry on
        raise InputError(f"{model}: not a trained classifier: it lacks weights for its head")
    if not tokenizer.is_fast:
        raise InputError(f"{model}: needs a tokenizer.json, to be read in windows")
    digest = hashlib.sha256(network.config.to_json_string().encode())
    for weights in network.parameters():
        digest.update(weights.detach().flatten()[:1024].float().numpy().tobytes())
    return tokenizer, network, digest.hexdigest()


def injection_label(model: str, labels: dict[int, str], wanted: str | None) -> int:
    if wanted:
        found = [index for index, name in labels.items() if name.lower() == wanted.lower()]
    elif len(labels) == 1:
        found = [0]
    else:
        found = [index for index, name in labels.items() if name.lower() not in _HARMLESS_LABELS]
    if len(found) != 1:
        choices = ", ".join(labels.values())
        raise InputError(f"{model}: say which label means an injection: label= one of {choices}")
    return found[0]
