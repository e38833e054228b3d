"""Names that training never saw, on generated rooms whose things have simulated vectors."""

import json
import shutil
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import test_ranks
from pretrained import save_random_siglip
from test_naming import Siglip
from test_train import edited, weights

ENCODER, SHIFT, SCALE = "simulated", -0.8, 10.0


def write_things(files, folder):
    """Every true box is a thing, and its region's vector is its class's with some noise."""
    with h5py.File(files.truth) as truth, h5py.File(files.classes) as classes:
        vector_of = dict(zip(classes["classes"].asstr(), classes["vectors"], strict=True))
        names = truth["classes"].asstr()[()][truth["label"][()]]
        offsets, scenes = truth["offsets"][()], list(truth["scenes"].asstr())
    with h5py.File(files.scenes) as file:
        first_frames = list(file["frames"].asstr()[()][file["frame_offsets"][:-1]])
    vectors = np.array([vector_of[name] for name in names])
    vectors += np.random.default_rng(0).normal(0, 0.1 / np.sqrt(vectors.shape[1]), vectors.shape)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    box2d = np.arange(len(names), dtype="f4")[:, None] + np.float32([0, 0, 2, 2])

    files.things, files.regions = shutil.copy(files.truth, folder / "things.h5"), folder / "regions.h5"
    with h5py.File(files.things, "r+") as file:
        file["frame"], file["box2d"] = np.zeros(len(names), "i4"), box2d
    with h5py.File(files.regions, "w") as file:
        file.attrs.update(kind="detections", format_version=1, detector=f"things:{ENCODER}")
        file["scenes"], file["frames"], file["classes"] = scenes, first_frames, ["object"]
        file["frame_offsets"], file["offsets"] = np.arange(len(scenes) + 1), offsets
        file["box"], file["label"], file["score"] = box2d, np.zeros(len(names), "i4"), np.ones(len(names))
        file["vector"] = np.c_[vectors, np.tile([SHIFT, SCALE], (len(names), 1))].astype("f4")


@pytest.fixture(scope="module")
def rooms(run, tmp_path_factory):
    """Training knows only chairs."""
    folder = tmp_path_factory.mktemp("things")
    files = SimpleNamespace(
        **{n: folder / f"{n}.h5" for n in ("scenes", "truth", "classes", "chair", "model")}
    )
    files.vocab = folder / "synth" / "vocab.yaml"
    run("scene-synth", "-o", folder / "synth", "--rooms", 4, "--frames", 8, "--width", 96)
    run("scene-import", folder / "synth", "--split", "train", "-o", files.scenes, "--truth", files.truth)
    (folder / "chair.yaml").write_text("base: [chair]\n")
    for vocab, classes in ((files.vocab, files.classes), (folder / "chair.yaml", files.chair)):
        run("llm-hier", vocab, "--encoder", "none", "-o", classes)
        with h5py.File(classes, "r+") as file:
            file.attrs["encoder"] = ENCODER
    write_things(files, folder)
    files.named = [files.scenes, "--base", files.truth, "--classes", files.chair, "--device", "cpu"]
    files.inputs = [*files.named, "--things", files.things, "--regions", files.regions]
    files.small = ["--voxel", 0.16, "--width", 8, "--batch", 3, "--epochs", 3]
    run("train3d", *files.inputs, *files.small, "-o", files.model)
    return files


def test_unseen_names_are_found_and_leave_trained_ones_alone(run, rooms, tmp_path):
    model, found = tmp_path / "model.h5", tmp_path / "found.h5"
    options = [
        "--voxel",
        0.16,
        "--width",
        16,
        "--epochs",
        40,
        "--batch",
        1,
        "--no-augment",
        "--learning-rate",
        0.01,
    ]
    run("train3d", *rooms.inputs, *options, "-o", model)

    def detect(model, *more):
        run("detect3d", model, rooms.scenes, "--views", 1, "--max-boxes", 9999, *more, "-o", found)
        scores = json.loads(run("eval-ap", rooms.truth, found, "--vocab", rooms.vocab, "--json").stdout)
        return scores["novel"]["ap"], [
            row for row in run("box-cat", found).stdout.split() if ",chair," in row
        ]

    with_things, chairs = detect(model, "--classes", rooms.classes)
    bare = edited(model, tmp_path / "bare.h5", lambda file: file.pop("prototypes"))
    assert with_things > 0.4 and detect(bare, "--classes", rooms.classes)[0] < 0.1
    assert chairs and chairs == detect(model)[1]


