"""backproject, cagnostic3d and hungarian-match, against SciPy, scikit-learn and rooms with known boxes."""

import ctypes
import itertools
import json
import shutil
import zlib
from functools import partial

import discovery
import h5py
import numpy as np
import pytest
import yaml
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation
from scipy.special import logit
from sklearn.cluster import DBSCAN


def pointer(array):
    return ctypes.c_void_p(array.ctypes.data)


@pytest.mark.parametrize("shape", [(200, 200), (150, 400), (300, 70)])
@pytest.mark.parametrize("levels", [3, 10**9])
def test_solver_equals_scipy(lib, shape, levels):
    cost = np.random.default_rng(0).integers(levels, size=shape).astype(float)
    partner = np.empty(shape[0], "i4")
    lib.ov_assign(pointer(cost), *map(ctypes.c_size_t, shape), pointer(partner))
    rows = np.flatnonzero(partner >= 0)
    assert len(set(partner[rows])) == min(shape)
    assert cost[rows, partner[rows]].sum() == cost[linear_sum_assignment(cost)].sum()


@pytest.mark.parametrize(("radius", "least"), [(0.07, 7), (0.2, 100), (0.03, 1)])
def test_dbscan_equals_scikit_learn(lib, radius, least):
    points = np.random.default_rng(0).random((3000, 3), "f4")
    ours = np.empty(len(points), "i4")
    size = ctypes.c_size_t
    count = lib.ov_dbscan(
        pointer(points), size(len(points)), ctypes.c_float(radius), size(least), pointer(ours)
    )
    theirs = DBSCAN(eps=radius, min_samples=least).fit(points)
    cores = theirs.core_sample_indices_
    assert np.array_equal(ours < 0, theirs.labels_ < 0)
    assert count == theirs.labels_.max() + 1 == len(set(zip(ours[cores], theirs.labels_[cores], strict=True)))


def write_csv(path, rows):
    """A row is (scene, class, box, score), or a scene's name alone."""
    lines = [row if isinstance(row, str) else ",".join(map(str, [*row[:2], *row[2], row[3]])) for row in rows]
    path.write_text("\n".join(["scene,class,x,y,z,l,w,h,yaw,score", *lines, ""]))
    return path


def bar(start, end):
    return [(start + end) / 2, 0, 0.5, end - start, 1, 1, 0]


@pytest.fixture
def match(run, tmp_path):
    def call(lifted, proposals, *options, **columns):
        files = write_csv(tmp_path / "lifted.csv", lifted), write_csv(tmp_path / "proposals.csv", proposals)
        run("box-cat", files[0], "-o", tmp_path / "lifted.h5")
        with h5py.File(tmp_path / "lifted.h5", "a") as file:
            file.update({name: np.array(values, "i4") for name, values in columns.items()})
        run("hungarian-match", tmp_path / "lifted.h5", files[1], "-o", tmp_path / "labels.h5", *options)
        labels = discovery.read(tmp_path / "labels.h5")
        return labels | {"names": labels["classes"][labels["label"]].tolist()}

    return call


def brute_force(cost):
    padded = np.zeros([max(cost.shape)] * 2)
    padded[: len(cost), : cost.shape[1]] = cost
    rows = range(len(padded))
    best = min(itertools.permutations(rows), key=lambda columns: padded[rows, columns].sum())
    return np.array([(i, j) for i, j in enumerate(best) if padded[i, j] < 0], int).reshape(-1, 2).T


