"""scene-import on what apps and reconstruction tools export, on float depth, and on PCD and NPY clouds."""

import io
import json
import shutil
from copy import deepcopy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import OpenEXR
import pytest
import recordings
import rgbd
from PIL import Image
from recordings import (
    Y_UP,
    nerfstudio,
    polycam,
    record3d,
    replica,
    rtabmap,
    scanner_app,
    write_exr,
    write_npy,
)
from rgbd import COLORS, apply, write
from test_import_captures import write_arkit

FRAMES = recordings.frames()
EXPORTS = {
    "3D Scanner App": scanner_app,
    "Polycam": polycam,
    "Polycam raw": lambda folder, frames: polycam(folder, frames, ""),
    "Record3D": record3d,
    "Record3D K": lambda folder, frames: record3d(folder, frames, per_frame=False),
    "nerfstudio": nerfstudio,
    "RTAB-Map": rtabmap,
    "RTAB-Map nodes": lambda folder, frames: rtabmap(folder, frames, by_node=True),
    "RTAB-Map robot": lambda folder, frames: rtabmap(folder, frames, of_robot=True),
    "Replica": replica,
}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "source" / "room"


@pytest.fixture(scope="module")
def plain(run, tmp_path_factory):
    root = tmp_path_factory.mktemp("plain")
    recordings.plain(root / "room", FRAMES)
    return rgbd.Importer(run, root / "imported")(root / "room")


def depth_m(found, frame):
    return (
        np.array(Image.open(io.BytesIO(found.stored("depth", frame))))
        / found.data["depth_encoding"][frame, 1]
    )


def assert_same_scene(found, plain, frames=range(10), depth_error_m=1e-4):
    assert found.scenes == ["room"] and len(found.frames) == len(frames)
    np.testing.assert_allclose(found.world_from_source, plain.world_from_source, atol=1e-5)
    np.testing.assert_allclose(found.poses, plain.poses[frames], atol=1e-5)
    np.testing.assert_allclose(found.data["depth_camera"], plain.data["depth_camera"][frames], atol=1e-4)
    for i, frame in enumerate(frames):
        np.testing.assert_allclose(depth_m(found, i), depth_m(plain, frame), atol=depth_error_m)


def assert_room(found, error_m=0.012):
    """The points are the room's, and the room stands upright."""
    world_from_room = found.world_from_source[0] @ Y_UP
    assert world_from_room[2, 2] > 0.9999
    assert rgbd.distance_to_surfaces(apply(np.linalg.inv(world_from_room), found.points)).max() < error_m


def edit(path, change):
    tree = json.loads(path.read_text())
    change(tree)
    write(path, tree)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_plain_folders_scene(importer, folder, plain, name):
    EXPORTS[name](folder, FRAMES)
    found = importer(folder)
    assert f"room ({name.removesuffix(' K').split(' r')[0].split(' n')[0]})" in found.messages
    assert_same_scene(found, plain)
    np.testing.assert_allclose(found.data["color_camera"], plain.data["color_camera"], atol=1e-4)
    assert [found.stored("color", i) for i in range(10)] == [plain.stored("color", i) for i in range(10)]
    listed = {(folder / line).resolve() for line in importer.lines(folder, "--list-inputs")}
    assert listed == {path for path in folder.parent.rglob("*") if path.is_file()}


def test_a_folder_may_hold_several_kinds(importer, folder):
    for name in "Polycam", "nerfstudio":
        EXPORTS[name](folder / name, FRAMES)
    found = importer(folder)
    assert found.scenes == ["Polycam", "nerfstudio"] and len(found.frames) == 20
    assert all((folder / path).is_file() for path in found.data["frame_paths"])


@pytest.mark.parametrize("export", [scanner_app, polycam, record3d, nerfstudio, rtabmap])
def test_each_frame_has_its_own_intrinsics(importer, folder, export):
    frames = recordings.frames(zoom=0.02)
    export(folder, frames)
    found = importer(folder)
    np.testing.assert_allclose(found.data["color_camera"][:, 2:], [f.intrinsics for f in frames], rtol=1e-6)
    assert_room(found)


