"""scene-import on SUN RGB-D's layout."""

import csv
import os
import shutil

import numpy as np
import pytest
import rgbd
from rgbd import CAMERA, THINGS, write
from scipy.io import savemat

FRAMES = ["kv1/NYUdata/a", "kv2/kinect2data/a", "xtion/sun3ddata/hotel/room/0001"]
POSES = rgbd.orbit(3)
SWAP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
FROM_ONE = CAMERA.matrix() + [[0, 0, 1], [0, 0, 1], [0, 0, 0]]


def table_seen_from(pose):
    return THINGS["table"] - [*pose[:3, 3], 0, 0, 0, 0]


def structs(rows, fields):
    return np.array([[tuple(row[field] for field in fields) for row in rows]], [(f, object) for f in fields])


def write_meta(path, label, order):
    records = []
    for name, pose, count in zip(
        FRAMES, POSES, [1, 0], strict=False
    ):  # the second is empty, the third not annotated
        x, y, z, length, width, height, yaw = table_seen_from(pose)
        box = dict(
            coeffs=[-width / 2, length / 2, height / 2],
            centroid=[x, y, z],
            classname=label,
            orientation=[np.cos(yaw), np.sin(yaw), 0],
        )
        record = dict(
            sequenceName=f"SUNRGBD/{name}",
            groundtruth3DBB=structs([box], list(box)[::order]) if count else np.zeros((0, 0)),
            Rtilt=pose[:3, :3] @ SWAP.T,
            K=FROM_ONE,
        )
        records.append(record)
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, {"SUNRGBDMeta": structs(records, list(records[0])[::order])}, do_compression=True)


@pytest.fixture
def sun(tmp_path):
    root = tmp_path / "sun rgbd"
    for name, pose in zip(FRAMES, POSES, strict=False):
        folder, units = root / "SUNRGBD" / name, rgbd.depth_units(pose)
        write(folder / "image/img.jpg", rgbd.color(pose))
        write(folder / "depth/img_abs.png", units << 3 | units >> 13)
        write(folder / "intrinsics.txt", FROM_ONE.reshape(1, 9))
        write(folder / "extrinsics/2014.txt", np.eye(4)[:3])
        write(folder / "extrinsics/2015.txt", np.c_[SWAP.T @ pose[:3, :3], np.zeros(3)])
    write_meta(root / "SUNRGBDtoolbox/Metadata/SUNRGBDMeta.mat", "table", 1)
    paths = np.array([f"/n/fs/sun3d/data/SUNRGBD//{name}/" for name in [*FRAMES, "kv1/absent"]], object)
    splits = write(root / "SUNRGBDtoolbox/traintestSUNRGBD/allsplit.mat", b"")
    savemat(splits, {"alltrain": paths[[0, 2, 3]], "alltest": paths[[1]]})
    return root


def test_frames_from_records_and_from_folders_lie_on_the_room(importer, sun):
    found = importer(sun)
    assert found.scenes == FRAMES and len(found.points) == 0
    assert found.data["frame_paths"][0] == "SUNRGBD/kv1/NYUdata/a/image/img.jpg"
    assert found.stored("color", 0) == (sun / found.data["frame_paths"][0]).read_bytes()
    assert (found.data["depth_encoding"][:, 2] == 8).all()
    for i, pose in enumerate(POSES):
        assert rgbd.distance_to_surfaces(found.frame_points(i) + pose[:3, 3]).max() < 1e-3


def test_truth_tells_empty_from_not_annotated(importer, sun):
    found = importer(sun)
    assert {name: len(rows) for name, rows in found.truth.items()} == {FRAMES[0]: 1, FRAMES[1]: 0}
    rgbd.assert_same_box(found.truth[FRAMES[0]][0][1], table_seen_from(POSES[0]))


def test_both_versions_by_field_name_and_without_the_2d_list(importer, sun):
    write_meta(sun / "SUNRGBDMeta3DBB_v2.mat", "desk", -1)
    write(sun / "SUNRGBDMeta2DBB_v2.mat", b"never read")
    write(sun / "SUNRGBDtoolbox/Metadata/SUNRGBD2Dseg.mat", b"never read")
    for options, label, version in [((), "table", "v1"), (("--annotation", "v2"), "desk", "v2")]:
        found = importer(sun, *options)
        assert found.truth[FRAMES[0]][0][0] == label and f"sunrgbd {version}" in found.messages
        rgbd.assert_same_box(found.truth[FRAMES[0]][0][1], table_seen_from(POSES[0]))