@pytest.mark.parametrize(("most", "solve"), [(6, brute_force), (300, discovery.paper_pairs)])
def test_paper_method_is_equations_1_and_2(match, most, solve):
    rng, sides, cases = np.random.default_rng(1), ([], []), []
    for scene in range(12):
        things = discovery.random_things(rng, 1 + most // 8)
        case = []
        for rows in sides:
            count = rng.integers(1, most + 1)
            case += [discovery.random_boxes(rng, things, count), rng.random(count, "f4")]
            rows += [(f"s{scene}", f"c{i % 5}", *row) for i, row in enumerate(zip(*case[-2:], strict=True))]
        cases.append(case)
    labels = match(*sides, "--method", "paper")
    assert len(labels["score"]) > most
    for scene, (lifted, score2d, proposals, score3d) in enumerate(cases):
        i, j = solve(discovery.paper_costs(lifted, score2d, proposals, score3d))
        scores = score2d[:, None] * score3d * discovery.iou_matrix(lifted, proposals)
        order = np.argsort(-scores[i, j])
        i, j, rows = i[order], j[order], slice(*labels["offsets"][scene : scene + 2])
        assert np.array_equal(labels["box"][rows], proposals[j])
        assert np.array_equal(labels["lifted_box"][rows], lifted[i])
        assert labels["names"][rows] == [f"c{k % 5}" for k in i]
        assert np.allclose(labels["score"][rows], scores[i, j])
        assert np.allclose(labels["iou"][rows], discovery.iou_matrix(lifted, proposals)[i, j])


def test_one_good_pair_beats_two_weak_ones(match):
    lifted = [("s", "a", bar(0, 10), 0.5), ("s", "b", bar(-4, 2), 0.5)]
    proposals = [("s", "", bar(0, 9), 0.5), ("s", "", bar(8, 14), 0.5)]
    labels = match(lifted, proposals, "--method", "paper")
    assert labels["names"] == ["a"] and labels["iou"] == pytest.approx([0.9])


def test_gate_is_inclusive_and_the_rest_stay_unmatched(match):
    lifted = [("s", "a", bar(0, 10), 1), ("s", "b", bar(20, 30.1), 1), ("s", "c", bar(50, 51), 1), "empty"]
    proposals = [("s", "", bar(0, 1), 1), ("s", "", bar(20, 21), 1), ("empty", "", bar(0, 1), 1)]
    labels = match(lifted, proposals, "--method", "paper")
    assert labels["names"] == ["a"] and labels["scenes"].tolist() == ["s", "empty"]
    assert sorted(match(lifted, proposals)["names"]) == ["a", "b", "c"]


def test_many_views_give_one_label(match):
    views = [("s", "sofa", bar(k / 50, 2 + k / 50), 0.4) for k in range(9)] + [("s", "bed", bar(0, 2), 0.5)]
    proposals = [("s", "", bar(k / 40, 2), 0.5) for k in range(10)]
    assert len(match(views, proposals, "--method", "paper", frame=range(10))["names"]) == 10
    voted = match(views, proposals, "--method", "paper", "--per-frame", frame=range(10))
    assert voted["names"] == ["sofa"] and voted["votes"].tolist() == [9]
    fused = match(views, ["s"], frame=range(10))
    assert fused["names"] == ["sofa", "bed"] and fused["votes"].tolist() == [9, 1]
    assert fused["score"][0] > 0.5 > fused["score"][1]
    assert fused["box"][0] == pytest.approx(bar(0.08, 2.08), abs=1e-3)


def test_truncated_parts_join_but_neighbours_do_not(match):
    parts = [("s", "curtain", bar(1.4 * k, 1.4 * k + 2), 0.6) for k in range(3)]
    assert match(parts, ["s"], frame=range(3), truncated=[1] * 3)["box"][:, 3] == pytest.approx([4.8])
    assert len(match(parts, ["s"], frame=range(3), truncated=[0] * 3)["box"]) == 3
    bottles = [("s", "bottle", [0.1 * k, 0, 1, 0.07, 0.07, 0.25, 0], 0.6) for k in range(3)]
    assert len(match(bottles, ["s"], frame=[0] * 3)["box"]) == 3
    assert match(bottles * 2, ["s"], frame=[0, 0, 0, 1, 1, 1])["votes"].tolist() == [2, 2, 2]


def test_a_frame_has_no_limit_but_one_that_is_asked_for_and_spares_sure_labels(match):
    for score, kept in (0.2, 10), (0.9, 14):
        lifted = [("s", "chair", bar(2 * k, 2 * k + 1), score) for k in range(14)]
        assert len(match(lifted, ["s"], frame=[0] * 14)["names"]) == 14
        assert len(match(lifted, ["s"], "--max-per-frame", 10, frame=[0] * 14)["names"]) == kept


@pytest.mark.parametrize("method", ["default", "paper", "2d", "3d"])
def test_base_objects_are_found_only_where_not_annotated(match, tmp_path, method):
    vocab = tmp_path / "vocab.yaml"
    vocab.write_text("base: [{name: chair, mid: alone}]\nnovel: [stool, sofa]\n")
    things = [("stool", bar(0, 1), 0.9), ("chair", bar(3, 4), 0.8), ("sofa", bar(6, 8), 0.7)]
    found = [(scene, *thing) for scene in ("annotated", "empty", "unseen") for thing in things]
    # The novel box in the base file must be passed over.
    truth = [("annotated", "chair", bar(0, 1), 1), ("annotated", "sofa", bar(6, 8), 1), "empty"]
    base = write_csv(tmp_path / "base.csv", truth)
    labels = match(found, found, "--method", method, "--base", base, "--vocab", vocab)
    assert labels["names"] == ["sofa", "stool", "sofa", "stool", "chair", "sofa"]
    assert labels["offsets"].tolist() == [0, 1, 3, 6]


def test_a_base_name_that_the_annotation_denies_goes_to_a_look_alike(match, tmp_path):
    vocab = tmp_path / "vocab.yaml"
    vocab.write_text("base: [table]\nnovel: [coffee table, desk, sofa]\n")
    high, low, known = ([x, 0, h / 2, 1.2, 0.65, h, 0] for x, h in ((0, 0.75), (3, 0.42), (6, 0.75)))
    part = [6.3, 0, 0.6, 0.4, 0.4, 0.2, 0]
    found = [
        ("s", "table", box, score) for box, score in ((high, 0.9), (low, 0.6), (known, 0.9), (part, 0.5))
    ]
    base = write_csv(tmp_path / "base.csv", [("s", "table", known, 1)])
    labels = match(found, ["s"], "--base", base, "--vocab", vocab)
    assert labels["names"] == ["desk", "coffee table"] and (labels["score"] < [0.9, 0.6]).all()


def test_without_a_vocabulary_the_annotated_classes_are_the_base_ones(match, tmp_path):
    table, sofa = [0, 0, 0.37, 1.3, 0.7, 0.74, 0], bar(3, 5)
    found = [("s", "table", table, 0.9), ("s", "desk", bar(8, 9), 0.1), ("s", "sofa", sofa, 0.9)]
    known = [
        ("s", "table", bar(20, 21), 1),
        ("s", "piano", sofa, 1),
        ("s", "book", [0, 0, 0.6, *[0.2] * 3, 0], 1),
    ]
    assert match(found, ["s"], "--base", write_csv(tmp_path / "base.csv", known))["names"] == ["desk"] * 2


class Data:
    """Imported scenes, and each stage's results on them."""

    def __init__(self, run, folder, source, *options, detections=None, vocab=None):
        self.run, self.folder, self.vocab = run, folder, vocab or source / "vocab.yaml"
        self.scenes, self.truth, self.detections = (folder / f"{n}.h5" for n in ("scenes", "truth", "found"))
        self.made, detections = {}, detections or source
        run("scene-import", source, "-o", self.scenes, "--truth", self.truth, *options)
        index = "--index", detections / "index.json"
        run("ov2d-import", self.scenes, detections / "results.json", *index, "-o", self.detections)

    def make(self, *command):
        if command not in self.made:
            self.made[command] = self.folder / f"{len(self.made)}.h5"
            self.run(*command, "-o", self.made[command])
        return self.made[command]

    def lifted(self, *options):
        return self.make("backproject", self.scenes, self.detections, "--vocab", self.vocab, *options)

    def proposals(self, *options):
        return self.make("cagnostic3d", self.scenes, *options)

    def labels(self, lifted, *options):
        given = "--scenes", self.scenes, "--vocab", self.vocab
        return self.make("hungarian-match", lifted, self.proposals(), *given, *options)

    def score(self, boxes, *options):
        given = "--vocab", self.vocab, "--json", "--listed-scenes"
        return json.loads(self.run("eval-ap", self.truth, boxes, *given, *options).stdout)


@pytest.fixture(scope="module")
def generated(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    run("scene-synth", "-o", folder, "--rooms", 6, "--frames", 8, "--width", 200, "--no-masks")
    return folder


@pytest.fixture(scope="module")
def rooms(run, tmp_path_factory, generated):
    return Data(run, tmp_path_factory.mktemp("rooms"), generated, "--split", "train")


@pytest.fixture(scope="module")
def frames(run, tmp_path_factory, generated):
    return Data(run, tmp_path_factory.mktemp("frames"), generated, "--split", "train", "--protocol", "frame")


def same_box(a, b):
    return np.abs(discovery.corners(a[None]).T - discovery.corners(b[None])).min(
        1
    ).max() < 2e-3 and np.allclose(a[[2, 5]], b[[2, 5]], atol=2e-3)


def test_literal_lift_is_the_smallest_cuboid(frames):
    scenes, found = discovery.read(frames.scenes), discovery.read(frames.detections)
    turned = discovery.read(frames.lifted("--method", "paper"))
    aligned = discovery.read(frames.lifted("--method", "paper", "--yaw", "zero"))
    assert np.array_equal(turned["box2d"], found["box"]) and np.array_equal(turned["score"], found["score"])
    for row, points in itertools.islice(discovery.detection_points(scenes, found), 40):
        box = turned["box"][row]
        assert same_box(aligned["box"][row], discovery.fit(points, 0))
        assert same_box(box, discovery.fit(points, box[6]))
        if min(box[3:5]) > 0.03:
            least = min(discovery.fit(points, yaw)[3:5].prod() for yaw in np.arange(0, 1.6, 0.05))
            assert box[3] * box[4] <= least + 1e-4


def test_clustered_lift_is_ov3dets(frames):
    scenes, found = discovery.read(frames.scenes), discovery.read(frames.detections)
    ours, agree = discovery.read(frames.lifted("--method", "cluster")), []
    for row, points in itertools.islice(discovery.detection_points(scenes, found), 20):
        box, rows = discovery.clustered_lift(points), (ours["box2d"] == found["box"][row]).all(1)
        agree.append(not rows.any() if box is None else same_box(ours["box"][rows][0], box))
    # A border point that two clusters reach may go to either.
    assert sum(agree) >= 17


@pytest.fixture(scope="module")
def many_frames(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    run("scene-synth", "-o", folder / "rooms", "--rooms", 25, "--frames", 8, "--width", 200, "--no-masks")
    return Data(run, folder, folder / "rooms", "--split", "train", "--protocol", "frame")


def test_completion_beats_clustering_on_every_support(many_frames):
    data = many_frames
    clustered = data.score(data.lifted("--method", "cluster"))
    for options in (), ("--no-sizes",):
        ours = data.score(data.lifted(*options))
        for rests in "floor", "furniture", "wall":
            assert ours["rests"][rests]["mean"]["ap"] >= clustered["rests"][rests]["mean"]["ap"], rests
        assert ours["mean"]["ap"] > clustered["mean"]["ap"] + 0.1


def test_small_things_meet_their_supports(many_frames):
    rests = many_frames.score(many_frames.lifted(), "--iou", 0.5)["rests"]
    assert rests["furniture"]["mean"]["ap"] > 0.5 and rests["wall"]["mean"]["ap"] > 0.5


def test_masks_choose_the_pixels(run, tmp_path):
    run("scene-synth", "-o", tmp_path / "rooms", "--rooms", 2, "--frames", 6, "--width", 160)
    masked = Data(run, tmp_path, tmp_path / "rooms", "--split", "train", "--protocol", "frame")
    plain = shutil.copy(masked.detections, tmp_path / "plain.h5")
    with h5py.File(plain, "a") as file:
        for name in "mask_offsets", "mask_rle", "mask_size":
            del file[name]

    def ap(detections, method, iou):
        boxes = masked.make("backproject", masked.scenes, detections, "--method", method)
        return masked.score(boxes, "--iou", iou)["mean"]["ap"]

    assert ap(masked.detections, "paper", 0.25) > ap(plain, "paper", 0.25) + 0.1
    assert ap(masked.detections, "default", 0.5) >= ap(plain, "default", 0.5)
    with_masks, without = (
        discovery.read(masked.make("backproject", masked.scenes, d, "--method", "default"))
        for d in (masked.detections, plain)
    )
    assert not np.array_equal(with_masks["box"], without["box"])


def changed(path, folder, change):
    copy = shutil.copy(path, folder / f"changed-{path.name}")
    with h5py.File(copy, "a") as file:
        change(file)
    return copy


def test_learnt_sizes_are_near_the_true_ones(many_frames):
    priors = many_frames.lifted("--no-sizes", "--learn-priors")
    learnt, truth = discovery.read(priors), discovery.read(many_frames.truth)
    errors = []
    for name, size in zip(learnt["classes"], learnt["size"], strict=True):
        sizes = truth["box"][truth["classes"][truth["label"]] == name, 3:6]
        errors.append(np.log(size[[0, 2]] / np.median([sizes[:, :2].max(1), sizes[:, 2]], axis=1)))
    assert np.median(np.abs(errors)) < 0.1
    direct, given = (many_frames.lifted("--no-sizes", *options) for options in ((), ("--priors", priors)))
    assert all(np.array_equal(discovery.read(direct)[k], discovery.read(given)[k]) for k in ("box", "score"))


def test_views_of_one_room_teach_no_size(run, generated, tmp_path):
    room = Data(run, tmp_path, generated, "--split", "val")
    assert len(discovery.read(room.scenes)["scenes"]) == 1
    assert not discovery.read(room.lifted("--no-sizes", "--learn-priors"))["size"].any()


@pytest.mark.parametrize("rescale", [lambda s: s, lambda s: s / 5, np.sqrt])
def test_scores_are_chances_whatever_the_detectors_scale(many_frames, tmp_path, rescale):
    def change(file):
        file["score"][:] = rescale(file["score"][:])

    data = many_frames
    given = changed(data.detections, tmp_path, change), "--vocab", data.vocab, "--base", data.truth
    lifted = data.make("backproject", data.scenes, *given)
    found = discovery.read(lifted)
    right = discovery.right_labels(found, discovery.read(data.truth))
    for rows in found["score"] < 0.5, found["score"] >= 0.5:
        assert right[rows].mean() == pytest.approx(found["score"][rows].mean(), abs=0.1)


def test_novel_truth_does_not_reach_the_priors(frames):
    base = frames.make("box-cat", frames.truth, "--vocab", frames.vocab, "--truth", "--only", "base")
    whole, part, none = (
        discovery.read(frames.lifted("--learn-priors", *options))["even_score"]
        for options in (("--base", frames.truth), ("--base", base), ())
    )
    assert whole == part != none


def test_runner_up_names_are_lifted_too(frames, tmp_path):
    def add_scores(file):
        label, score = file["label"][:], file["score"][:]
        scores = np.zeros((len(label), len(file["classes"])), "f4")
        for step, share in enumerate([1, 0.5, 0.01]):
            scores[np.arange(len(label)), (label + step) % scores.shape[1]] = share * score
        file["class_scores"] = scores

    given = "backproject", frames.scenes, changed(frames.detections, tmp_path, add_scores)
    both, likely = (discovery.read(frames.make(*given, "--even-score", even)) for even in (0.01, 1))
    own = discovery.read(frames.lifted())
    assert np.array_equal(both["box"][::2], own["box"])
    assert np.allclose(both["score2d"][1::2], own["score2d"] / 2)
    assert len(own["box"]) < len(likely["box"]) < len(both["box"])


def test_a_distractor_takes_its_share_of_the_odds_on_a_fixed_scale(run, frames, tmp_path):
    power = yaml.safe_load(run("backproject", "--show-constants").stdout)["backproject"]["score-share"]
    found = []
    for ratio in 0, 3:
        (tmp_path / str(ratio)).mkdir()

        def add_distractors(file, ratio=ratio):
            odds = ratio * file["score"][:] / (1 - file["score"][:])
            file["distractor_score"] = odds / (1 + odds)

        given = frames.scenes, changed(frames.detections, tmp_path / str(ratio), add_distractors)
        found.append(discovery.read(frames.make("backproject", *given))["score"])
    assert np.allclose(logit(found[1]) - logit(found[0]), power * np.log(1 / (1 + 3**2)), atol=1e-3)
    with_base = frames.make("backproject", *given, "--vocab", frames.vocab, "--base", frames.truth)
    assert np.array_equal(discovery.read(with_base)["score"], found[1])


def test_a_mask_gives_the_box_of_what_was_seen(run, tmp_path):
    """Without the rim and the trimming, it is the paper's cuboid, but for points that lie apart in depth."""
    run("scene-synth", "-o", tmp_path / "rooms", "--rooms", 1, "--frames", 6, "--width", 160)
    data = Data(run, tmp_path, tmp_path / "rooms", "--protocol", "frame")
    whole = "--mask-rim-rad", 0, "--tight-trim", 0.001, "--mask-depth-gap", 9, "--mask-depth-reach", 99
    ours = discovery.read(data.lifted("--extent", "seen", "--yaw", "zero", "--min-thickness", 0.5, *whole))
    literal = discovery.read(data.lifted("--method", "paper", "--yaw", "zero"))
    assert len(ours["box"]) > 10 and np.array_equal(ours["box"], ours["seen_box"])
    assert np.median(np.diag(discovery.aligned_iou_matrix(ours["box"], literal["box"]))) > 0.85


def test_moving_the_world_moves_the_boxes(frames, tmp_path):
    shift = np.array([300, -200, 50])

    def move(file):
        file["world_from_cam"][:, [3, 7, 11]] += shift

    moved = discovery.read(
        frames.make("backproject", changed(frames.scenes, tmp_path, move), frames.detections)
    )
    assert np.allclose(moved["box"] - [*shift, 0, 0, 0, 0], discovery.read(frames.lifted())["box"], atol=1e-4)


def test_depth_is_registered_to_colour(frames, tmp_path):
    """With the colour camera turned by a few pixels, the same things are detected that much further along."""
    pixels, cameras = 12, discovery.read(frames.scenes)["color_camera"]
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("y", np.arctan(pixels / cameras[0, 2])).as_matrix()

    def turn_colour(file):
        file["color_from_depth"][:] = turn.ravel()

    def shift_boxes(file):
        file["box"][:, [0, 2]] += pixels

    detections = changed(frames.detections, tmp_path, shift_boxes)
    turned, wrong = (
        frames.score(frames.make("backproject", scenes, detections), "--iou", 0.5)["mean"]["ap"]
        for scenes in (changed(frames.scenes, tmp_path, turn_colour), frames.scenes)
    )
    assert turned > wrong + 0.05


def test_holes_in_depth_are_survived(run, frames, tmp_path):
    def punch(share):
        def change(file):
            rng, ends, images = np.random.default_rng(0), file["depth_offsets"][:], []
            for first, end in itertools.pairwise(ends):
                units = np.frombuffer(zlib.decompress(file["depth_bytes"][first:end].tobytes()), "<u2")
                images.append(zlib.compress((units * (rng.random(len(units)) > share)).tobytes(), 1))
            del file["depth_bytes"]
            file["depth_bytes"] = np.frombuffer(b"".join(images), "u1")
            file["depth_offsets"][:] = np.cumsum([0, *map(len, images)])

        return changed(frames.scenes, tmp_path, change)

    holed = frames.score(frames.make("backproject", punch(0.3), frames.detections))
    assert holed["mean"]["ap"] > frames.score(frames.lifted())["mean"]["ap"] - 0.08
    blind, out = punch(1), tmp_path / "out.h5"
    assert "too little depth" in run("backproject", blind, frames.detections, "-o", out).stderr
    assert len(discovery.read(out)["box"]) == 0
    run("cagnostic3d", blind, "-o", out)
    assert len(discovery.read(out)["box"]) == 0


def test_geometry_proposes_most_furniture(rooms):
    assert rooms.score(rooms.proposals(), "--agnostic")["mean"]["ar"] > 0.65
    assert (discovery.read(rooms.proposals())["label"] == -1).all()
    assert not discovery.read(rooms.proposals("--yaw", "zero"))["box"][:, 6].any()


def test_default_labels_beat_their_inputs_and_the_paper(rooms):
    literal = rooms.lifted("--method", "paper")
    ours = rooms.score(rooms.labels(rooms.lifted()))["mean"]["ap"]
    for other in rooms.lifted(), *(rooms.labels(literal, "--method", m) for m in ("paper", "2d")):
        assert ours > rooms.score(other)["mean"]["ap"] + 0.03
    unnamed = (
        rooms.score(boxes, "--agnostic")["mean"]["ap"]
        for boxes in (rooms.labels(rooms.lifted()), rooms.proposals())
    )
    assert next(unnamed) > next(unnamed)


def test_a_detection_that_other_views_do_not_repeat_loses_score(rooms, tmp_path):
    """The same lone box is put where many frames look, and where none does."""
    seen = discovery.read(rooms.labels(rooms.lifted()))
    row = np.argmax(seen["votes"][: seen["offsets"][1]])
    boxes = np.repeat(seen["box"][row : row + 1], 10, 0)
    boxes[1:, 2] += 50 * np.arange(1, 10)
    lifted = discovery.write(
        tmp_path / "lone.h5",
        "boxes",
        scenes=seen["scenes"][:1],
        classes=["sofa"],
        offsets=[0, 10],
        box=boxes,
        label=np.zeros(10, "i4"),
        score=np.full(10, 0.5, "f4"),
        frame=np.arange(10) % 8,
        box2d=np.tile([0.0, 0, 9, 9], (10, 1)),
    )
    scores = discovery.read(rooms.labels(lifted))["score"]
    assert (scores[:9] == 0.5).all() and scores[9] < 0.45


def test_a_pair_keeps_the_box_that_fits_the_depth(frames, tmp_path):
    def displace(file):
        file["box"][:, 2] += 0.4 * file["box"][:, 5]

    good, bad = frames.lifted(), changed(frames.lifted(), tmp_path, displace)
    for lifted, proposals, kept in (good, bad, "lifted_box"), (bad, good, "proposal_box"):
        labels = discovery.read(frames.make("hungarian-match", lifted, proposals, "--scenes", frames.scenes))
        assert (labels["box"] == labels[kept]).all(1).mean() > 0.85


def test_threads_and_shards_change_nothing(rooms):
    learning = partial(rooms.lifted, "--no-sizes", "--base", rooms.truth)
    for make in learning, rooms.proposals, partial(rooms.labels, rooms.lifted()):
        whole = discovery.read(make("--threads", 1))
        parts = [discovery.read(make("--threads", 3, "--shard", f"{k}/3")) for k in range(3)]
        for column in "scenes", "box", "score", "label":
            assert np.array_equal(whole[column], np.concatenate([part[column] for part in parts]))


def test_a_shard_reads_only_its_own_boxes(rooms, tmp_path):
    """Otherwise the time of all shards would grow with the square of the scenes."""

    def damage_the_last(file):
        file["box"][-1, 3] = -1

    good, bad = rooms.lifted(), changed(rooms.lifted(), tmp_path, damage_the_last)
    expected, found = (discovery.read(rooms.labels(lifted, "--shard", "0/3")) for lifted in (good, bad))
    assert len(found["box"]) > 0 and np.array_equal(found["box"], expected["box"])


def test_a_shard_without_named_proposals_has_no_labels(rooms, tmp_path):
    def unname_the_first_half(file):
        file["label"][: file["offsets"][len(file["scenes"]) // 2]] = -1

    named = changed(rooms.lifted(), tmp_path, unname_the_first_half)
    command = "hungarian-match", named, named, "--method", "3d", "--scenes", rooms.scenes
    first, second = (discovery.read(rooms.make(*command, "--shard", f"{k}/2")) for k in (0, 1))
    assert len(first["box"]) == 0 < len(second["box"])


def cutr_entries(data):
    """The truth in its cameras' frames: a box's own y points down, and its scale is length, height, width."""
    scenes, truth = discovery.read(data.scenes), discovery.read(data.truth)
    for scene, (first, end) in enumerate(itertools.pairwise(truth["offsets"])):
        pose, boxes = scenes["world_from_cam"][scene].reshape(4, 4), []
        for box in truth["box"][first:end].astype(float):
            c, s = np.cos(box[6]), np.sin(box[6])
            axes = pose[:3, :3].T @ np.array([[c, s, 0], [0, 0, -1], [-s, c, 0]]).T
            position = pose[:3, :3].T @ (box[:3] - pose[:3, 3])
            boxes.append(
                {"position": [*position], "scale": [*box[[3, 5, 4]]], "R": axes.tolist(), "score": 0.5}
            )
        yield {"image": "/elsewhere/" + scenes["frame_paths"][scene], "boxes": boxes}


@pytest.mark.parametrize(
    "form", [json.dumps, lambda entries: "\ufeff" + "\r\n".join(map(json.dumps, entries))]
)
def test_cutr_boxes_come_into_the_world(frames, tmp_path, form):
    (tmp_path / "cutr.json").write_text(form([*cutr_entries(frames)][::-1]))
    ours, truth = (
        discovery.read(frames.proposals("--import", tmp_path / "cutr.json")),
        discovery.read(frames.truth),
    )
    assert np.array_equal(ours["offsets"], truth["offsets"])
    assert all(map(same_box, ours["box"], truth["box"])) and (ours["score"] == 0.5).all()


def test_bad_cutr_files_are_refused(run, frames, tmp_path):
    entries = [*cutr_entries(frames)]

    def each_box(**values):
        return json.dumps([e | {"boxes": [box | values for box in e["boxes"]]} for e in entries])

    for text, cause in [
        (json.dumps(entries)[:-1], "truncated"),
        (json.dumps(entries)[:500], "entry"),
        ("[]", "none of its images"),
        ("[1]", "entry 1"),
        ("[{}]", "expected an object"),
        (each_box(scale=[1, 0, 1]), "positive scale"),
        (each_box(R=[[0] * 3] * 3), "rotation"),
        (each_box(R=[[1, 0, 0], [0, 0, -1], [0, 1, 0]]), "not upright"),
        (each_box(position=[0, 0, 2000]), "another frame"),
        (each_box(position="here"), "position"),
    ]:
        (tmp_path / "bad.json").write_text(text)
        done = run(
            "cagnostic3d",
            frames.scenes,
            "--import",
            tmp_path / "bad.json",
            "-o",
            tmp_path / "out.h5",
            check=False,
        )
        assert done.returncode == 1 and done.stderr.count("\n") == 1 and not (tmp_path / "out.h5").exists()
        assert "bad.json" in done.stderr and cause in done.stderr


def test_boxes_in_source_coordinates_are_moved_or_refused(run, rooms, tmp_path):
    def shift(file):
        file["world_from_source"][:, 3] += 40

    scenes, csv = changed(rooms.scenes, tmp_path, shift), tmp_path / "source.csv"
    run("box-cat", rooms.truth, "--scenes", scenes, "--frame", "source", "-o", csv)
    assert np.allclose(
        discovery.read(rooms.make("cagnostic3d", scenes, "--import", csv))["box"],
        discovery.read(rooms.truth)["box"],
        atol=1e-3,
    )
    # Without its rotations, the file no longer says where it is.
    plain = [",".join(line.split(",")[:10]) for line in csv.read_text().splitlines()]
    csv.write_text("\n".join(plain))
    assert (
        "another frame"
        in run("cagnostic3d", scenes, "--import", csv, "-o", tmp_path / "out.h5", check=False).stderr
    )
    ours = discovery.read(rooms.make("cagnostic3d", scenes, "--import", csv, "--frame", "source"))
    assert all(itertools.starmap(same_box, zip(ours["box"], discovery.read(rooms.truth)["box"], strict=True)))


def test_labels_on_real_frames(run, samples, tmp_path):
    sun = samples / "sunrgbd"
    data = Data(run, tmp_path, sun, "--split", sun / "train-labelled.txt", detections=sun / "owlvit")
    base = data.make("box-cat", data.truth, "--vocab", data.vocab, "--truth", "--only", "base")
    labels = data.labels(data.lifted(), "--base", base)
    novel = data.score(labels)["novel"]
    assert novel["ap"] >= 0.5 and novel["ar"] >= 0.7
