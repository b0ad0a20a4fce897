"""Train the network that reads a line of Latin or Cyrillic text from pixels.

Usage: python -m browsesafe_guard.training.line_reader HARMLESS.parquet FONTS OUTPUT.onnx [STEPS]
"""

import random
import sys
from pathlib import Path

import pyarrow.parquet
import torch
from torch import Tensor, nn
from torch.nn import functional

from browsesafe_guard.training.line_samples import LineSamples
from browsesafe_guard.training.networks import mixed_precision
from browsesafe_guard.vision.strips import ALPHABET, FRAME, HEIGHT

_BATCH = 32
_WIDTH = 256
_CHANNELS = 192
_CLASS_OF = {character: index for index, character in enumerate(ALPHABET, 1)}  # 0 is CTC's blank


def _layer(
    inputs: int, outputs: int, size: tuple[int, int], stride: tuple[int, int], dilation: int = 1
) -> nn.Module:
    padding = size[0] // 2, size[1] // 2 * dilation
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class LineReader(nn.Module):
    """Convolutions only: a recurrent layer would be several times slower on a CPU."""

    def __init__(self) -> None:
        super().__init__()
        self.shapes = nn.Sequential(
            _layer(1, 32, (5, 5), (2, 2)),
            _layer(32, 48, (3, 3), (2, 1)),
            _layer(48, 96, (3, 3), (2, 2)),
            nn.Conv2d(96, _CHANNELS, (HEIGHT // 8, 1)),
        )
        self.context = nn.ModuleList(
            _layer(_CHANNELS, _CHANNELS, (1, 3), (1, 1), dilation) for dilation in (1, 2, 4, 1)
        )
        self.head = nn.Conv2d(_CHANNELS, len(ALPHABET) + 1, 1)

    def forward(self, strips: Tensor) -> Tensor:
        """Log-probabilities by strip, frame and class."""
        states = self.shapes(strips)
        for layer in self.context:
            states = states + layer(states)
        logits: Tensor = self.head(states)
        return logits[:, :, 0].transpose(1, 2).float().log_softmax(-1)


def _loss(network: LineReader, samples: LineSamples) -> Tensor:
    strips, labels = zip(*(samples.draw(_WIDTH) for _ in range(_BATCH)), strict=True)
    batch = torch.zeros(_BATCH, 1, HEIGHT, _WIDTH)
    for row, strip in zip(batch, strips, strict=True):
        row[0, :, : strip.shape[1]] = torch.from_numpy(strip)
    with mixed_precision():
        frames = network(batch).transpose(0, 1)
    classes = torch.tensor([_CLASS_OF[character] for character in "".join(labels)])
    frame_counts = torch.full((_BATCH,), _WIDTH // FRAME)
    lengths = torch.tensor([len(label) for label in labels])
    total = functional.ctc_loss(frames, classes, frame_counts, lengths, 0, "sum", True)
    return total / len(classes)


def main(harmless: str, fonts: str, output: str, steps: str = "9000") -> None:
    torch.manual_seed(1)
    texts = pyarrow.parquet.read_table(harmless, columns=["text"])["text"].to_pylist()
    samples = LineSamples(texts, Path(fonts), random.Random(1))
    network = LineReader()
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 3e-3, int(steps), pct_start=0.05, anneal_strategy="linear"
    )
    recent = 0.0
    for step in range(1, int(steps) + 1):
        loss = _loss(network, samples)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        recent += loss.item()
        if step % 250 == 0:
            print(f"step {step}: loss {recent / 250:.3f} a character", flush=True)
            recent = 0.0
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, 1, HEIGHT, _WIDTH),),
        output,
        input_names=["strips"],
        dynamic_axes={"strips": {0: "strip", 3: "width"}},
        dynamo=False,
    )


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    main(*sys.argv[1:])