@pytest.mark.parametrize("export", [scanner_app, polycam, nerfstudio, rtabmap])
def test_readings_of_low_confidence_are_dropped(importer, folder, export):
    frames = deepcopy(FRAMES)
    for frame in frames:
        frame.units[10:20, 30:50], frame.confidence[10:20, 30:50], frame.confidence[40:50, 5:9] = 500, 0, 1
    export(folder, frames)
    found = importer(folder)
    assert np.array_equal(depth_m(found, 3) > 0, frames[3].confidence > 0)
    assert_room(found)
    if export is nerfstudio:
        (folder / "masks/3.png").unlink()
        assert "masks/3.png" in importer.refuses(folder)
        return
    write(folder / "capture.yaml", "min_confidence: High")
    assert np.array_equal(depth_m(importer(folder), 3) > 0, frames[3].confidence == 2)
    write(folder / "capture.yaml", "min_confidence: low")
    assert depth_m(importer(folder), 3).all()
    write(folder / "capture.yaml", "min_confidence: 7")
    assert "low, medium or high" in importer.refuses(folder)


@pytest.mark.parametrize("colored", [[], [2, 5, 9]])
@pytest.mark.parametrize("export", [scanner_app, record3d, nerfstudio])
def test_frames_without_colour_give_points(importer, folder, plain, export, colored):
    export(folder, FRAMES)
    for i, path in enumerate(sorted(folder.rglob("*.jpg"), key=lambda path: (len(path.name), path.name))):
        if i not in colored:
            path.unlink()
    found = importer(folder)
    assert_same_scene(found, plain)
    assert [i for i in range(10) if found.stored("color", i)] == colored
    assert f"only points: {10 - len(colored)}" in found.messages
    assert abs(len(found.points) / len(plain.points) - 1) < 0.01

    # The table's top has its colour, undimmed by the frames that have none.
    in_table = rgbd.in_box(
        rgbd.THINGS["table"], apply(np.linalg.inv(found.world_from_source[0] @ Y_UP), found.points)
    )
    on_top = (np.abs(in_table - [0, 0, 0.35]) < [0.4, 0.2, 0.01]).all(1)
    assert (
        np.abs(np.median(found.data["point_colors"][on_top], 0) - (COLORS[1] if colored else 128)).max() < 9
    )


@pytest.mark.parametrize("export, roll", [(scanner_app, np.pi / 2), (record3d, np.pi)])
def test_a_phone_held_another_way_gives_upright_images(importer, folder, export, roll):
    export(folder, recordings.frames(roll=roll))
    found = importer(folder)
    assert_room(found)
    assert (found.poses[:, 2, 1] < -0.8).all()
    width, height, *intrinsics = found.data["color_camera"][4]
    expected = rgbd.color(rgbd.orbit()[4], rgbd.Camera(int(width), int(height), *intrinsics))
    assert np.abs(found.image(4).astype(int) - expected).mean() < 3


@pytest.mark.parametrize(
    "export, missing, cause",
    [
        (scanner_app, "depth_00004.png", "without a depth image"),
        (scanner_app, "frame_00004.json", "without a camera file"),
        (polycam, "keyframes/corrected_cameras/1000100000.json", "without a camera file"),
        (record3d, "depth/4.exr", "without a depth image"),
        (nerfstudio, "depths/4.png", "without a depth image"),
        (rtabmap, "map_depth/1700000002.123456.png", "without a depth image"),
        (replica, "results/depth000004.png", "without a depth image"),
    ],
)
def test_a_missing_file_shifts_nothing(importer, folder, plain, export, missing, cause):
    export(folder, FRAMES)
    (folder / missing).unlink()
    found = importer(folder)
    assert cause in found.messages
    assert_same_scene(found, plain, [0, 1, 2, 3, 5, 6, 7, 8, 9])


def test_loop_closed_poses_are_preferred(importer, folder, plain):
    drifted = recordings.frames(drift=0.1)
    polycam(folder, drifted, "")
    polycam(folder, FRAMES)
    assert_same_scene(importer(folder), plain)
    assert len(importer(folder / "keyframes").frames) == 10

    shutil.rmtree(folder)
    scanner_app(folder, drifted)
    scanner_app(folder / "optimized_poses", FRAMES)
    assert_same_scene(importer(folder), plain)
    (folder / "optimized_poses/frame_00003.json").unlink()
    np.testing.assert_allclose(importer(folder).poses[:, 0, 3], plain.poses[:, 0, 3] + 0.1, atol=1e-5)


