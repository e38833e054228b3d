"""Generated rooms, read back with nothing but NumPy: depth, truth and detections must agree."""

import csv
import io
import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

ROOMS, FRAMES, WIDTH, HEIGHT = 4, 6, 160, 120


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("synth")
    run("scene-synth", "-o", path, "--rooms", ROOMS, "--frames", FRAMES, "--width", WIDTH)
    return path


def frames_of(folder, scene):
    """Each frame's points in the world, (height, width, 3), NaN where depth has a hole."""
    file = io.BytesIO((folder / "scans" / scene / f"{scene}.sens").read_bytes())

    def read(layout):
        return struct.unpack("<" + layout, file.read(struct.calcsize("<" + layout)))

    file.read(read("IQ")[1])
    k = np.reshape(read("64f"), (4, 4, 4))[2]
    assert read("6ifQ") == (2, 1, WIDTH, HEIGHT, WIDTH, HEIGHT, 1000, FRAMES)
    v, u = np.mgrid[:HEIGHT, :WIDTH]
    rays = np.stack([(u - k[0, 2]) / k[0, 0], (v - k[1, 2]) / k[1, 1], np.ones(u.shape)], -1)
    for _ in range(FRAMES):
        pose = np.reshape(read("16f"), (4, 4))
        _, _, colour_size, depth_size = read("4Q")
        assert Image.open(io.BytesIO(file.read(colour_size))).size == (WIDTH, HEIGHT)
        depth = np.frombuffer(zlib.decompress(file.read(depth_size)), "<u2").reshape(HEIGHT, WIDTH, 1)
        yield (rays * np.where(depth, depth / 1000, np.nan)) @ pose[:3, :3].T + pose[:3, 3]
    assert file.read() == bytes(8)


def boxes_of(folder, scene):
    with open(folder / "boxes.csv") as file:
        return [(row[1], np.array(row[2:9], float)) for row in csv.reader(file) if row[0] == scene]


def inside(points, box, margin=0.04):
    c, s = np.cos(box[6]), np.sin(box[6])
    local = (points - box[:3]) @ np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]])
    return (np.abs(local) <= box[3:6] / 2 + margin).all(-1)


def decode_mask(text):
    runs, value, shift = [], 0, 0
    for code in (ord(character) - 48 for character in text):
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            runs.append(value - (1 << shift if code & 16 else 0) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(WIDTH, HEIGHT).T


@pytest.mark.parametrize("scene", [f"scene{room:04}_00" for room in range(ROOMS)])
def test_every_box_holds_points_and_the_floor_is_level(folder, scene):
    points = np.concatenate(list(frames_of(folder, scene))).reshape(-1, 3)
    boxes = boxes_of(folder, scene)
    assert len(boxes) >= 6
    assert all(inside(points, box).sum() >= 10 for _, box in boxes)
    assert abs(np.nanmin(points[:, 2])) < 0.02
    assert any(box[2] - box[5] / 2 > 0.3 for _, box in boxes)


def test_detections_are_mostly_but_not_always_right(folder):
    index = json.loads((folder / "index.json").read_text())
    names = {category["id"]: category["name"] for category in index["categories"]}
    scenes = {image["id"]: image["file_name"].split("/")[1] for image in index["images"]}
    frames = [frame for scene in sorted(set(scenes.values())) for frame in frames_of(folder, scene)]
    right, scores = [], []
    for result in json.loads((folder / "results.json").read_text()):
        mask = decode_mask(result["segmentation"]["counts"])
        x, y, width, height = result["bbox"]
        assert mask[y : y + height, x : x + width].sum() == mask.sum()
        points = frames[result["image_id"] - 1][mask]
        boxes = [
            box
            for name, box in boxes_of(folder, scenes[result["image_id"]])
            if name == names[result["category_id"]]
        ]
        right.append(any(inside(points, box).sum() > len(points) / 2 for box in boxes))
        scores.append(result["score"])
    right, scores = np.array(right), np.array(scores)
    assert 0.5 < right.mean() < 0.9
    assert scores[right].mean() > scores[~right].mean() + 0.2
