"""scene-import on own captures: every layout, and what it must find or ask for."""

import h5py
import numpy as np
import pytest
import rgbd
from rgbd import CAMERA, COLORS, THINGS, Camera, apply, rigid, write
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

POSES = rgbd.orbit()
Y_UP = rigid([-np.pi / 2, 0, 0], [3, 1, -2])
ASKEW = rigid([0.9, -1.7, 0.4], [3, 1, -2])
OPENGL = np.diag([1, -1, -1, 1])
INTRINSICS = f"intrinsics: [{CAMERA.fx}, {CAMERA.fy}, {CAMERA.cx}, {CAMERA.cy}]\n"
HEADER = "scene,class,x,y,z,l,w,h,yaw"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my room"


def write_frames(folder, poses=POSES, scale=1000, camera=CAMERA):
    for i, pose in enumerate(poses):
        write(folder / f"images/{i}.jpg", rgbd.color(pose, camera))
        write(folder / f"depth/{i}.png", rgbd.depth_units(pose, scale, camera))
    write(folder / "K.txt", camera.matrix())


def write_plain(folder, source_from_room=Y_UP, poses=POSES, scale=1000, given=np.asarray, camera=CAMERA):
    write_frames(folder, poses, scale, camera)
    write(folder / "poses.txt", [given(source_from_room @ pose).ravel() for pose in poses])


def tum_line(time, pose):
    return [time, *pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()]


def assert_room(found, source_from_room, degrees=0.3):
    """The points are the room's, and the room stands upright."""
    world_from_room = found.world_from_source[0] @ source_from_room
    assert np.degrees(np.arccos(min(world_from_room[2, 2], 1))) < degrees
    assert rgbd.distance_to_surfaces(apply(np.linalg.inv(world_from_room), found.points)).max() < 0.012
    return world_from_room


@pytest.mark.parametrize("scale", [1000, 4000, 5000])
@pytest.mark.parametrize(
    "given, source",
    [
        (np.asarray, Y_UP),
        (np.linalg.inv, ASKEW),
        (lambda pose: pose @ OPENGL, ASKEW),
        (np.transpose, np.eye(4)),
    ],
)
def test_scale_poses_and_gravity_are_found(importer, folder, scale, given, source):
    write_plain(folder, source, scale=scale, given=given)
    found = importer(folder, "--dataset", "custom", "--split", "train")
    assert found.scenes == ["my room"] and found.data["frame_paths"][3] == "images/3.jpg"
    assert_room(found, source, 0.3 if source is ASKEW else 1e-5)


@pytest.mark.parametrize("form", ["blocks", "3x4", "quaternions", "numbered", "files", "redwood", "csv"])
def test_pose_files(importer, folder, form):
    write_frames(folder)
    poses = Y_UP @ np.array(POSES)
    lines = [[" ".join(map(str, row)) for row in pose] for pose in poses]
    name, content = {
        "blocks": ("poses.txt", "\r\n\r\n".join("\r\n".join(rows) for rows in lines)),
        "3x4": ("poses.txt", poses[:, :3].reshape(-1, 4)),
        "quaternions": ("traj.txt", [tum_line(0, pose)[1:] for pose in poses]),
        "numbered": ("poses.txt", [tum_line(i, poses[i % 10]) for i in range(13, -1, -1)]),
        "redwood": (
            "scene.log",
            "".join(f"{i} {i} {i + 1}\n" + "\n".join(r) + "\n" for i, r in enumerate(lines)),
        ),
        "csv": (
            "poses.csv",
            "\ufeffmy poses\n" + "\n".join(";".join(map(str, pose.ravel())) for pose in poses),
        ),
        "files": ("pose/0.txt", poses[0]),
    }[form]
    write(folder / name, content)
    for i in range(1, 10) if form == "files" else ():
        write(folder / f"pose/{i}.txt", poses[i])
    if form == "redwood":
        matrix = CAMERA.matrix().T.ravel().tolist()
        write(folder / "camera_intrinsic.json", {"width": 96, "height": 72, "intrinsic_matrix": matrix})
        (folder / "K.txt").unlink()
    assert_room(importer(folder), Y_UP)
    assert set(importer.lines(folder, "--list-inputs")) == {str(path) for path in folder.rglob("*.*")}