def test_rtabmap_projects_with_p(importer, folder, plain):
    rtabmap(folder, FRAMES)
    for path in folder.glob("map_calib/*"):
        text = path.read_text().replace("camera_matrix", "unused")
        text += recordings.opencv_matrix("camera_matrix", np.diag([1.2, 1.2, 1]) @ FRAMES[0].camera.matrix())
        text += recordings.opencv_matrix("distortion_coefficients", [[0.2, 0, 0, 0, 0]])
        write(path, text + recordings.opencv_matrix("projection_matrix", FRAMES[0].camera.matrix(4)[:3]))
    assert_same_scene(importer(folder), plain)


def test_instant_ngps_names_and_cameras_with_the_same_file_names(importer, folder, plain):
    nerfstudio(folder, FRAMES, integer_depth_scale=1 / 7000)

    def rename(tree):
        for i, frame in enumerate(tree["frames"]):
            frame["file_path"], frame["depth_path"] = f"cam{i % 2}\\{i // 2}", frame.pop("depth_file_path")
            write(folder / f"cam{i % 2}/{i // 2}.jpg", FRAMES[i].color)
            write(folder / frame["depth_path"], FRAMES[i].units * 7)

    edit(folder / "transforms.json", rename)
    found = importer(folder)
    assert_same_scene(found, plain)
    assert found.frames[3] == "cam1_1" and found.stored("color", 3) == plain.stored("color", 3)


def test_nerfstudios_frames_may_differ_in_size(importer, folder):
    nerfstudio(folder, FRAMES)
    small = rgbd.Camera(60, 80, 50, 50, 29.5, 39.5)

    def shrink(tree):
        for i in 3, 4, 9:
            frame, pose = tree["frames"][i], rgbd.orbit()[i]
            frame |= {"w": 60, "h": 80, "fl_x": 50, "fl_y": 50, "cx": 29.5, "cy": 39.5}
            write(folder / frame["file_path"], rgbd.color(pose, small))
            write(folder / frame["depth_file_path"], rgbd.depth_units(pose, camera=small))

    edit(folder / "transforms.json", shrink)
    found = importer(folder)
    assert found.data["color_camera"][2:6, 0].tolist() == [192, 60, 60, 192]
    assert_room(found)


@pytest.mark.parametrize("scale", [0.37, 2.7])
def test_nerfstudios_poses_from_structure_from_motion(importer, folder, plain, scale):
    scaled = np.diag([scale, scale, scale, 1])
    nerfstudio(folder, [replace(f, pose=np.c_[f.pose[:, :3], scaled @ f.pose[:, 3]]) for f in FRAMES])
    np.testing.assert_allclose(importer(folder).poses, plain.poses, atol=0.02)


@pytest.mark.parametrize("model", ["OPENCV", "OPENCV_FISHEYE"])
def test_nerfstudios_distortion_is_undone(importer, folder, model):
    k1, k2, k3, k4, p1, p2 = (
        (-0.15, 0.05, 0.02, 0, 0.01, -0.02) if model == "OPENCV" else (0.1, 0.05, 0, 0.3, 0, 0)
    )

    def distort(xy):
        x, y, r2 = *np.moveaxis(xy, -1, 0), (xy**2).sum(-1)
        if model == "OPENCV_FISHEYE":
            angle = np.arctan(np.sqrt(r2) + 1e-12)
            return xy * (angle * np.polyval([k4, k3, k2, k1, 1], angle**2) / np.tan(angle))[..., None]
        tangential = [2 * p1 * x * y + p2 * (r2 + 2 * x * x), 2 * p2 * x * y + p1 * (r2 + 2 * y * y)]
        return xy * np.polyval([k3, k2, k1, 1], r2)[..., None] + np.stack(tangential, -1)

    rays = FRAMES[0].camera.rays()
    pixels = rays[..., :2].copy()
    for _ in range(30):
        rays[..., :2] += pixels - distort(rays[..., :2])
    lens = SimpleNamespace(rays=lambda: rays)
    frames = [
        replace(frame, color=rgbd.color(pose, lens), units=rgbd.depth_units(pose, camera=lens))
        for frame, pose in zip(FRAMES, rgbd.orbit(), strict=True)
    ]
    nerfstudio(folder, frames, camera_model=model, k1=k1, k2=k2, k3=k3, k4=k4, p1=p1, p2=p2)
    found = importer(folder)
    errors = rgbd.distance_to_surfaces(apply(np.linalg.inv(found.world_from_source[0] @ Y_UP), found.points))
    assert np.quantile(errors, 0.99) < 0.015


