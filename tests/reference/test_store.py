"""Files that people write with h5py, indexes over shards, and boxes in other frames."""

import csv
import shutil

import h5py
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

BOXES = {
    "scenes": ["a", "empty"],
    "offsets": [0, 2, 2],
    "classes": np.array([b"sofa", b"desk"]),
    "box": [[1, 2, 3, 1, 1, 1, 0.5], [0, 0, 0, 2, 2, 2, 0]],
    "label": [1, -1],
}


def write(path, attrs=(), **changes):
    with h5py.File(path, "w") as file:
        file.attrs.update(attrs)
        for name, data in {**BOXES, **changes}.items():
            file[name] = data
    return path


def rows(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.fixture(scope="module")
def rooms(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rooms")
    run("scene-synth", "-o", folder / "data", "--rooms", 3, "--frames", 2, "--width", 80)
    run("scene-import", folder / "data", "-o", folder / "scenes.h5", "--truth", folder / "truth.h5")
    return folder


def test_boxes_from_h5py_are_read_with_their_own_columns(run, tmp_path):
    first = write(tmp_path / "a.h5", votes=[3, 4], class_scores=[[0.25, 0.5], [0, 1]])
    second = write(tmp_path / "b.h5", classes=["bed", "sofa"], class_scores=[[0.125, 0.75], [0, 0]])
    run("box-cat", first, second, "-o", tmp_path / "out.h5")
    with h5py.File(tmp_path / "out.h5") as out:
        assert out.attrs["kind"] == "boxes" and out.attrs["format_version"] == 1
        assert list(out["classes"].asstr()) == ["sofa", "desk", "bed"]
        assert out["offsets"][:].tolist() == [0, 4, 4]
        assert out["label"][:].tolist() == [1, -1, 0, -1]
        assert out["votes"][:].tolist() == [3, 4, -1, -1]
        assert out["class_scores"][[0, 2]].tolist() == [[0.25, 0.5, 0], [0.75, 0, 0.125]]


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"offsets": [0, 3, 2]}, "/offsets: expected offsets that rise"),
        ({"offsets": [0, 2]}, "/offsets: expected 3 rows"),
        ({"label": [2, 0]}, "/label: row 0"),
        ({"label": ["a", "b"]}, "/label: expected numbers"),
        ({"box": np.ones((2, 6))}, "/box: expected 7 values a row"),
        ({"box": np.full((2, 7), np.nan)}, "/box: row 0: expected finite"),
        ({"box": np.zeros((2, 7))}, "/box: row 0: expected positive"),
        ({"scenes": ["a", "a"]}, "'a' is listed twice"),
        ({"attrs": {"kind": "model"}}, "expected a boxes file, found a model file"),
        ({"attrs": {"format_version": 99}}, "found 99: it needs a newer ov3d"),
    ],
)
def test_malformed_boxes_are_refused(run, tmp_path, changes, message):
    done = run("box-cat", write(tmp_path / "bad.h5", **changes), check=False)
    assert done.returncode == 1 and "bad.h5" in done.stderr and message in done.stderr


def test_other_coordinates_are_not_mixed(run, tmp_path):
    world = write(tmp_path / "world.h5", {"coordinates": "world"})
    camera = write(tmp_path / "camera.h5", {"coordinates": "camera"})
    assert "expected coordinates 'world'" in run("box-cat", world, camera, check=False).stderr


def test_an_index_serves_as_the_whole_and_moves_with_its_shards(run, rooms, tmp_path):
    (tmp_path / "old").mkdir()
    shards = [tmp_path / "old" / f"{i}.h5" for i in range(2)]
    for i, shard in enumerate(shards):
        run("scene-import", rooms / "data", "--shard", f"{i}/2", "-o", shard)
    run("scene-cat", "--index", *shards, "-o", tmp_path / "old" / "index.h5")
    new = shutil.move(tmp_path / "old", tmp_path / "new")
    run("scene-cat", new / "index.h5", "-o", tmp_path / "copy.h5")
    with h5py.File(rooms / "scenes.h5") as whole, h5py.File(tmp_path / "copy.h5") as copy:
        for name in whole:
            assert np.array_equal(whole[name][:], copy[name][:]), name
    shutil.copy(new / "0.h5", new / "1.h5")
    assert "other scenes than the index lists" in run("scene-cat", new / "index.h5", check=False).stderr


@pytest.mark.parametrize("frame", ["source", "camera"])
def test_boxes_move_to_other_frames(run, rooms, tmp_path, frame):
    path = shutil.copy(rooms / "scenes.h5", tmp_path)
    with h5py.File(path, "r+") as scenes:
        name, first_frame = scenes["scenes"].asstr()[0], scenes["frames"].asstr()[0]
        tilted = np.eye(4)
        tilted[:3] = np.c_[Rotation.from_rotvec([2.0, -1.5, 1.0]).as_matrix(), [5, 6, 7]]
        scenes["world_from_source"][0] = tilted.ravel()
        world_from_target = tilted if frame == "source" else scenes["world_from_cam"][0].reshape(4, 4)
    world = rows(run("box-cat", rooms / "truth.h5", "--scene", name).stdout)
    moved = rows(run("box-cat", rooms / "truth.h5", "--scenes", path, "--frame", frame).stdout)
    moved = [row for row in moved if row["scene"] in (name, f"{name}/{first_frame}")]
    assert moved
    for row in moved:
        centre = world_from_target @ [*(float(row[k]) for k in "xyz"), 1]
        axes = (
            world_from_target[:3, :3] @ Rotation.from_quat([float(row["q" + k]) for k in "xyzw"]).as_matrix()
        )
        same = [w for w in world if w["l"] == row["l"]]
        assert any(
            np.allclose(centre[:3], [float(w[k]) for k in "xyz"], atol=1e-4)
            and np.allclose(axes, Rotation.from_euler("z", float(w["yaw"])).as_matrix(), atol=1e-4)
            for w in same
        )
