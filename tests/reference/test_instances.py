"""Proposals from masks, on a rendered hall whose things and masks are known."""

import zlib
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from discovery import iou_matrix, read, write
from pycocotools import mask as coco
from rgbd import Camera, apply, in_box, look

CAMERA = Camera(160, 120, 130, 130, 79.5, 59.5)
HALL = np.array([0, 0, 1.3, 9, 5, 2.6, 0])
THINGS = {
    "long table": [0, 0, 0.37, 6.0, 0.8, 0.74, 0],  # no frame shows all of it
    "cup": [0.3, -0.1, 0.81, 0.12, 0.12, 0.14, 0],
    "left chair": [-1.28, -1.0, 0.4, 0.5, 0.5, 0.8, 0],
    "right chair": [-0.72, -1.0, 0.4, 0.5, 0.5, 0.8, 0],  # 6 cm away
    "picture": [1.0, 2.49, 1.4, 1.0, 0.02, 0.7, 0],
    "turned box": [1.8, 1.3, 0.3, 0.8, 0.4, 0.6, 0.5],
    "unmasked cabinet": [-2.2, 1.3, 0.5, 0.7, 0.6, 1.0, 0],
}
BOXES = np.array(list(THINGS.values()))
POSES = [
    look([x, y, 1.7], [x + turn, 0, 0.7])
    for y in (-2.3, 2.3)
    for x in np.linspace(-3, 3, 7)
    for turn in (-0.6, 0.6)
]


def render(pose):
    """Depth, and each pixel's thing: -1 for walls and -2 for the floor."""
    depths = []
    for box in [HALL, *BOXES]:
        origin = in_box(box, pose[:3, 3])
        rays = in_box(box, apply(pose, CAMERA.rays())) - origin
        with np.errstate(divide="ignore"):
            ends = np.stack([(side * box[3:6] / 2 - origin) / rays for side in (-1, 1)])
        near, far = ends.min(0).max(-1), ends.max(0).min(-1)
        depths.append(far if box is HALL else np.where((near < far) & (near > 0), near, np.inf))
    depth, thing = np.min(depths, 0), np.argmin(depths, 0) - 1
    return depth, np.where(
        (thing < 0) & (apply(pose, CAMERA.rays() * depth[..., None])[..., 2] < 0.01), -2, thing
    )


def packed(chunks):
    return np.frombuffer(b"".join(chunks), "u1"), np.cumsum([0, *map(len, chunks)])


def write_inputs(folder, poses, depths, masks):
    """`masks` has a list of them for each frame."""
    count, flat = len(poses), [mask for frame in masks for mask in frame]
    frames = dict(scenes=["hall"], frames=list(map(str, range(count))), frame_offsets=[0, count])
    camera = np.tile([CAMERA.width, CAMERA.height, CAMERA.fx, CAMERA.fy, CAMERA.cx, CAMERA.cy], (count, 1))
    data, offsets = packed([zlib.compress(np.round(1000 * depth).astype("<u2"), 1) for depth in depths])
    scenes = write(
        folder / "scenes.h5",
        "scenes",
        **frames,
        frame_paths=np.array(frames["frames"], h5py.string_dtype()),
        world_from_source=np.eye(4).reshape(1, 16),
        world_from_cam=np.reshape(poses, (-1, 16)),
        color_from_depth=np.tile(np.eye(4).ravel(), (count, 1)),
        color_camera=camera,
        depth_camera=camera,
        depth_encoding=np.tile([2, 1000, 0], (count, 1)),
        depth_bytes=data,
        depth_offsets=offsets,
        color_bytes=np.zeros(0, "u1"),
        color_offsets=np.zeros(count + 1, int),
        points=np.zeros((0, 3)),
        point_colors=np.zeros((0, 3), "u1"),
        point_offsets=[0, 0],
    )
    codes = [coco.encode(np.asfortranarray(mask, "u1")) for mask in flat]
    corners = np.array([coco.toBbox(code) for code in codes])
    data, offsets = packed([code["counts"] for code in codes])
    regions = write(
        folder / "regions.h5",
        "detections",
        **frames,
        classes=["object"],
        offsets=np.cumsum([0, *map(len, masks)]),
        box=np.c_[corners[:, :2], corners[:, :2] + corners[:, 2:]],
        label=np.zeros(len(flat), int),
        score=np.full(len(flat), 0.4),
        mask_rle=data,
        mask_offsets=offsets,
        mask_size=np.tile([CAMERA.width, CAMERA.height], (len(flat), 1)),
    )
    return scenes, "--regions", regions


