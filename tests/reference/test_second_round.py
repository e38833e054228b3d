"""hungarian-match --method second, on boxes whose revision can be worked out by hand."""

import discovery
import numpy as np
import pytest

DOUBT = 0.05


def cube(x, length=1, width=1, yaw=0):
    return f"{x},0,0.5,{length},{width},1,{yaw}"


@pytest.fixture
def revise(run, tmp_path):
    def revised(labels, predictions, *options):
        for name, rows in ("labels", labels), ("predictions", predictions):
            (tmp_path / f"{name}.csv").write_text("\n".join(["scene,class,x,y,z,l,w,h,yaw,score", *rows]))
        inputs = tmp_path / "labels.csv", tmp_path / "predictions.csv"
        run("hungarian-match", *inputs, "--method", "second", *options, "-o", tmp_path / "out.h5")
        return discovery.read(tmp_path / "out.h5")

    return revised


def odds(score):
    return score / (1 - score)


def test_agreement_moves_scores_about_the_usual_one_and_boxes_to_their_mean(revise):
    labels = [f"a,sofa,{cube(0, 2)},0.4", f"b,sofa,{cube(0)},0.4"]
    turned = cube(0.3, 1, 2.6, np.pi / 2)  # 2.6 long, written the other way
    predictions = [f"a,sofa,{turned},0.2", f"b,desk,{cube(0)},0.9"]
    found = revise(labels, predictions)
    ratio = np.sqrt((0.2 + DOUBT) / DOUBT)
    np.testing.assert_allclose(odds(found["score"]), odds(0.4) * np.array([ratio, 1 / ratio]), 1e-5)
    np.testing.assert_allclose(
        found["box"], [[0.1, 0, 0.5, 2.2, 1, 1, 0], [0, 0, 0.5, 1, 1, 1, 0]], atol=1e-5
    )
    second_shard = revise(labels, predictions, "--shard", "1/2")
    assert second_shard["score"].tolist() == found["score"][1:].tolist()


def test_sure_labels_unseen_scenes_and_unlearnt_classes_stay(revise):
    labels = [f"a,sofa,{cube(0)},1", f"a,lamp,{cube(5)},0.3", f"unseen,sofa,{cube(0)},0.5"]
    found = revise(labels, [f"a,sofa,{cube(0.2)},0.9"])
    np.testing.assert_allclose(found["score"], [1, 0.3, 0.5], 1e-6)
    assert found["box"][:, 0].tolist() == [0, 5, 0]


def test_a_prediction_serves_one_label_and_a_confident_one_becomes_a_label(revise):
    labels = [f"a,sofa,{cube(-0.45)},0.5", f"a,sofa,{cube(0.45)},0.6"]
    predictions = [f"a,sofa,{cube(0)},0.1", f"a,sofa,{cube(9)},0.8", f"a,sofa,{cube(20)},0.1"]
    found = revise(labels, predictions)
    assert sorted(zip(found["box"][:, 0].round(), found["votes"], found["iou"] > 0, strict=True)) == [
        (0, 1, False),
        (0, 1, True),
        (9, 0, False),
    ]
    assert found["lifted_box"][found["iou"] > 0, 0] == pytest.approx(0.45)