def test_json_in_the_folders(importer, sun):
    polygon = {"X": [2, 2, 0, 0], "Z": [3, 4, 4, 3], "Ymin": 0.5, "Ymax": 1.2}
    objects = [None, {"name": "bed_:occluded", "polygon": [polygon]}, {"name": "lamp", "polygon": []}]
    objects.append({"name": "wall", "polygon": [polygon]})
    write(sun / "SUNRGBD" / FRAMES[0] / "annotation3Dfinal/index.json", {"objects": objects})
    write(sun / "SUNRGBD" / FRAMES[1] / "annotation3Dfinal/index.json", '{"objects": [')
    found = importer(sun, "--annotation", "json")
    assert list(found.truth) == FRAMES[:1] and "malformed index.json files: 1" in found.messages
    [(label, box)] = found.truth[FRAMES[0]]
    assert label == "bed"
    rgbd.assert_same_box(box, [1, 3.5, -0.85, 2, 1, 0.7, 0])


def test_splits(importer, sun):
    train = importer(sun / "SUNRGBD", "--split", "train")
    assert train.scenes == [FRAMES[0], FRAMES[2]] and "absent: 1 (kv1/absent)" in train.messages
    assert importer.lines(sun, "--split", "val", "--list") == [FRAMES[1]]
    shutil.rmtree(sun / "SUNRGBDtoolbox")
    assert "allsplit.mat" in importer.refuses(sun, "--split", "val")


@pytest.mark.parametrize(
    "text",
    [
        "{0}\n{1}",
        "\ufeffscene\r\n\r\n{1} \r\n{0}\r\n{0}\r\n",
        '# mine\n"{0}";\n"{1}";\n',
        "{0}, {1}",
        "{0} {1}\n",
        "/data/SUNRGBD/{0}/\nC:\\data\\KV2\\kinect2data\\a\n",
    ],
)
def test_lists_as_people_save_them(importer, sun, text):
    assert (
        importer.lines(sun, "--list", "--split", write(sun / "mine.txt", text.format(*FRAMES))) == FRAMES[:2]
    )


def test_shards_are_contiguous_and_may_be_empty(importer, sun):
    shards = [importer(sun, "--shard", f"{i}/5").scenes for i in range(5)]
    assert [name for shard in shards for name in shard] == FRAMES and [] in shards


def test_listed_inputs_are_enough(importer, sun):
    inputs, before = (
        set(importer.lines(sun, "--split", "train", "--list-inputs")),
        importer(sun, "--split", "train"),
    )
    for path in sun.rglob("*.*"):
        if str(path) not in inputs:
            path.unlink()
    np.testing.assert_equal(importer(sun, "--split", "train").data, before.data)
    assert not any(FRAMES[1] in path for path in inputs)


def test_the_digest_follows_the_inputs_and_nothing_else(importer, sun):
    def digest(*options):
        return importer.lines(sun, "--split", "train", "--digest", *options)

    inputs, seen = set(importer.lines(sun, "--split", "train", "--list-inputs")), digest()
    assert seen[1:] == importer.lines(sun, "--split", "train", "--list") and seen == digest("--threads", 1)
    for path in sun.rglob("*.*"):
        os.utime(path, ns=(0, path.stat().st_mtime_ns + 1))
        before, seen = seen, digest()
        assert (seen != before) == (str(path) in inputs), path


@pytest.mark.parametrize(
    "part",
    [
        "image/img.jpg",
        "depth/img_abs.png",
        "intrinsics.txt",
        "extrinsics/2015.txt",
        "SUNRGBDMeta.mat",
        "allsplit.mat",
    ],
)
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_cut_file_is_named(importer, sun, part, share):
    path = max(sun.rglob(part))
    write(path, path.read_bytes()[: int(share * path.stat().st_size)])
    assert str(path) in importer.refuses(sun, "--split", "train")


def test_half_unpacked_and_empty_downloads(importer, sun):
    shutil.rmtree(sun / "SUNRGBD" / FRAMES[1] / "depth")
    assert f"{FRAMES[1]}/depth" in importer.refuses(sun)
    assert "none of the 1 scans" in importer.refuses(sun, "--split", write(sun / "mine.txt", "other"))
    shutil.rmtree(sun / "SUNRGBD")
    assert f"{sun}: found no scans" in importer.refuses(sun, "--dataset", "sunrgbd")


@pytest.mark.parametrize("dataset, scenes", [("sunrgbd", 451), ("scannet", 2)])
def test_real_truth_to_a_millimetre(importer, samples, dataset, scenes):
    found = importer(samples / dataset, "--max-frames", 2)
    with open(samples / dataset / "expected-truth.csv") as file:
        rows = [row for row in csv.reader(file) if row[0] in found.truth and any(row[1:])]
    boxes = [(scene, *row) for scene in sorted(found.truth) for row in found.truth[scene]]
    assert len(found.truth) == scenes and len(boxes) == len(rows)
    for (scene, label, box), row in zip(boxes, sorted(rows, key=lambda row: row[0]), strict=False):
        assert [scene, label] == row[:2]
        rgbd.assert_same_box(box, np.array(row[2:], float))
