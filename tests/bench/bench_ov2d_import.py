"""ov2d-import beside json with pycocotools, on simulated detections with masks, repeated to COUNT."""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import h5py
from harness import report, run_tool, time_peer, time_tool
from pycocotools.coco import COCO

COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000


def main(folder: Path) -> None:
    data, scenes, results, out = (folder / name for name in ["data", "scenes.h5", "results.json", "out.h5"])
    run_tool("scene-synth", "-q", "-o", data, "--rooms", 20, "--frames", 20)
    run_tool("scene-import", "-q", data, "-o", scenes)
    some = json.loads((data / "results.json").read_text())
    results.write_text(json.dumps([some[i * len(some) // COUNT] for i in range(COUNT)]))
    counts = []

    def peer() -> None:
        with contextlib.redirect_stdout(None):
            index = COCO(data / "index.json")
            index.dataset.setdefault("info", {})
            counts.append(len(index.loadRes(str(results)).anns))

    ours = time_tool(
        "ov2d-import", "-q", scenes, results, "--index", data / "index.json", "-o", out, repeats=2
    )
    theirs = time_peer(peer)
    with h5py.File(out) as file:
        assert len(file["box"]) == counts[0]
    speed = results.stat().st_size / 1e6 / ours.seconds
    note = f"same count; {speed:.0f} MB/s; ours also decodes every mask and writes the file"
    report(f"ov2d-import, {COUNT:,} detections with masks", ours, "json, pycocotools", theirs, note)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
