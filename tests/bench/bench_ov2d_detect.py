"""ov2d-detect beside transformers, from JPEG to boxes, in seconds a frame; ours includes its start-up.

On the CPU: the default model on the SUN RGB-D sample. With `--device cuda`: a full-size OWL-ViT with random
weights on generated rooms, which needs no network; OWL-ViT, OWLv2 and CLIP are first checked against the CPU.
"""

import argparse
import io
import sys
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
import transformers
from harness import ROOT, Timing, need_samples, report, run_tool, time_peer
from PIL import Image

sys.path.append(str(ROOT / "tests" / "reference"))
from pretrained import Reference, save_random  # noqa: E402

NAMES = ["chair", "table", "bed", "desk", "sofa", "bookshelf", "dresser", "nightstand", "toilet", "bathtub"]
EVERY_PATCH = ["--min-score", 0, "--nms-iou", 1, "--max-detections", 9999]


def detect(folder: Path, scenes: str, model: Path, *options: object) -> Timing:
    common = [
        "-q",
        folder / scenes,
        "--vocab",
        folder / "names.txt",
        "--model",
        model,
        "-o",
        folder / "out.h5",
    ]
    return run_tool("ov2d-detect", *common, *options)


def outputs(folder: Path) -> tuple[Any, Any]:
    with h5py.File(folder / "out.h5") as file:
        return file["box"][:], file["class_scores"][:]


def jpegs(scenes: Path) -> list[bytes]:
    with h5py.File(scenes) as file:
        ends, data = file["color_offsets"][:], file["color_bytes"][:]
    return [data[first:end].tobytes() for first, end in zip(ends[:-1], ends[1:], strict=True)]


def differences(ours: tuple[Any, Any], theirs: tuple[Any, Any]) -> tuple[float, float]:
    """The largest of a box, in pixels, and of a score, between each of our boxes and their nearest."""
    gaps = np.abs(ours[0][:, None] - theirs[0]).max(2)
    return float(gaps.min(1).max()), float(np.abs(ours[1] - theirs[1][gaps.argmin(1)]).max())


class ImageSide(torch.nn.Module):
    """From pixels to each patch's best score and box, with the names embedded beforehand."""

    def __init__(self, reference: Reference) -> None:
        super().__init__()
        self.owl = reference.model
        self.register_buffer("texts", torch.from_numpy(reference.text_vectors(NAMES)))

    def forward(self, pixels: Any) -> tuple[Any, Any]:
        grid = self.owl.image_embedder(pixels)[0]
        features = grid.flatten(1, 2)
        logits = self.owl.class_predictor(features, self.texts.expand(len(pixels), -1, -1))[0]
        return logits.sigmoid().amax(-1), self.owl.box_predictor(features, grid)


def time_frames(network: Any, files: list[bytes], batch: int, device: str = "cpu") -> Timing:
    """Resizing is by torchvision where that is installed."""
    processor = transformers.OwlViTImageProcessor()
    where = {"device": device} if device == "cuda" else {}

    def work(some: list[bytes]) -> None:
        for first in range(0, len(some), batch):
            images = [Image.open(io.BytesIO(file)).convert("RGB") for file in some[first : first + batch]]
            scores, boxes = network(processor(images, return_tensors="pt", **where).pixel_values)
            boxes[scores > 0.03].tolist()

    with torch.inference_mode():
        work(files[: batch if device == "cuda" else 1])
        return Timing(time_peer(lambda: work(files)).seconds / len(files))


def peer_seconds(model: Path, files: list[bytes], device: str, dtype: Any, batch: int) -> Timing:
    network = ImageSide(Reference(model)).to(device, dtype)
    return time_frames(lambda pixels: network(pixels.to(device, dtype)), files, batch, device)


