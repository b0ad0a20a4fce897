"""Write a trained full-size Guard's graphs, and check them against PyTorch at several sizes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from browsesafe_guard.detector.bundle import Graphs, ImageModel
from browsesafe_guard.detector.image import KNOWN_PICTURE
from browsesafe_guard.detector.networks import Network
from browsesafe_guard.detector.runtime import CPU, open_session
from browsesafe_guard.detector.tiles import Pixels, padded
from browsesafe_guard.detector.windows import Window
from browsesafe_guard.training import Report
from browsesafe_guard.training.agreement import check_exact
from browsesafe_guard.training.graph_writer import Weights
from browsesafe_guard.training.large.blocks import Blocks
from browsesafe_guard.training.large.image_graph import PIXELS, image_guard
from browsesafe_guard.training.large.networks import ImageGuard, TextGuard
from browsesafe_guard.training.large.text_graph import text_guard
from browsesafe_guard.training.pair_recipe import ImageRecipe

# Around the 64 tokens that PyTorch's delta rule takes at once, and many times that.
_LENGTHS = (1, 7, 64, 65, 300, 1100)
_SIZES = ((32, 32), (96, 320), (640, 224))

Gaps = dict[str, float]


@torch.no_grad()
def export_text(
    guard: TextGuard, tokens: Window, folder: Path, report: Report
) -> tuple[Graphs, Gaps]:
    graphs = _write("text", lambda graph: text_guard(graph, guard.eval()), folder)
    windows = [(tokens * length)[:length] for length in _LENGTHS]
    expected = torch.cat([guard([window]) for window in windows])
    return graphs, {
        file: check_exact(file, Network(folder / file, graphs, CPU, 512)(windows), expected, report)
        for file in (graphs.cpu, graphs.cuda)
    }


@torch.no_grad()
def export_image(
    guard: ImageGuard, recipe: ImageRecipe, page: Pixels, folder: Path, report: Report
) -> tuple[ImageModel, Gaps]:
    graphs = _write("image", lambda graph: image_guard(graph, guard.eval()), folder, PIXELS)
    tiles = [padded(page[:height, :width], guard.cell) for height, width in _SIZES]
    tiles.append(padded(KNOWN_PICTURE, guard.cell))
    expected, gaps = guard(tiles), {}
    for file in (graphs.cpu, graphs.cuda):
        session = open_session(folder / file, CPU)
        logits = [session.run(None, {"pixels": tile})[0].item() for tile in tiles]
        gaps[file] = check_exact(file, logits, expected, report)
    model = ImageModel(
        cpu=graphs.cpu,
        cuda=graphs.cuda,
        tile_width=recipe.tile_width,
        tile_height=recipe.tile_height,
        cell=guard.cell,
        known_score=expected[-1].sigmoid().item(),
    )
    return model, gaps


def _write(name: str, build: Callable[[Blocks], str], folder: Path, *inputs: Any) -> Graphs:
    """Both graphs share fp16 weights. int8 would be at the mercy of a few huge activations."""
    weights, graphs = (
        Weights(f"{name}.bin"),
        Graphs(cpu=f"{name}.fp32.onnx", cuda=f"{name}.fp16.onnx"),
    )
    for file in (graphs.cpu, graphs.cuda):
        graph = Blocks(weights, name, half=file == graphs.cuda)
        graph.save(build(graph), folder / file, *inputs)
    weights.save(folder)
    return graphs
