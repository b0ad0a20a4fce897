"""The two networks. Each maps windows of token ids to one logit a window."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from browsesafe_guard.detector.windows import Window, batches, pad
from browsesafe_guard.training.vocabulary import END, START

DILATIONS = (1, 2, 4)


class Screen(nn.Module):
    """Dilated convolutions over the judge's word embeddings, projected to a few dimensions."""

    words: Tensor

    def __init__(self, words: Tensor, embedding: int, channels: int) -> None:
        super().__init__()
        # Frozen, so that a word's translations stay close though training saw few of them.
        self.register_buffer("words", (words - words.mean(0)) / words.std(), persistent=False)
        self.projection = nn.Sequential(
            nn.Dropout(0.15),
            nn.Linear(words.shape[1], 4 * embedding),
            nn.GELU(),
            nn.Linear(4 * embedding, embedding),
        )
        widths = (embedding, *[channels] * (len(DILATIONS) - 1))
        self.convolutions = nn.ModuleList(nn.Linear(3 * width, channels) for width in widths)
        self.hidden = nn.Linear(2 * channels, channels)
        self.head = nn.Linear(channels, 1)

    def forward(self, windows: Sequence[Window]) -> Tensor:
        ids, mask = map(torch.from_numpy, pad(windows))
        present, places = torch.unique(ids, return_inverse=True)
        states = functional.embedding(places, self.projection(self.words[present]))
        keep = mask[..., None].to(states.dtype)
        states = states * keep
        for layer, dilation in enumerate(DILATIONS):
            padded = functional.pad(states, (0, 0, dilation, dilation))
            taps = torch.cat([padded[:, : -2 * dilation], states, padded[:, 2 * dilation :]], -1)
            update = self.convolutions[layer](taps).relu() * keep
            states = states + update if layer else update
        pooled = torch.cat([states.max(1).values, states.sum(1) / keep.sum(1)], -1)
        pooled = functional.dropout(pooled, 0.1, self.training)
        logits: Tensor = self.head(self.hidden(pooled).relu())
        return logits[:, 0].float()


class Judge(nn.Module):
    """A BERT encoder, mean-pooled. Windows are packed into rows, so little is spent on padding."""

    def __init__(self, backbone: Any, words: Tensor, layers: int, frozen_layers: int) -> None:
        super().__init__()
        self.heads: int = backbone.config.num_attention_heads
        self.register_buffer("words", words, persistent=False)
        embeddings = backbone.embeddings
        first = getattr(embeddings, "padding_idx", -1) + 1  # RoBERTa counts from after its padding
        positions = embeddings.position_embeddings.weight[first:]
        kind = embeddings.token_type_embeddings.weight[0]
        self.register_buffer("positions", (positions + kind).data)
        self.norm: nn.LayerNorm = embeddings.LayerNorm.requires_grad_(False)
        self.layers: Any = backbone.encoder.layer[:layers]
        self.layers[:frozen_layers].requires_grad_(False)
        self.head = nn.Linear(words.shape[1], 1)

    words: Tensor
    positions: Tensor

    def forward(self, windows: Sequence[Window]) -> Tensor:
        ids, positions, owners = _pack([[START, *window, END] for window in windows])
        states = self.norm(self.words[ids] + self.positions[positions])
        other_window = (owners[:, :, None] != owners[:, None, :])[:, None]
        barrier = (other_window * -1e4).bfloat16()
        for layer in self.layers:
            attention = layer.attention.self
            query, key, value = (
                linear(states).unflatten(-1, (self.heads, -1)).transpose(1, 2)
                for linear in (attention.query, attention.key, attention.value)
            )
            # Written out: on a CPU, the fused kernel is several times slower at these lengths.
            affinity = (query * query.shape[-1] ** -0.5) @ key.transpose(2, 3)
            mixed = (affinity + barrier).softmax(-1) @ value
            output = layer.attention.output
            states = output.LayerNorm(states + output.dense(mixed.transpose(1, 2).flatten(2)))
            states = layer.output.LayerNorm(states + layer.output.dense(layer.intermediate(states)))
        with torch.autocast("cpu", enabled=False):
            logits = self.head(states.float()).flatten()
        sums = torch.zeros(len(windows) + 1).index_add(0, owners.flatten(), logits)
        return sums[:-1] / torch.tensor([len(window) + 2 for window in windows])


def _pack(windows: list[Window]) -> tuple[Tensor, Tensor, Tensor]:
    """Ids, positions and the window that each token belongs to; first fit, longest first."""
    width = -(-max(map(len, windows)) // 32) * 32
    packed = np.zeros((3, len(windows), width), np.int64)
    packed[2] = len(windows)
    used = [0] * len(windows)
    for owner in sorted(range(len(windows)), key=lambda index: -len(windows[index])):
        length = len(windows[owner])
        row = next(row for row, taken in enumerate(used) if taken + length <= width)
        place = slice(used[row], used[row] + length)
        packed[:, row, place] = [windows[owner], range(length), [owner] * length]
        used[row] += length
    ids, positions, owners = torch.from_numpy(packed[:, : np.count_nonzero(used)])
    return ids, positions, owners


def has_fast_bfloat16() -> bool:
    """It doubles the speed on CPUs that have it, and is far slower on the others."""
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision() -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bfloat16())


def score(network: nn.Module, windows: Sequence[Window]) -> NDArray[np.float32]:
    was_training = network.training
    network.eval()
    logits = np.zeros(len(windows), np.float32)
    lengths = np.fromiter(map(len, windows), np.int64, len(windows))
    tokens = 16384 if isinstance(network, Screen) else 2048
    with torch.inference_mode(), mixed_precision():
        for batch in batches(lengths, tokens, slack=2):
            logits[batch] = network([windows[index] for index in batch]).numpy()
    network.train(was_training)
    return logits
