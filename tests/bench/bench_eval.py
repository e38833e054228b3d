"""eval-ap on 5,000 scenes of oriented boxes, beside NumPy with Numba, from file to AP."""

import json
import mmap
import tempfile
from functools import partial
from pathlib import Path

import h5py
import numba
import numpy as np
from harness import report, time_peer, time_tool
from numpy.typing import NDArray

SCENES, TRUTH, BOXES, CLASSES, IOU = 5000, 8, 128, 46, 0.25
Array = NDArray[np.float64]


def write(path: Path, box: Array, label: NDArray[np.int64], score: Array) -> None:
    with h5py.File(path, "w") as file:
        file.attrs.update(kind="boxes", format_version=1)
        file["scenes"] = [f"scene{i}" for i in range(SCENES)]
        file["classes"] = [f"class{i}" for i in range(CLASSES)]
        file["offsets"] = np.arange(SCENES + 1) * box.shape[1]
        file["box"] = box.reshape(-1, 7).astype("f4")
        file["label"] = label.ravel().astype("i4")
        file["score"] = score.ravel().astype("f4")


def generate(truth_path: Path, found_path: Path) -> None:
    """Each box is a jittered truth, and three in four keep its class."""
    rng = np.random.default_rng(0)
    truth = rng.uniform([-3, -3, 0, 0.4, 0.4, 0.4, -3], [3, 3, 1, 2, 2, 1.5, 3], (SCENES, TRUTH, 7))
    label = np.minimum(rng.geometric(0.12, (SCENES, TRUTH)), CLASSES) - 1
    source = np.arange(SCENES)[:, None], rng.integers(TRUTH, size=(SCENES, BOXES))
    error = rng.uniform(0.03, 0.6, (SCENES, BOXES))
    spread = [1, 1, 0.5, 0.3, 0.3, 0.3, 1]
    found = truth[source] + error[..., None] * rng.normal(size=(SCENES, BOXES, 7)) * spread
    found[..., 3:6] = np.maximum(found[..., 3:6], 0.1)
    named = np.where(rng.random(error.shape) < 0.75, label[source], rng.integers(CLASSES, size=error.shape))
    write(truth_path, truth, label, np.ones(label.shape))
    write(found_path, found, named, rng.random(error.shape) * (0.7 - error))


def corners(box: Array) -> Array:
    x, y = np.array([[1, -1, -1, 1], [1, 1, -1, -1]])[:, None] * box.T[3:5, :, None] / 2
    c, s = np.cos(box[:, 6:]), np.sin(box[:, 6:])
    return np.stack([box[:, :1] + c * x - s * y, box[:, 1:2] + s * x + c * y], -1)


