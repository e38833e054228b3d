"""ov2d-detect with many classes, and on a GPU. bench_models.py compares it with its peers on a CPU.

On the CPU: the default model on the SUN RGB-D sample, with LVIS's 1,203 classes. With `--device cuda`: a
full-size OWL-ViT with random weights on generated rooms, which needs no network, beside transformers, from
JPEG to boxes; ours includes its start-up. OWL-ViT, OWLv2, CLIP and SAM are first checked against the CPU.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
import transformers
from harness import ROOT, Timing, import_frames, need_samples, report, run_tool, time_peer
from owl_peers import MODEL, NAMES, Found, ImageSide, best_classes, jpegs, read_detections
from runtimes import decode

sys.path.append(str(ROOT / "tests" / "reference"))
from pretrained import Reference, save_random, save_random_sam  # noqa: E402

EVERY_PATCH = ["--min-score", 0, "--nms-iou", 1, "--max-detections", 9999]
GPU_BATCH = 32


def detect(
    folder: Path, scenes: str, model: Path | str, *options: object, vocab: str = "names.txt"
) -> Timing:
    files = [folder / scenes, "--vocab", folder / vocab, "--model", model, "-o", folder / "out.h5"]
    return run_tool("ov2d-detect", "-q", *files, *options)


def outputs(folder: Path) -> tuple[Any, Any]:
    with h5py.File(folder / "out.h5") as file:
        return file["box"][:], file["class_scores"][:]


def differences(ours: tuple[Any, Any], theirs: tuple[Any, Any]) -> tuple[float, float]:
    """The largest of a box, in pixels, and of a score, between each of our boxes and their nearest."""
    gaps = np.abs(ours[0][:, None] - theirs[0]).max(2)
    return float(gaps.min(1).max()), float(np.abs(ours[1] - theirs[1][gaps.argmin(1)]).max())


def many_classes(folder: Path, frames: int) -> None:
    """A tenth of LVIS's names, then all. The regions come from the cache, since no name changes those."""
    options = ["--device", "cpu", "--cache", folder / "cache"]
    import_frames(folder / "scenes.h5", frames)
    detect(folder, "scenes.h5", MODEL, *options)
    names = (need_samples() / "embeddings" / "lvis-names.txt").read_text().splitlines()
    frame_kb = (folder / "scenes.h5").stat().st_size / frames / 1e3
    cache_kb = sum(entry.stat().st_size for entry in (folder / "cache").rglob("*.h5")) / frames / 1e3
    print(f"A frame takes {frame_kb:.0f} kB, and its entry in the cache {cache_kb:.0f} kB")
    for some in [names[::10], names]:
        (folder / "many.txt").write_text("\n".join(some))
        embedding = run_tool(
            "llm-hier", "-q", folder / "many.txt", "--device", "cpu", "-o", folder / "many.h5"
        )
        scoring = detect(folder, "scenes.h5", MODEL, *options, vocab="many.h5").per(frames)
        count = sum(len(frame.box) for frame in read_detections(folder / "out.h5")) / frames
        size_kb = (folder / "out.h5").stat().st_size / frames / 1e3
        print(
            f"{len(some)} classes: llm-hier takes {embedding.seconds:.2f} s and {embedding.peak_mb:.0f} MB; "
            f"ov2d-detect, cached, {1e3 * scoring.seconds:.1f} ms a frame and {scoring.peak_mb:.0f} MB, "
            f"and writes {count:.0f} detections a frame in {size_kb:.1f} kB"
        )


def check_gpu(folder: Path, model: Path, *options: object) -> None:
    detect(folder, "one.h5", model, "--device", "cpu", "--exact", *options)
    expected = outputs(folder)
    for precision, most_pixels, most_score in [("float32", 0.5, 0.005), ("bfloat16", 20, 0.1)]:
        detect(folder, "one.h5", model, "--device", "cuda", "--precision", precision, *options)
        pixels, score = differences(outputs(folder), expected)
        print(f"{model.name}, {precision}: within {pixels:.3f} pixels and {score:.4f} of the CPU", flush=True)
        assert pixels < most_pixels and score < most_score


