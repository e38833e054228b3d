"""A capture gives the clean capture's scene, or is refused with a figure and the settings to try."""

import re

import h5py
import numpy as np
import pytest
import rgbd
from pycocotools import mask as coco_mask
from rgbd import CAMERA, THINGS, Camera, apply, rigid, write
from scipy.spatial.transform import Rotation
from test_import_captures import INTRINSICS, Y_UP, assert_room, tum_line

POSES = np.array(rgbd.orbit(12))
SHOWN = [rgbd.render(pose) for pose in POSES]
DEPTH, COLOR = np.array([depth for depth, _ in SHOWN]), np.array([rgbd.COLORS[thing] for _, thing in SHOWN])
RAYS = np.linalg.norm(CAMERA.rays(), axis=-1)
AXES = {
    "opencv": np.eye(4),
    "opengl": np.diag([1.0, -1, -1, 1]),
    "ros": np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]]),
}
COARSE = "--voxel", 0.05


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "room"


def capture(folder, poses=POSES, depth=DEPTH, color=COLOR, settings="", scale=1000, names=("rgb", "depth")):
    for i, metres in enumerate(depth):
        header = b"P5 %d %d 65535\n" % metres.shape[::-1]
        write(folder / f"{names[1]}/{i}.pgm", header + np.round(metres * scale).astype(">u2").tobytes())
    for i, pixels in enumerate(color):
        write(folder / f"{names[0]}/{i}.jpg", pixels)
    if len(poses):
        write(folder / "poses.txt", np.reshape(poses, (len(poses), -1)))
    write(folder / "K.txt", CAMERA.matrix())
    write(folder / "capture.yaml", settings)
    return folder


def scaled(poses, factor):
    return np.concatenate([poses[..., :3], poses[..., 3:] * [[factor], [factor], [factor], [1]]], -1)


def replaced(frames, change):
    poses = POSES.copy()
    poses[frames] = change(poses[frames])
    return poses


def assert_clean(found, poses=POSES, source=np.eye(4), metres=1e-4, skipped=()):  # noqa: B008
    kept = [i for i in range(len(poses)) if i not in skipped]
    assert found.frames == [str(i) for i in kept]
    world_from_room = found.world_from_source[0] @ source
    np.testing.assert_allclose(world_from_room[2, :3], [0, 0, 1], atol=1e-6)
    np.testing.assert_allclose(found.poses, world_from_room @ poses[kept], atol=metres)
    points = apply(np.linalg.inv(world_from_room), found.frame_points(0).reshape(-1, 3))
    assert rgbd.distance_to_surfaces(points).max() < 0.002 + metres


def ring(height, pitch, count=12):
    """Upright cameras that make one turn."""
    turns = np.arange(count) * 2 * np.pi / count
    ahead = np.c_[np.cos(turns), np.sin(turns), np.full(count, np.tan(pitch))]
    eyes = ahead * [0.3, 0.3, 0] + [0.4, -1.05, height]
    return np.array([rgbd.look(eye, eye + step) for eye, step in zip(eyes, ahead, strict=True)])


@pytest.mark.parametrize("seed", range(18))
def test_upright_captures_import_unasked_at_any_height_and_pitch(importer, folder, seed):
    """A camera that sees one bare plane cannot show its units, so it has the commonest conventions."""
    random = np.random.default_rng(seed)
    poses = ring(random.uniform(0.1, 2.4), np.radians(random.uniform(-70, 60)))
    depth = np.array([rgbd.render(pose)[0] for pose in poses])
    heights = np.array(
        [apply(pose, CAMERA.rays() * z[..., None])[..., 2] for pose, z in zip(poses, depth, strict=True)]
    )
    is_bare = max(np.mean(np.abs(heights - level) < 0.01) for level in (0, 2.6)) > 0.7
    source = rigid(shift=random.normal(0, 3, 3))
    source[:3, :3] = Rotation.create_group("O")[int(random.integers(24))].as_matrix()
    given, scale = source @ poses, 1000
    if not is_bare:
        scale, pose_scale = [(1000, 1), (1000, 100), (1000, 1000), (4000, 1), (5000, 1), (10000, 1)][seed % 6]
        given = scaled(given @ AXES[random.choice(list(AXES))], pose_scale)
        given = np.linalg.inv(given) if random.integers(2) else given
    assert_clean(importer(capture(folder, given, depth, [], scale=scale), *COARSE), poses, source)


