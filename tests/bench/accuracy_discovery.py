"""The tables of docs/discovery.md, with the built-in models on the real samples.

    python tests/bench/accuracy_discovery.py --work runs/bench ablation val calibration words

The first run takes over an hour of CPU time for the models. Later ones use their cache in --work.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np
import yaml
from discovery_tasks import DEFAULT, EVERYDAY_THINGS, FURNITURE, SCANNET60, Task, Variant, Work, novel_ap
from harness import ROOT, need_samples

sys.path.append(str(ROOT / "tests" / "reference"))
from discovery import Array, read, right_labels  # noqa: E402

ROOMS = "room0", "room378"
CAPTURES = "hololens", "tum", "sunframes"
# None of these is in any of the captures.
ABSENT = (
    "piano, bed, toilet, bathtub, bicycle, car, guitar, dog, crib, horse, elephant, giraffe, canoe, harp, "
    "washing machine, treadmill, pool table, fire hydrant, traffic light, motorcycle"
).split(", ")
PRESENT = ["chair", "table", "cabinet"]
BANDS = 0, 0.1, 0.3, 0.5, 0.7, 1.01


def remove_masks(detections: h5py.File) -> None:
    for name in "mask_offsets", "mask_rle", "mask_size", "quality":
        del detections[name]


def remove_rows(proposals: h5py.File) -> None:
    for name in set(proposals) - {"scenes", "classes", "offsets", "box", "label"}:
        del proposals[name]
    for name in "box", "label":
        none = proposals[name][:0]
        del proposals[name]
        proposals[name] = none
    proposals["offsets"][:] = 0


SEEN, NO_SIZES, LITERAL = ("--extent", "seen"), ("--no-sizes",), ("--method", "paper")
ALL_FRAMES, ALL_REGIONS = ("--min-novelty", "0"), ("--min-repeat-score", "0")
NO_MODELS = Variant(imported=True, sam=False, siglip=False)
ABLATION = {
    "Default": DEFAULT,
    "Without SigLIP": Variant(siglip=False),
    "Without proposals, and so without pairing and SigLIP": Variant(siglip=False, edit_proposals=remove_rows),
    "Without OWL-ViT's distractors": Variant(("--score-share", "0")),
    "Without the detections' masks": Variant(edit_detections=remove_masks),
    "Without completion": Variant((*SEEN, "--scan-amodal-share", "0"), SEEN),
    "Without typical sizes": Variant(NO_SIZES, NO_SIZES),
    "The lifted boxes alone": Variant(match=("--method", "2d")),
    "OWL-ViT alone, with geometric proposals": Variant(sam=False, siglip=False),
    "Imported detections, with geometric proposals": NO_MODELS,
    "METHOD=paper": Variant(LITERAL, LITERAL, ALL_FRAMES + ALL_REGIONS),
    "METHOD=2d": Variant(LITERAL, ("--method", "2d"), ALL_FRAMES + ALL_REGIONS),
    "METHOD=3d": Variant(match=("--method", "3d")),
}


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def accuracy(work: Work, scans: Sequence[str], task: Task, variant: Variant) -> str:
    if variant.imported and not task.owlvit:
        return ""
    return "{:.1f} / {:.1f}".format(*novel_ap(task.truth, work.joined_labels(scans, task, variant), task))


def ablation(work: Work) -> None:
    row("Novel AP25 / AP50", "Everyday things", "Furniture", "ScanNet")
    columns = (["train"], EVERYDAY_THINGS), (["train"], FURNITURE), (ROOMS, SCANNET60)
    for name, variant in ABLATION.items():
        row(name, *(accuracy(work, scans, task, variant) for scans, task in columns))


def val(work: Work) -> None:
    row("Novel AP25 / AP50 on val", "Everyday things", "Furniture", "scene0378_00")
    columns = (["val"], EVERYDAY_THINGS), (["val"], FURNITURE), (["room378"], SCANNET60)
    for name, variant in (
        ("Default", DEFAULT),
        ("METHOD=paper", ABLATION["METHOD=paper"]),
        ("Imported", NO_MODELS),
    ):
        row(name, *(accuracy(work, scans, task, variant) for scans, task in columns))


def calibration(work: Work) -> None:
    """The share of the labels in each band of scores that are true positives at an IoU of 0.25."""
    row("Right, by score", *(f"from {low}" for low in BANDS[:-1]))
    for scans, task in (["train"], EVERYDAY_THINGS), (["train"], FURNITURE), (ROOMS, SCANNET60):
        scores, rights = [], []
        for scan in scans:
            given = "--vocab", task.vocab, "--truth", "--scenes", work.scenes(scan)
            labels = read(work.labels(scan, task))
            scores.append(labels["score"])
            rights.append(right_labels(labels, read(work.make("box-cat", task.truth, *given))))
        score, right = np.concatenate(scores), np.concatenate(rights)
        bands = [right[(score >= low) & (score < high)] for low, high in pairwise(BANDS)]
        row(task.name, *(f"{band.mean():.0%} of {len(band)}" for band in bands))


def best_scores(work: Work, scan: str, word: str, others: Sequence[str] = ()) -> Array:
    """Of the word's five best labels."""
    vocab = work.scratch / f"{word}-{len(others)}.yaml"
    vocab.write_text(yaml.safe_dump({"novel": [word, *others]}))
    labels = read(work.labels(scan, replace(EVERYDAY_THINGS, vocab=vocab, shape=())))
    scores = labels["score"][labels["classes"][labels["label"]] == word]
    return np.sort(np.append(scores, np.zeros(5)))[::-1][:5]


def words(work: Work) -> None:
    row("Capture", "The best absent classes, each asked alone", "Most that a score moves when they are added")
    for scan in CAPTURES:
        absent = {word: best_scores(work, scan, word)[0] for word in ABSENT}
        best = ", ".join(
            f"{word} {absent[word]:.2f}" for word in sorted(absent, key=absent.__getitem__)[:-4:-1]
        )
        moves = [best_scores(work, scan, word) - best_scores(work, scan, word, ABSENT) for word in PRESENT]
        row(scan, best, f"{np.abs(moves).max():.3f}")


def main() -> None:
    tables = {table.__name__: table for table in (ablation, val, calibration, words)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="+", choices=tables)
    parser.add_argument("--work", type=Path, required=True, help="keeps the scans and the models' cache")
    parser.add_argument("--threads", type=int, default=0)
    args = parser.parse_args()
    need_samples()
    with tempfile.TemporaryDirectory() as scratch:
        work = Work(args.work, Path(scratch), args.threads)
        for name in args.tables:
            tables[name](work)


if __name__ == "__main__":
    main()
