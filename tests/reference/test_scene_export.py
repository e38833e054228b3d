"""scene-export, read back as its users would."""

import argparse
import ast
import json
import re
import sys
from pathlib import Path
from unittest.mock import MagicMock

import h5py
import numpy as np
import pytest
import rgbd
from PIL import Image
from rgbd import CAMERA, THINGS, write

POSES = rgbd.orbit(3)


@pytest.fixture
def download(tmp_path):
    root = tmp_path / "download"
    for scan in ("scene0001_00", "scene0002_00"):
        write(root / f"scans/{scan}/{scan}.sens", rgbd.sens(POSES))
    rows = [",".join(map(str, ["scene0001_00", name, *box])) for name, box in THINGS.items()]
    write(root / "boxes.csv", "\n".join(["scene,class,x,y,z,l,w,h,yaw", *rows]))
    write(root / "vocab.txt", "cabinet\ntable\n")
    return root


@pytest.mark.parametrize("protocol", ["room", "frame"])
def test_frames_go_out_and_detections_come_back(importer, run, download, tmp_path, protocol):
    found, out = importer(download, "--protocol", protocol), tmp_path / "frames"
    run("scene-export", found.path, "-o", out, "--vocab", download / "vocab.txt")
    index = json.loads((out / "index.json").read_text())
    assert [category["name"] for category in index["categories"]] == ["cabinet", "table"]
    assert [image["id"] for image in index["images"]] == [1, 2, 3, 4, 5, 6]
    for i, image in enumerate(index["images"]):
        assert (out / image["file_name"]).read_bytes() == found.stored("color", i)
        assert np.array_equal(Image.open(out / image["depth_file"]), rgbd.depth_units(POSES[i % 3]))
        np.testing.assert_allclose(image["intrinsics"], CAMERA.matrix())
        np.testing.assert_allclose(image["world_from_camera"], POSES[i % 3], atol=1e-6)
        np.testing.assert_allclose(POSES[i % 3][:3, :3] @ image["gravity"], [0, 0, -1], atol=1e-6)

    results = write(
        out / "results.json", [{"image_id": 5, "category_id": 2, "bbox": [1, 2, 30, 40], "score": 1}]
    )
    run("ov2d-import", found.path, results, "--index", out / "index.json", "-o", out / "detections.h5")
    with h5py.File(out / "detections.h5") as file:
        assert np.diff(file["offsets"]).tolist() == [0, 0, 0, 0, 1, 0]
    chosen = write(out / "some.json", {"images": index["images"][1::3]})
    assert importer(download, "--protocol", protocol, "--index", chosen).frames == ["1", "1"]


@pytest.mark.parametrize("turned", [False, True])
def test_mmdet3d(importer, run, download, tmp_path, turned):
    if turned:
        write(download / "GENERATED", "")
    found, out = importer(download), tmp_path / "mm"
    options = "--format", "mmdet3d", "--boxes", found.truth_path, "--vocab", download / "vocab.txt"
    assert "do not list: 1" in run("scene-export", found.path, "-o", out, *options).stderr
    infos = json.loads((out / "infos.json").read_text())
    [scene] = infos["data_list"]
    assert infos["metainfo"]["categories"] == {"cabinet": 0, "table": 1}
    assert [instance["bbox_label_3d"] for instance in scene["instances"]] == [1, 0]
    np.testing.assert_allclose(scene["instances"][1]["bbox_3d"], THINGS["cabinet"][: 6 + turned], atol=1e-6)
    assert not turned or np.allclose(scene["instances"][0]["bbox_3d"], THINGS["table"])
    points = np.fromfile(out / "points" / scene["lidar_points"]["lidar_path"], "<f4").reshape(-1, 6)
    count = found.data["point_offsets"][1]
    assert np.array_equal(points[:, :3], found.points[:count])
    np.testing.assert_allclose(
        points[:, 3:] * (255 if turned else 1), found.data["point_colors"][:count], atol=1e-3
    )
    if turned:
        assert scene["images"]["CAM0"].keys() == {"img_path", "depth2img"}
        return
    instance, semantic = (
        np.fromfile(out / f"{kind}_mask" / scene[f"pts_{kind}_mask_path"], "<i8")
        for kind in ("instance", "semantic")
    )
    expected = np.zeros(count, int)
    for i, box in enumerate(np.array([entry["bbox_3d"] for entry in scene["instances"]])):
        expected[(abs(points[:, :3] - box[:3]) <= box[3:] / 2 + 1e-3).all(1)] = i + 1
    assert set(expected) == {0, 1, 2} and np.array_equal(instance, expected)
    assert np.array_equal(semantic, np.array([0, 2, 1])[expected])


