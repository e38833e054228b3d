"""3D boxes in a user's own coordinates and conventions, on a generated room."""

import csv
import io
import shutil

import h5py
import numpy as np
import pytest
import rgbd
from rgbd import THINGS, apply, rigid, write

COLUMNS = ["x", "y", "z", "l", "w", "h", "yaw"]
UTM = [500_000.123, 9_000_000.456, 300.789]


@pytest.fixture(scope="module")
def room(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("boxes")
    points, owners = rgbd.surface_points()
    write(folder / "room.ply", rgbd.ply(points, rgbd.COLORS[owners]))
    write(folder / "capture.yaml", "up: +z")
    run("scene-import", folder / "room.ply", "--capture", folder / "capture.yaml", "-o", folder / "scenes.h5")
    with h5py.File(folder / "scenes.h5", "r+") as file:
        del file["points"]
        file["points"] = points
        file["world_from_source"][0] = np.eye(4).ravel()
    return folder


def save(path, boxes, columns=COLUMNS):
    lines = [["scene", "class", *columns], *(["room", "thing", *box] for box in np.array(boxes).tolist())]
    return write(path, "".join(",".join(map(str, line)) + "\n" for line in lines))


def numbers(text):
    return np.array([[row[c] for c in COLUMNS] for row in csv.DictReader(io.StringIO(text))], float)


@pytest.mark.parametrize("shift", [[3, 1, -2], UTM])
@pytest.mark.parametrize("turn", [[0, 0, 0.7], [-np.pi / 2, 0, 0], [np.pi / 2, 0, 0], [0.2, -0.5, 2.4]])
def test_own_coordinates_go_out_and_come_back(run, room, tmp_path, turn, shift):
    source_from_world, boxes = rigid(turn, shift), np.array(list(THINGS.values()))
    scenes = shutil.copy(room / "scenes.h5", tmp_path)
    with h5py.File(scenes, "r+") as file:
        file["world_from_source"][0] = np.linalg.inv(source_from_world).ravel()
    world, own = save(tmp_path / "world.csv", boxes), tmp_path / "own.h5"
    run("box-cat", world, "--scenes", scenes, "--frame", "source", "-o", own)
    with h5py.File(own) as file:
        assert np.abs(file["box"][:, :3] - apply(source_from_world, boxes[:, :3])).max() < 1e-4
    out = numbers(run("box-cat", own).stdout)
    x_axis = source_from_world[0, :3]  # the source's, in the world
    turned = out[:, 6] + np.arctan2(x_axis[1], x_axis[0]) - boxes[:, 6]
    np.testing.assert_allclose(np.cos(turned), 1)

    plain = save(tmp_path / "plain.csv", out)
    run("cagnostic3d", scenes, "--import", plain, "--frame", "source", "-o", tmp_path / "proposals.h5")
    for back in ([own], [plain, "--from-source"], [tmp_path / "proposals.h5"]):
        found = numbers(run("box-cat", *back, "--scenes", scenes).stdout)
        for box, expected in zip(found, boxes, strict=True):
            rgbd.assert_same_box(box, expected, 2e-4)


@pytest.mark.parametrize(
    "change, columns, advice",
    [
        (lambda b: b - np.outer(b[:, 5] / 2, np.eye(7)[2]), "x y z_bottom l w h yaw", "z_bottom"),
        (lambda b: b * [1, 1, 1, 1, 1, 1, -1], "x y z l w h yaw_cw", "yaw_cw"),
        (lambda b: b[:, [0, 1, 2, 4, 3, 5, 6]], "x y z w l h yaw", "l and w are swapped"),
        (lambda b: b[:, [0, 1, 2, 3, 5, 4, 6]], "x y z l h w yaw", "w and h are swapped"),
        (lambda b: b * [1, 1, 1, 1, 1, 1, 180 / np.pi], "x y z l w h yaw_deg", "yaw_deg"),
        (lambda b: b * ([100] * 6 + [1]), "x_cm y_cm z_cm l_cm w_cm h_cm yaw", "_cm"),
    ],
)
def test_another_convention_is_refused_until_the_header_names_it(
    run, importer, room, tmp_path, change, columns, advice
):
    boxes = np.array(list(THINGS.values()) * 6)
    wrong = save(tmp_path / "wrong.csv", change(boxes))
    named = save(tmp_path / "named.csv", change(boxes), columns.split())
    done = run("box-cat", wrong, "--scenes", room / "scenes.h5", check=False)
    assert done.returncode == 1 and advice in done.stderr and not done.stdout
    assert advice in importer.refuses(room / "room.ply", "--capture", room / "capture.yaml", "--boxes", wrong)
    found = numbers(run("box-cat", named, "--scenes", room / "scenes.h5").stdout)
    np.testing.assert_allclose(found, boxes, atol=1e-6)


def test_hdf5_of_another_program_is_checked_too(run, tmp_path):
    with h5py.File(tmp_path / "mine.h5", "w") as file:
        file.update(scenes=["a"], classes=["b"], offsets=[0, 1], label=[0], box=[[0, 0, 0, 1, 1, 1, 90]])
    assert "degrees" in run("box-cat", tmp_path / "mine.h5", check=False).stderr