@numba.njit(parallel=True)
def numba_areas(a: Array, b: Array) -> Array:
    """Sutherland-Hodgman clipping."""
    areas, blocks = np.zeros(len(a)), 64
    for block in numba.prange(blocks):
        shape, clipped = np.empty((16, 2)), np.empty((16, 2))
        for pair in range(block * len(a) // blocks, (block + 1) * len(a) // blocks):
            count = 4
            for i in range(4):
                shape[i, 0], shape[i, 1] = a[pair, i, 0], a[pair, i, 1]
            for edge in range(4):
                x, y, kept = b[pair, edge, 0], b[pair, edge, 1], 0
                dx, dy = b[pair, (edge + 1) % 4, 0] - x, b[pair, (edge + 1) % 4, 1] - y
                for i in range(count):
                    j = i + 1 if i + 1 < count else 0
                    here = dx * (shape[i, 1] - y) - dy * (shape[i, 0] - x)
                    there = dx * (shape[j, 1] - y) - dy * (shape[j, 0] - x)
                    if here >= 0:
                        clipped[kept, 0], clipped[kept, 1] = shape[i, 0], shape[i, 1]
                        kept += 1
                    if (here >= 0) != (there >= 0):
                        for k in range(2):
                            clipped[kept, k] = shape[i, k] + here / (here - there) * (
                                shape[j, k] - shape[i, k]
                            )
                        kept += 1
                shape, clipped, count = clipped, shape, kept
            for i in range(count):
                j = i + 1 if i + 1 < count else 0
                areas[pair] += (shape[i, 0] * shape[j, 1] - shape[j, 0] * shape[i, 1]) / 2
    return areas


def read(path: Path) -> tuple[Array, NDArray[np.int64], NDArray[np.int64], Array]:
    with h5py.File(path) as file:
        label = file["label"][:]
        group = np.repeat(np.arange(SCENES), np.diff(file["offsets"][:])) * CLASSES + label
        return file["box"][:].astype(float), label, group, file["score"][:]


def peer_ap(truth_path: Path, found_path: Path) -> float:
    """No loop over scenes or boxes, and only pairs of one class that could touch are clipped."""
    truth, truth_label, truth_group, _ = read(truth_path)
    found, label, group, score = read(found_path)
    order = np.argsort(truth_group, kind="stable")
    sizes = np.bincount(truth_group, minlength=SCENES * CLASSES)
    counts = sizes[group]
    f = np.repeat(np.arange(len(found)), counts)
    t = order[np.arange(len(f)) + ((np.cumsum(sizes) - sizes)[group] - (np.cumsum(counts) - counts))[f]]
    a, b = found[f], truth[t]
    height = np.minimum((a[:, 5] + b[:, 5]) / 2 - abs(a[:, 2] - b[:, 2]), np.minimum(a[:, 5], b[:, 5]))
    reach = (np.hypot(a[:, 3], a[:, 4]) + np.hypot(b[:, 3], b[:, 4])) / 2
    close = (height > 0) & (np.hypot(a[:, 0] - b[:, 0], a[:, 1] - b[:, 1]) < reach)
    f, t, a, b = f[close], t[close], a[close], b[close]
    shared = numba_areas(corners(a), corners(truth)[t]) * height[close]
    iou = shared / (a[:, 3:6].prod(1) + b[:, 3:6].prod(1) - shared)

    best = np.full(len(found), IOU)
    np.maximum.at(best, f, iou)
    wins = (iou == best[f]) & (iou > IOU)
    target = np.full(len(found), -1)
    target[f[wins]] = t[wins]
    aps = []
    for name, total in enumerate(np.bincount(truth_label)):
        rows = np.flatnonzero(label == name)
        taken, ranks = np.unique(target[rows[np.argsort(-score[rows], kind="stable")]], return_index=True)
        ranks = np.sort(ranks[taken >= 0])
        precision = np.arange(1, len(ranks) + 1) / (ranks + 1)
        aps.append(np.maximum.accumulate(precision[::-1]).sum() / total)
    return float(np.mean(aps))


def read_bytes(paths: tuple[Path, ...]) -> None:
    """Into fresh memory, as a new process must."""
    for path in paths:
        with mmap.mmap(-1, path.stat().st_size, mmap.MAP_PRIVATE) as memory, path.open("rb", 0) as file:
            file.readinto(memory)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "truth.h5"), Path(folder, "found.h5")
        generate(*files)
        ours = time_tool("eval-ap", *files, "--json", "--quiet")
        ap = json.loads(ours.stdout)["mean"]["ap"]
        start_up = time_tool("eval-ap", "--version").seconds
        reading = time_peer(partial(read_bytes, files))[0].seconds
        share = f"{(start_up + reading) / ours.seconds:.0%} of starting and reading the files"
        numba_areas(np.zeros((0, 4, 2)), np.zeros((0, 4, 2)))  # compiles it
        peer, their_ap = time_peer(partial(peer_ap, *files))
        assert abs(their_ap - ap) < 1e-6
        work = f"`eval-ap`, {SCENES:,} scenes of {BOXES} oriented boxes"
        report(work, ours, "NumPy, Numba (already compiled)", peer, "Equal AP", share)


if __name__ == "__main__":
    main()
