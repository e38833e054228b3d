"""scene-import on ScanNet's layouts."""

import json
import struct

import numpy as np
import pytest
import rgbd
from rgbd import CAMERA, COLORS, THINGS, Camera, apply, write
from sklearn.cluster import DBSCAN

ID = "scene0001_00"
ALIGNMENT = rgbd.rigid([0, 0, 0.6], [1, -2, 0.1])
POSES = rgbd.orbit(5)
POINTS, OWNERS = rgbd.surface_points()
LARGE = Camera(194, 145, 161.7, 165.1, 98.5, 71.0)
LABELS = ["wall", *THINGS]
LABEL_TABLE = (
    "id\traw_category\tnyu40id\t\tnyu40class\r\n5\tdoor\t8\t\tdoor\r\n1163\toffice chair\t5\t\t{}\r\n"
)


def write_info(folder, alignment=ALIGNMENT):
    numbers = " ".join(map(str, alignment.ravel()))
    write(folder / f"{ID}.txt", f"axisAlignment = {numbers} \r\nfx_depth = 1\r\nsceneType = Office\r\n")


def write_mesh(folder, alignment=ALIGNMENT):
    write(folder / f"{ID}_vh_clean_2.ply", rgbd.ply(apply(np.linalg.inv(alignment), POINTS), COLORS[OWNERS]))
    segments = OWNERS * 70000 + np.arange(len(OWNERS)) % 2
    groups = [{"segments": [70000 * i, 70000 * i + 1], "label": label} for i, label in enumerate(LABELS)]
    write(folder / f"{ID}_vh_clean_2.0.010000.segs.json", {"params": {}, "segIndices": segments.tolist()})
    write(folder / f"{ID}.aggregation.json", {"segGroups": groups + groups})  # as scene0217_00 has them


def write_exported(folder, poses, layout, camera=CAMERA, calibrated=CAMERA):
    for i, pose in enumerate(poses):
        units, pixels = rgbd.depth_units(pose, camera=camera), rgbd.color(pose, camera)
        if layout == "c++":
            header = f"P5\n# 16 bits\n{camera.width} {camera.height}\n65535\n".encode()
            write(folder / f"frame-{5 * i:06}.depth.pgm", header + units.astype(">u2").tobytes())
            write(folder / f"frame-{5 * i:06}.color.jpg", pixels)
            write(folder / f"frame-{5 * i:06}.pose.txt", pose)
            continue
        name = f"{5 * i:06}" if layout == "25k" else 5 * i
        write(folder / f"color/{name}.jpg", pixels)
        write(folder / f"depth/{name}.png", units)
        write(folder / f"pose/{name}.txt", pose)
    numbers = " ".join(map(str, calibrated.matrix(4).ravel()))
    if layout == "c++":
        keys = "".join(f"m_calibration{sensor}Intrinsic = {numbers}\n" for sensor in ("Color", "Depth"))
        write(folder / "_info.txt", "m_depthShift = 1000\n" + keys)
    for sensor in ("color", "depth") if layout != "c++" else ():
        name = f"intrinsics_{sensor}.txt" if layout == "25k" else f"intrinsic/intrinsic_{sensor}.txt"
        write(folder / name, calibrated.matrix(4))


@pytest.fixture
def root(tmp_path):
    return tmp_path / "scannet"


@pytest.fixture
def scan(root):
    return root / "scans" / ID


def test_mesh_and_objects_are_aligned(importer, root, scan):
    write_mesh(scan)
    write_info(scan)
    found = importer(root)
    np.testing.assert_allclose(found.points, POINTS, atol=1e-5)
    np.testing.assert_allclose(found.world_from_source[0], ALIGNMENT)
    assert np.array_equal(found.data["point_colors"], COLORS[OWNERS])
    assert [label for label, _ in found.truth[ID]] == LABELS and "whole rooms" in found.messages
    for owner, (_, box) in enumerate(found.truth[ID]):
        low, high = POINTS[owner == OWNERS].min(0), POINTS[owner == OWNERS].max(0)
        rgbd.assert_same_box(box, [*(low + high) / 2, *(high - low), 0])