@pytest.mark.parametrize(
    "columns", ["time,x,y,z,qw,qx,qy,qz", "qx;qy;qz;qw;quality;tx;ty;tz", "n,qw,qx,qy,qz,x,y,z"]
)
def test_a_heading_gives_the_order_of_a_poses_numbers(importer, folder, columns):
    write_frames(folder)
    separator, lines = ";" if ";" in columns else ",", [columns]
    for i, pose in enumerate(Y_UP @ np.array(POSES)):
        time, x, y, z, qx, qy, qz, qw = tum_line(i, pose)
        value = dict(
            time=time, n=time, quality=1, x=x, y=y, z=z, tx=x, ty=y, tz=z, qx=qx, qy=qy, qz=qz, qw=qw
        )
        line = separator.join(str(value[name]) for name in columns.split(separator))
        lines.append(line.replace(".", ",") if separator == ";" else line)
    write(folder / "poses.csv", "\n".join(lines))
    assert_room(importer(folder), Y_UP)


def test_a_split_lists_names_with_any_punctuation(importer, tmp_path):
    names = ["#4", '$x; "y"', "=1+1", "a", "a, b", "café, c"]
    for name in names:
        write_plain(tmp_path / "scans" / name, poses=POSES[:1])
    split = write(tmp_path / "list.txt", '#4\n$x; "y"\n\'=1+1\na, b\n"café, c"\n')
    assert set(importer.lines(tmp_path / "scans", "--list", "--split", split)) == set(names) - {"a"}


def test_tum_matches_by_time_and_asks_for_intrinsics(importer, folder, tmp_path):
    times = 1341841278.25 + np.arange(10) / 2
    for time, pose in zip(times, POSES, strict=False):
        write(folder / f"rgb/{time}.png", rgbd.color(pose))
        write(folder / f"depth/{time + 0.012}.png", rgbd.depth_units(pose, 5000))
    write(folder / "rgb.txt", "# color images\n" + "".join(f"{t} rgb/{t}.png\n" for t in times))
    write(folder / "depth.txt", "".join(f"{t} depth/{t}.png\n" for t in times[1:] + 0.012))
    true = [tum_line(time + 0.01, pose) for time, pose in zip(times[:-1], POSES, strict=False)]
    write(folder / "groundtruth.txt", true + [tum_line(time + 0.1, np.eye(4)) for time in times])
    assert "no intrinsics" in importer.refuses(folder)
    found = importer(folder, "--capture", write(tmp_path / "given.yaml", INTRINSICS))
    assert found.frames == [str(time) for time in times[1:-1]]
    assert (
        "no depth image at their time: 1" in found.messages and "no pose at their time: 1" in found.messages
    )
    assert_room(found, np.eye(4))


def test_3dmatch_sequences_share_their_intrinsics(importer, folder):
    write(folder / "camera-intrinsics.txt", CAMERA.matrix())
    for sequence in ("seq-01", "seq-02"):
        for i, pose in enumerate(POSES):
            units = rgbd.depth_units(pose)
            units[:5] = 65535
            write(folder / sequence / f"frame-{i:06}.color.png", rgbd.color(pose))
            write(folder / sequence / f"frame-{i:06}.depth.png", units)
            write(folder / sequence / f"frame-{i:06}.pose.txt", ASKEW @ pose)
    assert importer.lines(folder, "--list") == ["seq-01", "seq-02"]
    found = importer(folder, "--split", write(folder / "list.txt", "seq-02"))
    assert found.data["frame_paths"][0] == "seq-02/frame-000000.color.png"
    assert_room(found, ASKEW)
    assert_room(importer(folder / "seq-01"), ASKEW)


