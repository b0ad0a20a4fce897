"""The folder of a run of the default recipe: its tokenizer, its clean text and its networks."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import AutoModel

from browsesafe_guard.detector.windows import Windows
from browsesafe_guard.errors import InputError
from browsesafe_guard.support.properties import cached_property
from browsesafe_guard.training import Report
from browsesafe_guard.training.conversations import CONVERSATIONS, item_views, talk_items
from browsesafe_guard.training.corpus import Corpus
from browsesafe_guard.training.draft import TOKENIZER
from browsesafe_guard.training.networks import Judge, Screen
from browsesafe_guard.training.pool import Pool, distinct_passages, save_pool
from browsesafe_guard.training.pretrained import load_tokenizer, loading
from browsesafe_guard.training.recipe import EncoderStage, Recipe
from browsesafe_guard.training.vocabulary import END, START, Decoder, prune

_PREPARED = "vocabulary.json"  # written last
VALIDATION_POOLS = ("left-out pages", f"left-out {CONVERSATIONS}")


def prepare(recipe: Recipe, corpus: Corpus, folder: Path, report: Report) -> None:
    """Choose the vocabulary and tokenize the clean text, unless the folder has them."""
    if (folder / _PREPARED).exists():
        return
    backbone = load_tokenizer(recipe.judge.backbone)
    report("reading the clean text")
    items = talk_items(corpus.talk(calibration=True))
    sources: dict[str, Iterable[dict[str, str]]] = {
        "pages": corpus.training_pages(),
        "harmless": ({"text": text} for text in corpus.harmless()),
        "talk": ({"text": row["text"]} for row in corpus.talk(calibration=False)),
        VALIDATION_POOLS[0]: ({"html": html} for html in corpus.calibration_html()),
        VALIDATION_POOLS[1]: (item_views(item) for kind, item in items if kind == CONVERSATIONS),
    }
    pools = {name: distinct_passages(items) for name, items in sources.items()}
    written = [text for pair in corpus.training_pairs() if pair.lookalike for text in pair[:2]]
    sample = [*list(pools["pages"])[::8], *pools["harmless"], *pools["talk"], *written * 2]
    whole = backbone.backend_tokenizer.to_str()
    tokenizer, kept = prune(whole, list(filter(None, sample)), recipe.vocabulary)
    markers = backbone.cls_token or backbone.bos_token, backbone.sep_token or backbone.eos_token
    kept = [*backbone.convert_tokens_to_ids(list(markers)), *kept]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / TOKENIZER).write_text(tokenizer, "utf-8")
    for name, passages in pools.items():
        save_pool(
            folder / f"{name}.npz", passages, Windows(tokenizer, recipe.window, recipe.stride)
        )
    (folder / _PREPARED).write_text(json.dumps(kept))


def _encoder(name: str, kept: list[int] | None = None) -> Any:
    with loading(name):
        # Eager, since on a CPU the fused attention is slower at these lengths.
        encoder: Any = AutoModel.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager"
        )
    if encoder.config.model_type != "modernbert":
        raise InputError(f"{name}: a backbone must be a ModernBERT model")
    if kept:
        words = encoder.get_input_embeddings().weight.data[kept]
        encoder.set_input_embeddings(nn.Embedding.from_pretrained(words))  # type: ignore[no-untyped-call]
        markers = dict(bos_token_id=START, cls_token_id=START, eos_token_id=END, sep_token_id=END)
        encoder.config.update({"vocab_size": len(kept), "pad_token_id": None, **markers})
    return encoder


class Run:
    """A prepared folder. Its networks are untrained until a checkpoint is loaded into them."""

    def __init__(self, recipe: Recipe, corpus: Corpus, folder: Path) -> None:
        if not (folder / _PREPARED).exists():
            raise InputError(f"{folder}: no training run here; run `browsesafe-guard train` first")
        torch.manual_seed(recipe.seed)
        self.recipe, self.corpus, self.folder = recipe, corpus, folder
        self.tokenizer_json = (folder / TOKENIZER).read_text("utf-8")
        self.windows = Windows(self.tokenizer_json, recipe.window, recipe.stride)
        self.decode = Decoder(self.tokenizer_json)
        not_clean = corpus.not_clean()
        self.pools: dict[str, Pool] = {
            name: Pool(folder / f"{name}.npz", not_clean)
            for name in ("pages", "harmless", "talk", *VALIDATION_POOLS)
        }

    def checkpoint(self, stage: str) -> Path:
        return self.folder / f"{stage.replace(' ', '-')}.pt"

    @cached_property
    def screen(self) -> Screen:
        words = self.judge.encoder.get_input_embeddings().weight.data
        return Screen(words, self.recipe.screen.embedding, self.recipe.screen.channels)

    @cached_property
    def judge(self) -> Judge:
        stage, kept = self.recipe.judge, json.loads((self.folder / _PREPARED).read_bytes())
        encoder = _encoder(stage.backbone, kept)
        if (exits := self.recipe.exits) and max(exits.bars) >= len(encoder.layers):
            raise InputError(f"exits.bars: the judge has only {len(encoder.layers)} layers")
        return Judge(encoder, stage.frozen_layers)

    def new_teacher(self, stage: EncoderStage) -> Judge:
        tokenizer = load_tokenizer(stage.backbone)
        return Judge(
            _encoder(stage.backbone),
            stage.frozen_layers,
            lambda window: tokenizer(self.decode(window))["input_ids"],
        )
