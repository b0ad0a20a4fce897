"""A training run's folder: the tokenizer, the clean pool and the checkpoints."""

import json
import shutil
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from torch import nn
from transformers import AutoModel

from browsesafe_guard.detector.bundle import MANIFEST, open_bundle
from browsesafe_guard.detector.windows import Window, Windows
from browsesafe_guard.errors import InputError
from browsesafe_guard.training import Report
from browsesafe_guard.training.corpus import Corpus
from browsesafe_guard.training.networks import Judge, Screen
from browsesafe_guard.training.pool import distinct_passages, save_pool
from browsesafe_guard.training.recipe import Recipe
from browsesafe_guard.training.restore import restore_judge, restore_whole_screen
from browsesafe_guard.training.vocabulary import prune

_PREPARED = "vocabulary.json"  # written last
_START = "start"


def prepare(recipe: Recipe, corpus: Corpus, folder: Path, report: Report) -> None:
    """Choose the vocabulary and tokenize the clean text, unless the folder has them."""
    if (folder / _PREPARED).exists():
        return
    tokenizer = _copy_start(recipe.start, folder) if recipe.start else None
    report("reading the training pages")
    pages = (views for _, views in corpus.training_pages())
    texts = distinct_passages(chain(pages, ({"text": text} for text in corpus.harmless)))
    kept: list[int] = []
    if tokenizer is None:
        written = [text for pair in corpus.training_pairs() for text in pair[:2] if text]
        sample = texts[::8] + corpus.harmless + written * 2
        tokenizer, kept = prune(_backbone_tokenizer(recipe.backbone), sample, recipe.vocabulary)
    (folder / "tokenizer.json").write_text(tokenizer, "utf-8")
    save_pool(folder / "pool.npz", texts, Windows(tokenizer, recipe.window, recipe.stride))
    (folder / _PREPARED).write_text(json.dumps(kept))


def _copy_start(start: Path, folder: Path) -> str:
    """Its tokenizer. The run keeps a copy of the bundle, since export may replace it."""
    source, manifest = open_bundle(start)
    if not manifest.screen:
        raise InputError(f"start: {start} has no screen, so this recipe did not make it")
    (folder / _START).mkdir(exist_ok=True)
    for name in (MANIFEST, *manifest.checksums):
        shutil.copyfile(source / name, folder / _START / name)
    return (source / manifest.tokenizer).read_text("utf-8")


def _new_networks(recipe: Recipe, folder: Path) -> tuple[Screen, Judge]:
    backbone: Any = AutoModel.from_pretrained(recipe.backbone, dtype=torch.float32)
    kept = json.loads((folder / _PREPARED).read_bytes())
    words = backbone.embeddings.word_embeddings.weight.data[kept]
    screen = Screen(words, recipe.screen.embedding, recipe.screen.channels)
    return screen, Judge(backbone, words, recipe.judge.layers, recipe.judge.frozen_layers)


def _restored_networks(recipe: Recipe, folder: Path) -> tuple[Screen, Judge]:
    start, manifest = open_bundle(folder / _START)
    assert manifest.screen
    judge = restore_judge(start / manifest.judge.cpu, recipe.judge.frozen_layers)
    return restore_whole_screen(start / manifest.screen.cpu, judge.words), judge


def _backbone_tokenizer(backbone: str) -> str:
    path = Path(backbone, "tokenizer.json")
    try:
        found = path if path.exists() else Path(hf_hub_download(backbone, path.name))
    except (OSError, ValueError):
        raise InputError(f"backbone: {backbone} is no folder and cannot be downloaded") from None
    return found.read_text("utf-8")


class Run:
    """The networks of a prepared folder, as of their last checkpoints."""

    def __init__(self, recipe: Recipe, folder: Path) -> None:
        if not (folder / _PREPARED).exists():
            raise InputError(f"{folder}: no training run here; run `browsesafe-guard train` first")
        if (folder / _START).exists() != bool(recipe.start):
            raise InputError(f"{folder}: prepared with another recipe; use a new folder")
        torch.manual_seed(recipe.seed)
        self.recipe = recipe
        self.folder = folder
        self.tokenizer_json = (folder / "tokenizer.json").read_text("utf-8")
        self.windows = Windows(self.tokenizer_json, recipe.window, recipe.stride)
        networks = _restored_networks if recipe.start else _new_networks
        self.screen, self.judge = networks(recipe, folder)
        self.rounds_done = {
            "screen": self._restore("screen", self.screen),
            "judge": self._restore("judge", self.judge),
        }

    def checkpoint(self, name: str, network: nn.Module) -> None:
        self.rounds_done[name] += 1
        partial = self.folder / f"{name}.partial"
        torch.save({"rounds": self.rounds_done[name], "weights": network.state_dict()}, partial)
        partial.replace(self.folder / f"{name}.pt")

    def list_false_alarms(self, windows: list[Window]) -> None:
        """For a person to read: a real injection among them belongs in `skip_pages`."""
        pieces = [piece for piece, _ in json.loads(self.tokenizer_json)["model"]["vocab"]]
        lines = ("".join(pieces[token] for token in window).replace("▁", " ") for window in windows)
        (self.folder / "false-alarms.txt").write_text("\n".join(lines), "utf-8")

    def _restore(self, name: str, network: nn.Module) -> int:
        path = self.folder / f"{name}.pt"
        if not path.exists():
            return 0
        saved = torch.load(path)
        try:
            network.load_state_dict(saved["weights"])
        except RuntimeError:
            raise InputError(f"{path}: trained with another recipe; use a new folder") from None
        return int(saved["rounds"])
