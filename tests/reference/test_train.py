"""train3d and detect3d as users run them, on a few small generated rooms."""

import csv
import json
import re
import shutil
import signal
import subprocess
import time
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from conftest import BUILD, ROOT
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

SMALL = ["--voxel", 0.16, "--width", 8, "--batch", 2, "--device", "cpu"]


@pytest.fixture(scope="module")
def rooms(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rooms")
    files = SimpleNamespace(vocab=folder / "synth" / "vocab.yaml")
    for name in ("scenes", "truth", "base", "novel", "classes", "model"):
        setattr(files, name, folder / f"{name}.h5")
    run("scene-synth", "-o", folder / "synth", "--rooms", 5, "--frames", 8, "--width", 128)
    run("scene-import", folder / "synth", "--split", "train", "-o", files.scenes, "--truth", files.truth)
    for part in ("base", "novel"):
        run(
            "box-cat",
            files.truth,
            "--vocab",
            files.vocab,
            "--truth",
            "--only",
            part,
            "-o",
            getattr(files, part),
        )
    run("llm-hier", files.vocab, "--encoder", "none", "-o", files.classes)
    files.inputs = [files.scenes, "--base", files.base, "--novel", files.novel, "--classes", files.classes]
    files.short = [*files.inputs, *SMALL, "--epochs", 3, "--loss", "both", "--paste", 2]
    run(
        "train3d",
        *files.short,
        "-o",
        files.model,
        "--log",
        folder / "log.csv",
        "--tensorboard",
        folder / "board",
    )
    files.folder = folder
    return files


def weights(path):
    with h5py.File(path) as file:
        return {name: values[()].tobytes() for name, values in file["weights"].items()}


def edited(source, target, edit):
    shutil.copy(source, target)
    with h5py.File(target, "r+") as file:
        edit(file)
    return target


def as_csv(run, boxes, target, keep):
    header, *rows = run("box-cat", boxes).stdout.splitlines()
    target.write_text("\n".join([header, *filter(keep, rows)]) + "\n")
    return target


def test_it_learns(run, rooms, tmp_path):
    def ap(model):
        run("detect3d", model, rooms.scenes, "-o", tmp_path / "found.h5")
        return json.loads(
            run("eval-ap", rooms.truth, tmp_path / "found.h5", "--vocab", rooms.vocab, "--json").stdout
        )

    options = ["--width", 16, "--epochs", 30, "--batch", 1, "--no-augment", "--learning-rate", 0.01]
    run("train3d", *rooms.inputs, *options, "-o", tmp_path / "model.h5")
    scores = ap(tmp_path / "model.h5")
    assert ap(rooms.model)["mean"]["ap"] < 0.1
    assert scores["base"]["ap"] > 0.4 and scores["novel"]["ap"] > 0.4


def test_threads_change_nothing_and_the_seed_does(run, rooms, tmp_path):
    for threads in (1, 3):
        run("train3d", *rooms.short, "--threads", threads, "-o", tmp_path / "model.h5")
        assert weights(tmp_path / "model.h5") == weights(rooms.model)
        run("detect3d", rooms.model, rooms.scenes, "--threads", threads, "-o", tmp_path / f"{threads}.csv")
    for shard in (0, 1):
        run(
            "detect3d",
            rooms.model,
            rooms.scenes,
            "--shard",
            f"{shard}/2",
            "-o",
            tmp_path / f"shard{shard}.h5",
        )
    joined = run("box-cat", tmp_path / "shard0.h5", tmp_path / "shard1.h5").stdout
    assert (tmp_path / "1.csv").read_text() == (tmp_path / "3.csv").read_text() == joined
    run("train3d", *rooms.short, "--seed", 1, "-o", tmp_path / "model.h5")
    assert weights(tmp_path / "model.h5") != weights(rooms.model)


def test_resuming_repeats_bit_for_bit(run, rooms, tmp_path):
    command = ["train3d", *rooms.short, "-o", tmp_path / "model.h5", "--log", tmp_path / "log.csv"]
    for stop in (2, 4):
        done = run(*command, "--stop-after", 2, check=False)
        assert done.returncode == 1 and f"stopped after step {stop} of 6" in done.stderr
        assert not (tmp_path / "model.h5").exists()
    assert "resuming from step 4" in run(*command).stderr
    assert weights(tmp_path / "model.h5") == weights(rooms.model)
    assert (tmp_path / "log.csv").read_text() == (rooms.folder / "log.csv").read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.csv", "model.h5"]


def test_validation_scores_the_checkpoints_and_keeps_the_best(run, rooms, tmp_path):
    model, log, board = (tmp_path / name for name in ("model.h5", "log.csv", "board"))
    held_out = [*rooms.inputs, *SMALL, "--hold-out", "0/2", "--epochs", 60, "--learning-rate", 0.03]
    validated = [*held_out, "--val-truth", rooms.truth, "--val-count", 3, "--keep-best", "--log", log]

    def scored(path):
        run("detect3d", path, rooms.scenes, "--fold", "0/2", "--views", 1, "-o", tmp_path / "found.h5")
        options = ["--vocab", rooms.vocab, "--listed-scenes", "--json"]
        scores = json.loads(run("eval-ap", rooms.truth, tmp_path / "found.h5", *options).stdout)
        return weights(path), [100 * scores[group]["ap"] for group in ("base", "novel", "mean")]

    expected = []
    for _ in range(2):
        run("train3d", *validated, "-o", model, "--stop-after", 20, check=False)
        expected.append(scored(f"{model}.checkpoint"))
    run("train3d", *validated, "-o", model, "--tensorboard", board)
    run("train3d", *held_out, "-o", tmp_path / "last.h5")  # validating must not have changed the training
    expected.append(scored(tmp_path / "last.h5"))

    rows = [row for row in csv.DictReader(log.read_text().splitlines()) if row["val_ap25_mean"]]
    logged = [[float(row[f"val_ap25_{group}"]) for group in ("base", "novel", "mean")] for row in rows]
    assert [row["step"] for row in rows] == ["20", "40", "60"] and np.max(logged) > 0
    assert np.allclose(logged, [scores for _, scores in expected], atol=0.006)
    assert weights(model) == max(reversed(expected), key=lambda pair: pair[1][0])[0]
    assert [event.step for event in EventAccumulator(str(board)).Reload().Scalars("val_ap25_base")] == [
        20,
        40,
        60,
    ]


def test_the_manuals_pytorch_examples_give_the_boxes_of_detect3d(run, rooms, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/pytorch.md").read_text()
    for name, path in dict(
        scenes=rooms.scenes, base=rooms.base, labels=rooms.novel, model=rooms.model
    ).items():
        shutil.copy(path, f"{name}.h5")
    shutil.copy(rooms.vocab, "vocab.yaml")
    for line in re.search(r"```sh\n(.*?)```", page, re.S)[1].splitlines():
        run(*line.split())
    example = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), example)
    with h5py.File("boxes.h5") as file:
        assert sum(len(scene["boxes"]) for batch in example["batches"] for scene in batch) == len(file["box"])

    run("detect3d", "model.h5", "scenes.h5", "--views", 1, "--precision", "float32", "-o", "found.h5")
    with h5py.File("found.h5") as file:
        box, label, score = (file[name][:20] for name in ("box", "label", "score"))
        assert file["offsets"][1] >= 20 and example["classes"] == list(file["classes"].asstr())
    assert np.abs(example["scores"][:20].numpy() - score).max() < 1e-4
    assert example["labels"][:20].tolist() == label.tolist()
    assert np.abs(example["boxes"][:20].numpy() - box).max() < 1e-3


