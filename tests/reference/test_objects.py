"""The points of boxes files, the list of objects, and its inventory."""

import numpy as np
import pytest
import yaml
from conftest import ROOT
from discovery import iou_matrix, random_boxes, random_things, read, right_labels, write
from rgbd import in_box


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


# ---- Objects, from written pseudo-labels and proposals ----

TABLE, CUP = [0, 0, 0.37, 1.6, 0.9, 0.74, 0], [0.2, 0, 0.8, 0.09, 0.09, 0.11, 0]


def moved(box, **changes):
    return [
        changes.get(key, value) for key, value in zip(["x", "y", "z", "l", "w", "h", "yaw"], box, strict=True)
    ]


@pytest.fixture
def objects(run, tmp_path):
    """Labels are (box, name, score), and proposals from masks (box, objectness, SigLIP's opinion or None).
    Proposal i has i + 1 views and one point, (i, i, i). Returns the file, with its rows' `names`."""

    def call(labels, proposals=(), *options, classes=()):
        opinions = [opinion or {} for *_, opinion in proposals]
        named = [name for _, name, _ in labels] + [name for opinion in opinions for name in opinion]
        names = [name for name in dict.fromkeys([*classes, *named]) if name not in ("other", "background")]
        rows, shared = np.arange(len(proposals)), dict(scenes=["room"], classes=names)

        def boxes(items):
            return dict(box=np.reshape([item[0] for item in items], (-1, 7)), offsets=[0, len(items)])

        def opinion_of(name):
            return np.array([opinion.get(name, 0) for opinion in opinions], "f4")

        found = dict(
            label=np.array([names.index(label[1]) for label in labels], int), score=[s for *_, s in labels]
        )
        proposed = dict(
            label=0 * rows - 1,
            score=[proposal[1] for proposal in proposals],
            views=rows + 1,
            view_frames=np.tile(rows[:, None], 4),
            view_boxes=np.ones((len(rows), 16)),
            crops=np.array([proposal[2] is not None for proposal in proposals], int),
            class_scores=np.stack([opinion_of(name) for name in names], 1),
            other_score=opinion_of("other"),
            background_score=opinion_of("background"),
            points=np.tile(rows[:, None], 3),
            point_offsets=np.arange(len(rows) + 1),
        )
        inputs = (
            write(tmp_path / "labels.h5", "boxes", **shared, **boxes(labels), **found),
            write(tmp_path / "named.h5", "boxes", **shared, **boxes(proposals), **proposed),
        )
        run("hungarian-match", *inputs, "--method", "objects", *options, "-o", tmp_path / "objects.h5")
        file = read(tmp_path / "objects.h5")
        return file | {"names": list(file["classes"][file["label"]])}

    return call


@pytest.mark.parametrize("masks", [True, False])
def test_a_table_with_five_names_is_one_object_and_its_cup_another(objects, masks):
    names = ["table", "desk", "conference table", "workbench", "dining table"]
    labels = [(moved(TABLE, l=1.6 + 0.1 * i), name, 0.95 - 0.05 * i) for i, name in enumerate(names)]
    proposals = [(CUP, 0.2, {"cup": 0.5}), (TABLE, 0.9, dict.fromkeys(names, 0.2))] * masks
    found = objects([*labels, (CUP, "cup", 0.8)], proposals)
    assert found["names"] == ["table", "cup"] and list(found["id"]) == [0, 1]
    assert list(found["classes"][np.argsort(-found["class_scores"][0])[:5]]) == names
    np.testing.assert_allclose(found["box"], [TABLE, CUP], atol=1e-6)
    if masks:
        assert found["score"][1] == pytest.approx(1 - 0.8 * (1 - 0.8**2.5))
        assert list(found["views"]) == [2, 1] and list(found["view_frames"][:, 0]) == [1, 0]
        np.testing.assert_array_equal(found["points"], [[1, 1, 1], [0, 0, 0]])


def test_with_a_list_a_thing_of_another_class_is_left_out(objects):
    piano = [(TABLE, "piano", 0.9)]
    assert objects(piano, [(TABLE, 0.9, {"piano": 0.01, "other": 0.6})])["names"] == []
    assert objects(piano, [(TABLE, 0.9, {"piano": 0.3, "other": 0.4})])["names"] == ["piano"]
    assert objects([(TABLE, "piano", 0.1)], [(TABLE, 0.9, None)])["names"] == []


def test_without_a_list_a_thing_needs_no_name_but_a_wall_is_no_thing(objects):
    proposals = [
        (TABLE, 0.6, {"table": 0.02}),
        (moved(TABLE, x=3), 0.6, {"background": 0.6}),
        (moved(TABLE, x=6), 0.2, {"table": 0.9}),
        (moved(TABLE, x=9), 0.5, {"table": 0.9}),
    ]
    found = objects([], proposals, "--unlisted")
    assert found["names"] == ["object", "table"] and list(found["box"][:, 0]) == [0, 9]


