"""F1 of objects.h5 at IoU 0.25, with no threshold, and what each part of the method adds.

python tests/bench/accuracy_objects.py --work runs/bench [--val]
"""

import argparse
import csv
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np
from discovery_tasks import DEFAULT, EVERYDAY_THINGS, FURNITURE, SCANNET60, UNLISTED, Task, Variant, Work
from harness import ROOT, need_samples, run_tool

sys.path.append(str(ROOT / "tests" / "reference"))
from discovery import Array, iou_matrix, read  # noqa: E402

NO_OBJECTS = {"", "wall", "floor", "ceiling", "doorframe"}
UNLISTED_FRAMES = replace(UNLISTED, truth=EVERYDAY_THINGS.truth, shape=EVERYDAY_THINGS.shape)


def forget_views(proposals: h5py.File) -> None:
    proposals["views"][...] = 0


@dataclass(frozen=True)
class Ablation:
    variant: Variant = DEFAULT
    options: tuple[object, ...] = ()


ABLATIONS = {
    "Default": Ablation(),
    "No SigLIP": Ablation(Variant(siglip=False)),
    "Neither SAM nor SigLIP": Ablation(Variant(sam=False, siglip=False)),
    "No objectness: pseudo-labels alone vouch": Ablation(Variant(edit_proposals=forget_views)),
    "Objectness alone vouches": Ablation(options=("--label-power", 1000)),
    "Pieces, parts and groups stay": Ablation(options=("--part-volume", 1)),
    "No preference for common names": Ablation(options=("--rare-name", 1)),
}


def read_truth(path: Path) -> dict[str, tuple[Array, Array]]:
    rows: dict[str, list[dict[str, str]]] = {}
    with path.open() as file:
        for row in csv.DictReader(file):
            rows.setdefault(row["scene"], []).extend([row] * (row["class"] not in NO_OBJECTS))
    sizes = "x", "y", "z", "l", "w", "h", "yaw"
    return {
        scene: (
            np.array([[float(r[k]) for k in sizes] for r in own]).reshape(-1, 7),
            np.array([r["class"] for r in own]),
        )
        for scene, own in rows.items()
    }


def count(objects: Path, truth: dict[str, tuple[Array, Array]], by_class: bool) -> Array:
    """True positives, objects and true boxes. Objects, best first, take their best free true box."""
    found, totals = read(objects), np.zeros(3, int)
    for scene, first, end in zip(found["scenes"], found["offsets"], found["offsets"][1:], strict=False):
        boxes, names = truth.get(scene, (np.zeros((0, 7)), np.array([], str)))
        overlap = iou_matrix(found["box"][first:end] + 1e-6, boxes)
        if by_class:
            overlap *= found["classes"][found["label"][first:end], None] == names.astype(object)
        totals[1:] += overlap.shape
        for row in overlap:
            if row.max(initial=0) > 0.25:
                totals[0] += 1
                overlap[:, row.argmax()] = 0
    return totals


def measure(work: Work, scans: Sequence[str], task: Task, ablation: Ablation) -> str:
    """With a list, an object must have the right class too. No base class is annotated."""
    task, listed = replace(task, base=False), task.vocab != UNLISTED.vocab
    truth, totals = task.truth, np.zeros(3, int)
    if listed:
        truth = work.scratch / f"{task.name}.csv"
        truth.write_text(run_tool("box-cat", task.truth, "--vocab", task.vocab, "--truth", "--quiet").stdout)
    for scan in scans:
        variant = ablation.variant
        proposals = work.edited(work.proposals(scan, task, variant), variant.edit_proposals)
        inputs = work.labels(scan, task, replace(variant, edit_proposals=None)), proposals
        given = "--vocab", task.vocab, *task.shape, *(() if listed else ("--unlisted",)), *ablation.options
        objects = work.make("hungarian-match", *inputs, "--method", "objects", *given)
        totals += count(objects, read_truth(truth), listed)
    right, found, true = totals
    return f"{200 * right / (found + true):.1f} ({right} of {found}, of {true})"


def recall(work: Work, scans: Sequence[str], task: Task, variant: Variant) -> str:
    truth = read_truth(task.truth)
    right, found, true = np.sum(
        [count(work.proposals(scan, task, variant), truth, False) for scan in scans], 0
    )
    return f"{100 * right / true:.0f}% ({found})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="keeps the models' output")
    parser.add_argument("--val", action="store_true", help="add the room that nothing was tuned on")
    parser.add_argument("--threads", type=int, default=0)
    options = parser.parse_args()
    need_samples()
    columns = {"scene0000_00": (["room0"], UNLISTED)}
    if options.val:
        columns |= {"scene0378_00": (["room378"], UNLISTED), "Both rooms": (["room0", "room378"], UNLISTED)}
    columns["Training frames"] = ["train"], UNLISTED_FRAMES
    with tempfile.TemporaryDirectory() as scratch:
        work = Work(options.work, Path(scratch), options.threads)
        print("F1 (right, of the objects listed, of the true ones)\n\n| No list |", " | ".join(columns), "|")
        for name, ablation in ABLATIONS.items():
            print(
                f"| {name} |",
                *(f"{measure(work, *column, ablation)} |" for column in columns.values()),
                flush=True,
            )
        print("\nRecall (and the number of proposals)\n")
        for name, variant in (
            ("Masks", Variant(siglip=False)),
            ("Geometry", Variant(sam=False, siglip=False)),
        ):
            print(f"| {name} |", *(f"{recall(work, *column, variant)} |" for column in columns.values()))
        print("\n| With a list | Default | No SigLIP | Imported detections, no model |")
        for scan, task in (("train", FURNITURE), ("train", EVERYDAY_THINGS), ("room0", SCANNET60)):
            imported = [Variant(imported=True, sam=False, siglip=False)] if task.owlvit else []
            cells = (
                measure(work, [scan], task, Ablation(v)) for v in (DEFAULT, Variant(siglip=False), *imported)
            )
            print(f"| {task.name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