def test_a_low_camera_is_not_taken_for_one_upside_down(importer, folder):
    poses, source = ring(0.15, np.radians(20)), rigid([0.9, -1.7, 0.4])
    capture(folder, source @ poses, [rgbd.render(pose)[0] for pose in poses], [])
    assert_room(importer(folder), source, degrees=1)


QUATERNIONS = np.array([tum_line(0, pose)[1:] for pose in POSES])
MIRROR, MOUNT = np.diag([-1.0, 1, 1, 1]), rigid([0.3, 0, 0.1], [0.2, 0, 0.9])
READ = {
    "w first": (dict(poses=QUATERNIONS[:, [0, 1, 2, 6, 3, 4, 5]]), "quaternion: wxyz"),
    "quaternion first": (dict(poses=QUATERNIONS[:, [3, 4, 5, 6, 0, 1, 2]]), "camera-to-world"),
    "an id last": (dict(poses=np.c_[np.arange(12) / 7, QUATERNIONS, np.arange(12) + 5]), "camera-to-world"),
    "pytorch3d": (dict(poses=POSES @ np.diag([-1, -1, 1, 1])), "camera_axes: pytorch3d"),
    "unity": (dict(poses=MIRROR @ POSES @ np.diag([1, -1, 1, 1]), settings="camera_axes: unity"), "unity"),
    "body": (dict(poses=POSES @ np.linalg.inv(MOUNT), settings=f"camera_to_body: {MOUNT.tolist()}"), "+z"),
    "ray": (dict(depth=DEPTH * RAYS), "depth_kind: ray"),
    "inverse": (dict(depth=40 / DEPTH, settings="depth_kind: inverse\ndepth_scale: 40000"), "inverse"),
    "feet": (dict(poses=scaled(POSES, 3.28084), settings="pose_scale: 3.28084"), "pose_scale: 3.281"),
    "capitals": (dict(names=("RGB", "Depth")), "plain folder"),
    "named folders": (
        dict(names=("a", "b/c"), settings="Colour folder: a\ndepth_folder: b/c"),
        "plain folder",
    ),
}


@pytest.mark.parametrize("case", READ)
def test_other_conventions_give_the_clean_scene(importer, folder, case):
    changes, message = READ[case]
    found = importer(capture(folder, **changes), *COARSE)
    assert message in found.messages and found.image(0).shape == (72, 96, 3)
    assert_clean(found)


@pytest.mark.parametrize("factor, settings", [(0.26, ""), (0.25, ""), (0.2, "depth_scale: 1000"), (7, "")])
def test_poses_from_structure_from_motion(importer, folder, factor, settings):
    poses = ring(1.3, 0, 16)
    capture(folder, scaled(poses, factor), [rgbd.render(pose)[0] for pose in poses], [], settings)
    assert_clean(importer(folder, *COARSE), poses, metres=0.04)


LOST = {
    "identity": ([4, 5, 6], lambda poses: np.eye(4)),
    "identity at first": ([0, 1], lambda poses: np.eye(4)),
    "frozen": ([5, 6, 7], lambda poses: POSES[4]),
    "far off": ([7, 8], lambda poses: rigid(shift=[40, 0, 0]) @ poses),
    "a jump": ([9, 10, 11], lambda poses: rigid(shift=[0.5, 0.4, 0.3]) @ poses),
    "restart": ([9, 10, 11], lambda poses: np.linalg.inv(poses[0]) @ poses),
}


@pytest.mark.parametrize("case", LOST)
def test_frames_with_lost_tracking_are_skipped_and_counted(importer, folder, case):
    frames, change = LOST[case]
    found = importer(capture(folder, replaced(frames, change), color=[]), *COARSE)
    assert f"tracking was lost: {len(frames)} (room/{frames[0]}" in found.messages
    assert_clean(found, skipped=frames)


