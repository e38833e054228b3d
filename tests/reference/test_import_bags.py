"""scene-import on ROS 2 bags of a generated room: each must give the plain folder's scene."""

import dataclasses
import shutil
import sqlite3

import numpy as np
import pytest
import rgbd
import ros
from rgbd import CAMERA, Camera, Importer, rigid, write
from scipy.spatial.transform import Rotation, Slerp

POSES = rgbd.orbit()
TIMES = np.arange(len(POSES)) / 2
COLOR, DEPTH = [rgbd.color(pose) for pose in POSES], [rgbd.depth_units(pose) for pose in POSES]
for units in DEPTH:
    units[3:6, 10:40] = 0
EYE = "camera_color_optical_frame"
OPTICAL = rigid(Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]).as_rotvec())
MOUNT = rigid([0, 0.2, 0.1], [0.2, -0.05, 0.6])
MAP_FROM_ODOM = rigid([0, 0, 0.8], [2, -1, 0])
BASES = [pose @ np.linalg.inv(MOUNT @ OPTICAL) for pose in POSES]
STATIC = [(0, "/tf_static", ros.tf(0, ("base_link", "camera_link", MOUNT), ("camera_link", EYE, OPTICAL)))]


def stream(topic, make, items, lag=0.0):
    return [(t + 0.02, topic, make(t + lag, item)) for t, item in zip(TIMES, items, strict=True)]


def colors(topic="/camera/color/image_raw", frame=EYE, images=COLOR, lag=0.0):
    return stream(topic, lambda t, pixels: ros.image(t, frame, pixels, "rgb8"), images, lag)


def depths(topic="/camera/depth/image_raw", frame=EYE, images=DEPTH):
    return stream(topic, lambda t, units: ros.image(t, frame, units, "16UC1"), images)


def infos(topic="/camera/color/camera_info", frame=EYE, camera=CAMERA, **more):
    return stream(topic, lambda t, _: ros.camera_info(t, frame, camera, **more), POSES)


def moving(parent="odom", child="base_link", poses=BASES, topic="/tf", lag=0.0):
    return stream(topic, lambda t, pose: ros.tf(t, (parent, child, pose)), poses, lag)


def odometry(topic="/odom", poses=BASES):
    return stream(topic, lambda t, pose: ros.odometry(t, "odom", "base_link", pose), poses)


IMAGES = colors() + depths() + infos()
ROBOT = STATIC + moving()


@pytest.fixture(scope="module")
def plain(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    for i in range(len(POSES)):
        write(folder / f"room/images/{i}.png", COLOR[i])
        write(folder / f"room/depth/{i}.png", DEPTH[i])
    write(folder / "room/K.txt", CAMERA.matrix())
    write(folder / "room/poses.txt", [pose.ravel() for pose in POSES])
    return Importer(run, folder / "imported")(folder / "room")


@pytest.fixture
def bag(tmp_path):
    def save(messages, settings="", *how):
        shutil.rmtree(tmp_path / "room", ignore_errors=True)
        ros.write(tmp_path / "room", messages, *how)
        if settings:
            write(tmp_path / "room/capture.yaml", settings)
        return tmp_path / "room"

    return save


def assert_same(found, plain, depth_error=1e-6):
    assert found.frames == plain.frames
    for name in ("world_from_source", "world_from_cam", "color_from_depth", "color_camera", "depth_camera"):
        np.testing.assert_allclose(found.data[name], plain.data[name], atol=1e-5, err_msg=name)
    for i in range(len(plain.frames)):
        assert np.abs(found.frame_points(i) - plain.frame_points(i)).max() <= depth_error + 2e-5
        errors = np.abs(found.image(i).astype(int) - plain.image(i)).max(-1)
        assert np.quantile(errors, 0.85) < 25 and np.median(errors) < 6  # JPEG blurs the edges


@pytest.mark.parametrize(
    "how",
    [("MCAP", mode) for mode in ("NONE", "STORAGE", "MESSAGE", "FILE")]
    + [("SQLITE3", mode) for mode in ("NONE", "MESSAGE", "FILE")]
    + [("MCAP", "NONE", False)],
)
def test_every_storage_gives_the_plain_folders_scene(importer, bag, plain, how):
    folder = bag(IMAGES + ROBOT + [(1, "/chatter", ros.make("std_msgs/String", "hello"))], "", *how)
    before = sorted(folder.iterdir())
    found = importer(folder)
    assert found.scenes == ["room"] and sorted(folder.iterdir()) == before
    assert_same(found, plain)
    np.testing.assert_allclose(found.points, plain.points, atol=1e-5)


@pytest.mark.parametrize("chunk", [0, 1, 7])
def test_a_lone_file_with_lz4_or_no_chunks(importer, bag, plain, tmp_path, chunk):
    data = ros.rechunk(next(bag(IMAGES + ROBOT).glob("*.mcap")).read_bytes(), chunk)
    found = importer(write(tmp_path / "walk.mcap", data), "--threads", 3)
    assert found.scenes == ["walk"]
    assert_same(found, plain)


def test_a_split_bag_is_one_scan_and_separate_bags_are_several(importer, plain, tmp_path):
    for i, (start, end) in enumerate([(0, 1.7), (1.7, 3), (3, 9)]):
        part = ros.write(tmp_path / str(i), [m for m in IMAGES + ROBOT if start <= m[0] < end])
        write(tmp_path / f"split/run_{5 * i}.mcap", part.read_bytes())
    write(tmp_path / "split/run_11.mcap", b"")
    assert_same(importer(tmp_path / "split"), plain)
    assert len(importer.lines(tmp_path / "split", "--list-inputs")) == 4
    for name in ("hall", "kitchen"):
        write(tmp_path / f"several/{name}.mcap", part.read_bytes())
    assert importer.lines(tmp_path / "several", "--list") == ["hall", "kitchen"]


def yuyv(rgb):
    weights = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]) / 255
    y, u, v = np.moveaxis(rgb @ weights.T + [16, 128, 128], -1, 0)
    return np.stack([y, np.where(np.arange(rgb.shape[1]) % 2, np.roll(v, 1, 1), u)], -1).round().astype("u1")