@pytest.fixture(scope="module")
def hall(run, tmp_path_factory):
    """Every frame has a mask for the floor, and every seventh merges the chairs, as a segmenter would."""
    folder = tmp_path_factory.mktemp("hall")
    depths, things = zip(*map(render, POSES), strict=True)
    masks = []
    for frame, thing in enumerate(things):
        shown = np.where(thing == 3, 2, thing) if frame % 7 == 2 else thing
        masks.append([shown == i for i in (-2, *range(len(BOXES) - 1)) if (shown == i).sum() > 20])
    inputs = write_inputs(folder, POSES, depths, masks)
    run("cagnostic3d", *inputs, "--threads", 1, "-o", folder / "proposals.h5")
    found = read(folder / "proposals.h5")
    rows = dict(zip(THINGS, iou_matrix(found["box"] + 1e-6, BOXES).argmax(0), strict=True))
    return SimpleNamespace(inputs=inputs, found=found, rows=rows, things=things, depths=depths, masks=masks)


def points_of(found, row):
    return found["points"][found["point_offsets"][row] : found["point_offsets"][row + 1]]


@pytest.mark.parametrize("name", THINGS)
def test_each_thing_has_a_proposal_with_its_box_and_points(hall, name):
    row, truth = hall.rows[name], np.array(THINGS[name])
    box, points = hall.found["box"][row], points_of(hall.found, row)
    centre = in_box(truth, box[:3])
    sides = box[3:6] if abs(np.sin(box[6] - truth[6])) < 0.5 else box[[4, 3, 5]]
    known = 2 if name == "unmasked cabinet" else 3  # the table hides its base
    assert np.abs(centre[:known]).max() < 0.05 and np.abs(sides - truth[3:6])[:known].max() < 0.11
    assert abs(np.sin(2 * (box[6] - truth[6]))) < 0.2 or name == "cup"
    assert (np.abs(in_box(truth, points)) < truth[3:6] / 2 + 0.03).all(1).mean() > 0.97
    assert (hall.found["views"][row] > 0) == (name != "unmasked cabinet")


def test_masked_things_outscore_merged_chairs_and_the_floor_is_no_proposal(hall):
    found = hall.found
    large = [row for name, row in hall.rows.items() if name not in ("cup", "unmasked cabinet")]
    rest = np.setdiff1d(np.arange(len(found["score"])), list(hall.rows.values()))
    assert found["score"][large].min() > max(0.4, found["score"][rest].max(initial=0))
    assert (np.diff(found["score"]) <= 0).all()
    assert not ((found["box"][:, 2] < 0.05) & (found["box"][:, 3:5].min(1) > 2)).any()


def test_best_views_are_the_things_own_masks(hall):
    for number, row in list(enumerate(hall.rows.values()))[:-1]:
        frames = hall.found["view_frames"][row]
        assert len(set(frames)) == 4 and frames.min() >= 0
        for frame, box in zip(frames, hall.found["view_boxes"][row].reshape(4, 4), strict=True):
            v, u = np.nonzero(hall.things[frame] == number)
            assert list(box) == [u.min(), v.min(), u.max() + 1, v.max() + 1]


def test_threads_change_nothing(run, hall, tmp_path):
    run("cagnostic3d", *hall.inputs, "--threads", 3, "-o", tmp_path / "again.h5")
    np.testing.assert_equal(read(tmp_path / "again.h5"), hall.found)


def test_one_frame_gives_an_amodal_box_or_a_tight_one(run, hall, tmp_path):
    """The table hides all but the top of the turned box."""
    frame = 9
    inputs = write_inputs(tmp_path, POSES[frame:][:1], hall.depths[frame:][:1], hall.masks[frame:][:1])
    for extent in ("whole", "seen"):
        run("cagnostic3d", *inputs, "--extent", extent, "-o", tmp_path / f"{extent}.h5")
    whole, seen = read(tmp_path / "whole.h5"), read(tmp_path / "seen.h5")
    overlap = [iou_matrix(f["box"][f["views"] > 0] + 1e-6, BOXES[5:6]).max() for f in (whole, seen)]
    assert overlap[0] > max(0.25, overlap[1] + 0.1)
    np.testing.assert_array_equal(seen["box"][seen["views"] > 0], seen["seen_box"][seen["views"] > 0])


def test_every_room_of_a_building_is_searched(run, hall, tmp_path):
    """Over a thousand frames, each of a place of its own."""
    frame, count = 2, 1010
    poses = np.tile(POSES[frame], (count, 1, 1))
    poses[:, :2, 3] += 12 * np.c_[np.arange(count) % 32, np.arange(count) // 32]
    cabinet = hall.things[frame] == 6
    depth = np.where(cabinet, hall.depths[frame], 0)
    inputs = write_inputs(tmp_path, poses, [depth] * count, [[cabinet]] * count)
    run("cagnostic3d", *inputs, "--extent", "seen", "-o", tmp_path / "found.h5")
    found = read(tmp_path / "found.h5")
    assert set(found["view_frames"][:, 0]) - {-1} == set(range(count))
