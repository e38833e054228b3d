"""Proposals from masks, the points of boxes files, objects and their inventory."""

import numpy as np
import pytest
from discovery import read, write


def points_of(file, row):
    return file["points"][file["point_offsets"][row] : file["point_offsets"][row + 1]]


def boxes_with_points(path, scene, counts, **changes):
    """Row i scores i, and its points all have x = i."""
    rows = np.arange(len(counts))
    columns = dict(
        scenes=[scene],
        classes=["cup"],
        offsets=[0, len(rows)],
        box=np.ones((len(rows), 7)),
        label=0 * rows,
        score=rows,
        point_offsets=np.cumsum([0, *counts]),
        points=np.repeat(rows, counts)[:, None] * [1, 0, 0] + [0, 0.5, 0.25],
    )
    return write(path, "boxes", **{k: v for k, v in (columns | changes).items() if v is not None})


def test_points_follow_their_rows_through_joins_and_filters(run, tmp_path):
    a = boxes_with_points(tmp_path / "a.h5", "a", [2, 0, 1])  # as many points as rows, yet no column
    b = boxes_with_points(tmp_path / "b.h5", "b", [1, 1], points=None, point_offsets=None)
    c = boxes_with_points(tmp_path / "c.h5", "c", [5, 3, 4])
    (tmp_path / "v.txt").write_text("mug\ncup\n")
    run("box-cat", a, b, c, "--top", 2, "--vocab", tmp_path / "v.txt", "-o", tmp_path / "o.h5")
    out = read(tmp_path / "o.h5")
    assert list(np.diff(out["point_offsets"])) == [1, 0, 0, 0, 4, 3]
    for row, score in enumerate(out["score"]):
        assert (points_of(out, row) == [score, 0.5, 0.25]).all()


@pytest.mark.parametrize(
    "damage",
    [
        dict(point_offsets=[0, 4, 3]),
        dict(point_offsets=[0, 3]),
        dict(points=None),
        dict(points=np.zeros((3, 2))),
        dict(points=np.full((3, 3), np.nan)),
    ],
)
def test_damaged_points_are_refused(run, tmp_path, damage):
    done = run("box-cat", boxes_with_points(tmp_path / "a.h5", "a", [2, 1], **damage), check=False)
    assert done.returncode == 1 and "a.h5" in done.stderr and "/point" in done.stderr


def inventory(run, tmp_path, counts, scenes=1):
    labels = np.tile(np.repeat(np.arange(len(counts)), list(counts.values())), scenes)
    path = write(
        tmp_path / "counted.h5",
        "boxes",
        scenes=[f"s{s}" for s in range(scenes)],
        classes=list(counts),
        offsets=np.arange(scenes + 1) * len(labels) // scenes,
        box=np.ones((len(labels), 7)),
        label=labels,
    )
    return run("box-cat", path, "--inventory").stdout


def test_the_inventory_counts_over_scenes_commonest_first(run, tmp_path):
    counts = {"table": 1, "mug": 2, "piano": 0, "chair": 4, "object": 1}
    assert inventory(run, tmp_path, counts) == "4 chairs, 2 mugs, 1 table, 1 unnamed object\n"
    assert inventory(run, tmp_path, {"box": 1}, scenes=3) == "In 3 scenes: 3 boxes\n"
    assert inventory(run, tmp_path, {"piano": 0}) == "no objects\n"
    many = inventory(run, tmp_path, {f"thing {i}": 2 for i in range(100)})
    assert many.endswith("and 80 more\n") and max(map(len, many.splitlines())) <= 100


def test_the_inventory_has_english_plurals_and_no_control_characters(run, tmp_path):
    plurals = {
        "bookshelf": "bookshelves",
        "night_stand": "night stands",
        "chest of drawers": "chests of drawers",
        "TV": "TVs",
        "computer mouse": "computer mice",
        "Person": "People",
        "ottoman": "ottomans",
        "wine glass": "wine glasses",
        "shoes": "shoes",
        "couch": "couches",
        "battery": "batteries",
        "tray": "trays",
        "bat_(animal)": "bats (animal)",
        "Kühlschrank": "Kühlschrank",
        "\x1b[2J%s\n": " [2J%s ",
    }
    found = inventory(run, tmp_path, dict.fromkeys(plurals, 2))[:-1].replace(",\n", ", ").split(", ")
    assert sorted(found) == sorted(f"2 {plural}" for plural in plurals.values())
