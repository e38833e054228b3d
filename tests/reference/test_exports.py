"""Objects as JSON, PLY and COCO masks, and the examples of docs/exports.md."""

import json
import os
import re
import subprocess
import sys

import h5py
import numpy as np
import pytest
from clouds import example, read_ply
from PIL import Image
from pycocotools.coco import COCO
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

NAMES = ["../../x", "a/b", 'say "hi"\n', "椅子", "x" * 300, "-rf", "...", "Chair", "chair"]
ORIGIN = np.array([512345.6789, 5412345.6789, 312.3456])


def local(points, entry):
    """Points in the frame of a box, as shares of its half sizes."""
    turned = Rotation.from_quat(entry["rotation"]).inv().apply(points - np.array(entry["center"]))
    return turned / (np.array(entry["size"]) / 2)


def load(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def room(run, tmp_path_factory):
    """A generated room. Its objects are its ground truth, with some of their points and with odd names."""
    at = tmp_path_factory.mktemp("room")
    run("scene-synth", "-o", at / "rooms", "--rooms", 1, "--frames", 4, "--width", 160)
    run("scene-import", at / "rooms", "-o", at / "scenes.h5", "--truth", at / "truth.h5")
    run("box-cat", at / "truth.h5", "-o", at / "truth.json")
    with h5py.File(at / "scenes.h5") as file:
        points = file["points"][:]
    boxes = [box for box in load(at / "truth.json") if (abs(local(points, box)) < 1).all(1).sum() > 30]
    assert len(boxes) > 4
    for i, box in enumerate(boxes):
        box |= {"id": 100 - i, "class": NAMES[i % len(NAMES)], "score": 1 - i / 100}
    (at / "bare.json").write_text(json.dumps(boxes))
    run("box-cat", at / "bare.json", "--scenes", at / "scenes.h5", "-o", at / "objects.h5")
    samples = [points[(abs(local(points, box)) < 1).all(1)][::2] for box in boxes]
    with h5py.File(at / "objects.h5", "a") as file:
        file["points"] = np.concatenate(samples)
        file["point_offsets"] = np.cumsum([0, *map(len, samples)])
    run("box-cat", at / "objects.h5", "-o", at / "objects.json")
    for name, form in [("objects", "points"), ("cloud", "cloud"), ("coco", "coco")]:
        run(
            "scene-export",
            at / "scenes.h5",
            "--objects",
            at / "objects.h5",
            "--format",
            form,
            "-o",
            at / name,
        )
    return at


def expected_ids(points, room):
    """The documented rule, by brute force."""
    with h5py.File(room / "objects.h5") as file:
        samples = np.split(file["points"][:], file["point_offsets"][1:-1])
    entries, distances = load(room / "objects.json"), []
    for entry, sample in zip(entries, samples, strict=True):
        a, b, c = size = np.array(entry["size"])
        reach = np.clip(np.sqrt((a * b + a * c + b * c) / len(sample)), 0.04, 0.15)
        distance = cKDTree(sample).query(points, distance_upper_bound=reach)[0]
        held = (abs(local(points, entry)) * size / 2 <= size / 2 + 0.03).all(1)
        distances.append(np.where(held, distance + 1e-7 * size.prod(), np.inf))
    ids = np.array([entry["id"] for entry in entries])
    return np.where(np.isfinite(np.min(distances, 0)), ids[np.argmin(distances, 0)], -1)


def test_json_holds_the_boxes_and_reads_back(run, tmp_path):
    random = np.random.default_rng(0)
    values = np.c_[random.normal(0, 30, (50, 3)), random.uniform(0.01, 3, (50, 5))].astype("f4")
    values[:, 6] = random.uniform(-6, 6, 50)
    rows = [f"s{i // 20},{['a', '', '椅'][i % 3]},{','.join(map(str, v))}" for i, v in enumerate(values)]
    (tmp_path / "a.csv").write_text("\n".join(["scene,class,x,y,z,l,w,h,yaw,score", *rows, "empty"]))
    run("box-cat", tmp_path / "a.csv", "-o", tmp_path / "a.JSON")
    entries = load(tmp_path / "a.JSON")
    assert list(entries[21]) == ["scene", "id", "class", "score", "center", "size", "rotation"]
    assert [(e["scene"], e["id"], e["class"]) for e in entries[21:23]] == [("s1", 1, "a"), ("s1", 2, None)]
    assert (np.array([e["center"] + e["size"] for e in entries], "f4") == values[:, :6]).all()
    turns = Rotation.from_quat([e["rotation"] for e in entries]).as_matrix()
    assert np.allclose(turns, Rotation.from_rotvec(values[:, 6:7] * [0, 0, 1]).as_matrix(), atol=1e-6)
    as_saved = "\ufeff" + json.dumps(entries, indent=2).replace("\n", "\r\n")
    assert run("box-cat", "-", input=as_saved).stdout == run("box-cat", tmp_path / "a.csv").stdout


@pytest.mark.parametrize(
    "change, message",
    [
        ({"scene": 3}, "the name of its scene"),
        ({"center": [1, 2]}, "center: expected a list of 3"),
        ({"center": [1e99, 0, 0]}, "center: expected"),
        ({"size": [1, 0, 1]}, "positive sizes"),
        ({"rotation": [0, 0, 30]}, "unit quaternion"),
        ({"rotation": [0, 0, 0, 0]}, "unit quaternion"),
        ({"class": 3}, "class: expected text"),
        ({"id": 1.5}, "id: expected a whole number"),
        ({"score": "high"}, "score: expected a number"),
        ({"coordinates": "source"}, "expected coordinates 'world'"),
    ],
)
def test_bad_json_is_refused(run, tmp_path, change, message):
    good = {"scene": "s", "center": [0, 0, 0], "size": [1, 1, 1]}
    (tmp_path / "a.json").write_text(json.dumps([good, good | change]))
    done = run("box-cat", tmp_path / "a.json", check=False)
    assert done.returncode == 1 and re.fullmatch(f".*a.json: entry 2: .*{message}.*\n", done.stderr)


def test_the_cloud_and_the_objects_files_follow_the_rule(room):
    index = load(room / "cloud/objects.json")
    points, cloud = read_ply(room / "cloud" / index[0]["file"])
    with h5py.File(room / "scenes.h5") as file:
        assert (points == file["points"][:]).all() and (cloud["red"] == file["point_colors"][:, 0]).all()
    assert (cloud["instance_id"] != expected_ids(points, room)).mean() < 1e-3
    assert ((cloud["class_id"] == -1) == (cloud["instance_id"] == -1)).all()
    for entry, box in zip(load(room / "objects/objects.json"), load(room / "objects.json"), strict=True):
        own, colours = read_ply(room / "objects" / entry["file"])
        chosen = cloud["instance_id"] == entry["id"]
        assert box.items() <= entry.items() and entry["points"] == chosen.sum() > 0
        assert (own == points[chosen]).all() and (colours["blue"] == cloud["blue"][chosen]).all()
        assert set(cloud["class_id"][chosen]) == {entry["class_id"]}


def test_any_class_name_gives_a_safe_file_name(run, room, tmp_path):
    box = load(room / "bare.json")[0]
    (tmp_path / "a.json").write_text(json.dumps([box | {"class": name, "id": 7} for name in [*NAMES, None]]))
    done = run("scene-export", room / "scenes.h5", "--objects", tmp_path / "a.json", "-o", tmp_path / "out")
    stems = ["x", "a_b", "say_hi", "椅子", "x" * 64, "rf", "object", "Chair", "chair", "object"]
    files = [f"{box['scene']}/{7 + i:03}-{stem}.ply" for i, stem in enumerate(stems)]
    assert sorted(str(path.relative_to(tmp_path / "out")) for path in tmp_path.rglob("*.ply")) == files
    assert [entry["class"] for entry in load(tmp_path / "out/objects.json")] == [*NAMES, None]
    assert "9 objects repeat an id" in done.stderr


def test_boxes_without_points_take_what_they_hold(run, room, tmp_path):
    options = ["--format", "cloud", "--min-score", 0.985, "-o", tmp_path / "out"]
    run("scene-export", room / "scenes.h5", "--objects", room / "bare.json", *options)
    entries = load(tmp_path / "out/objects.json")
    points, cloud = read_ply(tmp_path / "out" / entries[0]["file"])
    expected = np.full(len(points), -1)
    for entry in sorted(entries, key=lambda entry: -np.prod(entry["size"])):
        expected[(abs(local(points, entry)) <= 1 + 0.002 / np.array(entry["size"])).all(1)] = entry["id"]
    assert set(expected) == {-1, 99, 100} and (cloud["instance_id"] != expected).mean() < 1e-4


def test_masks_are_the_pixels_of_the_objects(room):
    coco = COCO(room / "coco/annotations.json")
    names = {entry["id"]: entry["class"] for entry in load(room / "objects.json")}
    assert len(coco.imgs) == 4 and len(coco.anns) == len(coco.dataset["annotations"]) > 4
    for image in coco.imgs.values():
        depth = np.array(Image.open(room / "coco" / image["depth_file"])) / 1000
        v, u = np.indices(depth.shape)
        pose, rays = np.array(image["world_from_camera"]), np.stack([u, v, np.ones_like(u)], -1)
        rays = rays @ np.linalg.inv(image["intrinsics"]).T @ pose[:3, :3].T
        expected, error = np.full(depth.shape, -1), np.minimum(0.005 * depth**2, 0.1) * (depth > 2.5)
        for z in (depth, depth - error, depth + error):
            rest = expected == -1
            expected[rest] = expected_ids((rays * z[..., None] + pose[:3, 3])[rest], room)
        got = np.full(depth.shape, -1)
        for annotation in coco.imgToAnns[image["id"]]:
            mask = coco.annToMask(annotation) > 0
            rows, columns = np.nonzero(mask)
            assert annotation["bbox"] == [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
            assert annotation["area"] == mask.sum() and (got[mask] == -1).all()
            assert coco.cats[annotation["category_id"]]["name"] == names[annotation["object_id"]]
            got[mask] = annotation["object_id"]
        assert (got != expected)[depth > 0].mean() < 0.005


def test_own_coordinates_are_exact_at_any_origin(run, room, tmp_path):
    """The same room, as if it had been captured in UTM with y up."""
    source_from_world = Rotation.from_euler("zx", [0.7, -np.pi / 2]).as_matrix()
    scenes = tmp_path / "scenes.h5"
    scenes.write_bytes((room / "scenes.h5").read_bytes())
    with h5py.File(scenes, "a") as file:
        pose = np.linalg.inv(np.r_[np.c_[source_from_world, ORIGIN], [[0, 0, 0, 1]]])
        file["world_from_source"][0] = pose.ravel()
    run("box-cat", room / "objects.h5", "--scenes", scenes, "--frame", "source", "-o", tmp_path / "own.json")
    run("scene-export", scenes, "--objects", room / "objects.h5", "--frame", "source", "-o", tmp_path / "own")
    entries = [load(path) for path in (room / "objects/objects.json", tmp_path / "own/objects.json")]
    for near, far, box in zip(*entries, load(tmp_path / "own.json"), strict=True):
        points, moved = (
            read_ply(room / "objects" / near["file"])[0],
            read_ply(tmp_path / "own" / far["file"])[0],
        )
        assert abs(points @ source_from_world.T + ORIGIN - moved).max() < 1e-5
        assert box.items() <= far.items() and abs(local(moved, far) - local(points, near)).max() < 1e-3
    run("box-cat", tmp_path / "own.json", "-o", tmp_path / "again.json")
    assert load(tmp_path / "again.json") == load(tmp_path / "own.json")
    run("scene-export", scenes, "--objects", tmp_path / "own.json", "-o", tmp_path / "back")
    for near, back in zip(entries[0], load(tmp_path / "back/objects.json"), strict=True):
        assert back["center"] == pytest.approx(near["center"], abs=1e-4) and back["id"] == near["id"]


def test_exports_do_not_depend_on_threads(run, room, tmp_path):
    options = ["--format", "coco", "--threads", 3, "-o", tmp_path / "coco"]
    run("scene-export", room / "scenes.h5", "--objects", room / "objects.h5", *options)
    assert sorted(os.listdir(tmp_path / "coco")) == ["annotations.json", "depth", "images"]
    assert (tmp_path / "coco/annotations.json").read_bytes() == (room / "coco/annotations.json").read_bytes()


def run_example(heading, room):
    command = [sys.executable, "-c", example(heading)]
    return subprocess.run(command, cwd=room, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_example_for_h5py(room):
    text, entries = run_example("h5py", room), load(room / "objects.json")
    assert text.count(" points\n") == len(entries)
    assert all(f"{entry['class']} at ({entry['center'][0]:.2f}," in text for entry in entries)


heavy = pytest.mark.skipif(
    "OV3D_EXAMPLES" not in os.environ, reason="Open3D and Rerun are too large for CI: make test-examples"
)


@heavy
def test_the_example_for_open3d(room):
    counts = re.findall(r"(\d+) of (\d+) points in its box", run_example("Open3D", room))
    for (inside, total), entry in zip(counts, load(room / "objects/objects.json"), strict=True):
        held = (abs(local(read_ply(room / "objects" / entry["file"])[0], entry)) <= 1).all(1)
        assert int(total) == entry["points"] and int(inside) == pytest.approx(held.sum(), abs=2)


@heavy
def test_the_example_for_rerun(room):
    run_example("Rerun", room)
    command = [sys.executable, "-m", "rerun", "rrd", "print", "-v", room / "objects.rrd"]
    text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    n = len(load(room / "objects.json"))
    assert text.count("Boxes3D:quaternions") == text.count("Points3D:positions") == n
