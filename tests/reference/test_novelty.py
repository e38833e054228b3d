"""Which frames and regions of a long scan ov2d-detect --masks looks at, on a wall with known answers."""

import discovery
import h5py
import numpy as np
import pytest
from pretrained import save_random, save_random_sam
from rgbd import encode, look
from scipy.special import logit
from test_masks import strings
from test_pretrained import read, same

WIDTH, HEIGHT = 64, 48
# As (place along the wall, distance from it): five frames from one pose, a close-up of the same place,
# and 34 frames that do not overlap.
POSES = [(0, 2)] * 5 + [(0, 0.5)] + [(4 * i, 2) for i in range(1, 35)]
NOVEL = [0, 1, *range(5, 40)]


def write_wall(path, poses):
    """Frame 1 has an image of its own, and the rest share one, so that a cache spares the models."""
    images = [
        encode(i, "PNG") for i in np.random.default_rng(0).integers(0, 256, (2, HEIGHT, WIDTH, 3), "u1")
    ]
    files = {
        "color": [images[i == 1] for i in range(len(poses))],
        "depth": [encode(np.full((HEIGHT, WIDTH), 1000 * away, "u2"), "PNG") for _, away in poses],
    }
    count, camera = len(poses), [WIDTH, HEIGHT, 50, 50, 31.5, 23.5]
    with h5py.File(path, "w") as file:
        file["scenes"], file["world_from_source"] = ["s"], np.eye(4).reshape(1, 16)
        file["frames"] = file["frame_paths"] = [str(i) for i in range(count)]
        file["frame_offsets"], file["point_offsets"] = [0, count], [0, 0]
        file["points"], file["point_colors"] = np.zeros((0, 3), "f4"), np.zeros((0, 3), "u1")
        file["world_from_cam"] = [look([x, 0.1 - away, 1], [x, 0.1, 1]).ravel() for x, away in poses]
        file["color_from_depth"], file["depth_encoding"] = [np.eye(4).ravel()] * count, [[0, 1000, 0]] * count
        file["color_camera"] = file["depth_camera"] = [camera] * count
        for kind, parts in files.items():
            file[f"{kind}_bytes"] = np.frombuffer(b"".join(parts), "u1")
            file[f"{kind}_offsets"] = np.cumsum([0, *map(len, parts)])
    return path


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("novelty")
    write_wall(folder / "scenes.h5", POSES)
    save_random(folder / "owl", "owlvit")
    save_random_sam(folder / "sam")
    return folder


@pytest.fixture
def regions(run, home, tmp_path):
    def call(*options, scenes=home / "scenes.h5", cache=home / "cache"):
        models = "--model", home / "owl", "--mask-model", home / "sam", "--cache", cache
        done = run("ov2d-detect", scenes, "--unnamed", *models, *options, "-o", tmp_path / "out.h5")
        call.notes = done.stderr
        return read(tmp_path / "out.h5")

    return call


def frames_of(found):
    return [int(name) for name in found["frames"]]


def test_frames_that_repeat_others_are_skipped(regions, tmp_path):
    assert (
        frames_of(regions("--masks", "--threads", 1)) == NOVEL and "skipped 3 of 40 frames" in regions.notes
    )
    assert frames_of(regions("--masks", "--min-novelty", 0.05, "--threads", 3)) == sorted([*NOVEL, 2])
    assert frames_of(regions("--masks", "--min-novelty", 0.9)) == [0, *range(5, 40)]
    assert frames_of(regions("--masks", "--min-novelty", 0)) == frames_of(regions()) == list(range(40))
    for count in 32, 40:
        still = write_wall(tmp_path / "still.h5", [(0, 2)] * count)
        assert frames_of(regions("--masks", scenes=still)) == list(range(32))


def test_the_cache_keeps_a_ranking_for_the_same_depth_and_poses_only(regions, tmp_path):
    def frames(scenes):
        return frames_of(regions("--masks", scenes=scenes, cache=tmp_path / "cache"))

    scenes = write_wall(tmp_path / "scenes.h5", POSES)
    assert frames(scenes) == NOVEL
    [entry] = (tmp_path / "cache").glob("novelty*/*/*.h5")
    with h5py.File(entry, "r+") as file:
        assert file["novelty"][:6] == pytest.approx([1, 0.3, 0.09, 0.027, 0.0081, 1], abs=1e-3)
        file["novelty"][39] = 0
    assert frames(scenes) == NOVEL[:-1]
    entry.write_bytes(b"damaged")
    assert frames(scenes) == NOVEL and "1 entries of the cache were damaged" in regions.notes

    moved = write_wall(tmp_path / "moved.h5", [*POSES[:4], (-4, 2), *POSES[5:]])
    assert frames(moved) == sorted([*NOVEL, 4])
    nearer = write_wall(tmp_path / "nearer.h5", [*POSES[:4], (0, 1), *POSES[5:]])
    with h5py.File(nearer, "r+") as file:
        file["world_from_cam"][4] = file["world_from_cam"][3]
    assert frames(nearer) == sorted([*NOVEL, 4])
    with h5py.File(scenes, "r+") as file:
        file["depth_encoding"][4, 1] = 2000
    assert frames(scenes) == sorted([*NOVEL, 4])


def test_a_repeat_gets_its_best_regions_whatever_the_cache_holds(regions, tmp_path):
    every = regions("--masks", "--min-repeat-score", 0, "--threads", 1)
    repeat = np.arange(*every["offsets"][1:3])
    limit = "--masks", "--min-repeat-score", every["score"][repeat[9:11]].mean()
    some = regions(*limit)
    assert regions.notes.count("ran on 0 images") == 2
    kept = np.delete(np.arange(len(every["score"])), repeat[10:])
    assert len(repeat) > 11 and strings(some) == [strings(every)[row] for row in kept]
    assert all(np.array_equal(some[name], every[name][kept]) for name in ("box", "score", "quality"))
    for _ in "cold", "warm":
        assert same(some, regions(*limit, "--threads", 1, cache=tmp_path / "cache"))
    assert regions.notes.count("ran on 0 images") == 2


@pytest.mark.parametrize("searched, masked, showing", [(len(NOVEL), 1, 3), (40, 1, 6), (10, 0, 2)])
def test_only_the_frames_that_were_searched_count_against_a_label(
    run, home, tmp_path, searched, masked, showing
):
    def write(name, **columns):
        box = np.float32([[0, 0, 1, 0.2, 0.2, 0.2, 0]])
        return discovery.write(tmp_path / name, "boxes", scenes=["s"], offsets=[0, 1], box=box, **columns)

    def score(*options):
        run("hungarian-match", lifted, proposals, *options, "-o", tmp_path / "labels.h5")
        return discovery.read(tmp_path / "labels.h5")["score"][0]

    lifted = write(
        "lifted.h5", classes=["cup"], label=[0], score=[0.5], frames_searched=[searched], masked=[masked]
    )
    proposals = write("proposals.h5", classes=[], label=[-1], views=[1])
    discount = logit(score()) - logit(score("--scenes", home / "scenes.h5"))
    assert discount == pytest.approx(np.log((1 + showing) / 2), abs=1e-4)