def test_the_frames_with_colour_are_kept_within_a_budget(importer, folder):
    scanner_app(folder, FRAMES)
    for i in 0, 2, 3, 4, 6, 7, 9:
        (folder / f"frame_{i:05}.jpg").unlink()
    assert {"frame_00001", "frame_00005", "frame_00008"} <= set(importer(folder, "--max-frames", 4).frames)


def test_the_real_captures(importer, samples):
    chair = importer(samples / "phones/3d-scanner-app")
    assert len(chair.frames) == 70 and np.count_nonzero(np.diff(chair.data["color_offsets"])) == 8
    assert np.mean(np.abs(chair.points[:, 2]) < 0.1) > 0.6  # the ground is level
    door = importer(samples / "phones/record3d-exr")
    assert (
        len(door.frames) == 35
        and door.image(0).shape == (1920, 1440, 3)
        and "depth_scale: 1," in door.messages
    )
    near = door.points[np.linalg.norm(door.points - door.poses[0, :3, 3], axis=1) < 0.5]
    assert abs(np.linalg.eigh(np.cov(near.T))[1][2, 0]) < 0.1  # the door is vertical


def test_arkitscenes_confidence(importer, folder):
    write_arkit(folder, rgbd.orbit())
    write(folder / "room_frames/confidence/room_8.500.png", np.uint8([[0, 1], [2, 2]]))
    found = importer(folder)
    assert depth_m(found, 0).all() and (depth_m(found, 1) > 0).mean() == 0.75


def test_a_plain_folder_with_colour_for_some_frames(importer, folder, plain):
    recordings.plain(folder, FRAMES)
    for i in 0, 1, 3, 4, 6, 7, 8:
        (folder / f"images/{i}.jpg").unlink()
    found = importer(folder)
    assert_same_scene(found, plain)
    assert found.stored("color", 5) == plain.stored("color", 5)


def test_a_plain_folder_stays_one_beside_other_tools_files(importer, folder, plain):
    recordings.plain(folder, FRAMES)
    for name in "transforms.json", "metadata.json", "cameras/0.json", "frame_0.json":
        write(folder / name, {"frames": []})
    write_npy(folder / "depth/0.npy", np.zeros((3, 3)))
    assert_same_scene(importer(folder), plain)


@pytest.mark.parametrize(
    "export, name, change, cause",
    [
        (scanner_app, "frame_00002.json", lambda t: t.pop("intrinsics"), "9 numbers named intrinsics"),
        (polycam, "keyframes/corrected_cameras/999700000.json", lambda t: t.pop("t_12"), "t_12"),
        (record3d, "metadata.json", lambda t: t["poses"].pop(), "frame 9 among its 9 poses"),
        (nerfstudio, "transforms.json", lambda t: t.update(camera_model="EQUIRECTANGULAR"), "EQUIRECT"),
        (nerfstudio, "transforms.json", lambda t: t["frames"][1].pop("fl_x"), "9 of its 10 frames"),
        (
            nerfstudio,
            "transforms.json",
            lambda t: [f.pop("depth_file_path") for f in t["frames"]],
            "needs depth",
        ),
        (replica, "../cam_params.json", lambda t: t["camera"].pop("fx"), "named fx"),
    ],
)
def test_a_damaged_description_is_named(importer, folder, export, name, change, cause):
    export(folder, FRAMES)
    edit(folder / name, change)
    message = importer.refuses(folder)
    assert name in message and cause in message


def test_rtabmaps_exports_that_lack_something(importer, folder):
    rtabmap(folder, FRAMES)
    (folder / "map_camera_poses.txt").unlink()
    assert "--poses_camera" in importer.refuses(folder)
    (folder / "map_depth").rename(folder / "map_left")
    assert "stereo" in importer.refuses(folder)


# ---- Float depth ----


