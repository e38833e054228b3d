"""ov2d-import beside json with pycocotools, on simulated detections with masks, repeated to COUNT."""

import ctypes
import json
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np
from harness import report, run_tool, sync, time_peer, time_tool
from pycocotools import mask as coco_mask

COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000


def peer(index_path: Path, results: Path, out: Path) -> None:
    """The same job: read, group by image, check that each mask decodes, and write flat columns."""
    by_image = defaultdict(list)
    for row in json.loads(results.read_bytes()):
        by_image[row["image_id"]].append(row)
    images = [by_image[image["id"]] for image in json.loads(index_path.read_bytes())["images"]]
    rows = [row for image in images for row in image]
    for image in images:
        masks = [row["segmentation"] for row in image]
        for first in range(0, len(masks), 255):  # the most that one call takes
            coco_mask.area(masks[first : first + 255])
    with h5py.File(out, "w") as file:
        file["box"] = np.array([row["bbox"] for row in rows], np.float32)
        file["label"] = np.array([row["category_id"] for row in rows], np.int32)
        file["score"] = np.array([row["score"] for row in rows], np.float32)
        strings = [row["segmentation"]["counts"] for row in rows]
        file["mask_offsets"] = np.cumsum([0, *map(len, strings)])
        file["mask_rle"] = np.frombuffer("".join(strings).encode(), np.uint8)
    sync(out)


def tokenise(results: Path) -> None:
    """Only splits the JSON into tokens, with the library that ov2d-import uses."""
    yajl, dont_validate_strings = ctypes.CDLL("libyajl.so.2"), 2
    yajl.yajl_alloc.restype = ctypes.c_void_p
    parser = ctypes.c_void_p(yajl.yajl_alloc(None, None, None))
    yajl.yajl_config(parser, dont_validate_strings, 1)
    with open(results, "rb") as file:
        while block := file.read(1 << 16):
            assert yajl.yajl_parse(parser, block, ctypes.c_size_t(len(block))) == 0


def write_results(path: Path, records: list[str], count: int) -> None:
    path.write_text("[" + ", ".join(records[i * len(records) // count] for i in range(count)) + "]")


def main(folder: Path) -> None:
    data, scenes, results, out = (folder / name for name in ["data", "scenes.h5", "results.json", "out.h5"])
    run_tool("scene-synth", "-q", "-o", data, "--rooms", 20, "--frames", 20)
    run_tool("scene-import", "-q", data, "-o", scenes)
    records = [json.dumps(record) for record in json.loads((data / "results.json").read_text())]
    command = "ov2d-import", "-q", "--threads", 1, scenes, results, "--index", data / "index.json", "-o", out
    theirs_out = folder / "peer.h5"

    write_results(results, records, COUNT // 10)
    tenth = run_tool(*command)
    write_results(results, records, COUNT)
    os.sync()  # or our own sync would wait for the input to be written
    ours = time_tool(*command)
    theirs, _ = time_peer(lambda: peer(data / "index.json", results, theirs_out))
    with h5py.File(out) as file, h5py.File(theirs_out) as other:
        assert np.array_equal(file["score"], other["score"]) and np.array_equal(
            file["mask_rle"], other["mask_rle"]
        )
    share = f"{time_peer(lambda: tokenise(results))[0].seconds / ours.seconds:.0%} of tokenising the JSON"
    print(f"ov2d-import takes {tenth.peak_mb:.0f} MB for a tenth as many detections", file=sys.stderr)
    work = f"`ov2d-import`, {COUNT:,} detections with masks, one thread"
    report(work, ours, "json, pycocotools", theirs, "Equal scores and masks", share)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