def write_arkit(video, poses):
    lines = []
    for i, pose in enumerate(poses):
        write(video / f"{video.name}_frames/lowres_wide/{video.name}_{8 + i / 2:.3f}.png", rgbd.color(pose))
        write(
            video / f"{video.name}_frames/lowres_depth/{video.name}_{8 + i / 2:.3f}.png",
            rgbd.depth_units(pose),
        )
        write(
            video / f"{video.name}_frames/lowres_wide_intrinsics/{video.name}_{8.001 + i / 2:.3f}.pincam",
            "96 72 80 82 48.5 35",
        )
        inverse = np.linalg.inv(pose)
        lines.append([8.0004 + i / 2, *Rotation.from_matrix(inverse[:3, :3]).as_rotvec(), *inverse[:3, 3]])
    write(video / f"{video.name}_frames/lowres_wide.traj", lines)


def test_arkitscenes_with_boxes_and_a_sideways_camera(importer, folder):
    video = folder / "Training/41"
    poses = [pose @ rigid([0, 0, np.pi / 2]) for pose in POSES]
    write_arkit(video, poses)
    table = THINGS["table"].tolist()
    axes = rigid([0, 0, table[6]])[:3, :3].T.ravel().tolist()
    box = {"centroid": table[:3], "axesLengths": table[3:6], "normalizedAxes": axes}
    write(video / "41_3dod_annotation.json", {"data": [{"label": "table", "segments": {"obbAligned": box}}]})
    found = importer(folder, "--split", "train")
    assert_room(found, np.eye(4), 1e-5)
    rgbd.assert_same_box(found.truth["Training/41"][0][1], table)
    assert found.frames[0] == "41_8.000-upright"
    np.testing.assert_allclose(found.poses, POSES, atol=1e-6)
    assert np.abs(found.image(0) - np.rot90(rgbd.color(poses[0]), -1).astype(int)).mean() < 4
    index = write(folder / "index.json", {"images": [{"id": 1, "file_name": "lowres_wide/41_8.500.png"}]})
    assert importer(folder, "--index", index).image(0).shape == (72, 96, 3)


def test_arkitscenes_videos_that_lack_an_asset_are_skipped(importer, folder):
    assets = ["lowres_wide.traj", "lowres_wide", "lowres_depth", "lowres_wide_intrinsics"]
    write_arkit(folder / "41", POSES)
    (folder / "41/41_frames/lowres_wide_intrinsics/41_8.501.pincam").unlink()
    for i, missing in enumerate(assets):
        (folder / f"5{i}").mkdir()
        for asset in set(assets) - {missing}:
            (folder / f"5{i}" / asset).symlink_to(folder / "41/41_frames" / asset)
    found = importer(folder)
    assert found.scenes == ["41"] and len(found.frames) == len(POSES) - 1 and "41_8.500" not in found.frames
    for count in ["lowres_wide.traj: 1 (50)", "lowres_depth: 2 (51", "intrinsics: 1 (53)", ".pincam: 1"]:
        assert count in found.messages
    assert "without lowres_wide.traj" in importer.refuses(folder / "50")


@pytest.mark.parametrize("copy", ["chess", "7-scenes-chess"])
def test_7_scenes_colour_has_its_own_camera(importer, folder, copy):
    depth, color = rgbd.Camera(640, 480, 585, 585, 320, 240), rgbd.Camera(640, 480, 525, 525, 320, 240)
    color_from_depth = rigid([0.00816, -0.00789, -0.00271], [-0.02556, 0.0001, 0.00203])
    frame, pose = f"{copy}/seq-01/frame-000000", POSES[0]
    write(folder / f"{frame}.color.png", rgbd.color(pose @ np.linalg.inv(color_from_depth), color))
    write(folder / f"{frame}.depth.png", rgbd.depth_units(pose, camera=depth))
    write(folder / f"{frame}.pose.txt", pose)
    write(folder / "capture.yaml", "up: +z")
    if copy == "chess":
        write(folder / copy / "TrainSplit.txt", "sequence1\n")
    else:
        write(folder / copy / "camera-intrinsics.txt", depth.matrix())
    found = importer(folder)
    points, owners = rgbd.surface_points()
    nearest = owners[cKDTree(points).query(found.points[::20])[1]]
    right = np.abs(found.data["point_colors"][::20] - rgbd.COLORS[nearest].astype(int)).max(1) < 30
    assert right.mean() > 0.99
    np.testing.assert_allclose(
        found.data["color_from_depth"][0].ravel()[:12], color_from_depth[:3].ravel(), atol=1e-4
    )
    write(folder / "capture.yaml", "up: +z\nintrinsics: [585, 585, 320, 240]")
    assert "colour does not line up" in importer.refuses(folder)
    write(folder / "capture.yaml", "up: +z\nintrinsics: [585, 585, 320, 240]\nunchecked: color")
    own = importer(folder).data
    assert np.array_equal(own["color_camera"], own["depth_camera"])