def bayer(rgb, pattern):
    v, u = np.indices(rgb.shape[:2])
    return rgb[v, u, np.array(["rgb".index(c) for c in pattern]).reshape(2, 2)[v % 2, u % 2]]


def metres(units):
    return np.where(units, units / 1000, [np.nan, np.inf] * (units.shape[1] // 2))


@pytest.mark.parametrize(
    "color, depth, error",
    [
        (("bgr8", lambda c: c[..., ::-1]), ("16UC1", lambda d: d.astype(">u2")), 0),
        (("bgra8", lambda c: np.dstack([c[..., ::-1], 0 * c[..., 0]])), ("mono16", np.asarray), 0),
        (("yuv422_yuy2", yuyv), ("32FC1", lambda d: metres(d).astype("<f4")), 0),
        (("yuv422", lambda c: yuyv(c)[..., ::-1]), ("32FC1", lambda d: metres(d).astype(">f4")), 0),
        (("bayer_grbg8", lambda c: bayer(c, "grbg")), ("16UC1", "png"), 0),
        (("bayer_bggr8", lambda c: bayer(c, "bggr")), ("16UC1", "rvl"), 0),
        (("rgb8; jpeg compressed bgr8", "JPEG"), ("32FC1", ""), 0.002),
        (("png", "PNG"), ("32FC1", "rvl"), 0.002),
    ],
)
def test_encodings(importer, bag, plain, color, depth, error):
    def color_message(t, pixels):
        if callable(color[1]):
            return ros.image(t, EYE, color[1](pixels), color[0], padding=5)
        return ros.compressed(t, EYE, rgbd.encode(pixels, color[1]), color[0])

    def depth_message(t, units):
        if callable(depth[1]):
            return ros.image(t, EYE, depth[1](units), depth[0], padding=3)
        return ros.compressed_depth(t, EYE, units, *depth)

    images = stream("/a", color_message, COLOR) + stream("/b", depth_message, DEPTH) + infos("/c")
    assert_same(importer(bag(images + ROBOT)), plain, error)


def around(times, poses):
    """Poses 0.03 s before and 0.07 s after, between which each is where it should be."""
    for i, (time, pose) in enumerate(zip(times, poses, strict=True)):
        for step in (-0.03, 0.07):
            near = pose @ rigid(np.array([1, -2, 3]) * step)
            near[:3, 3] += np.array([3, 1, -1]) * step
            message = ros.tf(time + step, ("odom", "/base_link", near))
            if i % 2 and step > 0:
                turn = message.transforms[0].transform.rotation
                turn.x, turn.y, turn.z, turn.w = -turn.x, -turn.y, -turn.z, -turn.w
            yield time + 0.3, "/tf", message


IN_ODOM = [np.linalg.inv(MAP_FROM_ODOM) @ pose for pose in BASES]
LOCALISED = [(t, "/tf", ros.tf(t, ("map", "odom", MAP_FROM_ODOM))) for t in (1, 3)]
DECOY = moving("map", "tag", POSES) + moving(EYE, "tag", BASES)
SHIFTED = [rigid(shift=[1, 0, 0]) @ pose for pose in BASES]


@pytest.mark.parametrize(
    "poses, settings",
    [
        (STATIC + list(around(TIMES, BASES)), ""),
        (STATIC + moving(poses=IN_ODOM) + LOCALISED + DECOY + odometry(poses=IN_ODOM), ""),
        (ROBOT + LOCALISED, "world_frame: odom"),
        (ROBOT + [(t, "/tf", ros.tf(t, ("map", "odom", rigid(shift=[t, 0, 0])))) for t in (4, 4.5)], ""),
        (moving("slam", EYE, POSES), ""),
        (STATIC + moving("base_link", "odom", np.linalg.inv(BASES)), ""),
        (STATIC + odometry(), ""),
        (STATIC + odometry(poses=IN_ODOM) + LOCALISED, "world_frame: map"),
        (STATIC + moving(poses=SHIFTED) + odometry(), "odometry_topic: odom"),
        (STATIC + moving(topic="/a/tf") + moving(poses=SHIFTED, topic="/b/tf"), "tf_topic: /a/tf"),
        (odometry(), f"body_frame: base_link\ncamera_to_body: {(MOUNT @ OPTICAL).tolist()}"),
        (STATIC + moving(lag=-100), "stamps: log"),
        (STATIC + moving(lag=0.25), "time_offset: 0.25"),
    ],
)
def test_poses(importer, bag, plain, poses, settings):
    assert_same(importer(bag(IMAGES + poses, settings)), plain)


def test_a_simulator_s_frame_and_units(importer, bag, plain):
    """Its images are stamped with a frame whose x is forward, and its float depth is in millimetres."""
    depth = stream("/depth", lambda t, units: ros.image(t, "camera_link", units.astype("f4"), "32FC1"), DEPTH)
    messages = colors(frame="camera_link") + infos(frame="camera_link") + depth + ROBOT
    assert_same(importer(bag(messages, "depth_scale: 1000")), plain)
    assert "no readings" in importer.refuses(bag(messages))


def test_frames_without_a_pose_are_skipped(importer, bag):
    poses = odometry()
    poses[7][2].pose.pose.orientation = ros.make("geometry_msgs/Quaternion", 0, 0, 0, 0)  # lost
    folder = bag(IMAGES + STATIC + poses[1:3] + poses[5:])
    found = importer(folder)
    assert found.frames == list("125689") and "no pose at their time" in found.messages


def test_colour_from_another_place_and_time(importer, bag):
    """The colour camera is beside the depth camera, has other intrinsics, and fires 10 ms later."""
    camera, depth_from_color = Camera(128, 72, 90, 91, 63, 36), rigid([0, 0.01, 0], [0.05, 0, 0])
    turn = Slerp([*TIMES, 5], Rotation.from_matrix([pose[:3, :3] for pose in [*POSES, POSES[-1]]]))
    later = [
        rigid(turn(t + 0.01).as_rotvec(), 0.98 * a[:3, 3] + 0.02 * b[:3, 3]) @ depth_from_color
        for t, a, b in zip(TIMES, POSES, [*POSES[1:], POSES[-1]], strict=True)
    ]
    messages = colors(frame="rgb", images=[rgbd.color(pose, camera) for pose in later], lag=0.01)
    messages += infos(frame="rgb", camera=camera) + depths() + infos("/camera/depth/camera_info")
    messages += moving("map", EYE, POSES)
    assert "depth_to_color" in importer.refuses(bag(messages))
    found = importer(bag([*messages, (0, "/tf_static", ros.tf(0, (EYE, "rgb", depth_from_color)))]))
    expected = np.linalg.inv(later) @ POSES
    np.testing.assert_allclose(found.data["color_from_depth"][:9].reshape(-1, 4, 4), expected[:9], atol=1e-5)
    assert found.data["color_camera"][0].tolist() == list(dataclasses.astuple(camera))
    assert not found.stored("color", 9)  # its time is after the last pose
    given = importer(bag(messages, f"depth_to_color: {np.linalg.inv(depth_from_color).tolist()}"))
    np.testing.assert_allclose(given.data["color_from_depth"][0], np.linalg.inv(depth_from_color).ravel())


def test_slower_colour_and_none(importer, bag, plain):
    found = importer(bag(colors()[::3] + depths() + infos() + ROBOT))
    assert [bool(found.stored("color", i)) for i in range(10)] == [i % 3 == 0 for i in range(10)]
    for messages, settings in [(depths() + infos(), ""), (IMAGES, "color_topic: none")]:
        found = importer(bag(messages + ROBOT, settings))
        assert not len(found.data["color_bytes"])
        np.testing.assert_allclose(found.points, plain.points, atol=1e-5)


DOUBLE = Camera(192, 144, 160, 164, 97.5, 70.5)
WRONG = Camera(fx=60, fy=60)


@pytest.mark.parametrize(
    "messages, settings",
    [
        (
            colors("/rgb/image_rect_color")
            + infos("/rgb/camera_info", camera=WRONG, d=[0.3], rectified=CAMERA),
            "",
        ),
        (colors() + infos(rectified=WRONG), ""),
        (colors() + infos(camera=WRONG, rectified=CAMERA), "color_rectified: true"),
        (colors() + infos(camera=DOUBLE), ""),
        (colors() + infos(camera=Camera(200, 100, cx=58.5, cy=55), roi=(10, 20, 72, 96)), ""),
        (colors() + infos(camera=WRONG), "intrinsics: [80, 82, 48.5, 35]"),
        (colors() + infos("/one", camera=WRONG) + infos("/two"), "color_info_topic: /two"),
    ],
)
def test_intrinsics(importer, bag, plain, messages, settings):
    assert_same(importer(bag(messages + depths() + ROBOT, settings)), plain)


class Barrel(Camera):
    """Its pixels are distorted by k1 = -0.15, as in plumb_bob."""

    def rays(self):
        distorted = rays = super().rays()
        for _ in range(30):
            shrink = 1 - 0.15 * (rays[..., :2] ** 2).sum(-1, keepdims=True)
            rays = np.dstack([distorted[..., :2] / shrink, distorted[..., 2]])
        return rays


@pytest.mark.parametrize("d, settings", [([-0.15, 0, 0, 0, 0], ""), ([], "distortion: [-0.15, 0, 0, 0, 0]")])
def test_distortion_is_undone(importer, bag, plain, d, settings):
    messages = colors(images=[rgbd.color(pose, Barrel()) for pose in POSES]) + infos(d=d) + ROBOT
    found = importer(
        bag(messages + depths(images=[rgbd.depth_units(p, camera=Barrel()) for p in POSES]), settings)
    )
    for i in (0, 5):
        errors = np.linalg.norm(found.frame_points(i) - plain.frame_points(i), axis=-1)
        ignored = np.abs(rgbd.render(POSES[i], Barrel())[0] - rgbd.render(POSES[i])[0])
        assert np.quantile(errors, 0.9) < min(0.03, np.quantile(ignored, 0.9) / 2)  # half a pixel
        assert np.quantile(np.abs(found.image(i).astype(int) - plain.image(i)), 0.9) < 25


def test_a_realsense_s_topics_need_no_settings(importer, bag, plain):
    grey = stream("/camera/infra1/image_rect_raw", lambda t, c: ros.image(t, "ir", c[..., 0], "mono8"), COLOR)
    twin = stream(
        "/camera/color/image_raw/compressed",
        lambda t, c: ros.compressed(t, EYE, rgbd.encode(c, "JPEG"), "jpeg"),
        COLOR[::-1],
    )
    unaligned = depths("/camera/depth/image_rect_raw", "ir", DEPTH[::-1]) + infos(
        "/camera/depth/camera_info", "ir", WRONG
    )
    aligned = depths("/camera/aligned_depth_to_color/image_raw") + infos(
        "/camera/aligned_depth_to_color/camera_info"
    )
    found = importer(bag(colors() + infos() + grey + twin + unaligned + aligned + ROBOT))
    assert_same(found, plain)
    assert "depth_topic: /camera/aligned_depth_to_color/image_raw" in found.messages


@pytest.mark.parametrize(
    "messages, settings, cause",
    [
        (
            IMAGES + ROBOT + colors("/rear/image"),
            "",
            "color_topic; name one in capture.yaml: /camera/color/image_raw, /rear",
        ),
        (IMAGES + ROBOT + depths("/rear/depth"), "", "depth_topic; name one"),
        (IMAGES + ROBOT, "depth_topic: /nowhere", "that have them: /camera/depth/image_raw"),
        (colors() + infos() + ROBOT, "", "found no depth images"),
        (colors() + depths() + ROBOT, "", "no calibrated CameraInfo"),
        (colors() + depths() + infos(camera=Camera(fx=0)) + ROBOT, "", "no calibrated CameraInfo"),
        (colors() + depths() + infos(camera=Camera(width=200)) + ROBOT, "", "does not fit images of 96x72"),
        (colors() + depths() + infos(d=[0.5], model="fov") + ROBOT, "", "found 'fov'"),
        (
            stream("/a", lambda t, c: ros.image(t, EYE, c, "nv21"), COLOR) + depths() + infos() + ROBOT,
            "",
            "'nv21'",
        ),
        (colors(lag=50) + depths() + infos() + ROBOT, "", "is within 0.1 s"),
        (IMAGES + STATIC, "", "no moving transform"),
        (IMAGES + odometry(), "", "no transforms join"),
        (IMAGES + STATIC + odometry() + odometry("/wheels"), "", "odometry_topic; name one"),
        (IMAGES + STATIC + moving(lag=-100), "", "stamps: log"),
        (IMAGES + ROBOT + moving(topic="/b/tf"), "", "tf_topic"),
        (IMAGES + ROBOT, "world_frame: mars", "'mars'"),
        (IMAGES + ROBOT, "stamps: yes", "expected log or header"),
        (IMAGES + ROBOT, "poses: none\nworld_frame: odom", "world_frame has no use"),
    ],
)
def test_what_cannot_be_known_is_asked_for(importer, bag, messages, settings, cause):
    said = importer.refuses(bag(messages, settings))
    assert cause in said and "room" in said


def test_a_bag_without_poses_gives_single_frames(importer, bag):
    assert importer(bag(IMAGES, "poses: none\nup: -y")).scenes == [f"room/{i}" for i in range(10)]


def assert_first_frames(found, plain, least):
    n = len(found.frames)
    assert least <= n < 10 and found.frames == plain.frames[:n]
    np.testing.assert_allclose(found.frame_points(n - 1), plain.frame_points(n - 1), atol=2e-5)


@pytest.mark.parametrize("form", ["MCAP", "lz4", "zeros", "SQLITE3"])
def test_a_file_that_is_cut_short_gives_what_it_holds(importer, bag, plain, form):
    folder = bag(ROBOT + infos() + colors() + depths(), "", form if form.isupper() else "MCAP")
    (folder / "metadata.yaml").unlink()
    file = next(folder.iterdir())
    data = file.read_bytes() if form.isupper() else ros.rechunk(file.read_bytes(), 3)
    file.write_bytes(data[: len(data) * 3 // 4] + bytes(len(data) * (form == "zeros")))
    found = importer(folder)
    assert "cut short" in found.messages
    assert_first_frames(found, plain, 6)
    file.write_bytes(data[:100])
    assert "room" in importer.refuses(folder)


def test_a_write_ahead_log_is_read_and_left_alone(importer, bag, plain, tmp_path):
    file = next(bag(IMAGES + ROBOT, "", "SQLITE3").glob("*.db3"))
    db = sqlite3.connect(file, isolation_level=None)
    late = f"FROM messages WHERE timestamp > {ros.nanoseconds(1)}"
    rows = db.execute("SELECT * " + late).fetchall()
    db.execute("DELETE " + late)
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = OFF")
    db.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
    killed = shutil.copytree(file.parent, tmp_path / "killed")
    db.close()
    before = {path: path.read_bytes() for path in killed.iterdir()}
    assert_same(importer(killed), plain)
    assert before == {path: path.read_bytes() for path in killed.iterdir()}


def test_damage_in_a_finished_file_is_refused(importer, bag, tmp_path):
    data = bytearray(ros.rechunk(next(bag(IMAGES + ROBOT).glob("*.mcap")).read_bytes(), 7))
    data[len(data) // 2] ^= 1
    assert "damaged record" in importer.refuses(write(tmp_path / "bad.mcap", bytes(data)))
    assert "expected an MCAP file" in importer.refuses(write(tmp_path / "bad.mcap", "no bag at all"))
    assert "rosbags-convert" in importer.refuses(write(tmp_path / "old.bag", "#ROSBAG V2.0"))
    assert "not a database" in importer.refuses(write(tmp_path / "bad.db3", "no bag at all" * 20))
