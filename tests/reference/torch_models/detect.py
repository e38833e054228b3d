"""A model file of the `sparse` preset, run on a point cloud as `detect3d --views 1` runs it on one floor."""

import math
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor

from .boxes import rotated_iou
from .data import Batch
from .sparse import Sparse
from .step import read_settings

MAX_BOXES, CANDIDATES = 300, 6000


def head_texts(vectors: Tensor, axes: int) -> Tensor:
    """The text embeddings in the classification head's basis, which is Gram-Schmidt's of their span."""
    basis = vectors[:0]
    for vector in vectors:
        rest = vector - basis.T @ (basis @ vector)
        if rest.norm() >= 1e-3:
            basis = torch.cat([basis, rest[None] / rest.norm()])
    return torch.nn.functional.pad(vectors @ basis.T, (0, axes - len(basis)))


def load_model(path: Path | str) -> tuple[Sparse, list[str]]:
    """The network, whose `params` are its tensors by name, and its classes."""
    with h5py.File(path) as file:
        if file.attrs["preset"] not in ("sparse", b"sparse"):
            raise ValueError(f"{path}: expected a model of the preset sparse")
        params = {name: torch.from_numpy(values[:]) for name, values in file["weights"].items()}
        texts = head_texts(torch.from_numpy(file["vectors"][:]).double(), len(params["names.class.weight"]))
        network = Sparse(read_settings(file), params, [texts.float()])
        network.training = False
        return network, list(file["classes"].asstr())


def thinned(xyz: Tensor, rgb: Tensor | None, voxel: float) -> Batch:
    """The first point of each cell of voxel / 3.5, and the floor: the first percentile, in 4096 bins."""
    first = np.sort(np.unique((xyz * (3.5 / voxel)).floor().numpy(), axis=0, return_index=True)[1])
    z = xyz[first, 2]
    step = (z.max() - z.min()) / 4095 + 1e-6
    floor_z = z.min() + step * ((z.kthvalue(math.ceil(len(z) / 100)).values - z.min()) / step).floor()
    none = torch.zeros(0)
    colours = None if rgb is None else [rgb[first].float()]
    return Batch([xyz[first]], colours, floor_z[None], none.long(), none.view(0, 7), *[none] * 5)


def mean_box(boxes: Tensor, weights: Tensor) -> Tensor:
    """Each box is first turned by quarters, to lie along the first."""
    quarters = ((boxes[:, 6] - boxes[0, 6]) / (math.pi / 2)).round()
    turned = torch.where(quarters[:, None] % 2 != 0, boxes[:, [0, 1, 2, 4, 3, 5, 6]], boxes)
    turned[:, 6] -= quarters * math.pi / 2
    return weights @ turned / weights.sum()


@torch.no_grad()
def detect(
    network: Sparse, xyz: Tensor, rgb: Tensor | None = None, min_score: float = 0.01
) -> tuple[Tensor, Tensor, Tensor]:
    """Boxes (n, 7), labels and scores, best first. xyz is in metres with z up, and rgb from 0 to 255."""
    rgb = torch.full_like(xyz, 128) if rgb is None else rgb
    inputs = network.prepare(
        thinned(xyz.float(), rgb if network.settings.colour else None, network.settings.voxel)
    )
    layer = network.forward(inputs)[0]
    boxes, found = network.boxes(inputs, layer).double(), []
    by_class = layer.logits[0].double().sigmoid().T
    min_score = max(min_score, by_class.flatten().topk(min(CANDIDATES, by_class.numel())).values[-1].item())
    for label, scores in enumerate(by_class):
        left = scores.argsort(descending=True, stable=True)[: int((scores >= min_score).sum())]
        while len(left):  # boxes that overlap the best are merged into it
            same = rotated_iou(boxes[left[:1]].expand(len(left), 7), boxes[left]) > 0.25
            same[0] = True
            box = mean_box(boxes[left[same]], scores[left[same]] ** 2)
            found.append([*box.tolist(), label, scores[left[0]].item()])
            left = left[~same]
    rows = torch.tensor(sorted(found, key=lambda row: -row[8])[:MAX_BOXES]).view(-1, 9)
    return rows[:, :7], rows[:, 7].long(), rows[:, 8]