def test_validation_refuses_what_could_not_be_trusted(run, rooms, tmp_path):
    for options, message in [
        (["--val-truth", rooms.truth, "--val-scenes", rooms.scenes], "that training does not see"),
        (["--val-truth", rooms.novel, "--hold-out", "0/2", "--keep-best"], "ground truth of base classes"),
        (["--keep-best"], "expected --val-truth"),
    ]:
        done = run("train3d", *rooms.short, *options, "-o", tmp_path / "model.h5", check=False)
        assert done.returncode != 0 and message in done.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_saves_and_stops(rooms, tmp_path, number):
    log = tmp_path / "log.csv"
    command = [
        BUILD / "bin" / "train3d",
        *rooms.short,
        "--epochs",
        300,
        "-o",
        tmp_path / "model.h5",
        "--log",
        log,
    ]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and (not log.exists() or log.read_text().count("\n") < 2):
            time.sleep(0.01)
        process.send_signal(number)
        assert "stopped after step" in process.communicate()[1]
    assert process.returncode == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.csv", "model.h5.checkpoint"]


def test_a_checkpoint_of_another_run_is_not_used(run, rooms, tmp_path):
    fewer = as_csv(run, rooms.novel, tmp_path / "fewer.csv", lambda row: ",plant," not in row)
    for change in (["--learning-rate", 0.001], ["--novel", fewer]):
        run("train3d", *rooms.short, *change, "-o", tmp_path / "model.h5", "--stop-after", 1, check=False)
        assert "other inputs or settings" in run("train3d", *rooms.short, "-o", tmp_path / "model.h5").stderr
        assert weights(tmp_path / "model.h5") == weights(rooms.model)