def write_depth(folder, save):
    recordings.plain(folder, FRAMES)
    for i, frame in enumerate(FRAMES):
        (folder / f"depth/{i}.png").unlink()
        save(folder / f"depth/{i}", frame.units / 1000)


@pytest.mark.parametrize(
    "names, kind, error_m",
    [("Y", "f4", 1e-4), ("BGR", "f2", 3e-3), (["A", "B", "G", "R", "view.Depth.Z"], "f4", 1e-4)],
)
def test_exr_depth(importer, folder, plain, names, kind, error_m):
    def save(path, metres):
        compression = ["NO", "RLE", "ZIPS", "ZIP", "PIZ", "PXR24"][int(path.name) % 6]
        channels = {name: (metres if name == names[-1] else 0 * metres + 1).astype(kind) for name in names}
        write_exr(path.with_suffix(".exr"), channels, getattr(OpenEXR, f"{compression}_COMPRESSION"))

    write_depth(folder, save)
    assert_same_scene(importer(folder), plain, depth_error_m=error_m)


@pytest.mark.parametrize(
    "convert, error_m",
    [
        (np.float32, 1e-4),
        (np.float16, 3e-3),
        (lambda metres: np.asfortranarray(metres.astype(">f8")), 1e-4),
        (lambda metres: np.float32(metres * 1000)[..., None], 1e-4),
        (lambda metres: np.round(metres * 1000).astype("u2")[None], 1e-4),
        (lambda metres: np.round(metres * 5000).astype("i8"), 1e-4),
    ],
)
def test_npy_depth_in_metres_or_other_units(importer, folder, plain, convert, error_m):
    write_depth(folder, lambda path, metres: write_npy(path, convert(metres)))
    write(folder / "depth/0.png", FRAMES[0].color)  # a picture of it
    assert_same_scene(importer(folder), plain, depth_error_m=error_m)


@pytest.mark.parametrize("scale", [1, 1 / 0.3048])
def test_depth_scale_is_that_of_the_floats(importer, folder, plain, scale):
    write_depth(folder, lambda path, metres: write_npy(path, metres * scale))
    write(folder / "capture.yaml", f"depth_scale: {scale}")
    found = importer(folder)
    assert_same_scene(found, plain)
    assert f"depth_scale: {scale:.5g}," in found.messages
    write(folder / "capture.yaml", "depth_scale: 1000")
    assert "depth_scale" in importer.refuses(folder)


def test_float_depth_without_poses(importer, folder, plain):
    write_depth(folder, write_npy)
    (folder / "poses.txt").unlink()
    write(folder / "capture.yaml", "up: -y")
    found = importer(folder)
    assert len(found.scenes) == 10 and "depth_scale: 1," in found.messages
    np.testing.assert_allclose(depth_m(found, 4), depth_m(plain, 4), atol=1e-4)


def test_float_depth_that_is_no_reading(importer, folder):
    def save(path, metres):
        metres[0, :7] = np.nan, np.inf, -np.inf, -1, 0, 65504, 70
        write_npy(path, metres)

    write_depth(folder, save)
    found = importer(folder)
    assert (depth_m(found, 0)[0, :8] > 0).tolist() == [False] * 7 + [True]
    assert_room(found)


@pytest.mark.parametrize(
    "save, cause",
    [
        (lambda path: write_npy(path, np.ones((72, 96, 3))), "(72, 96, 3)"),
        (lambda path: write_npy(path, np.ones((72, 95))), "95x72"),
        (lambda path: write_npy(path, np.array([{}])), "pickled"),
        (lambda path: write(path, path.read_bytes()[:-1]), "cut short"),
        (
            lambda path: write(path, path.read_bytes().replace(b"(72, 96), }     ", b"(72, 9600000), }")),
            "cut short",
        ),
    ],
)
def test_bad_npy_depth(importer, folder, save, cause):
    write_depth(folder, write_npy)
    save(folder / "depth/5.npy")
    message = importer.refuses(folder)
    assert "5.npy" in message and cause in message


ONES = np.ones((72, 96), "f4")


