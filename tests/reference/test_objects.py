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