@pytest.mark.parametrize("roll", [np.pi / 2, -np.pi / 2])
def test_a_panning_camera_shows_that_it_was_sideways(importer, folder, roll):
    write_plain(folder, ASKEW, [pose @ rigid([0, 0, roll]) for pose in POSES])
    found = importer(folder)
    assert_room(found, ASKEW)
    assert (found.poses[:, 2, 1] < -0.8).all()


def test_linked_captures_far_from_their_origin(importer, folder, tmp_path):
    on_a_map = rigid(shift=[4e5, 5e6, 30])
    write_plain(tmp_path / "elsewhere", on_a_map)
    (tmp_path / "elsewhere/K.txt").unlink()
    write(folder / "capture.yaml", INTRINSICS)
    (folder / "first").symlink_to(tmp_path / "elsewhere")
    assert_room(importer(folder), on_a_map)


def test_what_the_data_leaves_open_is_asked_for(importer, folder):
    turning = [rgbd.look([0, -1, 1.5], [np.cos(a), np.sin(a) - 1, 1.1]) for a in np.linspace(0, 3, 10)]
    write_plain(folder, poses=turning, scale=5000)
    assert "give depth_scale" in importer.refuses(folder)
    write(folder / "capture.yaml", "depth_scale: 0.0002")
    assert_room(importer(folder), Y_UP)

    write_plain(folder, poses=[pose @ rigid([0, 0, np.pi]) for pose in POSES], scale=5000)
    assert_room(importer(folder), Y_UP)

    facing_a_wall = [rgbd.look([x, -1.2, 1.5], [x, -2, 1.5]) for x in (-0.1, 0, 0.1)]
    write_plain(folder.with_name("wall"), ASKEW, poses=facing_a_wall)
    settings = "depth_scale: 1000\nposes: camera-to-world\ncamera_axes: opencv\n"
    write(folder.with_name("wall") / "capture.yaml", settings)
    assert "give image_up" in importer.refuses(folder.with_name("wall"))
    write(folder.with_name("wall") / "capture.yaml", settings + "image_up: top")
    assert "too little floor and wall is in view; give up" in importer.refuses(folder.with_name("wall"))
    write(folder.with_name("wall") / "capture.yaml", settings + f"up: {ASKEW[:3, 2].tolist()}")
    assert_room(importer(folder.with_name("wall")), ASKEW)


@pytest.mark.parametrize(
    "settings, cause",
    [
        ("depth_scale: 5000", "agrees with depth_scale: 1000"),
        ("poses: world_to_camera", "poses: camera-to-world"),
        ("poses: backwards", "found 'backwards'"),
        ("depth_scal: 1000", "depth_scal: expected one of"),
        ("up: [0, 0, 0]", "up: expected an axis"),
        ("intrinsics: [800, 820, 485, 350]", "far from the middle"),
        ("fx: 80", "fy"),
        ("depth_to_color: [[1, 0, 0, 25], [0, 1, 0, 0], [0, 0, 1, 0]]", "in metres"),
    ],
)
def test_wrong_settings_are_refused(importer, folder, settings, cause):
    write_plain(folder)
    write(folder / "capture.yaml", settings)
    assert cause in importer.refuses(folder)


@pytest.mark.parametrize(
    "missing, cause", [("depth/4.png", "frame 4 has no depth"), ("images/4.jpg", "9 frames")]
)
def test_a_missing_image_shifts_nothing(importer, folder, missing, cause):
    write_plain(folder)
    (folder / missing).unlink()
    assert cause in importer.refuses(folder)


