"""A whole room, from ScanNet's scene0000_00 to objects.h5, cold and through Make, beside the usual script.

The two do different amounts of work. The script runs OWL-ViT on every frame, and SAM and SigLIP on every
detection, in ONNX Runtime; NumPy lifts each mask to a box, and merges the boxes. ov3d chooses what to run the
models on, and also builds 3D proposals. The script is spared the import and the text encoders, and its time
assumes that the cores share its frames perfectly. Neither side sees any ground truth. Each runs once.
"""

import argparse
import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from harness import (
    CORES,
    ROOT,
    Timing,
    duration,
    need_samples,
    on_all_cores,
    print_row,
    report,
    run_make,
    run_tool,
    time_peer,
)
from owl_peers import Owl, jpegs
from runtimes import ONNX, ONNX_PRECISIONS, Setting, decode, kept_texts
from sam_peers import Sam
from scipy.special import softmax
from siglip_peers import Siglip, scaled_text_vectors
from threadpoolctl import threadpool_limits

sys.path.append(str(ROOT / "tests" / "reference"))
from discovery import Array, aligned_iou_matrix, frame_points, read, write  # noqa: E402

SCAN, VOCAB = "scene0000_00", ROOT / "data/vocab/scannet60.yaml"
# For OWL-ViT, SAM and SigLIP. OWL-ViT is known to lose AP in ONNX Runtime's int8; the other two may.
PRECISIONS = ["float32", "int8", "int8"]
MIN_SCORE = 0.15  # the highest at which this lifting's AP25 on this room stays within a point of its best
PIXEL_STRIDE, MIN_POINTS, TRIMMED_PERCENT, MIN_SIDE_M = 4, 10, 2, 0.05
SAME_OBJECT_IOU = 0.25
RERUNS = {
    "Again, with three classes of the shipped table": "chair, sofa, lamp",
    "Again, with a fourth word that the text encoders have not seen": "chair, sofa, lamp, ukulele case",
    "Again, with nothing changed": "chair, sofa, lamp, ukulele case",
}


def class_names() -> list[str]:
    groups = yaml.safe_load(VOCAB.read_text())
    return [row["name"] if isinstance(row, dict) else row for row in groups["base"] + groups["novel"]]


def lift(points: Array, mask: Array) -> Array | None:
    """The axis-aligned box around a mask's points, without the outermost."""
    inside = points[::PIXEL_STRIDE, ::PIXEL_STRIDE][mask[::PIXEL_STRIDE, ::PIXEL_STRIDE]]
    inside = inside[~np.isnan(inside[:, 0])]
    if len(inside) < MIN_POINTS:
        return None
    low, high = np.percentile(inside, [TRIMMED_PERCENT, 100 - TRIMMED_PERCENT], axis=0)
    return np.array([*(low + high) / 2, *np.maximum(high - low, MIN_SIDE_M), 0])


def merge(rows: Array) -> Array:
    """Rows are a box, a label and a score. The best takes those of its class that overlap it, and so on."""
    rows, objects = rows[np.argsort(-rows[:, 8])], []
    while len(rows):
        same = (aligned_iou_matrix(rows[:1], rows)[0] > SAME_OBJECT_IOU) & (rows[:, 7] == rows[0, 7])
        objects.append([*np.average(rows[same, :7], 0, rows[same, 8]), rows[0, 7], rows[same, 8].sum()])
        rows = rows[~same]
    return np.reshape(objects, (-1, 9))


class Seen(NamedTuple):
    rows: list[list[float]]
    detections: int
    seconds: float