@pytest.mark.parametrize(
    "save, cause",
    [
        (lambda path: write(path, path.read_bytes()[:-9]), "cut short"),
        (lambda path: write(path, path.read_bytes()[:50]), "cut short"),
        (lambda path: write_exr(path, {"U": ONES, "V": ONES}), "channel named"),
        (lambda path: write_exr(path, {"R": ONES}, OpenEXR.DWAA_COMPRESSION), "compression"),
        (
            lambda path: write_exr(
                path, {"R": ONES}, type=OpenEXR.tiledimage, tiles=OpenEXR.TileDescription()
            ),
            "tiled",
        ),
    ],
)
def test_bad_exr_depth(importer, folder, save, cause):
    record3d(folder, FRAMES)
    save(folder / "depth/5.exr")
    message = importer.refuses(folder)
    assert "5.exr" in message and cause in message


# ---- Point clouds ----

POINTS, OWNERS = rgbd.surface_points(0.2)
COLOR = COLORS[OWNERS]


@pytest.fixture
def clouds(folder):
    return write(folder / "capture.yaml", "up: +z").parent


def assert_cloud(found, points=POINTS, colors=COLOR):
    assert len(found.scenes) == 1 and found.world_from_source[0][2, 2] == 1
    np.testing.assert_allclose(
        apply(np.linalg.inv(found.world_from_source[0]), found.points), points, atol=1e-4, rtol=0
    )
    assert (found.data["point_colors"] == colors).all()


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
@pytest.mark.parametrize("number, color, origin", [("f4", "F", 0), ("f8", "U", [403000, 5604900, 110])])
def test_pcd(importer, clouds, encoding, number, color, origin):
    points = np.vstack([POINTS + origin, [np.nan] * 3])
    data = recordings.pcd(points, np.vstack([COLOR, [0, 0, 0]]), encoding, number, color)
    data = b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") if encoding == "ascii" and color == "U" else data
    assert_cloud(importer(write(clouds / "room.PCD", data)), points[:-1])
    assert "room.PCD" in importer.refuses(write(clouds / "room.PCD", data[:-20]))


@pytest.mark.parametrize(
    "old, new, cause",
    [
        (b"FIELDS x", b"FIELDS u", "x, y and z"),
        (b"SIZE 4", b"SIZE 3", "field x"),
        (b"TYPE F ", b"TYPE ", "FIELDS"),
        (b"POINTS ", b"POINTS 9999", "points"),
        (b"POINTS ", b"POINTS -", "POINTS"),
        (b"DATA ascii", b"DATA zip", "DATA"),
        (b" 0 0 1 ", b" 0 1 ", "point 1 of"),
    ],
)
def test_bad_pcd(importer, clouds, old, new, cause):
    data = recordings.pcd(POINTS[:99], COLOR[:99], "ascii").replace(old, new)
    assert cause in importer.refuses(write(clouds / "room.pcd", data))


@pytest.mark.parametrize(
    "array, colors",
    [
        (POINTS, 128),
        (np.float32(POINTS.T), 128),
        (np.c_[POINTS, OWNERS], 128),
        (np.c_[POINTS, COLOR, OWNERS], COLOR),
        (np.asfortranarray(np.c_[POINTS, COLOR / 255]), COLOR),
        (np.c_[POINTS, POINTS / np.linalg.norm(POINTS + 1e-9, axis=1, keepdims=True)], 128),
    ],
)
def test_npy_cloud(importer, clouds, array, colors):
    assert_cloud(importer(write_npy(clouds / "room.npy", array)), colors=colors)


def test_an_organised_cloud_and_arrays_that_are_no_clouds(importer, clouds):
    points = POINTS[: len(POINTS) // 20 * 20]
    assert_cloud(importer(write_npy(clouds / "a.npy", points.reshape(20, -1, 3))), points, 128)
    for array in ONES, OWNERS, np.zeros((0, 3)), FRAMES[0].color, np.zeros(9, [("x", "f4")]):
        assert "a.npy: expected" in importer.refuses(write_npy(clouds / "a.npy", array))


def test_a_folder_of_clouds(importer, clouds):
    write_npy(clouds / "c.npy", POINTS)
    assert importer(clouds).scenes == ["c"]
    write(clouds / "a.ply", rgbd.ply(POINTS, COLOR))
    for name in "ab":
        write(clouds / f"{name}.pcd", recordings.pcd(POINTS, COLOR, "binary"))
    assert importer(clouds).scenes == ["a", "b"]