def check_masks_on_gpu(folder: Path, model: Path) -> None:
    sam = save_random_sam(folder / "sam")
    detect(folder, "one.h5", model, "--device", "cpu", "--exact")
    (folder / "out.h5").rename(folder / "boxes.h5")
    qualities = []
    for device, precision in [("cpu", "float32"), ("cuda", "float32"), ("cuda", "bfloat16")]:
        run_tool(
            "ov2d-detect",
            "-q",
            folder / "one.h5",
            "--segment",
            folder / "boxes.h5",
            "--mask-model",
            sam,
            "--device",
            device,
            "--precision",
            precision,
            "-o",
            folder / "out.h5",
        )
        with h5py.File(folder / "out.h5") as file:
            qualities.append(file["quality"][:])
    float32, bfloat16 = np.median(np.abs(np.array(qualities[1:]) - qualities[0]), axis=1)
    print(f"SAM's predicted IoUs: within a median {float32:.4f} of the CPU, and {bfloat16:.4f} in bfloat16")
    assert float32 < 0.002 and bfloat16 < 0.05


def generate(folder: Path, name: str, rooms: int, views: int) -> None:
    size = ["--rooms", rooms, "--frames", views, "--width", 640]
    run_tool("scene-synth", "-q", "-o", folder / name, *size, "--no-masks")
    outs = ["-o", folder / f"{name}.h5", "--truth", folder / f"{name}-truth.h5"]
    run_tool("scene-import", "-q", folder / name, *outs)


def time_transformers(model: Path, files: list[bytes]) -> Timing:
    """It is warmed up, and keeps overlapping boxes. It resizes by torchvision, if that is installed."""
    network, processor = ImageSide(model).to("cuda", torch.bfloat16), transformers.OwlViTImageProcessor()
    texts = torch.from_numpy(Reference(model).text_vectors(NAMES)).to("cuda", torch.bfloat16)

    def look(first: int) -> list[Found]:
        images = list(map(decode, files[first : first + GPU_BATCH]))
        with torch.inference_mode():
            outputs = network(
                processor(images, return_tensors="pt", device="cuda").pixel_values.to(texts), texts
            )
        return list(map(best_classes, *(output.cpu().numpy() for output in outputs), images))

    look(0)
    return time_peer(lambda: list(map(look, range(0, len(files), GPU_BATCH))), runs=1)[0]


def on_gpu(folder: Path, frames: int) -> None:
    generate(folder, "one", 1, 1)
    model = save_random(folder / "owlvit", "owlvit", full_size=True)
    check_gpu(folder, model, *EVERY_PATCH)
    check_gpu(folder, save_random(folder / "owlv2", "owlv2"), *EVERY_PATCH)
    check_gpu(folder, save_random(folder / "clip", "clip"), "--name", folder / "one-truth.h5")
    check_masks_on_gpu(folder, folder / "owlv2")

    generate(folder, "scenes", max(frames // 50, 1), 50)
    files = jpegs(folder / "scenes.h5")
    start = detect(folder, "one.h5", model, "--device", "cuda")
    ours = detect(folder, "scenes.h5", model, "--device", "cuda").per(len(files))
    peer = time_transformers(model, files).per(len(files))
    ours.precision = peer.precision = "bfloat16"
    note = f"{len(files)} frames, one run each; one frame takes {start.seconds:.2f} s"
    report("OWL-ViT on a GPU, a frame", ours, f"transformers, batches of {GPU_BATCH}", peer, note)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--frames", type=int, help="default: 40 on a CPU, 2000 on a GPU")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (Path(temporary) / "names.txt").write_text("\n".join(NAMES))
        if arguments.device == "cuda":
            on_gpu(Path(temporary), arguments.frames or 2000)
        else:
            many_classes(Path(temporary), arguments.frames or 40)