@pytest.mark.parametrize("codecs", [(2, 1), (1, 0), (0, 1)])
def test_sens_is_fused_without_its_lost_and_blind_frames(importer, root, scan, codecs):
    write(scan / f"{ID}.sens", rgbd.sens(POSES, LARGE, codecs=codecs, lost=[1], blind=[3]))
    write_info(scan)
    found = importer(root)
    assert found.frames == ["0", "2", "4"] and found.data["frame_paths"][1] == f"scans/{ID}/color/2.jpg"
    assert f"invalid pose: 1 ({ID}/1)" in found.messages and f"depth reading: 1 ({ID}/3)" in found.messages
    assert found.image(0).shape == (145, 194, 3) and not found.truth
    np.testing.assert_allclose(found.poses, ALIGNMENT @ np.array(POSES[::2]), atol=1e-6)
    assert (found.data["color_from_depth"] == np.eye(4).ravel()).all()
    points = apply(np.linalg.inv(ALIGNMENT), found.points)
    assert len(points) > 15000 and rgbd.distance_to_surfaces(points).max() < 0.01
    on_table = (np.abs(rgbd.in_box(THINGS["table"], points)) < [0.5, 0.25, 0.36]).all(1)
    assert np.abs(np.median(found.data["point_colors"][on_table], 0) - COLORS[1]).max() < 10


@pytest.mark.parametrize("layout", ["python", "c++", "25k"])
def test_exported_frames(importer, root, scan, layout):
    write_exported(root / "scannet_frames_25k" / ID if layout == "25k" else scan, POSES, layout)
    found = importer(root)
    assert found.frames == ["0", "5", "10", "15", "20"] and "without an axisAlignment: 1" in found.messages
    assert (found.world_from_source == np.eye(4)).all()
    assert max(rgbd.distance_to_surfaces(found.frame_points(i)).max() for i in range(5)) < 1e-3
    assert set(importer.lines(root, "--list-inputs")) == {str(p) for p in root.rglob("*.*")}


def test_images_that_the_exporter_shrank(importer, root, scan):
    shrunk = Camera(80, 60, 72, 72, 39.5, 29.5)
    write_exported(scan, POSES[:1], "python", shrunk, Camera(640, 480, 576, 576, 319.5, 239.5))
    assert rgbd.distance_to_surfaces(importer(root).frame_points(0)).max() < 1e-3


def test_an_index_chooses_the_frames(importer, root, scan):
    write(scan / f"{ID}.sens", rgbd.sens(POSES))
    names = [f"/data/scans/{ID}/color/1.jpg", f"{ID}/color/4.png", "scans/scene0002_00/color/2.jpg"]
    index = write(root / "index.json", {"images": [{"id": i, "file_name": n} for i, n in enumerate(names)]})
    assert importer(root, "--index", index, "--max-frames", 1).frames == ["1", "4"]
    assert importer(root, "--stride", 2).frames == ["0", "2", "4"]
    assert str(index) in importer.refuses(root, "--index", write(index, {"images": []}))


def test_a_budget_goes_to_new_surface(importer, root, scan):
    eye = [0, -1, 1.5]
    lingering = [rgbd.look(eye, [0.01 * i, 2, 1]) for i in range(40)]
    glances = [rgbd.look(eye, target) for target in ([2.5, -1.2, 1], [-2.5, -1.2, 1])]
    write(scan / f"{ID}.sens", rgbd.sens(lingering[:7] + glances + lingering[7:]))
    frames = importer(root, "--max-frames", 3).frames
    assert len(frames) == 3 and {"7", "8"} < set(frames)
    assert len(importer(root, "--max-frames", 0).frames) == 42


