"""ov2d-detect beside its peers, from JPEG to boxes, in seconds a frame; ours includes its start-up.

On the CPU: the default model on the SUN RGB-D sample, beside transformers and ONNX Runtime, whose export the
first run makes; then with LVIS's 1,203 classes. With `--device cuda`: a full-size OWL-ViT with random weights
on generated rooms, which needs no network; OWL-ViT, OWLv2, CLIP and SAM are first checked against the CPU.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from harness import ROOT, Timing, need_samples, report, run_tool, time_peer
from owl_peers import (
    NAMES,
    Found,
    ImageSide,
    Network,
    agreement,
    default_model,
    jpegs,
    look,
    onnx_network,
    read_detections,
    suppress,
)

sys.path.append(str(ROOT / "tests" / "reference"))
from pretrained import save_random, save_random_sam  # noqa: E402

EVERY_PATCH = ["--min-score", 0, "--nms-iou", 1, "--max-detections", 9999]
MIN_SCORE = 0.03
PEER_FRAMES, EXACT_FRAMES = 4, 10

# OWL-ViT B/32's multiplications and additions for one image: in its layers' products, which can be in int8,
# and in attention, the patches' embedding and the heads.
PATCHES, WIDTH, LAYERS = 576, 768, 12
LAYER_FLOPS = 2 * LAYERS * (PATCHES + 1) * 12 * WIDTH**2
OTHER_FLOPS = 4 * LAYERS * (PATCHES + 1) ** 2 * WIDTH + 2 * PATCHES * WIDTH * (3 * 32**2 + 2 * WIDTH + 512)


def detect(folder: Path, scenes: str, model: Path, *options: object, vocab: str = "names.txt") -> Timing:
    files = [folder / scenes, "--vocab", folder / vocab, "--model", model, "-o", folder / "out.h5"]
    return run_tool("ov2d-detect", "-q", *files, *options)


def outputs(folder: Path) -> tuple[Any, Any]:
    with h5py.File(folder / "out.h5") as file:
        return file["box"][:], file["class_scores"][:]


def differences(ours: tuple[Any, Any], theirs: tuple[Any, Any]) -> tuple[float, float]:
    """The largest of a box, in pixels, and of a score, between each of our boxes and their nearest."""
    gaps = np.abs(ours[0][:, None] - theirs[0]).max(2)
    return float(gaps.min(1).max()), float(np.abs(ours[1] - theirs[1][gaps.argmin(1)]).max())


def per_frame(timing: Timing, frames: int) -> Timing:
    return Timing(timing.seconds / frames, timing.peak_mb)


def time_frames(
    network: Network, files: list[bytes], batch: int, device: str = "cpu"
) -> tuple[Timing, list[Found]]:
    """The peer is warmed up first, and its suppression of overlapping boxes is not timed."""
    found: list[Found] = []
    look(network, files[: batch if device == "cuda" else 1], batch, device)
    timing = time_peer(lambda: found.extend(look(network, files, batch, device)))
    return per_frame(timing, len(files)), [suppress(frame, MIN_SCORE) for frame in found]


def time_peers(model: Path, files: list[bytes]) -> dict[str, tuple[Timing, list[Found]]]:
    network = ImageSide(model)
    peers = {"transformers, float32": time_frames(network, files, len(files))}
    if torch.cpu._is_avx512_bf16_supported():
        peers["transformers, bfloat16"] = time_frames(network.to(torch.bfloat16), files, len(files))
    else:
        print("transformers in bfloat16: left out, since this CPU has no such instructions")
    for precision in ["float32", "int8"]:
        peers[f"ONNX Runtime, {precision}"] = time_frames(onnx_network(model, precision), files, 1)
    return peers


def import_frames(folder: Path, name: str, frames: int) -> None:
    data = need_samples() / "sunrgbd"
    (folder / "list.txt").write_text("\n".join((data / "train-labelled.txt").read_text().split()[:frames]))
    run_tool("scene-import", "-q", data, "--split", folder / "list.txt", "-o", folder / name)


def beside_peers(folder: Path, model: Path, frames: int) -> None:
    peak = json.loads(run_tool("cpu-peak").stdout)
    fastest = peak["default"] if torch.cpu._is_avx512_bf16_supported() else peak["float32"]
    ours = per_frame(
        detect(folder, "scenes.h5", model, "--device", "cpu", "--cache", folder / "cache"), frames
    )
    found = read_detections(folder / "out.h5")[:PEER_FRAMES]
    share = (LAYER_FLOPS / peak["int8"] + OTHER_FLOPS / fastest) / ours.seconds
    exact = per_frame(detect(folder, "few.h5", model, "--device", "cpu", "--exact"), EXACT_FRAMES)
    exact_found = read_detections(folder / "out.h5")[:PEER_FRAMES]
    exact_share = (LAYER_FLOPS + OTHER_FLOPS) / peak["float32"] / exact.seconds

    peers = time_peers(model, jpegs(folder / "scenes.h5")[:PEER_FRAMES])
    expected = peers["transformers, float32"][1]
    print(f"The limit is {peak['float32'] / 1e9:.0f} GFLOP/s in float32 and {peak['int8'] / 1e9:.0f} in int8")
    print(f"ov2d-detect runs at {share:.0%} of it, and {agreement(found, expected)}")
    print(f"ov2d-detect --exact runs at {exact_share:.0%} of it, and {agreement(exact_found, expected)}")
    assert agreement(found, expected).found > 0.85 and agreement(exact_found, expected).found > 0.95
    for name, (timing, theirs) in peers.items():
        report("ov2d-detect, a frame", ours, name, timing, f"the peer {agreement(theirs, expected)}")
    best = min((name for name in peers if name.endswith("float32")), key=lambda name: peers[name][0].seconds)
    report("ov2d-detect --exact, a frame", exact, best, peers[best][0], "the faster peer in float32")


def many_classes(folder: Path, model: Path, frames: int) -> None:
    """A tenth of LVIS's names, then all. The regions come from the cache, since no name changes those."""
    names = (need_samples() / "embeddings" / "lvis-names.txt").read_text().splitlines()
    frame_kb = (folder / "scenes.h5").stat().st_size / frames / 1e3
    cache_kb = sum(entry.stat().st_size for entry in (folder / "cache").rglob("*.h5")) / frames / 1e3
    print(f"A frame takes {frame_kb:.0f} kB, and its entry in the cache {cache_kb:.0f} kB")
    for some in [names[::10], names]:
        (folder / "many.txt").write_text("\n".join(some))
        embedding = run_tool(
            "llm-hier", "-q", folder / "many.txt", "--device", "cpu", "-o", folder / "many.h5"
        )
        options = ["--device", "cpu", "--cache", folder / "cache"]
        scoring = per_frame(detect(folder, "scenes.h5", model, *options, vocab="many.h5"), frames)
        count = sum(len(frame.box) for frame in read_detections(folder / "out.h5")) / frames
        size_kb = (folder / "out.h5").stat().st_size / frames / 1e3
        print(
            f"{len(some)} classes: llm-hier takes {embedding.seconds:.2f} s and {embedding.peak_mb:.0f} MB; "
            f"ov2d-detect, cached, {1e3 * scoring.seconds:.1f} ms a frame and {scoring.peak_mb:.0f} MB, "
            f"and writes {count:.0f} detections a frame in {size_kb:.1f} kB"
        )


def on_cpu(folder: Path, frames: int) -> None:
    import_frames(folder, "scenes.h5", frames)
    import_frames(folder, "few.h5", EXACT_FRAMES)
    model = default_model()
    beside_peers(folder, model, frames)
    many_classes(folder, model, frames)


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
    ours = per_frame(detect(folder, "scenes.h5", model, "--device", "cuda"), len(files))
    peer = time_frames(ImageSide(model).to("cuda", torch.bfloat16), files[:256], 32, "cuda")[0]
    note = f"{len(files)} frames; one frame takes {start.seconds:.2f} s"
    report("ov2d-detect on a GPU, a frame", ours, "transformers, batches of 32, bfloat16", peer, note)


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
            on_cpu(Path(temporary), max(arguments.frames or 40, PEER_FRAMES))
