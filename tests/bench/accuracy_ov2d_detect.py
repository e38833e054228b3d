"""What faster ways of running OWL-ViT cost in accuracy, on the SUN RGB-D sample's labelled training frames.

Each is held against the sample's own detections, which are from transformers in float32. Like those, it keeps
only a box's best class, and scores over 0.05. The first run takes ten minutes; later ones use its detections.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import h5py
import numpy as np
from harness import KEPT, need_samples, on_all_cores, run_tool
from owl_peers import Found, Owl, agreement, jpegs, read_detections
from runtimes import ONNX, Setting, decode

MIN_SCORE = 0.05


def write_like(path: Path, like: Path, frames: list[Found]) -> None:
    """`like` is a detections file of the same frames and classes."""
    with h5py.File(shutil.copy(like, path), "a") as file:
        columns = dict(zip(Found._fields, map(np.concatenate, zip(*frames, strict=True)), strict=True))
        columns["offsets"] = np.cumsum([0, *(len(frame.box) for frame in frames)])
        for name in [*columns, "mask_offsets", "mask_rle", "mask_size"]:
            file.pop(name, None)
        file.update(columns)


def onnx_detections(folder: Path) -> Path:
    kept = KEPT / "onnx-int8-detections.h5"
    if not kept.exists():
        owl = Owl(Setting(ONNX, "int8"))
        frames = on_all_cores(lambda file: owl.detect(decode(file), MIN_SCORE), jpegs(folder / "scenes.h5"))
        write_like(folder / "onnx.h5", folder / "float32.h5", frames)
        shutil.move(folder / "onnx.h5", kept)
    return kept


def our_detections(folder: Path, vocab: Path, *options: object) -> Path:
    out = folder / "ours.h5"
    common = ["--vocab", vocab, "--cache", KEPT / "cache", "--min-score", MIN_SCORE, "--device", "cpu"]
    run_tool("ov2d-detect", "-q", folder / "scenes.h5", *common, *options, "-o", out)
    with h5py.File(out, "a") as file:
        del file["class_scores"]
    return out


def score(name: str, detections: Path, folder: Path, vocab: Path) -> None:
    lifted = folder / "lifted.h5"
    run_tool("backproject", "-q", folder / "scenes.h5", detections, "--vocab", vocab, "-o", lifted)
    options = ["--vocab", vocab, "--top", 10, "--json"]
    scores = json.loads(run_tool("eval-ap", "-q", folder / "truth.h5", lifted, *options).stdout)
    groups = [f"{group} AP25 {100 * scores[group]['ap']:.1f}" for group in ["mean", "base", "novel"]]
    aps, boxes = zip(*((one["ap"], one["truth"]) for one in scores["classes"].values()), strict=True)
    groups.append(f"weighted by boxes {100 * np.average(aps, weights=boxes):.1f}")
    groups.append(", ".join(f"{label} {100 * one['ap']:.0f}" for label, one in scores["classes"].items()))
    alike = agreement(read_detections(detections), read_detections(folder / "float32.h5"))
    print("| " + " | ".join([name, *groups, str(alike)]) + " |", flush=True)


def main(folder: Path, data: Path, val: bool) -> None:
    scenes, vocab = folder / "scenes.h5", data / "vocab.yaml"
    outs = ["-o", scenes, "--truth", folder / "truth.h5"]
    run_tool("scene-import", "-q", data, "--split", "val" if val else data / "train-labelled.txt", *outs)
    results = [data / "owlvit/results.json", "--index", data / "owlvit/index.json"]
    run_tool("ov2d-import", "-q", scenes, *results, "--vocab", vocab, "-o", folder / "float32.h5")
    score("transformers, float32", folder / "float32.h5", folder, vocab)
    score("ov2d-detect", our_detections(folder, vocab), folder, vocab)
    if val:
        return
    for patches in [432, 300]:
        score(f"--patches {patches}", our_detections(folder, vocab, "--patches", patches), folder, vocab)
    score("ONNX Runtime, int8", onnx_detections(folder), folder, vocab)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--val", action="store_true", help="only report the default, on val")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), need_samples() / "sunrgbd", parser.parse_args().val)
