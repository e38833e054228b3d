"""OWL-ViT in transformers and ONNX Runtime, from JPEG to boxes, and how far sets of detections agree."""

import io
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import torch
import transformers
from harness import BUILD, ROOT
from PIL import Image

sys.path.append(str(ROOT / "tests" / "reference"))
from pretrained import Reference  # noqa: E402

NAMES = ["chair", "table", "bed", "desk", "sofa", "bookshelf", "dresser", "nightstand", "toilet", "bathtub"]
KEPT = BUILD / "bench" / "owlvit"  # what takes long to make, and is not timed
SIDE = 768
SAME_BOX_IOU = 0.5
CONFIDENT = 0.1

# From a batch of pixels to each patch's scores (images, patches, classes) and box (images, patches, 4).
Network = Callable[[Any], tuple[Any, Any]]


class Found(NamedTuple):
    """One frame's detections, named as in a detections file."""

    box: Any
    label: Any
    score: Any


def default_model() -> Path:
    from huggingface_hub import snapshot_download

    wanted = ["config.json", "merges.txt", "vocab.json", "model.safetensors"]
    return Path(snapshot_download("google/owlvit-base-patch32", allow_patterns=wanted))


class ImageSide(torch.nn.Module):
    """A Network, with the names embedded beforehand."""

    def __init__(self, model: Path) -> None:
        super().__init__()
        reference = Reference(model)
        self.owl = reference.model
        self.register_buffer("texts", torch.from_numpy(reference.text_vectors(NAMES)))

    def forward(self, pixels: Any) -> tuple[Any, Any]:
        grid = self.owl.image_embedder(pixels.to(self.texts))[0]
        features = grid.flatten(1, 2)
        logits = self.owl.class_predictor(features, self.texts.expand(pixels.shape[0], -1, -1))[0]
        return logits.float().sigmoid().cpu(), self.owl.box_predictor(features, grid).float().cpu()


def export_onnx(model: Path, folder: Path) -> None:
    """The int8 settings are those that ONNX Runtime advises for transformers, and for a CPU without VNNI."""
    from onnxruntime.quantization import quantize_dynamic

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        made = Path(temporary) / "made"
        made.mkdir()
        plain, example = made / "float32.onnx", (torch.zeros(1, 3, SIDE, SIDE),)
        torch.onnx.export(ImageSide(model), example, plain, input_names=["pixels"], dynamo=False)
        quantize_dynamic(
            plain, made / "int8.onnx", op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True
        )
        made.rename(folder)


def onnx_network(model: Path, precision: str) -> Network:
    import onnxruntime

    folder = KEPT / f"transformers-{transformers.__version__}-onnxruntime-{onnxruntime.__version__}"
    if not folder.exists():
        export_onnx(model, folder)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(folder / f"{precision}.onnx", options)
    return lambda pixels: session.run(None, {"pixels": pixels.numpy()})


def look(network: Network, files: list[bytes], batch: int = 1, device: str = "cpu") -> list[Found]:
    """Every patch's box and best class. Resizing is by torchvision where that is installed."""
    processor = transformers.OwlViTImageProcessor()
    where = {"device": device} if device == "cuda" else {}
    frames = []
    for first in range(0, len(files), batch):
        images = [Image.open(io.BytesIO(file)).convert("RGB") for file in files[first : first + batch]]
        with torch.inference_mode():
            outputs = network(processor(images, return_tensors="pt", **where).pixel_values)
        for image, scores, boxes in zip(images, *map(np.asarray, outputs), strict=True):
            centre, half = boxes[:, :2], boxes[:, 2:] / 2
            corners = np.hstack([centre - half, centre + half]).clip(0, 1) * (image.size * 2)
            frames.append(Found(corners, scores.argmax(1), scores.max(1)))
    return frames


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