def clustered_box(points):
    """OV-3DET's box of a class that has one cluster, or None."""
    kept = points[DBSCAN(0.1, min_samples=100).fit_predict(points) == 0] if len(points) >= 100 else points[:0]
    if len(kept) <= 100:
        return None
    direction = np.linalg.eigh(np.cov(kept[:, :2].T))[1][:, 1]
    turn = rgbd.rigid([0, 0, np.arctan2(direction[1], direction[0])])
    low, high = apply(turn.T, kept).min(0), apply(turn.T, kept).max(0)
    return [*apply(turn, (low + high) / 2), *(high - low), np.arctan2(direction[1], direction[0])]


@pytest.mark.parametrize("labels", ["images", "16-bit images", "label", "label-filt", "mesh"])
def test_truth_of_single_frames(importer, root, scan, labels):
    camera = Camera(96, 96, 130, 130, 47.5, 47.5)
    poses = [rgbd.look([-1 + 0.03 * i, -1.9, 1.4], THINGS["office chair"][:3]) for i in range(4)]
    poses.append(rgbd.look([0, -1, 1.5], [0, -2, 1.5]))
    raw = labels.startswith("label")
    write_exported(scan, poses, "python" if raw else "25k", camera, camera)
    if labels == "mesh":
        write_mesh(scan, np.eye(4))
    else:
        for i, pose in enumerate(poses):
            ids = np.array([0, 0, 1163 if raw else 5, 0], np.uint8 if labels == "images" else np.uint16)
            name = f"{labels}/{5 * i}" if raw else f"label/{5 * i:06}"
            write(scan / f"{name}.png", ids[rgbd.render(pose, camera)[1]])
        assert "for lack of scannetv2-labels" in importer(root, "--protocol", "frame").messages
        write(root / "scannetv2-labels.combined.tsv", LABEL_TABLE.format("chair" if raw else "office chair"))
    found = importer(root, "--protocol", "frame")
    assert found.scenes == list(found.truth) == [f"{ID}/{5 * i}" for i in range(5)] and not len(found.points)
    assert "single frames" in found.messages and "office chair" not in dict(found.truth[f"{ID}/20"])
    expected = clustered_box(found.frame_points(0)[rgbd.render(poses[0], camera)[1] == 2])
    tolerance = 0.06 if labels == "mesh" else 1e-3
    rgbd.assert_same_box(dict(found.truth[f"{ID}/0"])["office chair"], expected, tolerance, np.pi)


@pytest.mark.parametrize("pixel, message", [(41, "up to 40, found 41"), ([5, 9, 5], "found colours")])
def test_label_images_of_another_kind_are_refused(importer, root, scan, pixel, message):
    write_exported(scan, POSES[:1], "25k")
    write(scan / "label/000000.png", np.uint8([[pixel] * 4] * 3))
    write(root / "scannetv2-labels.combined.tsv", LABEL_TABLE)
    assert message in importer.refuses(root, "--protocol", "frame")


def test_generated_rooms_keep_whole_boxes(importer, root, scan):
    write(scan / f"{ID}.sens", rgbd.sens([POSES[1], rgbd.look([0, -1, 1.5], [0, -2, 1.5])]))
    write(root / "GENERATED", "")
    write(
        root / "boxes.csv", f"scene,class,x,y,z,l,w,h,yaw\n{ID},table,{','.join(map(str, THINGS['table']))}\n"
    )
    found = importer(root, "--protocol", "frame")
    assert found.attrs["dataset"] == "synthetic" and found.truth[f"{ID}/1"] == []
    rgbd.assert_same_box(found.truth[f"{ID}/0"][0][1], THINGS["table"])


def test_unusable_scans(importer, root, scan):
    write(scan / f"{ID}.sens", rgbd.sens(POSES[:2], lost=[0, 1]))
    write(root / "scannetv2_val.txt", f"scene0000_00\n{ID}\n")
    assert "invalid pose" in importer.refuses(root, "--split", "val")
    assert importer(root, "--shard", "0/2").scenes == importer(root, "--shard", "1/2").scenes == []
    assert "scannetv2_train.txt" in importer.refuses(root, "--split", "train")
    write(scan / f"{ID}.sens", rgbd.sens(POSES[:1], codecs=(2, 2)))
    assert "Occipital" in importer.refuses(root)


