"""Discovery's files through h5py, and its published recipes in NumPy, SciPy and scikit-learn."""

import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import DBSCAN

Array = NDArray[Any]


def read(path: Path) -> dict[str, Array]:
    with h5py.File(path) as file:
        return {k: v.asstr()[:] if v.dtype.kind in "OS" else v[:] for k, v in file.items()}


def write(path: Path, kind: str, **columns: Any) -> Path:
    with h5py.File(path, "w") as file:
        file.attrs.update(kind=kind, format_version=1)
        for name, values in columns.items():
            file[name] = np.array(values, h5py.string_dtype()) if name in STRINGS else values
    return path


STRINGS = ("scenes", "classes", "frames")


def corners(box: Array) -> Array:
    """Of the footprints, counter-clockwise, as complex numbers."""
    local = (box[:, 3:4] * [1, -1, -1, 1] + 1j * box[:, 4:5] * [1, 1, -1, -1]) / 2
    return np.asarray(box[:, :1] + 1j * box[:, 1:2] + local * np.exp(1j * box[:, 6:]))


def area_inside(a: Array, b: Array) -> Array:
    """The shoelace sum over the parts of a's edges that lie in b. No edge may lie along one of b's."""
    start, step = a[:, :, None], (np.roll(a, -1, 1) - a)[:, :, None]
    side = np.conj(np.roll(b, -1, 1) - b)[:, None]
    height, rate = (side * (start - b[:, None])).imag, (side * step).imag
    with np.errstate(divide="ignore", invalid="ignore"):
        crossing = -height / rate
    enter = np.where(rate >= 0, crossing, 0).max(2).clip(0, 1)
    leave = np.where(rate < 0, crossing, 1).min(2).clip(0, 1)
    return np.asarray(((leave - enter).clip(0) * (np.conj(a) * step[:, :, 0]).imag).sum(1) / 2)


def iou_matrix(a: Array, b: Array, least: float = 0) -> Array:
    """Only pairs whose enclosing boxes could reach `least` are clipped; the rest get 0."""
    a, b = a.astype(float), b.astype(float)
    ends = []
    for box in (a, b):
        outline = corners(box)
        axes = outline.real, outline.imag, box[:, 2:3] + box[:, 5:6] * [-0.5, 0.5]
        ends.append((outline, np.array([v.min(1) for v in axes]), np.array([v.max(1) for v in axes])))
    (outline_a, low_a, high_a), (outline_b, low_b, high_b) = ends
    i, j = np.nonzero(((low_a[:, :, None] < high_b[:, None]) & (low_b[:, None] < high_a[:, :, None])).all(0))
    lengths = np.minimum(high_a[:, i], high_b[:, j]) - np.maximum(low_a[:, i], low_b[:, j])
    volumes = a[:, 3:6].prod(1)[i] + b[:, 3:6].prod(1)[j]
    near = lengths.prod(0) * (1 + least) >= least * volumes
    i, j = i[near], j[near]
    area = area_inside(outline_a[i], outline_b[j]) + area_inside(outline_b[j], outline_a[i])
    iou = np.zeros((len(a), len(b)))
    iou[i, j] = area * lengths[2, near] / (volumes[near] - area * lengths[2, near])
    return iou


def right_labels(found: dict[str, Array], truth: dict[str, Array]) -> Array:
    """Whether each box, best first, takes a true one of its class. Both files list the same scenes."""
    right = np.zeros(len(found["score"]), bool)
    for ours, true in zip(
        *(map(np.arange, f["offsets"], f["offsets"][1:]) for f in (found, truth)), strict=True
    ):
        same = found["classes"][found["label"][ours], None] == truth["classes"][truth["label"][true]]
        iou = iou_matrix if found["box"][:, 6].any() else aligned_iou_matrix
        hits = same & (iou(found["box"][ours], truth["box"][true]) > 0.25)
        for row in np.argsort(-found["score"][ours]):
            if hits[row].any():
                right[ours[row]], hits[:, hits[row].argmax()] = True, False
    return right


def aligned_iou_matrix(a: Array, b: Array) -> Array:
    """For boxes whose yaw is 0: iou_matrix() cannot clip parallel edges."""
    a, b = a[:, None], b[None]
    high = np.minimum(a[..., :3] + a[..., 3:6] / 2, b[..., :3] + b[..., 3:6] / 2)
    low = np.maximum(a[..., :3] - a[..., 3:6] / 2, b[..., :3] - b[..., 3:6] / 2)
    shared = (high - low).clip(0).prod(-1)
    return np.asarray(shared / (a[..., 3:6].prod(-1) + b[..., 3:6].prod(-1) - shared))