def test_a_nan_names_its_scene_and_keeps_the_last_checkpoint(run, rooms, tmp_path):
    wild = ["--learning-rate", 1e30, "--checkpoint-seconds", 0]
    done = run("train3d", *rooms.short, *wild, "-o", tmp_path / "model.h5", check=False)
    assert done.returncode == 1 and "scene scene000" in done.stderr and "not finite" in done.stderr
    assert not (tmp_path / "model.h5").exists()
    with h5py.File(tmp_path / "model.h5.checkpoint") as file:
        assert all(
            np.isfinite(file[name]).all()
            for name in ("values", "first_moments", "second_moments", "averages")
        )


def test_novel_truth_in_the_base_file_changes_nothing(run, rooms, tmp_path):
    run("train3d", *rooms.short, "--base", rooms.truth, "-o", tmp_path / "model.h5")
    assert weights(tmp_path / "model.h5") == weights(rooms.model)


def test_which_classes_get_negatives_in_each_scene(run, rooms, tmp_path):
    def complete(*boxes):
        options = ["--classes", rooms.classes, "--batch", 4, "--no-augment", "--width", 8]
        run("train_step", rooms.scenes, *boxes, *options, "-o", tmp_path / "step.h5")
        with h5py.File(tmp_path / "step.h5") as file:
            return sorted(map(tuple, file["complete"][()]))

    with h5py.File(rooms.classes) as file:
        is_base = file["base"][()]
    base = as_csv(run, rooms.base, tmp_path / "base.csv", lambda row: not row.startswith("scene0000"))
    novel = as_csv(run, rooms.novel, tmp_path / "novel.csv", lambda row: not row.startswith("scene0001"))
    every = (1,) * len(is_base)
    assert complete("--base", base, "--novel", novel) == sorted(
        [tuple(1 - is_base), tuple(is_base), every, every]
    )
    assert complete("--base", base, "--novel", novel, "--labels-complete") == [tuple(is_base), *[every] * 3]
    assert complete("--novel", rooms.novel) == [every] * 4


