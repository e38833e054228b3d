"""Generated stairwells, ramps, split levels and storeys give what a room gives alone."""

import csv
import ctypes
import gzip
from functools import cache
from pathlib import Path

import buildings
import discovery
import numpy as np
import pytest
from rgbd import apply, rigid

STORED = Path(__file__).parents[1] / "stored/v1"
KINDS = {
    "room": buildings.room,
    "stairwell": buildings.stairwell,
    "split_level": buildings.split_level,
    "ramp": buildings.ramp,
    "mezzanine": buildings.mezzanine,
    "storeys": lambda: buildings.storeys(2),
    "turned": buildings.turned,
}
# Whole numbers of every grid's cells, so that each copy of the room meets them alike.
COPIES = ((0, 0, 0), (0, 0, 3.2), (12.8, 0, 0.64), (1280, 0, 0))


class Scan:
    def __init__(self, run, folder, building, places=((0, 0, 0),)):
        self.run, self.folder = run, buildings.write_capture(folder, building, places)
        self.truth = np.array([box for place in places for _, box in building.moved(*place).truth()])
        self.names = np.array([name for _ in places for name, _ in building.truth()])
        self.scenes = self.make("scenes", "scene-import", folder, "--max-frames", 0, "--voxel", 0.04)

    def make(self, name, *command):
        path = self.folder.with_name(f"{name}.h5")
        self.messages = self.run(*command, "--threads", 1, "-o", path).stderr
        return path

    def detections(self, ending=""):
        files = f"{self.folder}{ending}.json", "--index", f"{self.folder}-index.json"
        return self.make("detections", "ov2d-import", self.scenes, *files)

    def overlaps(self, path):
        return discovery.iou_matrix(self.truth + 1e-5, discovery.read(path)["box"])


@pytest.fixture(scope="module")
def scan(run, tmp_path_factory):
    @cache
    def of_kind(kind):
        folder = tmp_path_factory.mktemp(kind) / "scan"
        if kind == "copies":
            return Scan(run, folder, buildings.room(), COPIES)
        return Scan(run, folder, KINDS[kind]())

    return of_kind


def bottoms(boxes):
    return boxes[:, 2] - boxes[:, 5] / 2


@pytest.mark.parametrize("kind", [*KINDS, "copies"])
def test_every_thing_is_one_object_on_its_own_floor(scan, kind):
    it = scan(kind)
    lifted = it.make("lifted", "backproject", it.scenes, it.detections())
    proposals = it.make("proposals", "cagnostic3d", it.scenes)
    labels = it.make("labels", "hungarian-match", lifted, proposals, "--scenes", it.scenes)
    listing = "--method", "objects", "--scenes", it.scenes
    objects = it.make("objects", "hungarian-match", labels, proposals, *listing)
    found, overlaps = discovery.read(objects), it.overlaps(objects)
    best = overlaps.argmax(1)
    assert sorted(best) == list(range(len(found["box"]))) and overlaps.max(1).min() > 0.5
    assert list(found["classes"][found["label"][best]]) == list(it.names)
    assert np.abs(bottoms(found["box"][best]) - bottoms(it.truth)).max() < 0.1


def test_no_height_is_assumed_of_a_camera_that_sees_no_floor(run, tmp_path):
    it = Scan(run, tmp_path / "scan", buildings.low_camera())
    assert discovery.read(it.scenes)["points"][:, 2].min() > 0.2
    lifted = it.make("lifted", "backproject", it.scenes, it.detections())
    heights = bottoms(discovery.read(lifted)["box"])
    assert heights.min() > -0.3 and abs(np.median(heights)) < 0.15 and it.overlaps(lifted).max(1).min() > 0.4