def beside_onnx(ours: Timing, model: Path, files: list[bytes], folder: Path) -> None:
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    plain, small = folder / "float32.onnx", folder / "int8.onnx"
    example = (torch.zeros(1, 3, 768, 768),)
    torch.onnx.export(ImageSide(Reference(model)), example, plain, input_names=["pixels"], dynamo=False)
    quantize_dynamic(plain, small, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
    for path, note in [(plain, ""), (small, "its label AP is not measured")]:
        run = onnxruntime.InferenceSession(path).run
        peer = time_frames(lambda pixels, run=run: run(None, {"pixels": pixels.numpy()}), files, 1)
        report("ov2d-detect, a frame", ours, f"ONNX Runtime, {path.stem}", peer, note)


def per_frame(timing: Timing, frames: int) -> Timing:
    return Timing(timing.seconds / frames, timing.peak_mb)


def on_cpu(folder: Path, frames: int, onnx: bool) -> None:
    from huggingface_hub import snapshot_download

    data = need_samples() / "sunrgbd"
    wanted = ["config.json", "merges.txt", "vocab.json", "model.safetensors"]
    model = Path(snapshot_download("google/owlvit-base-patch32", allow_patterns=wanted))
    (folder / "list.txt").write_text("\n".join((data / "train-labelled.txt").read_text().split()[:frames]))
    run_tool("scene-import", "-q", data, "--split", folder / "list.txt", "-o", folder / "scenes.h5")
    files = jpegs(folder / "scenes.h5")

    detect(folder, "scenes.h5", model, "--exact", "--shard", f"0/{frames}", *EVERY_PATCH)
    image = Image.open(io.BytesIO(files[0]))
    boxes, scores = Reference(model).detect(image, NAMES)
    pixels, score = differences(outputs(folder), (boxes.clip(0, image.size * 2), scores))
    assert pixels < 2 and score < 0.02
    note = f"--exact is within {pixels:.2f} pixels and {score:.3f} of it"

    ours = per_frame(detect(folder, "scenes.h5", model, "--device", "cpu"), frames)
    plain = peer_seconds(model, files[:4], "cpu", torch.float32, 1)
    report("ov2d-detect, a frame", ours, "transformers, float32", plain, note)
    native = torch.cpu._is_avx512_bf16_supported()
    best = peer_seconds(
        model, files[: 8 if native else 4], "cpu", torch.bfloat16 if native else torch.float32, 4
    )
    name = "transformers, batches of 4, " + ("bfloat16" if native else "float32")
    report("ov2d-detect, a frame", ours, name, best, "" if native else "this CPU has no bfloat16")
    if onnx:
        beside_onnx(ours, model, files[:4], folder)


def check_gpu(folder: Path, model: Path, *options: object) -> None:
    detect(folder, "one.h5", model, "--device", "cpu", "--exact", *options)
    expected = outputs(folder)
    for precision, most_pixels, most_score in [("float32", 0.5, 0.005), ("bfloat16", 20, 0.1)]:
        detect(folder, "one.h5", model, "--device", "cuda", "--precision", precision, *options)
        pixels, score = differences(outputs(folder), expected)
        print(f"{model.name}, {precision}: within {pixels:.3f} pixels and {score:.4f} of the CPU", flush=True)
        assert pixels < most_pixels and score < most_score


def generate(folder: Path, name: str, rooms: int, views: int) -> None:
    size = ["--rooms", rooms, "--frames", views, "--width", 640]
    run_tool("scene-synth", "-q", "-o", folder / name, *size, "--no-masks")
    outs = ["-o", folder / f"{name}.h5", "--truth", folder / f"{name}-truth.h5"]
    run_tool("scene-import", "-q", folder / name, *outs)


def on_gpu(folder: Path, frames: int) -> None:
    generate(folder, "one", 1, 1)
    model = save_random(folder / "owlvit", "owlvit", full_size=True)
    check_gpu(folder, model, *EVERY_PATCH)
    check_gpu(folder, save_random(folder / "owlv2", "owlv2"), *EVERY_PATCH)
    check_gpu(folder, save_random(folder / "clip", "clip"), "--name", folder / "one-truth.h5")

    generate(folder, "scenes", max(frames // 50, 1), 50)
    files = jpegs(folder / "scenes.h5")
    start = detect(folder, "one.h5", model, "--device", "cuda")
    ours = per_frame(detect(folder, "scenes.h5", model, "--device", "cuda"), len(files))
    peer = peer_seconds(model, files[:256], "cuda", torch.bfloat16, 32)
    note = f"{len(files)} frames, all 576 patches; one frame takes {start.seconds:.2f} s"
    report("ov2d-detect on a GPU, a frame", ours, "transformers, batches of 32, bfloat16", peer, note)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--frames", type=int, help="default: 40 on a CPU, 2000 on a GPU")
    parser.add_argument("--onnx", action="store_true", help="also time ONNX Runtime, in a minute more")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (Path(temporary) / "names.txt").write_text("\n".join(NAMES))
        if arguments.device == "cuda":
            on_gpu(Path(temporary), arguments.frames or 2000)
        else:
            on_cpu(Path(temporary), arguments.frames or 40, arguments.onnx)