class Script:
    def __init__(self, precisions: list[str], texts: Array, min_score: float) -> None:
        owl, sam, siglip = (Setting(ONNX, precision) for precision in precisions)
        self.owl, self.sam, self.siglip = Owl(owl, class_names()), Sam(sam), Siglip(siglip)
        self.texts, self.min_score = texts, min_score

    def look(self, scenes: dict[str, Array], frame: int, file: bytes) -> Seen:
        start, image, rows = time.perf_counter(), decode(file), []
        found = self.owl.detect(image, self.min_score)
        if len(found.box):
            points = frame_points(scenes, frame)
            masks = self.sam.masks(image, found.box, (points.shape[1], points.shape[0]))
            chances = softmax(self.siglip.vectors(image, found.box) @ self.texts.T, axis=1)
            for mask, label, score, chance in zip(masks, found.label, found.score, chances, strict=True):
                if (box := lift(points, mask)) is not None:
                    rows.append([*box, label, score * chance[label] ** 0.25])
        return Seen(rows, len(found.box), time.perf_counter() - start)


def ap25(boxes: Path) -> str:
    given = need_samples() / "scannet/expected-truth.csv", boxes, "--vocab", VOCAB, "--listed-scenes"
    return f"{100 * json.loads(run_tool('eval-ap', *given, '--json', '-q').stdout)['mean']['ap']:.0f}"


def time_script(folder: Path, options: argparse.Namespace) -> tuple[Timing, str]:
    """Only its work on the frames is scaled up to all of them."""
    whole = folder / "whole.h5"
    run_tool("scene-import", "-q", need_samples() / "scannet", "--split", folder / "split.txt", "-o", whole)
    scenes, files = read(whole), jpegs(whole)
    texts = kept_texts("siglip", class_names(), scaled_text_vectors)
    load = partial(Script, options.precisions, texts, options.min_score)
    load()  # exports the models, if this is the first run
    loading, script = time_peer(load, runs=1)
    frames = range(len(files))[options.every // 2 :: options.every]
    with threadpool_limits(1):
        seen = on_all_cores(partial(script.look, scenes), frames, [files[frame] for frame in frames])
    merging, objects = time_peer(
        lambda: merge(np.reshape(sum((one.rows for one in seen), []), (-1, 9))), runs=1
    )
    seconds = loading.seconds + merging.seconds + np.mean([one.seconds for one in seen]) * len(files) / CORES

    columns = {"box": objects[:, :7], "label": objects[:, 7], "score": objects[:, 8]}
    write(
        folder / "peer.h5",
        "boxes",
        scenes=[SCAN],
        classes=class_names(),
        offsets=[0, len(objects)],
        **columns,
    )
    note = f"the script has {np.mean([one.detections for one in seen]):.0f} detections a frame"
    if options.every == 1:
        note += f", and an AP25 of {ap25(folder / 'peer.h5')}"
    else:
        note += f", and its time is scaled up from {len(frames)} of the {len(files)} frames"
        print(f"From those frames alone, the script's AP25 is {ap25(folder / 'peer.h5')}", file=sys.stderr)
    return Timing(seconds, precision=", ".join(dict.fromkeys(options.precisions))), note


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--every", type=int, default=1, metavar="N", help="time the script on every Nth frame"
    )
    parser.add_argument("--min-score", type=float, default=MIN_SCORE, help="of the script's detections")
    parser.add_argument("--precisions", nargs=3, choices=ONNX_PRECISIONS, default=PRECISIONS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "split.txt").write_text(SCAN)
        given = {"DATASET": "scannet", "DATA": need_samples() / "scannet", "SPLIT": folder / "split.txt"}
        make = partial(run_make, "objects.h5", **given, ANNOTATION="none", DEVICE="cpu", OUT=folder / "out")
        ours = make()
        ours.precision, our_ap = "int8", ap25(folder / "out/labels.h5")
        theirs, note = time_script(folder, options)
        outputs = f"**Different amounts of work.** ov3d's pseudo-labels have an AP25 of {our_ap}; {note}"
        baseline = "The three models on every frame and detection in ONNX Runtime, and NumPy"
        report("**A room of 98 frames**, to `objects.h5`", ours, baseline, theirs, outputs)
        print()
        for name, classes in RERUNS.items():
            timing = make(CLASSES=classes)
            print_row(name, duration(timing.seconds), f"{timing.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