def test_without_a_list_common_and_general_names_are_preferred(objects):
    def name(opinion, *options):
        return objects([(TABLE, n, 0.8) for n in opinion], [(TABLE, 0.9, opinion)], *options)["names"]

    assert name({"bidet": 0.5, "toilet": 0.3}, "--unlisted") == ["toilet"]
    assert name({"bidet": 0.9, "toilet": 0.05}, "--unlisted") == ["bidet"]
    assert name({"office chair": 0.7, "chair": 0.5}, "--unlisted") == ["chair"]
    assert name({"office chair": 0.7, "chair": 0.5}) == ["office chair"]


def test_the_class_object_of_a_list_gives_way_to_any_name_that_fits(objects):
    labels = [(TABLE, "object", 0.9), (TABLE, "table", 0.5), (CUP, "object", 0.9)]
    proposals = [(TABLE, 0.9, {"object": 0.99, "table": 0.3}), (CUP, 0.5, {"object": 0.99})]
    assert objects(labels, proposals)["names"] == ["table", "object"]


def test_a_label_that_grazes_a_likely_proposal_does_not_name_it(objects):
    poster, door = [0, 0, 1.5, 0.8, 0.05, 1, 0], [0.1, 0, 1, 1.2, 0.05, 2, 0]
    assert objects([(door, "door", 0.4)], [(poster, 0.6, {})], "--unlisted")["names"] == ["object"]
    assert objects([(door, "door", 0.4)], [(door, 0.6, {})], "--unlisted")["names"] == ["door"]


def test_pieces_give_way_to_their_whole_and_a_group_to_its_members(objects):
    whole = [0, 0, 0.4, 3, 0.9, 0.8, 0]
    pieces = [moved(whole, x=x, l=0.6) for x in (-1, 0, 1)]
    pillow = [0.5, 0, 0.6, 0.3, 0.2, 0.3, 0]
    sofa = objects([(whole, "sofa", 0.9), *[(box, "sofa", 0.8) for box in pieces], (pillow, "pillow", 0.6)])
    assert sofa["names"] == ["sofa", "pillow"] and sofa["box"][0, 3] == 3
    for name in ("chair", "bench"):
        chairs = objects([(whole, name, 0.7), *[(box, "chair", 0.8) for box in pieces]])
        assert sorted(chairs["box"][:, 0]) == [-1, 0, 1] and (chairs["box"][:, 3] < 1).all()


def test_a_drawer_in_a_dresser_is_an_object_only_if_asked_for(objects):
    drawer = moved(TABLE, h=0.15, l=1)
    labels = [(TABLE, "dresser", 0.97), (drawer, "drawer", 0.96), (moved(drawer, x=5), "drawer", 0.95)]
    assert objects(labels, (), "--unlisted")["names"] == ["dresser", "drawer"]
    assert objects(labels)["names"] == ["dresser", "drawer", "drawer"]


def test_a_sure_chair_under_a_table_is_no_duplicate(objects):
    table, chair = moved(TABLE, l=0.8, w=0.8), [0, 0.25, 0.42, 0.6, 0.6, 0.84, 0.01]
    assert 0.3 < iou_matrix(np.array([table]), np.array([chair]))[0, 0] < 0.5
    assert objects([(table, "table", 0.95), (chair, "chair", 0.9)])["names"] == ["table", "chair"]
    assert objects([(table, "table", 0.95), (chair, "chair", 0.5)])["names"] == ["table"]
    assert objects([(table, "table", 0.95), (chair, "desk", 0.9)])["names"] == ["table"]


def test_annotated_boxes_are_objects_and_the_only_ones_of_their_classes(objects, tmp_path):
    (tmp_path / "vocab.yaml").write_text("base: [table]\nnovel: [desk, cup]\n")
    (tmp_path / "base.csv").write_text(f"scene,class,x,y,z,l,w,h,yaw\nroom,table,{str(TABLE)[1:-1]}\n")
    proposals = [(moved(TABLE, x=4), 0.9, {"table": 0.9}), (moved(TABLE, x=0.1), 0.9, {"desk": 0.9})]
    given = "--vocab", tmp_path / "vocab.yaml", "--base", tmp_path / "base.csv"
    found = objects([(TABLE, "desk", 1), (CUP, "cup", 0.9)], proposals, *given)
    assert found["names"] == ["table", "cup"] and found["score"][0] == 1 and found["views"][0] == 2


@pytest.mark.parametrize("seed", range(3))
def test_boxes_of_one_size_are_suppressed_as_by_brute_force(objects, seed):
    """Then none is a piece of another."""
    rng = np.random.default_rng(seed)
    boxes, scores = random_boxes(rng, random_things(rng, 30), 300), rng.uniform(0, 1, 300).astype("f4")
    boxes[:, 3:6] = 0.9, 0.6, 0.7
    overlap, kept = iou_matrix(boxes + 1e-7, boxes), []
    for i in np.argsort(-scores):
        if scores[i] >= 0.35 and (overlap[i, kept] <= 0.27).all():
            kept.append(i)
    found = objects([(box, "chair", score) for box, score in zip(boxes, scores, strict=True)])
    np.testing.assert_array_equal(found["box"], boxes[kept])


