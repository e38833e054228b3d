"""scene-export, read back as its users would."""

import json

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


def test_nothing_is_overwritten_or_half_written(importer, run, download, tmp_path):
    found, before = importer(download), set(tmp_path.iterdir())
    assert "is there already" in run("scene-export", found.path, "-o", download, check=False).stderr
    with h5py.File(found.path, "r+") as file:
        del file["scenes"]
        file["scenes"] = ["fine", "../../outside"]
    assert "leads out" in run("scene-export", found.path, "-o", tmp_path / "frames", check=False).stderr
    assert set(tmp_path.iterdir()) == before
