"""eval-ap against known answers, and against the greedy algorithm written out plainly."""

import json
from pathlib import Path

import numpy as np
import pytest

HEADER = "scene,class,x,y,z,l,w,h,yaw,score\n"


def write(path, rows):
    path.write_text(HEADER + "".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def cube(scene, name, x, score=1, length=1):
    return (scene, name, x, 0, 0, length, 1, 1, 0, score)


@pytest.fixture
def score(run, tmp_path):
    def call(truth, found, *options):
        files = write(tmp_path / "truth.csv", truth), write(tmp_path / "found.csv", found)
        done = run("eval-ap", *files, "--json", *options)
        return json.loads(done.stdout) | {"stderr": done.stderr}

    return call


@pytest.mark.parametrize("case", ["scannet", "rotated"])
@pytest.mark.parametrize("iou", ["0.25", "0.5"])
def test_known_answers(run, samples, case, iou):
    files = [samples / "eval" / f"{case}-{part}.csv" for part in ("truth", "predictions")]
    expected = json.loads((samples / "eval" / f"{case}-expected.json").read_text())[iou]
    got = json.loads(run("eval-ap", *files, "--iou", iou, "--json").stdout)
    assert got["classes"].keys() == expected["classes"].keys()
    for key in ("ap", "ar"):
        assert got["mean"][key] == pytest.approx(expected["mean"][key], abs=1e-6)
        for name, values in expected["classes"].items():
            assert got["classes"][name][key] == pytest.approx(values[key], abs=1e-6)


def aligned_iou(a, b):
    a, b = np.array(a[2:8]), np.array(b[2:8])
    low, high = (
        np.maximum(a[:3] - a[3:] / 2, b[:3] - b[3:] / 2),
        np.minimum(a[:3] + a[3:] / 2, b[:3] + b[3:] / 2),
    )
    shared = np.clip(high - low, 0, None).prod()
    return shared / (a[3:].prod() + b[3:].prod() - shared)


def greedy(truth, found, threshold):
    taken, right = set(), []
    for box in sorted(found, key=lambda box: -box[9]):
        overlaps = [aligned_iou(box, other) if other[0] == box[0] else -1 for other in truth]
        best = int(np.argmax(overlaps))
        right.append(overlaps[best] > threshold and best not in taken)
        if right[-1]:
            taken.add(best)
    hits = np.cumsum(right)
    precision = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return {"ap": (precision * right).sum() / len(truth), "ar": len(taken) / len(truth)}


@pytest.mark.parametrize("seed, spread, many", [(0, 9, 1), (1, 9, 1), (2, 9, 1), (3, 9, 1), (4, 30, 5)])
def test_crowded_scenes_with_tied_scores(score, seed, spread, many):
    rng = np.random.default_rng(seed)

    def draw(count):
        return [
            (
                f"s{scene}",
                rng.choice(["a", "b"]),
                *rng.integers(0, spread, 3) / 8,
                *rng.integers(6, 14, 3) / 8,
                0,
                rng.integers(5) / 4,
            )
            for scene in range(4)
            for _ in range(count)
        ]

    truth, found = draw(5 * many), draw(12 * many)
    got = score(truth, found)
    for name in "ab":
        expected = greedy([b for b in truth if b[1] == name], [b for b in found if b[1] == name], 0.25)
        assert {key: got["classes"][name][key] for key in expected} == pytest.approx(expected)
    best = [b for s in range(4) for b in sorted(found, key=lambda b: (b[0] != f"s{s}", -b[9]))[:6]]
    got = score(truth, found, "--agnostic", "--top", 6)["mean"]
    assert {"ap": got["ap"], "ar": got["ar"]} == pytest.approx(greedy(truth, best, 0.25))


def test_the_threshold_is_strict(score):
    truth, found = [cube("s", "a", 0, length=4)], [cube("s", "a", 0)]
    assert score(truth, found)["mean"]["ar"] == 0
    assert score(truth, found, "--iou", 0.2499)["mean"]["ar"] == 1


def test_names_match_whatever_their_case_or_underscores(score):
    assert score([cube("s", "night_stand", 0)], [cube("s", "Night Stand", 0)])["mean"]["ap"] == 1


def test_negative_scores_rank_too(score):
    found = [cube("s", "a", 9, -2), cube("s", "a", 0, -1), cube("s", "a", 6, 0.0), cube("s", "a", 3, -3)]
    assert score([cube("s", "a", 0), cube("s", "a", 3)], found)["mean"]["ap"] == 0.5


def test_yaw_is_counter_clockwise(score):
    truth = [("s", "a", 0, 0, 0, 4, 0.5, 1, 0.6, 1)]
    for side, recall in ((1, 1), (-1, 0)):
        found = [("s", "a", np.cos(0.6), side * np.sin(0.6), 0, 4, 0.5, 1, 0.6, 1)]
        assert score(truth, found, "--iou", 0.59)["mean"]["ar"] == recall


def test_absent_empty_and_unlisted_scenes(score):
    truth = [cube("listed", "a", 0), cube("unlisted", "a", 0), ("empty",)]
    found = [cube("listed", "a", 0, 0.5), cube("not annotated", "a", 0, 0.9), cube("empty", "a", 0, 0.7)]
    assert score(truth, found)["mean"] == {"ap": 0.25, "ar": 0.5, "truth": 2, "boxes": 2, "hits": 1}
    got = score(truth, found, "--listed-scenes")
    assert (got["mean"]["ap"], got["mean"]["ar"], got["protocol"]["scenes"]) == (0.5, 1, 2)
    assert "1 scenes that are not annotated" in got["stderr"]


def test_a_vocabulary_picks_renames_and_groups(score, tmp_path):
    vocab = tmp_path / "vocab.yaml"
    vocab.write_text("base: [chair]\nnovel: [{name: couch, truth: [sofa]}, picture, toilet]\n")
    truth = [cube("s", name, 3 * i) for i, name in enumerate(["chair", "sofa", "picture", "wall"])]
    found = [cube("s", "chair", 0), cube("s", "couch", 3), cube("s", "toilet", 6)]
    got = score(truth, found, "--vocab", vocab)
    assert list(got["classes"]) == ["chair", "couch", "picture"]
    assert [got[group]["ap"] for group in ("base", "novel", "mean")] == pytest.approx([1, 1 / 2, 2 / 3])
    assert (got["rests"]["floor"]["novel"]["ap"], got["rests"]["wall"]["novel"]["ap"]) == (1, 0)
    assert got["protocol"]["classes_without_truth"] == ["toilet"]
    assert "no ground truth for 1 class: toilet" in got["stderr"]
    assert score(truth, found, "--vocab", vocab, "--count-empty")["novel"]["ap"] == pytest.approx(1 / 3)
    only = score(truth, found, "--vocab", vocab, "--only", "base", "--count-empty")
    assert (list(only["classes"]), only["mean"]["ap"], only["novel"]["ap"], only["stderr"]) == (
        ["chair"],
        1,
        None,
        "",
    )
    assert score(truth, found, "--vocab", vocab, "--agnostic")["novel"]["ap"] == 1


def test_sunrgbd46_takes_both_versions_spellings_and_names_what_it_lacks(score):
    vocab = Path(__file__).parents[2] / "data/vocab/sunrgbd46.yaml"
    found = [cube("s", "end_table", 0), cube("s", "key_board", 3)]
    for labels in (["end_table", "key_board"], ["endtable", "keyboard"]):
        got = score([cube("s", name, 3 * i) for i, name in enumerate(labels)], found, "--vocab", vocab)
        assert {name: entry["ap"] for name, entry in got["classes"].items()} == {
            "end_table": 1,
            "key_board": 1,
        }
        assert "no ground truth for 44 classes" in got["stderr"]


def test_a_class_that_misses_its_ground_truth_by_a_spelling_is_named_even_when_quiet(score, tmp_path):
    vocab = tmp_path / "vocab.yaml"
    vocab.write_text("[night_stand, book, chair]")
    truth = [cube("s", name, 0) for name in ["NightStand", "books", "chair", "chairs"]]
    lines = score(truth, [cube("s", "chair", 0)], "--vocab", vocab, "--quiet")["stderr"].splitlines()
    assert [line.split("'")[1:4:2] for line in lines] == [["night_stand", "NightStand"], ["book", "books"]]
