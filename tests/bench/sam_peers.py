"""SAM 2.1 in PyTorch and ONNX Runtime, from an image and boxes to masks, at ov3d's 512 x 512 pixels."""

import json
import sys
from typing import Any

import cv2
import numpy as np
import torch
import transformers
from harness import ROOT
from PIL import Image
from runtimes import Graph, Setting, hub_folder, load, pixels

sys.path.append(str(ROOT / "tests" / "reference"))
from pretrained import SAM_SIDE, sam_config  # noqa: E402

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BATCH = 2  # of boxes: more would spill from the CPU's caches

cv2.setNumThreads(1)


class Encoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        folder = hub_folder("facebook/sam2.1-hiera-tiny")
        backbone = json.loads((folder / "config.json").read_text())["vision_config"]["backbone_config"]
        self.sam = transformers.Sam2Model.from_pretrained(folder, config=sam_config(backbone))
        self.eval().requires_grad_(False)

    def forward(self, pixels: Any) -> Any:
        return tuple(self.sam.get_image_embeddings(pixels))


class Decoder(Encoder):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("positions", self.sam.get_image_wide_positional_embeddings())

    def forward(self, *features_and_boxes: Any) -> Any:
        *finer, embedding, boxes = features_and_boxes
        sparse, dense = self.sam.prompt_encoder(None, None, boxes[None], None)
        logits, quality, *_ = self.sam.mask_decoder(embedding, self.positions, sparse, dense, False, finer)
        return logits[0, :, 0], quality[0, :, 0]


FEATURES = {
    f"stride{s}": (1, width, SAM_SIDE // s, SAM_SIDE // s) for s, width in ((4, 32), (8, 64), (16, 256))
}
ENCODER = Graph("sam-encoder", Encoder, {"pixels": (1, 3, SAM_SIDE, SAM_SIDE)})
DECODER = Graph("sam-decoder", Decoder, {**FEATURES, "boxes": (BATCH, 4)}, "boxes")


class Sam:
    def __init__(self, setting: Setting) -> None:
        self.encoder, self.decoder = load(ENCODER, setting), load(DECODER, setting)

    def masks(self, image: Image.Image, boxes: Any, size: tuple[int, int]) -> list[Any]:
        """Of `size`, a width and a height, for boxes in the image's pixels."""
        features = self.encoder(pixels(image, SAM_SIDE, Image.Resampling.BILINEAR, MEAN, DEVIATION))
        corners = (boxes * SAM_SIDE / (image.size * 2)).astype(np.float32)
        return [
            cv2.resize(logits, size) > 0
            for first in range(0, len(boxes), BATCH)
            for logits in self.decoder(*features, corners[first : first + BATCH])[0]
        ]
