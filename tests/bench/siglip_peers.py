"""SigLIP in PyTorch and ONNX Runtime, from an image and boxes to unit vectors, with ov3d's crops."""

from typing import Any

import numpy as np
import tokenizers
import torch
import transformers
from PIL import Image
from runtimes import Graph, Setting, hub_folder, load, pixels

MODEL = "google/siglip-base-patch16-224"
SIDE, CROP_SCALE, BATCH = 160, 1.3, 8
PADDING_TOKEN = 1


class ImageSide(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tower = transformers.SiglipModel.from_pretrained(hub_folder(MODEL)).vision_model
        self.eval().requires_grad_(False)
        stem = self.tower.embeddings
        patches = torch.empty(1, (SIDE // stem.patch_size) ** 2, stem.embed_dim)
        self.register_buffer("positions", stem.interpolate_pos_encoding(patches, SIDE, SIDE))

    def forward(self, pixels: Any) -> tuple[Any]:
        patches = self.tower.embeddings.patch_embedding(pixels).flatten(2).transpose(1, 2) + self.positions
        pooled = self.tower.head(self.tower.post_layernorm(self.tower.encoder(patches)[0]))
        return (torch.nn.functional.normalize(pooled),)


GRAPH = Graph("siglip", ImageSide, {"pixels": (2, 3, SIDE, SIDE)}, "pixels")


def scaled_text_vectors(names: list[str]) -> Any:
    """Their products with an image's vector are the logits, but for a constant."""
    model = transformers.SiglipModel.from_pretrained(hub_folder(MODEL)).eval().requires_grad_(False)
    tokenizer = tokenizers.Tokenizer.from_file(str(hub_folder(MODEL) / "tokenizer.json"))
    tokenizer.enable_padding(length=model.config.text_config.max_position_embeddings, pad_id=PADDING_TOKEN)
    ids = torch.tensor([tokenizer.encode(f"a photo of a {name}").ids for name in names])
    return (
        torch.nn.functional.normalize(model.text_model(ids).pooler_output) * model.logit_scale.exp()
    ).numpy()


def crop(image: Image.Image, box: Any) -> Any:
    low, high = np.array(box, float).reshape(2, 2)
    margin = (CROP_SCALE * np.sqrt((high - low) * max(high - low)) - (high - low)) / 2
    corners: Any = *np.floor(low - margin).clip(0), *np.minimum(np.ceil(high + margin), image.size)
    return pixels(image.crop(corners), SIDE, Image.Resampling.BICUBIC, 0.5, 0.5)


class Siglip:
    def __init__(self, setting: Setting) -> None:
        self.network = load(GRAPH, setting)

    def vectors(self, image: Image.Image, boxes: Any) -> Any:
        crops = np.concatenate([crop(image, box) for box in boxes])
        return np.concatenate([self.network(crops[i : i + BATCH])[0] for i in range(0, len(crops), BATCH)])
