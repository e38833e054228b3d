"""Discovery and detection on generated buildings, with exact 2D boxes: each kind, then 1 to 100 rooms.

python tests/bench/bench_buildings.py [ROOMS...]
"""

import json
import resource
import sys
import tempfile
from pathlib import Path

from harness import ROOT, run_tool

sys.path.append(str(ROOT / "tests/reference"))
import buildings
from rgbd import Camera

CAMERA = Camera(240, 180, 180, 180, 119.5, 89.5)
PITCH_M = 6.4  # so the rooms stand 20 cm apart
KINDS = {
    "One room": buildings.room(),
    "Stairwell": buildings.stairwell(),
    "Split level": buildings.split_level(),
    "Ramp": buildings.ramp(),
    "Mezzanine": buildings.mezzanine(),
    "Three storeys": buildings.storeys(),
    "Turned rooms": buildings.turned(),
}


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


class Capture:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.costs: dict[str, str] = {}
        self.scenes = self.make("scenes", "scene-import", folder)

    def make(self, name: str, tool: str, *args: object) -> Path:
        path, before = Path(f"{self.folder}-{name}.h5"), cpu_seconds()
        peak_mb = run_tool(tool, *args, "--quiet", "--threads", 1, "-o", path).peak_mb
        self.costs[name] = f"{cpu_seconds() - before:.1f} s, {peak_mb:.0f} MB"
        return path

    def discover(self) -> Path:
        files = f"{self.folder}.json", "--index", f"{self.folder}-index.json"
        indexed = self.make("indexed", "scene-import", self.folder, *files[1:])
        detections = self.make("detections", "ov2d-import", indexed, *files)
        lifted = self.make("lifted", "backproject", indexed, detections)
        proposals = self.make("proposals", "cagnostic3d", indexed)
        labels = self.make("labels", "hungarian-match", lifted, proposals, "--scenes", indexed)
        listing = "--method", "objects", "--scenes", indexed
        return self.make("objects", "hungarian-match", labels, proposals, *listing)

    def score(self, boxes: Path, *options: object) -> str:
        given = f"{self.folder}.csv", boxes, "--json", "--quiet", *options
        mean = json.loads(run_tool("eval-ap", *given).stdout)["mean"]
        return f"{100 * mean['ap']:.0f} / {100 * mean['ar']:.0f}"

    def scores(self, model: Path) -> list[str]:
        found = self.make("predictions", "detect3d", model, self.scenes, "--device", "cpu")
        return [self.score(self.discover(), "--iou", 0.5), self.score(found, "--agnostic")]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        training = Capture(buildings.write_capture(folder / "training", buildings.storeys(2, 0.4)))
        inputs = training.scenes, "--agnostic", "--base", f"{training.folder}.csv"
        model = training.make("model", "train3d", *inputs, "--width", 16, "--batch", 1, "--epochs", 300)
        scored = "Objects, AP50 / AR50", "`detect3d`, AP25 / AR25"

        print_row("Building", *scored)
        for number, (kind, building) in enumerate(KINDS.items()):
            print_row(
                kind, *Capture(buildings.write_capture(folder / f"kind{number}", building)).scores(model)
            )

        stages = "scenes", "lifted", "proposals", "labels", "objects", "predictions"
        print_row("Rooms", *scored, *(f"`{stage}.h5`" for stage in stages))
        room = buildings.Building(buildings.room().solids, buildings.cameras(count=20))
        for rooms in map(int, sys.argv[1:] or ("1", "10", "100")):
            places = [(PITCH_M * (k % 5), PITCH_M * (k // 5 % 5), 3.0 * (k // 25)) for k in range(rooms)]
            capture = Capture(buildings.write_capture(folder / f"rooms{rooms}", room, places, CAMERA))
            print_row(rooms, *capture.scores(model), *(capture.costs[stage] for stage in stages))


if __name__ == "__main__":
    main()