@pytest.mark.parametrize("kind", ["stairwell", "split_level", "ramp", "mezzanine", "storeys", "turned"])
def test_masks_and_geometry_propose_what_they_do_in_a_room_alone(scan, kind):
    def found(it, *regions):
        return it.overlaps(it.make("proposals", "cagnostic3d", it.scenes, *regions)).max(1) > 0.4

    it, room = scan(kind), scan("room")
    assert found(it, "--regions", it.detections("-masks")).all()
    assert found(it).mean() >= found(room).mean() - 0.1 > 0.4


@pytest.mark.parametrize("kind", KINDS)
def test_points_alone_give_the_floor_under_each_thing(lib, scan, kind):
    it, random = scan(kind), np.random.default_rng(0)
    points = discovery.read(it.scenes)["points"]
    standing = it.truth[it.names != "microwave"]
    lib.ov_floors_of_points.restype, lib.ov_floor_under.restype = ctypes.c_void_p, ctypes.c_float
    for _ in range(4):
        move = rigid([0, 0, random.uniform(0, 7)], random.uniform(-50, 50, 3))
        kept = points[random.random(len(points)) < random.uniform(0.3, 1)]
        xyz = (apply(move, kept) + random.normal(0, 0.005, kept.shape)).astype("f4", order="C")
        floors = ctypes.c_void_p(lib.ov_floors_of_points(xyz.ctypes, ctypes.c_size_t(len(xyz))))
        heights = [lib.ov_floor_under(floors, p.astype("f4").ctypes) for p in apply(move, standing[:, :3])]
        lib.ov_floors_free(floors)
        np.testing.assert_allclose(np.array(heights) - move[2, 3], bottoms(standing), atol=0.09)


def stored_model(preset, folder):
    path = folder / f"{preset}.h5"
    path.write_bytes(gzip.decompress((STORED / f"{preset}.h5.gz").read_bytes()))
    return path


@pytest.mark.parametrize("preset", ["sparse", "uni3detr"])
def test_the_detector_finds_the_same_in_each_copy_of_a_room(scan, preset, tmp_path):
    it = scan("copies")
    found = discovery.read(
        it.make("found", "detect3d", stored_model(preset, tmp_path), it.scenes, "--views", 1)
    )
    boxes, rooms = found["box"].astype(float), []
    for place in COPIES:
        moved = boxes - [*place, 0, 0, 0, 0]
        rooms.append(moved[np.all(np.abs(moved[:, :3] - [0, 0, 1.3]) < [5, 5, 1.6], 1)])
    assert len(rooms[0]) >= 20
    for room in rooms[1:]:
        assert abs(len(room) - len(rooms[0])) <= 0.1 * len(room)
        assert np.median(np.abs(rooms[0][:20, None, :6] - room[:, :6]).max(2).min(1)) < 0.01


def test_the_cap_on_boxes_grows_with_the_rooms_and_is_said(scan, tmp_path):
    command = "detect3d", stored_model("sparse", tmp_path), "--views", 1, "--min-score", 0
    room, it = scan("room"), scan("copies")
    assert len(discovery.read(room.make("found", *command, room.scenes))["box"]) == 300
    assert len(discovery.read(it.make("found", *command, it.scenes))["box"]) == 300 * len(COPIES)
    assert "dropped" in it.messages and "to keep 300 a room" in it.messages
    assert len(discovery.read(it.make("found", *command, it.scenes, "--max-boxes", 7))["box"]) == 7
    assert "to keep 7 a scene" in it.messages


def test_each_room_is_a_training_example_with_the_loss_of_the_room_alone(scan, tmp_path):
    def losses(it):
        inputs = it.scenes, "--agnostic", "--base", f"{it.folder}.csv", "--log", tmp_path / "log.csv"
        recipe = "--width", 8, "--epochs", 1, "--batch", 1, "--no-augment", "--learning-rate", 1e-9
        it.make("model", "train3d", *inputs, *recipe, "--device", "cpu")
        with open(tmp_path / "log.csv") as log:
            return [float(row["loss"]) for row in csv.DictReader(log)]

    assert losses(scan("copies")) == pytest.approx(losses(scan("room")) * len(COPIES), rel=0.05)