@pytest.mark.parametrize("part", ["*.sens", "*.ply", "*.segs.json", "*.aggregation.json", "*.txt"])
@pytest.mark.parametrize("kept", [0, 20, -100])
def test_a_cut_file_is_named(importer, root, scan, part, kept):
    write(scan / f"{ID}.sens", rgbd.sens(POSES[:2]))
    write_mesh(scan)
    write_info(scan)
    [path] = scan.glob(part)
    write(path, path.read_bytes()[:kept])
    assert str(path) in importer.refuses(root)


def test_mismatched_and_missing_parts(importer, root, scan):
    write_mesh(scan)
    segments = write(scan / f"{ID}_vh_clean_2.0.010000.segs.json", {"segIndices": [1, 2]})
    assert f"{len(POINTS)} vertices, found 2" in importer.refuses(root)
    segments.unlink()
    assert segments.name in importer.refuses(root)
    write_exported(scan, POSES[:2], "python")
    (scan / "depth/5.png").unlink()
    assert "depth/5.png" in importer.refuses(root)


def test_frames_exported_twice_or_only_in_colour(importer, root, scan):
    write(scan / f"{ID}.sens", rgbd.sens(POSES[:2]))
    write(scan / "color/0.jpg", rgbd.color(POSES[0]))
    write(scan / "pose/0.txt", POSES[0])
    assert importer(root).frames == ["0", "1"]
    write_exported(scan, POSES[:2], "python")
    write_exported(scan, POSES[:2], "25k")
    assert "second frame named 0" in importer.refuses(root, "--protocol", "frame")


def test_threads_change_no_byte(importer, root, scan):
    write(scan / f"{ID}.sens", rgbd.sens(rgbd.orbit(12)))
    one, three = (importer(root, "--max-frames", 5, "--threads", n).path.read_bytes() for n in (1, 3))
    assert one == three


def test_meshes_and_films_keep_their_order_at_any_number_of_threads(importer, root):
    names = [f"scene{i:04}_00" for i in range(12)]
    film, mesh = rgbd.sens(POSES[:3]), rgbd.ply(*[np.ones((1, 3))] * 2)
    for i, name in enumerate(names):
        write(
            root / f"scans/{name}/{name}{'.sens' if i % 5 == 3 else '_vh_clean_2.ply'}",
            film if i % 5 == 3 else mesh,
        )
    found = importer(root, "--threads", 3)
    assert found.scenes == names
    assert np.diff(found.data["frame_offsets"]).tolist() == [3 * (i % 5 == 3) for i in range(12)]
    np.testing.assert_equal(importer(root, "--threads", 1).data, found.data)


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": "), (" ,\n", " : ")])
def test_segments_of_every_length(importer, root, scan, separators):
    segments = [digit * 10**power + power for power in range(12) for digit in (1, 9)] + [0]
    points = np.arange(len(segments))[:, None] * np.ones(3)
    groups = [{"label": str(segment), "segments": [segment]} for segment in segments]
    write(scan / f"{ID}_vh_clean_2.ply", rgbd.ply(points, points))
    write(
        scan / f"{ID}_vh_clean_2.0.010000.segs.json",
        json.dumps({"segIndices": segments}, separators=separators),
    )
    write(scan / f"{ID}.aggregation.json", {"segGroups": groups})
    assert [(int(label), box[0]) for label, box in importer(root).truth[ID]] == list(
        zip(segments, points[:, 0], strict=True)
    )


def test_a_mesh_of_triangles_must_be_whole(importer, root, scan):
    points = np.eye(3)
    triangles = rgbd.ply(points, points)[:-17] + struct.pack("<B3i", 3, 0, 1, 2)
    write(scan / f"{ID}_vh_clean_2.ply", triangles)
    np.testing.assert_equal(importer(root).points, points)
    write(scan / f"{ID}_vh_clean_2.ply", triangles[:-1])
    assert "cut short" in importer.refuses(root)
