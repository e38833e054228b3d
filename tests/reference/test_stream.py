"""detect3d --stream, with a barely trained model of generated rooms."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from clouds import example, ply
from conftest import BUILD
from PIL import Image
from scipy.spatial.transform import Rotation

OPTIONS = ["--views", 1, "--max-boxes", 5, "--min-score", 0, "--device", "cpu", "--threads", 1]
SMALL = np.random.default_rng(0).uniform(0, 1, (40, 3)).astype("f4")


@pytest.fixture(scope="module")
def room(run, tmp_path_factory):
    at = tmp_path_factory.mktemp("stream")
    run("scene-synth", "-o", at / "rooms", "--rooms", 1, "--frames", 8, "--width", 160)
    run("scene-import", at / "rooms", "-o", at / "scenes.h5", "--truth", at / "truth.h5")
    run("scene-export", at / "scenes.h5", "-o", at / "frames")
    run("llm-hier", at / "rooms/vocab.yaml", "--encoder", "none", "-o", at / "classes.h5")
    inputs = [at / "scenes.h5", "--novel", at / "truth.h5", "--classes", at / "classes.h5"]
    small = [*inputs, "--voxel", 0.16, "--width", 8, "--epochs", 4, "--device", "cpu", "--threads", 1]
    notes = run("train3d", *small, "-o", at / "model.h5").stderr
    with h5py.File(at / "scenes.h5") as file:
        return SimpleNamespace(
            at=at, points=file["points"][:], rgb=file["point_colors"][:], notes=notes, training=small
        )


@pytest.fixture
def stream(run, room):
    def call(data, *options, status=0):
        command = ["detect3d", "--stream", room.at / "model.h5", *OPTIONS, *options]
        done = run(*command, input=data, text=False, check=False)
        lines = [json.loads(line) for line in done.stdout.splitlines()]
        assert done.returncode == status, done.stderr
        assert [line.pop("cloud") for line in lines] == list(range(len(lines)))
        return lines

    return call


def start(room):
    command = [BUILD / "bin/detect3d", "--stream", room.at / "model.h5", "--up=+z", *map(str, OPTIONS)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def assert_same_boxes(got, expected, turn=Rotation.identity(), shift=0):  # noqa: B008
    assert len(got) == len(expected) == 5
    for a, b in zip(got, expected, strict=True):
        assert a["class"] == b["class"] and a["score"] == pytest.approx(b["score"], abs=1e-3)
        assert np.allclose(a["center"], turn.apply(b["center"]) + shift, rtol=0, atol=1e-3)
        assert np.allclose(a["size"], b["size"], atol=1e-3)
        assert (
            Rotation.from_quat(a["rotation"]).inv() * turn * Rotation.from_quat(b["rotation"])
        ).magnitude() < 0.01


def test_too_little_training_is_said(run, room, tmp_path):
    assert (
        "too little training for a useful detector" in room.notes and "in 1 scene, and 2 steps" in room.notes
    )
    tuned = run("train3d", *room.training, "--init", room.at / "model.h5", "-o", tmp_path / "tuned.h5")
    assert "too little" not in tuned.stderr


def test_boxes_are_those_of_a_scenes_file_in_the_clouds_own_coordinates(run, room, stream, tmp_path):
    run("detect3d", room.at / "model.h5", room.at / "scenes.h5", *OPTIONS, "-o", tmp_path / "found.json")
    expected = json.loads((tmp_path / "found.json").read_text())
    turn = Rotation.from_rotvec([1.9, 0, 0])
    shift = np.array([25001, 264001, 0]) * 128 * 0.16
    up = " ".join(map(str, turn.apply([0, 0, 1])))
    clouds = [
        ply(room.points, rgb=room.rgb),
        ply(turn.apply(room.points), f"up {up}", 'id 12.5 "a"', kind="double", rgb=room.rgb),
        ply(room.points + shift, kind="double", rgb=room.rgb),
    ]
    level, turned, far = stream(b"".join(clouds), "--up", "+z")
    assert level["points"] == len(room.points) and "id" not in level and turned["id"] == '12.5 "a"'
    assert_same_boxes(level["boxes"], expected)
    assert_same_boxes(turned["boxes"], expected, turn)
    assert_same_boxes(far["boxes"], expected, shift=shift)


def test_every_encoding_gives_the_same_answer(stream):
    holes = np.r_[SMALL[:5], [[0, 0, 0], [np.nan, 1, 1], [1, np.inf, 1]], SMALL[5:]]
    big = (
        ply(SMALL[:0]).replace(b"little", b"big").replace(b"vertex 0", b"vertex 40")
        + SMALL.byteswap().tobytes()
    )
    text = ply(SMALL, text=True, faces=2)
    clouds = [
        ply(SMALL),
        text,
        text.replace(b"\n", b"\r\n"),
        b"\n" + big,
        ply(holes),
        ply(SMALL, faces=3),
        text[:-1],
    ]
    lines = stream(b"".join(clouds), "--up", "0,0,9.8")
    assert lines == [lines[0]] * len(clouds) and lines[0]["points"] == 40 and lines[0]["boxes"]


BAD = [
    (b"\xff\0 not a cloud", "expected a PLY file"),
    (ply(SMALL)[:-1], "cut short"),
    (ply(SMALL)[:-200], "cut short"),
    (ply(SMALL, faces=2)[:-3], "cut short"),
    (ply(SMALL, text=True)[:-300], "cut short"),
    (ply(SMALL)[:50], "header"),
    (ply(SMALL).replace(b"float y", b"real y"), "line 5"),
    (ply(SMALL).replace(b"vertex 40", b"vertex 2000000000"), "at most 256 MiB"),
    (ply(SMALL[:0]), "found none"),
    (ply(SMALL * np.nan), "not finite"),
    (ply(SMALL * 1000), "in metres"),
    (ply(SMALL, "up sideways"), "comment up"),
]


def test_a_bad_cloud_spoils_no_other(stream):
    good = stream(ply(SMALL), "--up=z")[0]
    lines = stream(b"".join(ply(SMALL) + data for data, _ in BAD) + ply(SMALL) + ply(SMALL)[:-9], "--up=z")
    assert lines[::2] == [good] * (len(BAD) + 1)
    for line, (_, message) in zip(lines[1::2], [*BAD, (b"", "cut short")], strict=True):
        assert list(line) == ["error"] and message in line["error"]
    assert len(stream(b"junk\n" * 500000, status=1)) == 1 and stream(b"") == []


def test_damage_anywhere_leaves_the_next_cloud_whole(stream):
    random, data = np.random.default_rng(1), b""
    for i in range(300):
        damaged = bytearray(ply(SMALL, text=i % 2, faces=i % 3))
        at = random.integers(len(damaged))
        damaged[at : at + random.integers(30)] = random.bytes(random.integers(8))
        data += damaged + ply(SMALL, f"id {i}")
    whole = [line for line in stream(data, "--up=z") if "id" in line]
    assert [line.pop("id") for line in whole] == list(map(str, range(300)))
    assert whole == [whole[0]] * 300 and "boxes" in whole[0]


def test_each_cloud_is_answered_before_the_next_comes(room):
    with start(room) as detector:
        for data in [ply(SMALL), ply(SMALL, text=True, faces=1), b"junk\n", ply(SMALL, faces=2)]:
            for at in range(0, len(data), 7):
                detector.stdin.write(data[at : at + 7])
            assert ("error" in json.loads(detector.stdout.readline())) == (data == b"junk\n")
        detector.stdin.close()
        assert detector.stdout.read() == b""
    assert detector.returncode == 0


def test_a_view_is_turned_to_face_as_frames_do(room, stream):
    ahead = room.points - np.median(room.points, 0) * [1, 1, 0] + [0, 6, 0]
    turns = [Rotation.from_rotvec([0, 0, k * np.pi / 2]) for k in range(4)]
    lines = stream(b"".join(ply(ahead @ turn.as_matrix().round().T) for turn in turns), "--up=z")
    for line, turn in zip(lines, turns, strict=True):
        assert_same_boxes(line["boxes"], lines[0]["boxes"], turn)


@pytest.mark.parametrize("axes", [np.eye(3), [[0, 0, 1], [-1, 0, 0], [0, -1, 0]], np.diag([1, -1, -1])])
def test_up_is_found_once_in_a_cameras_view(room, stream, axes):
    clouds, ups = [], []
    for image in json.loads((room.at / "frames/index.json").read_text())["images"][:3]:
        depth = np.array(Image.open(room.at / "frames" / image["depth_file"])).ravel() / 1000
        v, u = np.indices((image["height"], image["width"])).reshape(2, -1)
        clouds.append(ply((axes @ np.linalg.inv(image["intrinsics"]) @ [u, v, u * 0 + 1] * depth).T))
        ups.append(-np.array(axes) @ image["gravity"])
    lines = stream(ply(SMALL) + b"".join(clouds) + ply(SMALL))
    assert "which way is up" in lines[0]["error"]
    assert lines[1]["up"] @ ups[0] > np.cos(np.radians(2))
    assert all(line["up"] == lines[1]["up"] for line in lines[2:])


def test_up_is_found_in_a_room(room, stream):
    assert stream(ply(room.points[:, [1, 2, 0]] + [0, 0, 9]))[0]["up"] == [0, 1, 0]


def test_the_example_in_the_docs(room):
    np.save(room.at / "cloud.npy", room.points)
    environment = os.environ | {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"}
    command = [sys.executable, "-c", example("Live clouds")]
    done = subprocess.run(command, cwd=room.at, env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.startswith(f"{{'cloud': 0, 'points': {len(room.points)}, 'up': [0, 0, 1], 'boxes': [")