def test_pasted_objects_rest_on_furniture_or_lie_along_walls(run, rooms, tmp_path):
    def scenes(*options):
        run("train_step", *rooms.inputs, "--batch", 4, "--width", 8, *options, "-o", tmp_path / "step.h5")
        with h5py.File(tmp_path / "step.h5") as file:
            parts = [np.split(file[f"{n}s"][()], file[f"{n}_offsets"][1:-1]) for n in ("point", "object")]
            return list(zip(*parts, file["floor_z"], strict=True))

    pasted = scenes("--paste", 0, "--paste-raised", 12, "--turn", 0)
    hung = standing = 0
    for (points, objects, floor_z), (_, own, _) in zip(pasted, scenes("--no-augment"), strict=True):
        for x, y, z, length, width, height, yaw in objects[len(own) :, :7]:
            axes = np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])
            beyond = np.abs((points - [x, y, z]) @ axes) - np.array([length, width, height]) / 2
            assert (beyond < 0.05).all(1).sum() >= 15
            if min(length, width) < 0.13 and min(max(length, width), height) > 0.25:
                hung += 1
                across = int(width < length)
                beside = (beyond[:, 1 - across] > 0.05) & (beyond[:, across] < 0.05) & (beyond < 0.4).all(1)
                assert beside.sum() >= 6  # its wall goes on in its plane
            elif min(length, width) > 0.18:
                standing += 1
                under = (beyond[:, :2] < 0.1).all(1) & (np.abs(points[:, 2] - z + height / 2 + 0.02) < 0.03)
                assert under.sum() >= 6 and z - height / 2 > floor_z - 0.15
    assert hung >= 3 and standing >= 3


def test_colour_is_used_where_it_is_there_and_never_needed(run, rooms, tmp_path):
    def drain(file):
        file["point_colors"][...] = 128

    def found(model, scenes):
        run("detect3d", model, scenes, "--min-score", 1e-4, "-o", tmp_path / "found.csv")
        return (tmp_path / "found.csv").read_text()

    grey, blind, model = (
        edited(rooms.scenes, tmp_path / "grey.h5", drain),
        tmp_path / "b.h5",
        tmp_path / "m.h5",
    )
    assert found(rooms.model, grey) != found(rooms.model, rooms.scenes)
    run("train3d", grey, *rooms.short[1:], "-o", model)
    run("train3d", *rooms.short, "--no-colour", "-o", blind)
    assert weights(model) == weights(blind) and found(model, grey) == found(model, rooms.scenes)


def test_logs_agree_and_open_in_tensorboard(rooms):
    rows = list(csv.DictReader((rooms.folder / "log.csv").read_text().splitlines()))
    board = EventAccumulator(str(rooms.folder / "board")).Reload()
    assert [row["step"] for row in rows] == list("123456")
    assert set(board.Tags()["scalars"]) == set(rows[0]) - {"step"}
    for row, event in zip(rows, board.Scalars("loss"), strict=True):
        terms = sum(float(row[term]) for term in ("class", "parents", "box_base", "box_novel", "iou"))
        assert (event.step, event.value) == (int(row["step"]), pytest.approx(terms, abs=1e-4))


def test_init_agnostic_and_axis_aligned(run, rooms, tmp_path):
    agnostic = [rooms.scenes, "--base", rooms.base, "--agnostic", "--init", rooms.model, "--axis-aligned"]
    run("train3d", *agnostic, "--epochs", 0, "-o", tmp_path / "model.h5")
    before, after = weights(rooms.model), weights(tmp_path / "model.h5")
    assert all(after[name] == before[name] for name in after if not name.startswith("names."))
    run(
        "detect3d",
        tmp_path / "model.h5",
        rooms.scenes,
        "--views",
        4,
        "--min-score",
        1e-4,
        "-o",
        tmp_path / "found.h5",
    )
    with h5py.File(tmp_path / "found.h5") as file:
        assert set(file["label"][()]) == {-1} and set(file["box"][:, 6]) == {0}


def test_a_new_name_is_found_through_its_vector(run, rooms, tmp_path):
    def found(model, classes):
        run(
            "detect3d",
            model,
            rooms.scenes,
            "--classes",
            classes,
            "--min-score",
            1e-4,
            "-o",
            tmp_path / "found.csv",
        )
        return (tmp_path / "found.csv").read_text()

    def name_encoder(file):
        file.attrs["encoder"] = "some encoder"

    def rename(file):
        names = [name.replace("chair", "seat") for name in file["classes"].asstr()]
        del file["classes"]
        file["classes"] = names

    renamed = edited(rooms.classes, tmp_path / "renamed.h5", rename)
    done = run(
        "detect3d", rooms.model, rooms.scenes, "--classes", renamed, "-o", tmp_path / "x.h5", check=False
    )
    assert "without a text encoder" in done.stderr
    model = edited(rooms.model, tmp_path / "model.h5", name_encoder)
    chairs = found(rooms.model, rooms.classes)
    assert ",chair," in chairs
    assert found(model, edited(renamed, tmp_path / "seat.h5", name_encoder)) == chairs.replace(
        ",chair,", ",seat,"
    )


