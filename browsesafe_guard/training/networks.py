"""The screen, the judge and its teacher. Each maps windows of token ids to one logit a window."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from browsesafe_guard.detector.windows import Window, batches
from browsesafe_guard.training.vocabulary import END, START

DILATIONS = (1, 2, 4)
_DROPPED_WORDS = 0.1
_EXIT_WIDTH = 256


class Screen(nn.Module):
    """Dilated convolutions over the judge's word embeddings, projected to a few dimensions."""

    words: Tensor

    def __init__(self, words: Tensor, embedding: int, channels: int) -> None:
        super().__init__()
        # Frozen, so that a word's translations stay close though training saw few of them.
        words = functional.layer_norm(words, words.shape[1:])
        self.register_buffer("words", (words - words.mean(0)) / words.std(0), persistent=False)
        self.projection: nn.Module = nn.Sequential(
            nn.Linear(words.shape[1], 4 * embedding),
            nn.GELU(),
            nn.Linear(4 * embedding, embedding),
        )
        widths = (embedding, *[channels] * (len(DILATIONS) - 1))
        self.convolutions = nn.ModuleList(nn.Linear(3 * width, channels) for width in widths)
        self.hidden = nn.Linear(2 * channels, channels)
        self.head = nn.Linear(channels, 1)

    def forward(self, windows: Sequence[Window]) -> Tensor:
        # End to end, with gaps that no convolution reaches over, so that nothing is padded.
        gap = [-1] * max(DILATIONS)
        ids = torch.from_numpy(np.array([token for window in windows for token in window + gap]))
        ids = _rounded_up(ids, -1)
        lengths = torch.tensor([len(window) for window in windows])
        present, places = torch.unique(ids.clamp(min=0), return_inverse=True)
        states = functional.embedding(places, self.projection(self.words[_rounded_up(present, 0)]))
        keep = (ids >= 0)[:, None].to(states.dtype)
        states = states * keep
        if self.training:  # or it would know an attack by one word
            states = states * (torch.rand(keep.shape) > _DROPPED_WORDS)
        for layer, dilation in enumerate(DILATIONS):
            taps = torch.cat([states.roll(dilation, 0), states, states.roll(-dilation, 0)], -1)
            update = self.convolutions[layer](taps).relu() * keep
            states = states + update if layer else update
        spans = lengths + len(gap)
        rows, starts = torch.arange(len(ids)), spans.cumsum(0) - spans
        largest, total = (
            functional.embedding_bag(rows, states.float(), starts, mode=mode)
            for mode in ("max", "sum")
        )
        pooled = torch.cat([largest, total / lengths[:, None]], -1)
        pooled = functional.dropout(pooled, 0.1, self.training)
        logits: Tensor = self.head(self.hidden(pooled).relu())
        return logits[:, 0].float()


def _rounded_up(values: Tensor, filler: int) -> Tensor:
    """To one of a few lengths: PyTorch compiles and keeps a kernel for each shape that it meets."""
    return functional.pad(values, (0, -len(values) % 512), value=filler)


def _between_markers(window: Window) -> Window:
    return [START, *window, END]


class Exit(nn.Module):
    """An early exit: a window's logit, from its states after a lower layer."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, bias=False)
        self.hidden = nn.Linear(width, _EXIT_WIDTH, bias=False)
        self.head = nn.Linear(2 * _EXIT_WIDTH, 1)

    def forward(self, states: Tensor, owners: Tensor, windows: int) -> Tensor:
        """With the maximum, a few hostile words count even in a long window."""
        hidden = self.hidden(self.norm(states)).relu()
        pooled = torch.cat([_pooled(hidden, owners, windows, how) for how in ("mean", "amax")], 1)
        logits: Tensor = self.head(functional.dropout(pooled, 0.1, self.training))
        return logits


class Judge(nn.Module):
    """A ModernBERT encoder, mean-pooled. `retokenize` gives a window in the encoder's own ids.

    A window that scores under an exit's bar keeps that score, and the graph skips the later
    layers. In training, each exit gives a row of logits, and the last row is the judge's own.
    """

    def __init__(
        self,
        encoder: Any,
        frozen_layers: int,
        retokenize: Callable[[Window], Window] = _between_markers,
    ) -> None:
        super().__init__()
        self.encoder, self._retokenize = encoder, retokenize
        encoder.embeddings.requires_grad_(False)
        encoder.layers[:frozen_layers].requires_grad_(False)
        self.head = nn.Linear(encoder.config.hidden_size, 1)
        nn.init.zeros_(self.head.weight)
        self.add_exits(getattr(encoder.config, "exit_bars", {}))

    def add_exits(self, bars: Mapping[Any, float]) -> None:
        """By the number of layers before each. The graph keeps them in the configuration."""
        config = self.encoder.config
        self.bars = config.exit_bars = {int(layer): bars[layer] for layer in sorted(bars, key=int)}
        self.exits = nn.ModuleList(Exit(config.hidden_size) for _ in bars)

    def forward(self, windows: Sequence[Window]) -> Tensor:
        by_head = self.by_head(windows)
        if self.training and self.exits:
            return by_head
        logits = by_head[-1]
        for row, bar in reversed(list(zip(by_head[:-1], self.bars.values(), strict=True))):
            logits = row.where(row < bar, logits)
        return logits

    def by_head(self, windows: Sequence[Window]) -> Tensor:
        ids, positions, owners = _pack(list(map(self._retokenize, windows)))
        # A window is hardly longer than the reach of local attention, so all layers see all of it.
        barrier = (owners[:, :, None] != owners[:, None, :])[:, None] * -1e4
        masks = dict.fromkeys(self.encoder.config.layer_types, barrier.bfloat16())
        output = self.encoder(ids, masks, positions, output_hidden_states=bool(self.exits))
        with torch.autocast("cpu", enabled=False):
            early = [
                exit_(output.hidden_states[layer].float(), owners, len(windows))
                for layer, exit_ in zip(self.bars, self.exits, strict=True)
            ]
            by_token = self.head(output.last_hidden_state.float())
        return torch.stack([*early, _pooled(by_token, owners, len(windows), "mean")])[..., 0]


def _pooled(states: Tensor, owners: Tensor, windows: int, how: str) -> Tensor:
    """From packed rows to one row a window. Padding has an owner of its own, which is dropped."""
    states = states.flatten(0, 1)
    places = owners.reshape(-1, 1).expand_as(states)
    pooled = states.new_zeros(windows + 1, states.shape[1])
    return pooled.scatter_reduce(0, places, states, how, include_self=False)[:-1]


def _pack(windows: list[Window]) -> tuple[Tensor, Tensor, Tensor]:
    """Several windows to a row, so that little is spent on padding: first fit, longest first.

    Gives the ids, their positions, and the window that each token belongs to.
    """
    width = -(-max(map(len, windows)) // 4) * 4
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
    tokens = 16384 if isinstance(network, Screen) else 1536
    with torch.no_grad(), mixed_precision():
        for batch in batches(lengths, tokens, slack=2):
            logits[batch] = network([windows[index] for index in batch]).numpy()
    network.train(was_training)
    return logits