def test_wrong_kinds_of_depth_and_too_few_poses(importer, folder):
    write_plain(folder)
    write(folder / "depth/4.png", rgbd.color(POSES[4]))
    assert "depth/4.png: expected depth as one channel of 16 bits" in importer.refuses(folder)
    write(folder / "poses.txt", np.loadtxt(folder / "poses.txt")[:-1])
    assert "10 frames, found 9" in importer.refuses(folder)


def test_a_colour_camera_of_its_own(importer, folder, run, tmp_path):
    write_plain(folder)
    color_from_depth, camera = rigid([0, 0.05, 0], [0.15, 0, 0]), Camera(160, 90, 140, 140, 79.5, 44.5)
    color_poses = [pose @ np.linalg.inv(color_from_depth) for pose in POSES]
    for i, pose in enumerate(color_poses):
        write(folder / f"images/{i}.jpg", rgbd.color(pose, camera))
    assert "do not fit images of 160x90" in importer.refuses(folder)
    settings = f"intrinsics: {camera.matrix().tolist()}\ndepth_to_color: {color_from_depth.tolist()}\n"
    write(folder / "capture.yaml", f"{settings}depth_{INTRINSICS}")
    found = importer(folder)
    points = apply(np.linalg.inv(assert_room(found, Y_UP)), found.points)
    on_table = (np.abs(rgbd.in_box(THINGS["table"], points)) < [0.57, 0.32, 0.36]).all(1)
    assert (np.abs(found.data["point_colors"][on_table] - COLORS[1].astype(int)).max(1) < 70).mean() > 0.9

    run("scene-export", found.path, "-o", tmp_path / "frames")
    exported = np.array(rgbd.Image.open(tmp_path / "frames/depth/my room/0.png")) / 1000
    expected = rgbd.render(color_poses[0], Camera(96, 72, 84, 112, 47.5, 35.5))[0]
    assert (np.abs(exported - expected) < 0.05).mean() > 0.85


def test_frames_without_poses_are_scenes(importer, folder):
    write_frames(folder)
    write(folder / "depth/9.png", rgbd.depth_units(rgbd.look([0, -1.2, 1.5], [0, -2, 1.5])))
    found = importer(folder)
    assert importer.lines(folder, "--list") == [f"my room/{i}" for i in range(10)]
    assert found.scenes == [f"my room/{i}" for i in range(9)] and "which way is up" in found.messages
    np.testing.assert_allclose(found.poses[:, 2, :3], np.array(POSES)[:9, 2, :3], atol=0.015)
    write_frames(folder, scale=5000)
    assert "give depth_scale" in importer.refuses(folder)


def test_own_boxes_come_in_and_go_back_out(importer, folder, run):
    write_plain(folder)
    rows = [["any name", label, *apply(Y_UP, box[:3]), *box[3:]] for label, box in THINGS.items()]
    write(folder / "boxes.csv", "\n".join([HEADER, *(",".join(map(str, row)) for row in rows)]))
    found = importer(folder)
    shift = (found.world_from_source[0] @ Y_UP)[:3, 3]
    for (label, box), name in zip(found.truth["my room"], THINGS, strict=True):
        rgbd.assert_same_box(box, THINGS[name] + [*shift, 0, 0, 0, 0])
        assert label == name

    write_plain(folder, np.eye(4))
    assert "boxes hold any points" in importer.refuses(folder)
    write_plain(folder, ASKEW)
    turns = {
        n: Rotation.from_matrix((ASKEW @ rigid([0, 0, b[6]]))[:3, :3]).as_quat() for n, b in THINGS.items()
    }
    rows = [["my room", n, *apply(ASKEW, b[:3]), *b[3:6], 0, *turns[n]] for n, b in THINGS.items()]
    write(
        folder / "boxes.csv", "\n".join([HEADER + ",qx,qy,qz,qw", *(",".join(map(str, row)) for row in rows)])
    )
    found = importer(folder)
    back = run("box-cat", found.truth_path, "--frame", "source", "--scenes", found.path).stdout
    centres = np.array([line.split(",")[2:8] for line in back.splitlines()[1:]], float)
    np.testing.assert_allclose(centres, [row[2:8] for row in rows], atol=1e-3)
    again = importer(folder, "--boxes", write(folder / "back.csv", back))
    for (_, box), (_, first) in zip(again.truth["my room"], found.truth["my room"], strict=True):
        rgbd.assert_same_box(box, first)


