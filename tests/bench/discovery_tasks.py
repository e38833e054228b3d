"""The real samples as discovery tasks: each model's output is made once, and pseudo-labels on demand."""

import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import h5py
from harness import ROOT, SAMPLES, run_tool

SUN, EVERYDAY, SCANNET, CAPTURES = (SAMPLES / name for name in ("sunrgbd", "everyday", "scannet", "captures"))

# scene-import's arguments. Constants are tuned on `train` and `room0` alone.
SCANS: dict[str, tuple[object, ...]] = {
    "train": (SUN, "--split", SUN / "train-labelled.txt"),
    "val": (SUN, "--split", SUN / "val.txt"),
    "room0": (SCANNET, "--split", "train"),
    "room378": (SCANNET, "--split", "val"),
    "hololens": (CAPTURES / "hololens",),
    "tum": (CAPTURES / "tum-cabinet", "--capture", Path(__file__).with_name("tum.yaml")),
    "sunframes": (CAPTURES / "sunrgbd-frames",),
}


@dataclass(frozen=True)
class Task:
    name: str
    vocab: Path
    truth: Path
    owlvit: Path | None = None  # detections to import
    base: bool = True  # whether discovery may see the base classes' ground truth
    shape: tuple[str, ...] = ()


EVERYDAY_THINGS = Task(
    "everyday",
    EVERYDAY / "vocab.yaml",
    EVERYDAY / "truth.csv",
    None,
    False,
    ("--extent", "seen"),
)
FURNITURE = Task("furniture", SUN / "vocab.yaml", SUN / "expected-truth.csv", SUN / "owlvit")
SCANNET60 = Task(
    "scannet60", ROOT / "data/vocab/scannet60.yaml", SCANNET / "expected-truth.csv", SCANNET / "owlvit"
)
UNLISTED = Task("table", ROOT / "data/indoor-classes.yaml", SCANNET60.truth, SCANNET60.owlvit, False)


@dataclass(frozen=True)
class Variant:
    """What differs from the default. An edit changes a copy of that input."""

    lift: tuple[str, ...] = ()
    match: tuple[str, ...] = ()
    masks: tuple[str, ...] = ()  # options that go with ov2d-detect --masks
    embed: tuple[str, ...] = ()
    imported: bool = False  # another program's detections
    sam: bool = True  # without it, the proposals come from geometry
    siglip: bool = True
    edit_detections: Callable[[h5py.File], None] | None = None
    edit_proposals: Callable[[h5py.File], None] | None = None


DEFAULT = Variant()


class Work:
    """`kept` holds the scans and the models' cache, for later runs too. `scratch` holds the rest."""

    def __init__(self, kept: Path, scratch: Path, threads: int) -> None:
        self.kept, self.scratch, self.options = kept, scratch, ("--quiet", "--threads", threads)
        self.made: dict[tuple[object, ...], Path] = {}

    def make(self, *command: object) -> Path:
        if command not in self.made:
            path = self.scratch / f"{len(self.made)}.h5"
            run_tool(str(command[0]), *command[1:], *self.options, "-o", path)
            self.made[command] = path
        return self.made[command]

    def edited(self, path: Path, edit: Callable[[h5py.File], None] | None) -> Path:
        if edit and (path, edit) not in self.made:
            self.made[path, edit] = Path(shutil.copy(path, self.scratch / f"{len(self.made)}.h5"))
            with h5py.File(self.made[path, edit], "a") as file:
                edit(file)
        return self.made[path, edit] if edit else path

    def scenes(self, scan: str) -> Path:
        path = self.kept / scan / "scenes.h5"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            run_tool(
                "scene-import", *SCANS[scan], *self.options, "--truth", path.parent / "truth.h5", "-o", path
            )
        return path

    def model(self, scan: str, *options: object) -> Path:
        return self.make("ov2d-detect", self.scenes(scan), *options, "--cache", self.kept / "images")

    def detections(self, scan: str, task: Task, variant: Variant) -> Path:
        if variant.imported:
            assert task.owlvit
            files = task.owlvit / "results.json", "--index", task.owlvit / "index.json"
            return self.make("ov2d-import", self.scenes(scan), *files)
        return self.model(scan, "--vocab", task.vocab, *(["--masks", *variant.masks] if variant.sam else []))

    def proposals(self, scan: str, task: Task, variant: Variant) -> Path:
        regions = (
            ("--regions", self.model(scan, "--unnamed", "--masks", *variant.masks)) if variant.sam else ()
        )
        proposals = self.make("cagnostic3d", self.scenes(scan), *regions, *task.shape)
        if not variant.siglip:
            return proposals
        embedded = self.model(scan, "--embed", proposals, *variant.embed)
        return self.model(scan, "--name", embedded, "--vocab", task.vocab)

    def labels(self, scan: str, task: Task, variant: Variant = DEFAULT) -> Path:
        scenes = self.scenes(scan)
        given = (
            "--vocab",
            task.vocab,
            *task.shape,
            *(("--base", scenes.parent / "truth.h5") if task.base else ()),
        )
        detections = self.edited(self.detections(scan, task, variant), variant.edit_detections)
        proposals = self.edited(self.proposals(scan, task, variant), variant.edit_proposals)
        lifted = self.make("backproject", scenes, detections, *given, *variant.lift)
        return self.make("hungarian-match", lifted, proposals, "--scenes", scenes, *given, *variant.match)

    def joined_labels(self, scans: Sequence[str], task: Task, variant: Variant = DEFAULT) -> Path:
        return self.make("box-cat", *(self.labels(scan, task, variant) for scan in scans))


def novel_ap(truth: Path, labels: Path, task: Task, *options: object) -> tuple[float, float]:
    """AP25 and AP50, in percent."""
    given = "--vocab", task.vocab, "--listed-scenes", "--json", "--quiet", *options
    ap25, ap50 = (
        100
        * float(json.loads(run_tool("eval-ap", truth, labels, *given, "--iou", iou).stdout)["novel"]["ap"])
        for iou in (0.25, 0.5)
    )
    return ap25, ap50