@pytest.mark.parametrize("first, end", [(9, 14), (18, 24)])
def test_every_frame_that_a_small_jump_displaces_is_skipped(importer, folder, first, end):
    """The jump is along the floor, so much of their depth still agrees."""
    poses = np.array(rgbd.orbit(24))
    given = poses.copy()
    given[first:end, 0, 3] += 0.15
    found = importer(capture(folder, given, [rgbd.render(pose)[0] for pose in poses], []), *COARSE)
    assert_clean(found, poses, skipped=range(first, end))


def test_slow_drift_is_no_jump(importer, folder):
    poses = np.array(rgbd.orbit(24))
    given = poses.copy()
    given[:, 2, 3] += np.linspace(0, 0.12, 24)
    found = importer(capture(folder, given, [rgbd.render(pose)[0] for pose in poses], []), *COARSE)
    assert len(found.frames) == 24


def test_an_object_that_could_be_a_smaller_one_is_asked_about(importer, folder):
    poses = ring(1.5, np.radians(-60))
    depth = [rgbd.render(pose)[0] for pose in poses]
    message = importer.refuses(capture(folder, scaled(poses, 0.25), depth, []))
    assert "depth_scale: 1000" in message and "pose_scale: 1 " in message
    write(folder / "capture.yaml", "depth_scale: 1000")
    assert_clean(importer(folder, *COARSE), poses, metres=0.04)
    write(folder / "capture.yaml", "pose_scale: 1")
    assert "depth_scale: 4000" in importer(folder, *COARSE).messages


def test_a_given_scale_that_shrinks_a_room_must_be_confirmed(importer, folder):
    poses = ring(1.3, np.radians(-15))
    capture(folder, scaled(poses, 0.25), [rgbd.render(pose)[0] for pose in poses], [], "depth_scale: 4000")
    assert "give depth_scale: 1000" in importer.refuses(folder)