@pytest.mark.parametrize(
    "source, form", [(np.eye(4), ("ascii",)), (Y_UP, ("binary_big_endian", "double")), (ASKEW, ())]
)
def test_a_bare_ply(importer, tmp_path, source, form):
    points, owners = rgbd.surface_points()
    with_hole = np.r_[apply(source, points), [[np.nan] * 3]]
    found = importer(write(tmp_path / "cloud.ply", rgbd.ply(with_hole, COLORS[np.r_[owners, 0]], *form)))
    assert found.scenes == ["cloud"] and np.array_equal(found.data["point_colors"], COLORS[owners])
    assert_room(found, source)


@pytest.mark.parametrize(
    "units, origin, settings",
    [
        (1000, [0, 0, 0], ""),
        (1, [403000, 5604900, 110], ""),
        (1, [900, 0, 0], ""),
        (100, [4e5, 0, -2e3], "depth_scale: 100"),
    ],
)
def test_a_cloud_in_any_unit_and_at_any_origin_is_exact(importer, folder, units, origin, settings):
    points, owners = rgbd.surface_points(0.06)
    in_metres = apply(Y_UP, points) + origin
    strays = np.random.default_rng(0).normal(0, 100, (200, 3)) + origin
    cloud = np.r_[np.zeros((100, 3)), in_metres, strays] * units
    write(folder / "a.ply", rgbd.ply(cloud, COLORS[np.resize(owners, len(cloud))], number="double"))
    write(folder / "capture.yaml", settings)
    found = importer(folder)
    assert "stray points, far from any surface: 200" in found.messages and np.abs(found.points).max() < 110
    assert np.abs(apply(np.linalg.inv(found.world_from_source[0]), found.points) - in_metres).max() < 1e-4


@pytest.mark.parametrize(
    "names, kind, paint",
    [
        ("f_dc_0 f_dc_1 f_dc_2", "float", lambda c: (c / 255 - 0.5) / 0.28209479),
        ("r g b", "uchar", lambda c: c),
        ("Red Green Blue", "float", lambda c: c),
        ("red green blue", "double", lambda c: c / 255),
        ("red green blue", "ushort", lambda c: c * 257),
        ("a b c", "uchar", lambda c: c),
    ],
)
def test_a_clouds_colour_is_read_or_said_to_be_absent(importer, folder, names, kind, paint):
    points, owners = rgbd.surface_points(0.3)
    fields = [f"float {axis}" for axis in "xyz"] + [f"{kind} {name}" for name in names.split()]
    lines = ["ply", "format ascii 1.0", "comment up +z", f"element vertex {len(points)}"]
    lines += [*(f"property {field}" for field in fields), "end_header"]
    lines += [" ".join(map(str, row)) for row in np.c_[points, paint(COLORS[owners].astype(int))]]
    found = importer(write(folder / "a.ply", "\n".join(lines)))
    if names == "a b c":
        assert "without colour" in found.messages
    else:
        assert np.array_equal(found.data["point_colors"], COLORS[owners])


def test_a_ply_that_cannot_be_placed(importer, folder):
    points, owners = rgbd.surface_points()
    write(folder / "a.ply", rgbd.ply(points * 100, COLORS[owners]))
    assert "no room or building; give depth_scale" in importer.refuses(folder)
    shell = points[owners == 0]
    write(
        folder / "a.ply",
        rgbd.ply(np.r_[shell, shell * [1, 1, -1] + [0, 0, 2.6]], COLORS[[0] * 2 * len(shell)]),
    )
    assert "give up" in importer.refuses(folder)
    assert importer(folder, "--capture", write(folder / "up.yaml", "up: z")).scenes == ["a"]
    assert "cut short" in importer.refuses(write(folder / "a.ply", rgbd.ply(points, COLORS[owners])[:-3]))


