"""The regions' recall, and what SAM's faster settings cost, on the sample's labelled training frames.

The ground truth is NYU Depth v2's per-pixel labels. The first run takes ten minutes; later ones use a cache.
"""

import argparse
import csv
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from harness import BUILD, need_samples, run_tool
from PIL import Image
from pycocotools import mask as coco

DATA = need_samples()
COUNTS = [20, 40, 80, 128]
SETTINGS = {"--exact": ["--exact"], "--precision float32": ["--precision", "float32"], "default": []}


def true_regions() -> dict[str, list[tuple[int, list[float]]]]:
    """Each scene's regions, as a number and a box."""
    regions = defaultdict(list)
    with (DATA / "everyday/truth.csv").open() as file:
        for row in csv.DictReader(file):
            box = [float(row[key]) for key in ["x0", "y0", "x1", "y1"]]
            regions[row["scene"]].append((int(row["region"]), box))
    return regions


TRUTH = true_regions()


def true_masks(scene: str) -> list[Any]:
    numbers = np.array(Image.open(DATA / "everyday/masks" / f"{Path(scene).name}.png"))
    return [coco.encode(np.asfortranarray(numbers == number, np.uint8)) for number, _ in TRUTH[scene]]


def read(path: Path) -> dict[str, tuple[Any, list[Any]]]:
    """The boxes and masks of each scene, which is one frame."""
    with h5py.File(path) as file:
        strings = np.split(file["mask_rle"][:], file["mask_offsets"][1:-1])
        sizes = file["mask_size"][:].tolist()
        masks = [
            {"size": size[::-1], "counts": rle.tobytes()} for size, rle in zip(sizes, strings, strict=True)
        ]
        spans = zip(file["scenes"].asstr(), file["offsets"][:-1], file["offsets"][1:], strict=True)
        return {scene: (file["box"][first:end], masks[first:end]) for scene, first, end in spans}


def overlaps(a: Any, b: Any) -> Any:
    return np.reshape(coco.iou(a, b, [0] * len(b)), (len(a), len(b)))


def corner_and_size(boxes: Any) -> Any:
    return np.reshape(boxes, (-1, 4)) @ [[1.0, 0, -1, 0], [0, 1, 0, -1], [0, 0, 1, 0], [0, 0, 0, 1]]


def print_recall(regions: Path) -> None:
    by_box, by_mask = [], []
    for scene, (boxes, masks) in read(regions).items():
        by_box += list(overlaps(corner_and_size([box for _, box in TRUTH[scene]]), corner_and_size(boxes)))
        by_mask += list(overlaps(true_masks(scene), masks))
    print(f"Recall of {len(by_box)} objects at an IoU of 0.5 by the best {COUNTS} regions of a frame")
    for name, rows in [("boxes", by_box), ("masks", by_mask)]:
        print(
            name, [f"{np.mean([row[:count].max(initial=0) > 0.5 for row in rows]):.1%}" for count in COUNTS]
        )


def write_true_boxes(path: Path, scenes: Path, step: int) -> None:
    with h5py.File(scenes) as source, h5py.File(path, "w") as file:
        file["scenes"], file["frames"] = source["scenes"][::step], source["frames"][::step]
        boxes = [[box for _, box in TRUTH[scene]] for scene in file["scenes"].asstr()]
        file["frame_offsets"], file["offsets"] = np.arange(len(boxes) + 1), np.cumsum([0, *map(len, boxes)])
        file["box"], file["classes"] = [box for frame in boxes for box in frame], ["object"]
        file["label"], file["score"] = np.zeros(len(file["box"]), int), np.ones(len(file["box"]))


def mean_iou(a: list[Any], b: list[Any]) -> float:
    return float(np.mean([overlaps([one], [other]) for one, other in zip(a, b, strict=True)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=BUILD / "bench" / "owlvit" / "cache")
    parser.add_argument("--step", type=int, default=10, help="compare SAM's settings on every STEP-th frame")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scenes, boxes, out = (Path(name) / f"{stem}.h5" for stem in ["scenes", "boxes", "out"])
        run_tool(
            "scene-import",
            "-q",
            DATA / "sunrgbd",
            "--split",
            DATA / "sunrgbd/train-labelled.txt",
            "-o",
            scenes,
        )
        common = ["-q", scenes, "--device", "cpu", "--cache", args.cache, "-o", out]
        run_tool("ov2d-detect", *common, "--unnamed", "--masks")
        print_recall(out)
        write_true_boxes(boxes, scenes, args.step)
        found = {}
        for setting, options in SETTINGS.items():
            run_tool("ov2d-detect", *common, "--segment", boxes, *options)
            found[setting] = [mask for _, masks in read(out).values() for mask in masks]
        truth = [mask for scene in read(out) for mask in true_masks(scene)]
    print(f"Mean IoU of the masks for {len(truth)} true boxes: with the true masks, and with --exact's")
    for setting, masks in found.items():
        print(setting, f"{mean_iou(masks, truth):.3f} {mean_iou(masks, found['--exact']):.3f}")


if __name__ == "__main__":
    main()
