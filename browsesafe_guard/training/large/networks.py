"""A language model with a head that gives one score."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from browsesafe_guard.detector.tiles import Pixels
from browsesafe_guard.detector.windows import Window, pad
from browsesafe_guard.errors import InputError
from browsesafe_guard.training.pretrained import loading

_WITH_VISION = "qwen3_5"
# Those that large/text_graph.py can write. Checked before training, not after it.
_ARCHITECTURES = (_WITH_VISION, "qwen3_5_text", "llama")


class _Scorer(nn.Module):
    """The head scores each token, and a soft maximum joins the scores.

    A token sees only what precedes it, so nothing written after an injection can lower the
    score, and a model trained on crops carries over to longer text. The last token alone would
    offer neither.
    """

    def __init__(self, decoder: Any, frozen_layers: int) -> None:
        super().__init__()
        if frozen_layers >= len(decoder.layers):
            raise InputError(f"frozen_layers: the backbone has only {len(decoder.layers)} layers")
        decoder.embed_tokens.requires_grad_(False)
        decoder.layers[:frozen_layers].requires_grad_(False)
        self.head = nn.Linear(decoder.config.hidden_size, 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    @torch.no_grad()
    def start_undecided(self, inputs: Sequence[Any]) -> None:
        """The sum over tokens starts far from zero. Left so, it bends every layer to undo that."""
        self.head.bias.sub_(torch.cat([self([one]) for one in inputs]).mean())

    def _token_logits(self, states: Tensor) -> Tensor:
        with torch.autocast(states.device.type, enabled=False):
            logits: Tensor = self.head(states.float())
        return logits[..., 0]


class TextGuard(_Scorer):
    def __init__(self, backbone: str, frozen_layers: int = 0) -> None:
        model = _load(backbone, _ARCHITECTURES)
        decoder = getattr(model, "language_model", model)
        super().__init__(decoder, frozen_layers)
        self.backbone: Any = decoder

    def forward(self, windows: Sequence[Window]) -> Tensor:
        padded = pad(windows, max(map(len, windows)))
        ids, mask = (torch.from_numpy(array).to(self.head.bias.device) for array in padded)
        # Padding comes last, where no token sees it. With no mask, the fast kernels apply.
        states = self.backbone(input_ids=ids, use_cache=False).last_hidden_state
        return self._token_logits(states).masked_fill(mask == 0, -torch.inf).logsumexp(1)


class ImageGuard(_Scorer):
    def __init__(self, backbone: str, frozen_layers: int = 0) -> None:
        from transformers import Qwen2VLImageProcessorPil

        model = _load(backbone, (_WITH_VISION,))
        super().__init__(model.language_model, frozen_layers)
        self.backbone: Any = model
        with loading(backbone):
            self.processor: Any = Qwen2VLImageProcessorPil.from_pretrained(backbone)
        self.cell: int = model.visual.patch_size * model.visual.spatial_merge_size
        """The side of the square of pixels that makes one token."""

    def forward(self, tiles: Sequence[Pixels]) -> Tensor:
        return torch.cat([self._score(tile) for tile in tiles])

    def _score(self, tile: Pixels) -> Tensor:
        config, device = self.backbone.config, self.head.bias.device
        image = self.processor(
            tile, do_resize=False, input_data_format="channels_last", return_tensors="pt"
        )
        cells = [config.image_token_id] * (tile.shape[0] * tile.shape[1] // self.cell**2)
        ids = torch.tensor(
            [[config.vision_start_token_id, *cells, config.vision_end_token_id]], device=device
        )
        states = self.backbone(
            input_ids=ids,
            mm_token_type_ids=(ids == config.image_token_id).int(),
            use_cache=False,
            **image.to(device),
        ).last_hidden_state
        return self._token_logits(states).logsumexp(1)


def _load(backbone: str, architectures: Sequence[str]) -> Any:
    with loading(backbone):
        config = AutoConfig.from_pretrained(backbone, trust_remote_code=False)
    if config.model_type not in architectures:
        raise InputError(
            f"backbone: {backbone} is a {config.model_type} model;"
            f" this recipe can export {', '.join(architectures)}"
        )
    text = config.get_text_config()
    if text.hidden_act != "silu" or text.rope_parameters["rope_type"] not in ("default", "llama3"):
        raise InputError(f"backbone: {backbone} needs SiLU and unscaled rotary positions to export")
    with loading(backbone):
        return AutoModel.from_pretrained(backbone, dtype=torch.float32)
