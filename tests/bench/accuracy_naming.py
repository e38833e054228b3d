"""How well SigLIP names true 2D boxes of everyday things and furniture, in the labelled training frames.

It takes a few boxes of each common class that the class table has, and names them with the whole
table as the vocabulary. The first run takes a few minutes; later ones use its cache.
"""

import csv
import random
import tempfile
from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np
import yaml
from harness import BUILD, ROOT, need_samples, run_tool

TABLE = ROOT / "data/indoor-classes.yaml"
CACHE = BUILD / "bench/naming-cache"
MIN_SIDE_PIXELS, MIN_BOXES, BOXES_A_CLASS = 35, 10, 4
WAYS: dict[str, list[object]] = {
    "default": [],
    "--exact": ["--exact"],
    "--crop-size 224": ["--crop-size", 224],
}

Box = tuple[str, int, list[float]]  # scene, class, corners


def sample(truth: Path, scenes: list[str], label_of: dict[str, int]) -> list[Box]:
    boxes = defaultdict(list)
    for row in csv.DictReader(truth.read_text().splitlines()):
        x0, y0, x1, y1 = corners = [float(row[key]) for key in ["x0", "y0", "x1", "y1"]]
        if row["scene"] in scenes and row["class"] in label_of and min(x1 - x0, y1 - y0) >= MIN_SIDE_PIXELS:
            boxes[label_of[row["class"]]].append((row["scene"], label_of[row["class"]], corners))
    rng = random.Random(0)
    common = [boxes[label] for label in sorted(boxes) if len(boxes[label]) >= MIN_BOXES]
    chosen = [box for some in common for box in rng.sample(some, BOXES_A_CLASS)]
    return sorted(chosen, key=lambda box: scenes.index(box[0]))


def write_proposals(path: Path, boxes: list[Box], scenes: list[str]) -> None:
    with h5py.File(path, "w") as file:
        file["scenes"], file["classes"] = scenes, np.array([], "S1")
        file["offsets"] = np.cumsum([0, *(sum(box[0] == scene for box in boxes) for scene in scenes)])
        file["box"], file["label"] = [[0, 0, 0, 1, 1, 1, 0]] * len(boxes), [-1] * len(boxes)
        file["view_frames"] = [[0, -1, -1, -1]] * len(boxes)
        file["view_boxes"] = [corners * 4 for _, _, corners in boxes]


def related(label_of: dict[str, int], classes: int) -> np.ndarray:
    """(classes, classes): one is the other, or a kind of it."""
    below = np.eye(classes, dtype=int)
    for parent, kinds in yaml.safe_load((ROOT / "data/indoor-kinds.yaml").read_text()).items():
        if parent in label_of:
            below[label_of[parent], [label_of[kind] for kind in kinds if kind in label_of]] = 1
    below = np.linalg.matrix_power(below, 3)
    return below + below.T > 0


def average_precision(scores: np.ndarray, right: np.ndarray) -> float:
    right = right[np.argsort(-scores)]
    return float((np.cumsum(right) / np.arange(1, len(right) + 1))[right].mean())


def summary(scores: np.ndarray, labels: np.ndarray, alike: np.ndarray) -> list[str]:
    right, best = alike[labels, scores.argmax(1)], scores.max(1)
    judged = {label: (labels == label) | ~alike[label, labels] for label in set(labels)}
    ap = np.mean(
        [average_precision(scores[rows, label], labels[rows] == label) for label, rows in judged.items()]
    )
    bands = [(best >= low) & (best < high) for low, high in [(0, 0.2), (0.2, 0.5), (0.5, 1.01)]]
    calibration = ", ".join(f"{100 * right[band].mean():.0f}% of {band.sum()}" for band in bands)
    return [f"top-1 {100 * right.mean():.1f}%", f"mAP {100 * ap:.1f}", f"right by score band: {calibration}"]


def main(folder: Path) -> None:
    samples, scenes = need_samples(), folder / "scenes.h5"
    run_tool(
        "scene-import",
        "-q",
        samples / "sunrgbd",
        "--split",
        samples / "sunrgbd/train-labelled.txt",
        "-o",
        scenes,
    )
    with h5py.File(scenes) as file:
        names = list(file["scenes"].asstr())
    table = yaml.safe_load(TABLE.read_text())
    label_of = {alias: i for i, row in enumerate(table) for alias in row.get("aliases", [])}
    label_of |= {row["name"]: i for i, row in enumerate(table)}
    boxes = sample(samples / "everyday/truth.csv", names, label_of)
    labels = np.array([label for _, label, _ in boxes])
    write_proposals(folder / "proposals.h5", boxes, names)
    print(f"{len(boxes)} boxes of {len(set(labels))} classes")
    for way, options in WAYS.items():
        embed = [
            "--embed",
            folder / "proposals.h5",
            "--crops",
            len(boxes),
            "--cache",
            CACHE,
            "--device",
            "cpu",
        ]
        run_tool("ov2d-detect", "-q", scenes, *embed, *options, "-o", folder / "embedded.h5")
        run_tool(
            "ov2d-detect",
            "-q",
            scenes,
            "--name",
            folder / "embedded.h5",
            "--vocab",
            TABLE,
            "-o",
            folder / "named.h5",
        )
        with h5py.File(folder / "named.h5") as file:
            figures = summary(file["class_scores"][:], labels, related(label_of, len(table)))
        print("| " + " | ".join([way, *figures]) + " |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