@pytest.mark.parametrize("seed", range(3))
def test_objects_are_distinct_sorted_and_blind_to_the_inputs_order(objects, seed):
    rng, names = np.random.default_rng(seed), ["chair", "stool", "drawer", "dresser", "bidet", "cup"]
    things = random_things(rng, 25)
    labels = [(box, names[rng.integers(6)], rng.uniform()) for box in random_boxes(rng, things, 200)]
    proposals = [
        (box, rng.uniform(), dict(zip(names, rng.uniform(size=6) ** 6, strict=True)))
        for box in random_boxes(rng, things, 60)
    ]
    found = objects(labels, proposals, "--unlisted", classes=names)
    again = objects(labels[::-1], proposals[::-1], "--unlisted", classes=names)
    assert len(found["score"]) > 10 and (np.diff(found["score"]) <= 0).all() and found["score"].min() >= 0.35
    assert np.triu(iou_matrix(found["box"] + 1e-6, found["box"]), 1).max() < 0.55
    named = found["label"] < len(names)
    np.testing.assert_array_equal(found["class_scores"].argmax(1)[named], found["label"][named])
    for column in ("box", "label", "score", "class_scores"):
        np.testing.assert_array_equal(found[column], again[column])


def test_extreme_boxes_and_scores_give_valid_objects(objects):
    rng = np.random.default_rng(0)
    boxes = 10.0 ** rng.choice([-30, -3, *[0] * 12, 6, 30], (200, 7)) * [1, 1, 1, 1, 1, 1, 0]
    scores = rng.choice([-1e30, -1, 0, 0.5, 0.9, 1, 7, 1e30], (200, 2))
    labels = [(box, "chair", score) for box, (score, _) in zip(boxes[:100], scores, strict=False)]
    proposals = [(box, o, {"chair": s, "other": o}) for box, (o, s) in zip(boxes[100:], scores, strict=False)]
    for options in ((), ("--unlisted",), ("--raw-scores",)):
        found = objects(labels, proposals, *options)
        assert found["score"].min() >= 0.35 and found["score"].max() <= 1
        assert found["class_scores"].min() >= 0 and found["class_scores"].max() <= 1


def test_the_parts_and_wholes_are_classes_of_the_table():
    data = {
        name: yaml.safe_load((ROOT / f"data/indoor-{name}.yaml").read_text())
        for name in ("classes", "objects")
    }
    names, groups = (
        {row[key] for row in data["classes"] for key in keys} for keys in (["name"], ["mid", "top"])
    )
    for part, wholes in data["objects"]["parts"].items():
        assert part in names and set(wholes) <= names | groups | {"object"}


@pytest.mark.parametrize("protocol", ["room", "frame"])
def test_generated_rooms_need_no_threshold_and_no_model(run, tmp_path, protocol):
    scenes, truth, found, lifted, proposals, labels, objects = (tmp_path / f"{i}.h5" for i in range(7))
    rooms, vocab = tmp_path / "rooms", ("--vocab", tmp_path / "rooms/vocab.yaml")
    run("scene-synth", "--rooms", 3, "--frames", 8, "--width", 128, "-o", rooms)
    index = "--index", rooms / "index.json"
    run("scene-import", rooms, *index, "--protocol", protocol, "--truth", truth, "-o", scenes)
    run("ov2d-import", scenes, rooms / "results.json", *index, "-o", found)
    run("backproject", scenes, found, *vocab, "-o", lifted)
    run("cagnostic3d", scenes, "-o", proposals)
    run("hungarian-match", lifted, proposals, "--scenes", scenes, *vocab, "-o", labels)
    listing = "hungarian-match", labels, proposals, "--method", "objects", "--scenes", scenes, *vocab
    run(*listing, "--threads", 3, "-o", objects)
    run("box-cat", truth, *vocab, "--truth", "-o", truth)
    ours, true = read(objects), read(truth)
    assert 2 * right_labels(ours, true).sum() / (len(ours["score"]) + len(true["score"])) > 0.6
    assert (np.diff(ours["point_offsets"]) > 0).mean() > 0.95 and (ours["view_frames"][:, 0] >= 0).all()
    for row in range(0, len(ours["score"]), 5):
        assert (
            np.abs(in_box(ours["box"][row], points_of(ours, row))) < ours["box"][row, 3:6] / 2 + 1e-4
        ).all()
    for shard in (0, 1):
        run(*listing, "--threads", 1, "--shard", f"{shard}/2", "-o", tmp_path / f"shard{shard}.h5")
    run("box-cat", tmp_path / "shard0.h5", tmp_path / "shard1.h5", "-o", objects)
    np.testing.assert_equal(read(objects), ours)