def test_real_captures(importer, samples, tmp_path):
    captures = samples / "captures"
    assert "depth_scale: 1000, poses: camera-to-world, up: +y" in importer(captures / "hololens").messages
    given = write(tmp_path / "tum.yaml", "fx: 535.4\nfy: 539.2\ncx: 320.1\ncy: 247.6\n")
    found = importer(captures / "tum-cabinet", "--capture", given)
    assert "depth_scale: 5000, poses: camera-to-world, up: +z" in found.messages
    assert len(importer(captures / "sunrgbd-frames", "--dataset", "custom", "--split", "train").scenes) == 2


def test_gravity_of_real_frames_without_poses(importer, samples, folder):
    frames = sorted((samples / "sunrgbd/SUNRGBD/kv1/NYUdata").iterdir())[::40]
    for frame in frames:
        stored = np.array(rgbd.Image.open(next(frame.glob("depth/*"))))
        write(
            folder / f"depth/{frame.name}.pgm",
            b"P5 561 427 65535\n" + (stored >> 3 | stored << 13).astype(">u2").tobytes(),
        )
    write(folder / "K.txt", (frames[0] / "intrinsics.txt").read_text())
    found = importer(folder)
    ups = {frame.name: -np.loadtxt(next(frame.glob("extrinsics/*")))[1, :3] for frame in frames}
    cosines = [pose[2, :3] @ ups[name] for pose, name in zip(found.poses, found.frames, strict=True)]
    assert len(cosines) >= 19 and min(cosines) > np.cos(np.radians(5))


def test_a_kitchen_with_wall_cupboards_is_upright(run, samples, tmp_path):
    mesh = samples / "scannet/scans/scene0003_00/scene0003_00_vh_clean_2.ply"
    run("scene-import", mesh, "-o", tmp_path / "scenes.h5")
    with h5py.File(tmp_path / "scenes.h5") as scenes:
        assert scenes["world_from_source"][0].reshape(4, 4)[2, 2] > 0.999


SLIDING = [rgbd.look([x - 1, -1.5, 1.4], [x, 0, 0.9]) for x in (-0.2, 0, 0.2)]
NODDING = [rgbd.look([0.3, -1.5, 1.4], [0.35, 0, z]) for z in (0.2, 0.7, 1.2)]


@pytest.mark.parametrize("turns, edge", [(0, "top"), (1, "left"), (2, "bottom"), (3, "right")])
@pytest.mark.parametrize("source, poses", [(Y_UP, SLIDING), (ASKEW, NODDING)])
def test_a_camera_that_does_not_pan_is_placed_right_or_asked_about(
    importer, folder, source, poses, turns, edge
):
    write_plain(folder, source, [pose @ rigid([0, 0, turns * np.pi / 2]) for pose in poses])
    settings = "depth_scale: 1000\nposes: camera-to-world\n"
    write(folder / "capture.yaml", settings)
    done = importer.run("scene-import", folder, "-o", importer.folder / "trial.h5", check=False)
    if done.returncode:
        assert "give image_up" in done.stderr
    else:
        assert_room(importer(folder), source, degrees=1)
    write(folder / "capture.yaml", f"{settings}image_up: {edge}")
    assert_room(importer(folder), source, degrees=1)


def test_a_damaged_first_pose_is_no_heading(importer, folder):
    write_plain(folder)
    write(folder / "poses.txt", "n/a " + (folder / "poses.txt").read_text().split(" ", 1)[1])
    assert "poses.txt: line 1:" in importer.refuses(folder)


def test_a_wrong_image_up_is_refused(importer, folder):
    write_plain(folder, ASKEW)
    write(folder / "capture.yaml", "image_up: left")
    assert "cannot tell which way is up" in importer.refuses(folder)


def test_sideways_frames_without_poses(importer, folder):
    write_frames(folder, [pose @ rigid([0, 0, np.pi / 2]) for pose in POSES])
    found = importer(folder)
    assert len(found.frames) >= 8
    for name, pose in zip(found.frames, found.poses, strict=True):
        np.testing.assert_allclose(pose[2, :3], POSES[int(name.removesuffix("-upright"))][2, :3], atol=0.015)