def test_bad_input_gets_one_line_and_no_output(run, rooms, tmp_path):
    def far_away(file):
        file["box"][:, 0] += 100

    def poison(file):
        file["weights/box.weight"][0, 0] = np.nan

    def other_encoder(file):
        file.attrs["encoder"] = "other"

    (tmp_path / "cut.h5").write_bytes(rooms.model.read_bytes()[:5000])
    (tmp_path / "others.csv").write_text("scene,class,x,y,z,l,w,h,yaw\nelsewhere,chair,0,0,0,1,1,1,0\n")
    (tmp_path / "empty.csv").write_text("scene,class,x,y,z,l,w,h,yaw\nscene0000_00\n")
    agnostic = ["train3d", rooms.scenes, "--agnostic", "--base"]
    detect = ["detect3d", rooms.model, rooms.scenes]
    cases = [
        ("another frame", [*agnostic, edited(rooms.base, tmp_path / "far.h5", far_away)]),
        ("none of its scenes", [*agnostic, tmp_path / "others.csv"]),
        ("no box to learn from", [*agnostic, tmp_path / "empty.csv"]),
        ("either --classes or --agnostic", ["train3d", rooms.scenes, "--base", rooms.base]),
        ("--loss", [*agnostic, rooms.base, "--loss", "other"]),
        ("--width", [*agnostic, rooms.base, "--width", 12]),
        ("same preset and width", [*agnostic, rooms.base, "--width", 16, "--init", rooms.model]),
        ("checkpoint", [*agnostic, rooms.base, "--checkpoint", rooms.model]),
        ("model", ["detect3d", rooms.scenes, rooms.scenes]),
        ("cut.h5", ["detect3d", tmp_path / "cut.h5", rooms.scenes]),
        ("box.weight", ["detect3d", edited(rooms.model, tmp_path / "nan.h5", poison), rooms.scenes]),
        ("text encoder", [*detect, "--classes", edited(rooms.classes, tmp_path / "other.h5", other_encoder)]),
    ]
    before = sorted(tmp_path.iterdir())
    for message, command in cases:
        done = run(*command, "--quiet", "-o", tmp_path / "out.h5", check=False)
        assert done.returncode in (1, 2) and message in done.stderr and done.stderr.count("\n") == 1, (
            done.stderr
        )
        assert sorted(tmp_path.iterdir()) == before


def test_folds_are_detected_by_models_that_never_saw_them(run, rooms, tmp_path):
    def scenes(path):
        with h5py.File(path) as file:
            return list(file["scenes"].asstr())

    found = []
    for fold in range(2):
        run("detect3d", rooms.model, rooms.scenes, "--fold", f"{fold}/2", "-o", tmp_path / "found.h5")
        found.append(scenes(tmp_path / "found.h5"))
    assert sorted(found[0] + found[1]) == scenes(rooms.scenes) and len(found[0]) == len(found[1])

    run("box-cat", rooms.base, *(f"--scene={name}" for name in found[1]), "-o", tmp_path / "other.h5")
    common = [rooms.scenes, "--agnostic", *SMALL, "--epochs", 1]
    run("train3d", *common, "--base", rooms.base, "--hold-out", "0/2", "-o", tmp_path / "held.h5")
    run("train3d", *common, "--base", tmp_path / "other.h5", "-o", tmp_path / "picked.h5")
    assert weights(tmp_path / "held.h5") == weights(tmp_path / "picked.h5")