def paper_costs(lifted: Array, score2d: Array, proposals: Array, score3d: Array) -> Array:
    """Eq. 1, with 0 for a forbidden pair."""
    iou = iou_matrix(lifted, proposals, 0.1)
    i, j = np.nonzero(iou >= 0.1)
    cost = np.zeros(iou.shape)
    cost[i, j] = -iou[i, j] - 0.1 * (score2d[i].astype(float) + score3d[j])
    return cost


def paper_pairs(cost: Array) -> tuple[Array, Array]:
    rows, columns = linear_sum_assignment(cost)
    allowed = cost[rows, columns] < 0
    return rows[allowed], columns[allowed]


def random_boxes(rng: np.random.Generator, things: Array, count: int) -> Array:
    """Several poor views of each thing."""
    boxes = things[rng.integers(len(things), size=count)]
    boxes[:, :3] += rng.normal(0, 0.2, (count, 3)) * boxes[:, 3:6]
    boxes[:, 3:6] *= rng.lognormal(0, 0.25, (count, 3))
    boxes[:, 6] += rng.normal(0, 0.3, count)
    return boxes.astype("f4")


def random_things(rng: np.random.Generator, count: int) -> Array:
    return rng.uniform([-4, -4, 0.3, 0.3, 0.3, 0.3, -3], [4, 4, 1.5, 1.5, 1.5, 1.2, 3], (count, 7))


def frame_points(scenes: dict[str, Array], frame: int) -> Array:
    """(height, width, 3) in the world; NaN where there is no depth."""
    width, height, fx, fy, cx, cy = scenes["depth_camera"][frame]
    codec, scale, limit = scenes["depth_encoding"][frame]
    data = scenes["depth_bytes"][slice(*scenes["depth_offsets"][frame : frame + 2])].tobytes()
    units = (
        np.frombuffer(zlib.decompress(data), "<u2") if codec == 2 else np.array(Image.open(io.BytesIO(data)))
    )
    depth = (units >> 3 | units << 13 if codec == 1 else units).reshape(int(height), int(width)) / scale
    depth[(depth == 0) | (depth >= (limit or np.inf))] = np.nan
    v, u = np.ogrid[: int(height), : int(width)]
    pose = scenes["world_from_cam"][frame].reshape(4, 4)
    return np.asarray(
        np.stack([(u - cx) / fx * depth, (v - cy) / fy * depth, depth], -1) @ pose[:3, :3].T + pose[:3, 3]
    )


def detection_points(scenes: dict[str, Array], found: dict[str, Array]) -> Iterator[tuple[int, Array]]:
    """Each detection's row and the points in its box, for single frames with depth as large as colour."""
    for frame in range(len(found["frames"])):
        points = frame_points(scenes, frame)
        for row in range(*found["offsets"][frame : frame + 2]):
            x0, y0, x1, y1 = np.ceil(found["box"][row] - 0.5).astype(int).clip(0)
            inside = points[y0:y1, x0:x1].reshape(-1, 3)
            yield row, inside[~np.isnan(inside[:, 0])]


def fit(points: Array, yaw: float) -> Array:
    local = (points[:, 0] + 1j * points[:, 1]) * np.exp(-1j * yaw)
    low, high = (
        np.array([end(v) for v in (local.real, local.imag, points[:, 2])]) for end in (np.min, np.max)
    )
    middle = (low + high) / 2
    centre = complex(*middle[:2]) * np.exp(1j * yaw)
    return np.array([centre.real, centre.imag, middle[2], *np.maximum(high - low, 0.02), yaw])


def clustered_lift(points: Array) -> Array | None:
    """OV-3DET's."""
    points = points[:: max(1, len(points) // 3000)]
    if len(points) < 100:
        return None
    cluster = DBSCAN(eps=0.3, min_samples=100).fit_predict(points)
    sizes = np.bincount(cluster + 1)[cluster + 1]
    points = points[(cluster >= 0) & (sizes > 100) & (sizes >= 0.1 * len(points))]
    if len(points) == 0:
        return None
    x, y = np.linalg.eigh(np.cov(points[:, :2].T))[1][:, 1]
    return fit(points, np.arctan2(y, x))
