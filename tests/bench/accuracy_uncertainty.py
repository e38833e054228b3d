"""Whether a model's predicted uncertainty ranks the real errors of the pseudo-labels that it was trained on.

    python tests/bench/accuracy_uncertainty.py runs/sunrgbd

The folder is the OUT of `make train LOSS=sgur`, for the `sparse` preset. A pseudo-label's uncertainty is
the mean ln sigma of its positives, and its error is 1 - IoU with the nearest ground truth of its class.
The table gives rank correlations with that error, over the annotated scenes.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness import ROOT, run_tool
from scipy.stats import spearmanr

sys.path.insert(0, str(ROOT / "tests" / "reference"))
from torch_models.boxes import rotated_iou  # noqa: E402
from torch_models.detect import load_model, thinned  # noqa: E402
from torch_models.sparse import Sparse  # noqa: E402


def export(out: Path, boxes: str, folder: Path, *options: object) -> dict[str, Any]:
    """The novel classes' boxes, with the scenes' points."""
    vocab = ("--vocab", out / "vocab.yaml")
    run_tool("box-cat", out / boxes, *vocab, "--only", "novel", *options, "-o", f"{folder}.h5")
    run_tool(
        "scene-export",
        out / "scenes.h5",
        "--format",
        "mmdet3d",
        "--boxes",
        f"{folder}.h5",
        *vocab,
        "-o",
        folder,
    )
    return dict(json.loads((folder / "infos.json").read_text()))


def columns(instances: list[dict[str, Any]]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    boxes = torch.tensor([(one["bbox_3d"] + [0])[:7] for one in instances]).view(-1, 7)
    labels = torch.tensor([one["bbox_label_3d"] for one in instances])
    return boxes, labels, torch.tensor([one["score"] for one in instances])


@torch.no_grad()
def scene_rows(
    network: Sparse, points: torch.Tensor, labels: list[Any], truth: list[Any]
) -> list[list[float]]:
    """For each pseudo-label that has positives: ln sigma, minus its score, and its error."""
    batch = thinned(points[:, :3], points[:, 3:] if network.settings.colour else None, network.settings.voxel)
    batch.box, label, batch.weight = columns(labels)
    batch.scene = torch.zeros_like(label)
    true_box, true_label, _ = columns(truth)
    inputs = network.prepare(batch)
    log_sigma = network.forward(inputs)[0].log_sigma
    assert log_sigma is not None
    rows = []
    for i in inputs.object.unique().tolist():
        same = true_box[true_label == label[i]].double()
        iou = rotated_iou(batch.box[i].double().expand_as(same), same).max().item() if len(same) else 0
        rows.append(
            [log_sigma[inputs.row[inputs.object == i]].mean().item(), -batch.weight[i].item(), 1 - iou]
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("--min-score", type=float, default=0.1, help="of the pseudo-labels")
    options = parser.parse_args()
    network, _ = load_model(options.out / "model.h5")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        found = export(options.out, "labels.h5", Path(scratch, "labels"), "--min-score", options.min_score)
        true = export(options.out, "truth.h5", Path(scratch, "truth"), "--truth")
        truth = {scene["scene"]: scene["instances"] for scene in true["data_list"]}
        for scene in found["data_list"]:
            if scene["instances"] and scene["scene"] in truth:
                path = Path(scratch, "labels", "points", scene["lidar_points"]["lidar_path"])
                points = torch.from_numpy(np.fromfile(path, np.float32)).view(-1, 6)
                points[:, 3:] *= 1 if found["metainfo"]["dataset"] == "scannet" else 255
                rows += scene_rows(network, points, scene["instances"], truth[scene["scene"]])
    every = np.array(rows)
    print("| Pseudo-labels | Count | Uncertainty | Low score |")
    for name, part in (
        ("All", every),
        ("Those that overlap an object of their class", every[every[:, 2] < 0.95]),
    ):
        cells = [f"{spearmanr(part[:, k], part[:, 2])[0]:.2f}" for k in (0, 1)]
        print("|", " | ".join([name, str(len(part)), *cells]), "|")


if __name__ == "__main__":
    main()