REFUSED = {
    "poses a frame late": (dict(poses=np.roll(POSES, 1, 0)), "same order"),
    "most poses lost": (dict(poses=replaced(slice(3, 9), lambda poses: np.eye(4))), "frames"),
    "no unit": (dict(poses=scaled(POSES, 0.8)), "give depth_scale: 1000"),
    "disparity": (dict(depth=8 / DEPTH), "depth_kind: inverse"),
    "ray, given as z": (dict(depth=DEPTH * RAYS, settings="depth_kind: z"), "depth_kind: ray"),
    "z, given as ray": (dict(settings="depth_kind: ray"), "depth_kind: z"),
    "disparity without poses": (dict(poses=[], depth=8 / DEPTH), "depth_kind: inverse"),
    "focal length": (dict(settings="intrinsics: [100, 102, 48.5, 35]"), "intrinsics"),
    "colour a frame late": (dict(color=np.roll(COLOR, 1, 0)), "of the frame after"),
    "colour mirrored": (dict(color=COLOR[:, :, ::-1]), "mirrored left to right"),
    "colour shifted": (dict(color=np.roll(COLOR, 6, 2)), "depth_to_color"),
    "colour without poses": (dict(poses=[], color=COLOR[:, ::-1, ::-1]), "turned by 180"),
    "on its side": (dict(settings="up: +y"), "up: +z"),
    "upside down": (dict(settings="up: -z"), "up: +z"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_wrong_outcome_is_refused_with_its_figure(importer, folder, case):
    changes, advice = REFUSED[case]
    message = importer.refuses(capture(folder, **changes)).split("/room:")[1]
    assert advice in message and "capture.yaml" in message and re.search(r"\d", message)


def test_sizes_must_be_a_buildings_unless_unchecked(importer, folder):
    poses = ring(1.3, 0)
    capture(folder, scaled(poses, 0.25), [rgbd.render(pose)[0] / 4 for pose in poses], [])
    assert "its room is 1.1 m long" in importer.refuses(folder)
    write(folder / "capture.yaml", "unchecked: [sizes]")
    assert len(importer(folder).frames) == 12


@pytest.mark.parametrize(
    "setting, poses",
    [
        ("quaternion: wxyz", POSES),
        ("up: +z\nimage_up: left", POSES),
        ("distortion_model: fisheye", POSES),
        ("intrinsics: {fx: 80, fy: 82, cx: 48.5, cy: 35, k1: 0.1}", POSES),
        ("camera_axes: opengl", []),
        ("pose_scale: 1000", []),
        ("poses: world-to-camera", []),
        ("pose_file: poses.txt\nposes: none", POSES),
    ],
)
def test_a_setting_that_cannot_be_used_is_refused(importer, folder, setting, poses):
    message = importer.refuses(capture(folder, poses, color=[], settings=setting))
    assert re.search(r"capture.yaml: (\w+ cannot be used|gives poses|\w+: expected)|image_up in", message)


def test_clouds_and_datasets_refuse_the_settings_of_frames(importer, folder):
    given = write(folder / "given.yaml", INTRINSICS)
    cloud = write(folder / "a.ply", rgbd.ply(np.eye(3), rgbd.COLORS[:3]))
    assert "intrinsics cannot be used" in importer.refuses(cloud, "--capture", given)
    write(folder / "scans/scene0001_00/scene0001_00.sens", rgbd.sens(POSES[:2]))
    write(folder / "scans/scene0001_00/scene0001_00.txt", "sceneType = Office")
    assert "given.yaml: cannot be used" in importer.refuses(folder, "--capture", given)


def rows(table, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in table)


ORDER = np.random.default_rng(0).permutation(12)
INVERSE = np.array([tum_line(0, np.linalg.inv(pose))[1:] for pose in POSES])
POSE_FILES = {
    "odometry.csv": "timestamp, frame, x, y, z, qx, qy, qz, qw, state\n"
    + rows([[i / 2, i, *QUATERNIONS[i], "tracking"] for i in ORDER], ", "),
    "poses.txt": "image,x,y,z,qx,qy,qz,qw\n"
    + rows([[f'"rgb/{i:03}.jpg"', *QUATERNIONS[i]] for i in ORDER], ","),
    "CameraTrajectory.txt": rows([[i, *POSES[i].ravel()] for i in ORDER]),
    "sparse/images.txt": "# IMAGE_ID, QW, QX, QY, QZ, TX, TY, TZ, CAMERA_ID, NAME\n# POINTS2D[]\n"
    + rows([[i + 1, *INVERSE[i, [6, 3, 4, 5, 0, 1, 2]], 1, f"{i}.jpg\n3.5 7.5 -1"] for i in ORDER]),
    "run3.txt": rows(QUATERNIONS),
}


@pytest.mark.parametrize("name", POSE_FILES)
def test_other_pose_files_are_read_or_named(importer, folder, name):
    write(capture(folder, []) / name, POSE_FILES[name])
    write(folder / "capture.log", "recording started\n")
    if name in ("sparse/images.txt", "run3.txt"):
        assert f"give pose_file: {name.split('/')[0]}" in importer.refuses(folder)
        write(folder / "capture.yaml", f"pose_file: {name}")
    assert_clean(importer(folder, *COARSE))
    assert str(folder / name) in importer.lines(folder, "--list-inputs")


def test_a_damaged_pose_is_blamed_and_not_its_name(importer, folder):
    write(
        capture(folder, []) / "poses.txt", rows([[f"{i}.jpg", "n/a", *QUATERNIONS[i, 1:]] for i in range(12)])
    )
    assert "line 1: expected a number, found 'n/a'" in importer.refuses(folder)


def test_a_folder_of_colour_that_is_passed_over_is_named(importer, folder):
    assert "give color_folder: photos" in importer.refuses(capture(folder, names=("photos", "depth")))


def test_transparent_colour_keeps_its_picture(importer, folder):
    for i, pixels in enumerate(COLOR):
        write(folder / f"rgb/{i}.png", np.dstack([pixels, np.zeros((72, 96), np.uint8)]))
    assert importer(capture(folder, color=[]), *COARSE).data["point_colors"].mean() > 150


@pytest.mark.parametrize("form", ["folders", "sens"])
def test_an_own_scan_in_scannets_layout_is_a_capture(importer, folder, form):
    if form == "sens":
        write(folder / "room.sens", rgbd.sens(POSES))
    else:
        (capture(folder, [], [], names=("color", "depth")) / "K.txt").unlink()
        for i, pose in enumerate(POSES):
            write(folder / f"depth/{i}.png", rgbd.depth_units(pose, 5000))
            write(folder / f"pose/{i}.txt", Y_UP @ pose)
        for camera in ("color", "depth"):
            write(folder / f"intrinsic/intrinsic_{camera}.txt", CAMERA.matrix(4))
    found = importer(folder, *COARSE)
    assert "custom, whole rooms, oriented boxes" in found.messages
    assert_clean(found, source=np.eye(4) if form == "sens" else Y_UP)


class Lens(Camera):
    """Its pixels look along the rays that the coefficients bend to them."""

    k, fisheye = np.array([-0.25, 0.06, 0.004, -0.003]), False

    def rays(self):
        target = super().rays()
        rays, (k1, k2, p1, p2) = target.copy(), self.k
        for _ in range(60):
            x, y = rays[..., 0], rays[..., 1]
            r2 = x * x + y * y
            if self.fisheye:
                angle = np.arctan(np.sqrt(r2))
                bent = (
                    rays[..., :2]
                    * (angle * np.polyval([*self.k[::-1], 1], angle**2) / np.sqrt(r2))[..., None]
                )
            else:
                radial = 1 + k1 * r2 + k2 * r2 * r2
                bent = np.dstack(
                    [
                        x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
                        y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y,
                    ]
                )
            rays[..., :2] += target[..., :2] - bent
        return rays


def distorted(folder, fisheye=False):
    lens = Lens()
    lens.k, lens.fisheye = (np.array([0.05, 0.01, 0, 0]), True) if fisheye else (Lens.k, False)
    rays = lens.rays()
    lens.rays = lambda: rays
    shown = [rgbd.render(pose, lens) for pose in POSES]
    capture(folder, depth=[depth for depth, _ in shown], color=[rgbd.COLORS[thing] for _, thing in shown])
    return lens.k.tolist(), [thing for _, thing in shown]


@pytest.mark.parametrize("place", ["capture.yaml", "fisheye", "K.txt", "distortion.txt", "camera_info.yaml"])
def test_distortion_is_undone(importer, folder, place):
    k, _ = distorted(folder, place == "fisheye")
    matrix = CAMERA.matrix().ravel().tolist()
    if place == "camera_info.yaml":
        (folder / "K.txt").unlink()
    write(
        folder / place.replace("fisheye", "capture.yaml"),
        {
            "capture.yaml": f"distortion: {k}",
            "fisheye": f"distortion: {k}\ndistortion_model: fisheye",
            "K.txt": rows([*CAMERA.matrix(), [*k, 0]]),
            "distortion.txt": rows([k]),
            "camera_info.yaml": f"%YAML:1.0\ncamera_matrix: {{data: {matrix}}}\n"
            f"distortion_coefficients: {{data: {k}}}",
        }[place],
    )
    found = importer(folder, *COARSE)
    assert found.frames[0] == "0-undistorted"
    assert (
        np.mean(
            np.abs(found.frame_points(0) - apply(POSES[0], CAMERA.rays() * DEPTH[0, ..., None])).max(-1)
            < 0.04
        )
        > 0.96
    )
    assert np.mean(np.abs(found.image(0) - COLOR[0].astype(int)).max(-1) < 60) > 0.95


def test_detections_on_distorted_images_move_with_them(importer, folder, run):
    k, things = distorted(folder)
    write(folder / "capture.yaml", f"distortion: {k}")

    def bounds(mask):
        v, u = np.nonzero(mask)
        return np.array([u.min(), v.min(), u.max() + 1, v.max() + 1])

    cabinet = 1 + list(THINGS).index("cabinet")
    frame = max(
        (i for i in range(12) if (SHOWN[i][1] == cabinet).sum() > 100),
        key=lambda i: np.abs(bounds(things[i] == cabinet) - bounds(SHOWN[i][1] == cabinet)).max(),
    )
    seen, true = things[frame] == cabinet, SHOWN[frame][1] == cabinet
    images = [{"id": i, "file_name": f"rgb/{i}.jpg"} for i in range(12)]
    index = write(folder / "index.json", {"images": images, "categories": [{"id": 1, "name": "cabinet"}]})
    box = bounds(seen) - [0, 0, *bounds(seen)[:2]]
    result = {
        "image_id": frame,
        "category_id": 1,
        "score": 0.9,
        "bbox": box.tolist(),
        "segmentation": {
            "size": [72, 96],
            "counts": coco_mask.encode(np.asfortranarray(seen, np.uint8))["counts"].decode(),
        },
    }
    found = importer(folder, "--index", index, *COARSE)
    run(
        "ov2d-import",
        found.path,
        write(folder / "results.json", [result]),
        "--index",
        index,
        "-o",
        folder / "found.h5",
    )
    with h5py.File(folder / "found.h5") as file:
        moved, counts = file["box"][0], file["mask_rle"][:].tobytes()
    # Its lowest part lies outside the undistorted image.
    assert np.abs(moved - bounds(true))[:3].max() < 1 < 3 <= np.abs(bounds(seen) - bounds(true)).max()
    assert (coco_mask.decode({"size": [72, 96], "counts": counts}) != true).sum() < (seen != true).sum() / 3


@pytest.mark.parametrize("axes", list(AXES))
def test_a_cloud_of_one_view_stands_as_its_camera_did(importer, folder, axes):
    camera = Camera(192, 144, 160, 164, 97, 70)
    for pose in POSES[::4]:
        points = apply(
            np.linalg.inv(AXES[axes]),
            (camera.rays() * rgbd.render(pose, camera)[0][..., None]).reshape(-1, 3),
        )
        found = importer(write(folder / "a.ply", rgbd.ply(points, np.zeros_like(points))))
        assert (found.world_from_source[0] @ np.linalg.inv(pose @ AXES[axes]))[2, 2] > np.cos(np.radians(2))


@pytest.mark.parametrize("origin", [[0, 0, -8], [900, -640, 12], [30, 0, -1]])
def test_a_room_away_from_its_origin_is_not_one_view(importer, folder, origin):
    points = rgbd.surface_points(0.06)[0]
    points = points[points[:, 2] < 2] + origin
    assert "up: +z" in importer(write(folder / "a.ply", rgbd.ply(points, np.zeros_like(points)))).messages


def test_an_exported_cloud_imports_unasked(importer, folder, run):
    capture(folder, POSES[:1], DEPTH[:1], COLOR[:1], "up: +z")
    run("scene-view", importer(folder).path, "-o", folder.with_name("view.ply"))
    np.testing.assert_array_equal(importer(folder.with_name("view.ply")).world_from_source[0], np.eye(4))


def test_a_building_keeps_each_rooms_frames_and_its_millimetres(importer, folder):
    places = [rigid(shift=[500000 + 8 * k, 9000000, 300]) for k in range(12)]
    poses = np.concatenate([place @ POSES for place in places])
    poses[[0, 1, 70]] = np.eye(4)
    found = importer(capture(folder, poses, np.tile(DEPTH, (12, 1, 1)), []), "--voxel", 0.2)
    assert len(found.frames) == 141 and np.abs(found.points).max() < 100
    kept = poses[[int(frame) for frame in found.frames]]
    assert np.abs(np.linalg.inv(found.world_from_source[0]) @ found.poses - kept).max() < 1e-6
    assert (
        "add the least surface (--max-frames 0 keeps all): 91"
        in importer(folder, "--voxel", 0.2, "--max-frames", 50).messages
    )