@pytest.mark.parametrize("at_origin", [False, True])
def test_mmdet3d_frames_have_their_image_and_projection(importer, run, download, tmp_path, at_origin):
    found, out = importer(download, "--protocol", "frame"), tmp_path / "mm"
    if at_origin:
        with h5py.File(found.path, "r+") as file:
            poses = file["world_from_cam"][:]
            poses.reshape(len(poses), -1, 4)[:, :3, 3] = 0
            file["world_from_cam"][:] = poses
    run("scene-export", found.path, "-o", out, "--format", "mmdet3d")
    scene = json.loads((out / "infos.json").read_text())["data_list"][0]
    image = scene["images"]["CAM0"]
    assert (out / "sunrgbd_trainval/image" / image["img_path"]).read_bytes() == found.stored("color", 0)
    points = np.fromfile(out / "points" / scene["lidar_points"]["lidar_path"], "<f4").reshape(-1, 6)[:, :3]
    u, v, depth = (
        np.array(image["depth2img"]) @ (points if at_origin else np.c_[points, np.ones(len(points))]).T
    )
    rows, columns = rgbd.depth_units(POSES[0]).nonzero()
    np.testing.assert_allclose([u / depth, v / depth], [columns, rows], atol=0.01)


def test_the_docs_script_for_detic(importer, run, download, tmp_path, monkeypatch):
    """Run against stand-ins for Detic's functions, so this checks the script and not the model."""
    script = re.search(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/other-models.md").read_text(), re.S
    )[1]
    tree = ast.parse(script, feature_version=(3, 8))
    assert not any(isinstance(node, ast.BitOr) for node in ast.walk(tree))  # dict | dict is from 3.9
    found, out = importer(download), tmp_path / "frames"
    run("scene-export", found.path, "-o", out, "--vocab", download / "vocab.txt")
    detic = MagicMock(
        get_parser=argparse.ArgumentParser, read_image=lambda path, format: Image.open(path).size
    )
    detic.instances_to_coco_json = lambda _, image_id: [
        {"image_id": image_id, "category_id": 1, "bbox": [1, 2, 30, 40], "score": 0.5}
    ]
    for module in ["demo", "detectron2", "detectron2.evaluation", "detectron2.evaluation.coco_evaluation"]:
        monkeypatch.setitem(sys.modules, module, detic)
    monkeypatch.setattr(sys, "argv", ["frames.py", "--frames", str(out)])
    monkeypatch.chdir(tmp_path)
    exec(script, {})
    options = detic.VisualizationDemo.call_args.args[1]
    assert (options.vocabulary, options.custom_vocabulary) == ("custom", "cabinet,table")
    run("ov2d-import", found.path, "results.json", "--index", out / "index.json", "-o", "detections.h5")
    with h5py.File("detections.h5") as file:
        assert file["classes"].asstr()[:][file["label"][:]].tolist() == ["table"] * 6


def test_nothing_is_overwritten_or_half_written(importer, run, download, tmp_path):
    found, before = importer(download), set(tmp_path.iterdir())
    assert "is there already" in run("scene-export", found.path, "-o", download, check=False).stderr
    with h5py.File(found.path, "r+") as file:
        del file["scenes"]
        file["scenes"] = ["fine", "../../outside"]
    assert "leads out" in run("scene-export", found.path, "-o", tmp_path / "frames", check=False).stderr
    assert set(tmp_path.iterdir()) == before