def test_siglips_vectors_teach_unseen_names(run, rooms, tmp_path):
    """A thing's vector is its class's text embedding, made to stand out as a trained SigLIP's would."""
    siglip = Siglip(save_random_siglip(tmp_path / "siglip"))
    things, model, found = (tmp_path / f"{name}.h5" for name in ("embedded", "model", "found"))
    run("ov2d-detect", rooms.scenes, "--embed", rooms.truth, "--siglip", siglip.folder, "-o", things)
    with h5py.File(things, "r+") as file, h5py.File(rooms.truth) as truth:
        texts = siglip.texts([name.replace("_", " ") for name in truth["classes"].asstr()])
        file["vector"][...], file["crops"][...] = (texts - texts.mean(0))[truth["label"][()]], 1
    options = ["--voxel", 0.16, "--width", 16, "--epochs", 40, "--batch", 1, "--no-augment"]
    run("train3d", *rooms.named, "--things", things, *options, "-o", model)

    detect = ["detect3d", model, rooms.scenes, "--classes", rooms.classes, "--views", 1, "-o", found]
    run(*detect, "--siglip", siglip.folder, "--min-score", 1e-4, "--max-boxes", 9999)
    assert (
        json.loads(run("eval-ap", rooms.truth, found, "--vocab", rooms.vocab, "--json").stdout)["novel"]["ap"]
        > 0.4
    )
    with h5py.File(model, "r+") as file:
        file.attrs["prototype_encoder"] = "siglip:another"
    assert "another SigLIP" in run(*detect, "--siglip", siglip.folder, check=False).stderr


def test_a_synonym_of_a_trained_name_keeps_the_trained_head(run, rooms, tmp_path):
    def rename(file):
        del file["classes"]
        file["classes"] = ["seat"]

    def found(classes):
        run("detect3d", rooms.model, rooms.scenes, "--classes", classes, "-o", tmp_path / "found.csv")
        return (tmp_path / "found.csv").read_text()

    seats = found(edited(rooms.chair, tmp_path / "seat.h5", rename))
    assert ",seat," in seats and seats == found(rooms.chair).replace(",chair,", ",seat,")


def test_threads_and_resuming_change_nothing(run, rooms, tmp_path):
    command = ["train3d", *rooms.inputs, *rooms.small, "-o", tmp_path / "model.h5"]
    run(*command, "--threads", 1, "--stop-after", 2, check=False)
    assert "resuming from step 2" in run(*command, "--threads", 3, "--log", tmp_path / "log.csv").stderr
    assert weights(tmp_path / "model.h5") == weights(rooms.model)
    log = np.genfromtxt(tmp_path / "log.csv", delimiter=",", names=True)
    terms = sum(
        log[term] for term in log.dtype.names if term.startswith(("class", "parents", "box", "iou", "things"))
    )
    assert (log["things"] > 0).all() and np.allclose(log["loss"], terms, rtol=1e-4)


@test_ranks.pytestmark
def test_two_ranks_equal_one(rooms, tmp_path):
    exact = ["--precision", "float32", "--threads", 1, "--learning-rate", 2e-3]
    inputs = SimpleNamespace(training=[*rooms.inputs, *rooms.small, *exact])
    paths = [(tmp_path / f"{ranks}.h5", tmp_path / f"{ranks}.csv") for ranks in (1, 2)]
    for ranks, (model, log) in enumerate(paths, 1):
        assert test_ranks.train(ranks, inputs, model, "--log", log).returncode == 0
    test_ranks.assert_same_run(*paths[1], *paths[0])


def test_things_that_cannot_be_learnt_are_left_out_aloud(run, rooms, tmp_path):
    other = edited(rooms.regions, tmp_path / "other.h5", lambda file: file.attrs.update(detector="things:x"))
    for change in (["--regions", other], test_ranks.NETWORKS["uni3detr"]):
        done = run("train3d", *rooms.inputs, *change, "--epochs", 0, "-o", tmp_path / "model.h5")
        assert "is left out" in done.stderr
        assert not any("things" in name for name in weights(tmp_path / "model.h5"))


def test_bad_input_gets_one_line_and_no_output(run, rooms, tmp_path):
    def changed(source, name, factor):
        def multiply(file):
            file[name][...] = file[name][()] * factor

        return edited(source, tmp_path / f"{name}.h5", multiply)

    train = ["train3d", *rooms.inputs, "--epochs", 0]
    named = edited(rooms.regions, tmp_path / "named.h5", lambda file: file.attrs.update(detector="owl"))
    damaged = changed(rooms.model, "prototypes", 2)
    cases = [
        ("together", ["train3d", *rooms.named, "--regions", rooms.regions]),
        ("ov2d-detect --embed", ["train3d", *rooms.named, "--things", rooms.things]),
        ("frame and box2d", [*train, "--things", rooms.truth]),
        ("not lifted from any region", [*train, "--things", changed(rooms.things, "box2d", 3)]),
        ("ov2d-detect --regions", [*train, "--regions", named]),
        ("unit vectors", [*train, "--regions", changed(rooms.regions, "vector", 2)]),
        ("/prototypes", ["detect3d", damaged, rooms.scenes, "--classes", rooms.classes]),
    ]
    before = sorted(tmp_path.iterdir())
    for message, command in cases:
        done = run(*command, "--quiet", "-o", tmp_path / "out.h5", check=False)
        assert done.returncode in (1, 2) and message in done.stderr and done.stderr.count("\n") == 1, message
        assert sorted(tmp_path.iterdir()) == before
