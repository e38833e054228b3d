"""OWL-ViT in PyTorch and ONNX Runtime, from an image to boxes, and how far sets of detections agree."""

import sys
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import torch
from harness import ROOT
from PIL import Image
from runtimes import Graph, Setting, hub_folder, kept_texts, load, pixels

sys.path.append(str(ROOT / "tests" / "reference"))
from pretrained import Reference  # noqa: E402

MODEL = "google/owlvit-base-patch32"
NAMES = ["chair", "table", "bed", "desk", "sofa", "bookshelf", "dresser", "nightstand", "toilet", "bathtub"]
SIDE = 768
MEAN, DEVIATION = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
SAME_BOX_IOU = 0.5
CONFIDENT = 0.1


def whole_folder() -> Path:
    """With the tokenizer's vocabulary, which ov3d does not need or fetch."""
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(MODEL, "vocab.json", revision=hub_folder(MODEL).name)).parent


class Found(NamedTuple):
    """One frame's detections, named as in a detections file."""

    box: Any
    label: Any
    score: Any


class ImageSide(torch.nn.Module):
    """From pixels and text vectors to each patch's scores (images, patches, classes) and box."""

    def __init__(self, model: Path | None = None) -> None:
        super().__init__()
        self.owl = Reference(model or whole_folder()).model
        self.eval()

    def forward(self, pixels: Any, texts: Any) -> tuple[Any, Any]:
        grid = self.owl.image_embedder(pixels)[0]
        features = grid.flatten(1, 2)
        logits = self.owl.class_predictor(features, texts.expand(pixels.shape[0], -1, -1))[0]
        return logits.float().sigmoid(), self.owl.box_predictor(features, grid).float()


GRAPH = Graph("owlvit", ImageSide, {"pixels": (1, 3, SIDE, SIDE), "texts": (len(NAMES), 512)}, "texts")


def best_classes(scores: Any, boxes: Any, image: Image.Image) -> Found:
    centre, half = boxes[:, :2], boxes[:, 2:] / 2
    corners = np.hstack([centre - half, centre + half]).clip(0, 1) * (image.size * 2)
    return Found(corners, scores.argmax(1), scores.max(1))


class Owl:
    def __init__(self, setting: Setting, names: list[str] = NAMES) -> None:
        self.network = load(GRAPH, setting)
        self.texts = kept_texts("owlvit", names, lambda some: Reference(whole_folder()).text_vectors(some))

    def detect(self, image: Image.Image, min_score: float) -> Found:
        scores, boxes = self.network(
            pixels(image, SIDE, Image.Resampling.BICUBIC, MEAN, DEVIATION), self.texts
        )
        return suppress(best_classes(scores[0], boxes[0], image), min_score)


def area(boxes: Any) -> Any:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1)


def same_object(a: Found, b: Found) -> Any:
    """For each pair, whether they have one class and overlap."""
    ours = a.box[:, None]
    shared = area(np.dstack([np.maximum(ours, b.box)[..., :2], np.minimum(ours, b.box)[..., 2:]]))
    return (shared > SAME_BOX_IOU * (area(ours) + area(b.box) - shared)) & (a.label[:, None] == b.label)


def take(found: Found, rows: Any) -> Found:
    return Found(*(column[rows] for column in found))


def suppress(found: Found, min_score: float) -> Found:
    """What ov2d-detect keeps."""
    ranked = take(found, np.argsort(-found.score)[: (found.score > min_score).sum()])
    same = same_object(ranked, ranked)
    kept: list[int] = []
    for row in range(len(same)):
        if not same[row, kept].any():
            kept.append(row)
    return take(ranked, kept)


class Agreement(NamedTuple):
    """The shares found of float32's confident boxes, of their smallest third, and of their scores."""

    boxes: int
    found: float
    small: float
    scores: float

    def __str__(self) -> str:
        return (
            f"finds {self.found:.1%} of float32's {self.boxes} boxes and {self.small:.1%} of the small ones, "
            f"with {self.scores:.0%} of their scores"
        )


def agreement(frames: list[Found], expected: list[Found]) -> Agreement:
    sizes, their_scores, our_scores = [], [], []
    for found, wanted in zip(frames, expected, strict=True):
        confident = take(wanted, wanted.score > CONFIDENT)
        sizes.extend(area(confident.box))
        their_scores.extend(confident.score)
        our_scores.extend((same_object(confident, found) * found.score).max(1, initial=0))
    hit, small = np.array(our_scores) > 0, np.argsort(sizes)[: len(sizes) // 3]
    return Agreement(len(hit), hit.mean(), hit[small].mean(), sum(our_scores) / sum(their_scores))


def jpegs(scenes: Path) -> list[bytes]:
    with h5py.File(scenes) as file:
        ends, data = file["color_offsets"][:], file["color_bytes"][:]
    return [part.tobytes() for part in np.split(data, ends[1:-1])]


def read_detections(path: Path) -> list[Found]:
    with h5py.File(path) as file:
        columns = [np.split(file[name][:], file["offsets"][1:-1]) for name in Found._fields]
    return [Found(*frame) for frame in zip(*columns, strict=True)]
