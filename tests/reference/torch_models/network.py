"""What both presets are made of."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .data import Batch, Layer, Matches, Settings
from .sites import WAYS, Table

LEVELS = ("class", "mid", "top")


class Network:
    """`params` holds matrices by name, and `texts` the names' vectors at each level in use."""

    def __init__(self, settings: Settings, params: dict[str, Tensor], texts: list[Tensor]):
        self.settings, self.params, self.texts = settings, params, texts
        self.way = "gathered"
        self.training = True
        self.dropout = False
        # Batch norm does the same arithmetic in one call, where a norm for each scene takes many.
        self.norm_whole_batch = False

    def prepare(self, batch: Batch) -> Any:
        """All that needs no weights."""
        raise NotImplementedError

    def forward(self, inputs: Any) -> list[Layer]:
        raise NotImplementedError

    def match(self, inputs: Any, batch: Batch, layers: list[Layer]) -> list[Matches]:
        raise NotImplementedError

    def boxes(self, inputs: Any, layer: Layer) -> Tensor:
        raise NotImplementedError

    def compile(self) -> None:
        """Puts torch.compile around the parts whose shapes do not change from batch to batch."""

    def affine(self, name: str) -> tuple[Tensor, Tensor | None]:
        bias = self.params.get(f"{name}.bias")
        return self.params[f"{name}.weight"], None if bias is None else bias.view(-1)

    def linear(self, name: str, x: Tensor) -> Tensor:
        return F.linear(x, *self.affine(name))

    def convolve(self, name: str, x: Tensor, table: Table) -> Tensor:
        weight, device = self.params[f"{name}.weight"], x.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
        return WAYS[self.way].apply(x.to(dtype), weight.to(dtype), table)

    def scene_norm(self, name: str, x: Tensor, counts: list[int], eps: float) -> Tensor:
        """Over the first axis, of which each scene has `counts`, and any axes after the channels."""
        gain, bias = self.affine(name)
        if self.norm_whole_batch:
            return F.batch_norm(x, None, None, gain.view(-1), bias, training=True, eps=eps)
        axes, shape = [0, *range(2, x.dim())], [1, -1] + [1] * (x.dim() - 2)
        parts = [part - part.mean(axes, keepdim=True) for part in x.split(counts) if len(part)]
        normed = torch.cat([part / (part.square().mean(axes, keepdim=True) + eps).sqrt() for part in parts])
        return normed * gain.view(shape) + self.params[f"{name}.bias"].view(shape)

    def class_logits(self, name: str, x: Tensor) -> list[Tensor]:
        """Eq. 7. The projection starts 4 along the last axis, the scale at 20 and the bias at -4.6."""
        logits = []
        for level, texts in zip(LEVELS, self.texts if self.training else self.texts[:1], strict=False):
            f = self.linear(f"{name}.{level}", x).to(texts.dtype)
            f = f + F.pad(f.new_full((1,), 4), (f.shape[1] - 1, 0))
            cosine = (f / (f.norm(dim=1, keepdim=True) + 1e-6) @ texts.T).to(texts.dtype)
            if not self.settings.bare_cosine:
                scale, shift = (self.params[f"{name}.{level}.{part}"] for part in ("scale", "shift"))
                cosine = cosine * (20 + scale) + (shift - 4.6)
            logits.append(cosine)
        return logits
