"""hungarian-match's default method on named instances, against SciPy and the docs' formulas."""

import discovery
import numpy as np
import pytest
import yaml
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, logit

CLASSES = ["cup", "lamp", "sofa"]
ALONE = "--runner-up-power", 0


@pytest.fixture(scope="module")
def tuned(run):
    return yaml.safe_load(run("hungarian-match", "--show-constants").stdout)["hungarian-match"]


def write(path, box, **columns):
    defaults = {"classes": CLASSES, "label": np.full(len(box), -1, "i4"), "seen_box": box}
    return discovery.write(path, "boxes", scenes=["s"], offsets=[0, len(box)], box=box, **defaults | columns)


def scattered(rng, places):
    """An axis-aligned box about each place on a line, so that no two places' boxes meet."""
    boxes = np.c_[rng.normal(0, 0.15, (len(places), 3)), rng.uniform(0.6, 1.2, (len(places), 3)), 0 * places]
    boxes[:, 0] += 3 * places
    return boxes.astype("f4")


@pytest.fixture(params=range(3))
def case(request, run, tmp_path):
    """Each of 12 places has a lifted box of each class, and most have instances. SigLIP has seen some."""
    rng = np.random.default_rng(request.param)
    lifted = {
        "box": scattered(rng, np.arange(36) // 3),
        "label": np.arange(36, dtype="i4") % 3,
        "score": rng.uniform(0.05, 0.9, 36).astype("f4"),
    }
    named = {
        "box": scattered(rng, rng.integers(10, size=25)),
        "score": rng.random(25, "f4"),
        "views": np.ones(25, "i4"),
        "crops": rng.integers(3, size=25, dtype="i4"),
        "class_scores": rng.random((25, 3), "f4") ** 6,
    }
    files = write(tmp_path / "lifted.h5", **lifted), write(tmp_path / "named.h5", **named)

    def match(*options):
        """The labels in the order of the lifted boxes."""
        run("hungarian-match", *files, *ALONE, *options, "-o", tmp_path / "labels.h5")
        labels = discovery.read(tmp_path / "labels.h5")
        rows = [(labels["lifted_box"] == box).all(1).argmax() for box in lifted["box"]]
        return {name: labels[name][rows] for name in ("box", "score", "proposal", "iou")}

    return lifted, named, match


def test_each_class_is_paired_by_equation_1_on_its_own(case):
    lifted, named, match = case
    expected = np.full(36, -1)
    for label in range(3):
        rows = np.flatnonzero(lifted["label"] == label)
        iou = discovery.aligned_iou_matrix(lifted["box"][rows], named["box"])
        cost = (iou >= 0.1) * (-iou - 0.1 * (lifted["score"][rows, None] + named["score"]))
        i, j = linear_sum_assignment(cost)
        expected[rows[i]] = np.where(cost[i, j] < 0, j, -1)
    assert np.array_equal(match()["proposal"], expected)
    assert np.bincount(expected[expected >= 0]).max() > 1 and (expected < 0).any()


def test_names_and_objectness_scale_the_odds(case, tuned):
    lifted, named, match = case
    amodal, seen = match(), match("--extent", "seen")
    partner = amodal["proposal"]
    looked_at = (partner >= 0) & (named["crops"][partner] > 0)
    given = named["class_scores"][partner, lifted["label"]] + tuned["name-floor"]
    by_name = np.log(np.where(looked_at, given, tuned["name-unseen"]) / tuned["name-even"])
    log_odds = logit(lifted["score"]) + tuned["name-power"] * by_name
    assert np.allclose(amodal["score"], expit(log_odds), atol=1e-5)
    assert np.array_equal(amodal["box"], lifted["box"])

    by_objectness = np.log((0.03 + seen["iou"] * named["score"][partner]) / tuned["objectness-even"])
    assert np.allclose(seen["score"], expit(log_odds + tuned["objectness-power"] * by_objectness), atol=1e-5)
    share = tuned["instance-box-share"] * seen["iou"][:, None]
    assert np.allclose(seen["box"], (1 - share) * lifted["box"] + share * named["box"][partner], atol=1e-4)


def test_the_3d_baseline_scores_a_proposal_by_its_own_name(run, tmp_path):
    box, scores = scattered(np.random.default_rng(0), np.arange(3)), np.diag([0.5, 0.25, 0]).astype("f4")
    columns = {"label": [0, 1, -1], "score": [0.2, 0.8, 0.9], "crops": [1, 1, 0], "class_scores": scores}
    named = write(tmp_path / "named.h5", box, **columns)
    run("hungarian-match", named, named, "--method", "3d", "-o", tmp_path / "labels.h5")
    labels = discovery.read(tmp_path / "labels.h5")
    assert labels["label"].tolist() == [1, 0] and labels["score"] == pytest.approx([0.2, 0.1])


def test_the_papers_method_skips_weak_instances_and_annotated_classes(run, tmp_path):
    box = scattered(np.random.default_rng(0), np.arange(2))
    lifted = write(tmp_path / "lifted.h5", box[[0, 0, 1]], label=[2, 1, 0], score=[0.9, 0.5, 0.5])
    instances = write(tmp_path / "instances.h5", box, score=[0.5, 0.05], views=[1, 1])
    (tmp_path / "base.csv").write_text("scene,class,x,y,z,l,w,h,yaw\ns,sofa,50,0,0,1,1,1,0\n")
    given = lifted, instances, "--method", "paper", "--base", tmp_path / "base.csv", "-o", tmp_path / "out.h5"
    for options, expected in ((), [1]), (("--min-score3d", 0.01), [1, 0]):
        run("hungarian-match", *given, *options)
        assert discovery.read(tmp_path / "out.h5")["label"].tolist() == expected


@pytest.mark.parametrize("seed", range(3))
def test_views_are_grouped_as_by_comparing_all_pairs(run, tuned, tmp_path, seed):
    rng = np.random.default_rng(seed)
    box, score = scattered(rng, rng.uniform(0, 9, 150)), np.sort(rng.uniform(0.1, 0.9, 150))[::-1]
    iou, groups = discovery.aligned_iou_matrix(box, box), {}
    for view in range(150):
        leader = max(groups, key=iou[view].__getitem__, default=view)
        groups.setdefault(leader if iou[view, leader] > tuned["fuse-iou"] else view, []).append(view)
    lifted = write(tmp_path / "lifted.h5", box, label=[0] * 150, score=score, frame=np.arange(150))
    options = "--fuse-containment", 1, "--nms-iou", 1, "-o", tmp_path / "labels.h5"
    run("hungarian-match", lifted, write(tmp_path / "none.h5", box[:0]), *options)
    labels = discovery.read(tmp_path / "labels.h5")
    votes = dict(zip(labels["frame"], labels["votes"], strict=True))
    assert votes == {leader: len(views) for leader, views in groups.items()}
