"""A training step as tests/drivers/train_step.c writes it, made ready to be taken again in PyTorch."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor

from .data import Batch, Settings
from .losses import Loss
from .network import Network
from .sparse import Sparse
from .uni3detr import Uni3detr

PRESETS = {"sparse": Sparse, "uni3detr": Uni3detr}
TERMS = ("class", "parents", "box_base", "box_novel", "iou", "iou_predict")


@dataclass
class Step:
    network: Network
    batch: Batch
    loss: Loss


def read_settings(file: h5py.File) -> Settings:
    values = {name: dataset[:].ravel().tolist() for name, dataset in file["settings"].items()}
    whole = {name: int(value[0]) for name, value in values.items() if name not in ("voxel", "range")}
    return Settings(voxel=values["voxel"][0], range=tuple(values["range"]), **whole)  # type: ignore[arg-type]


def read_step(path: Path, preset: str, device: str = "cpu", dtype: torch.dtype = torch.float32) -> Step:
    with h5py.File(path) as file:

        def read(name: str) -> Tensor:
            return torch.from_numpy(file[name][:]).to(device, dtype)

        points, objects = np.diff(file["point_offsets"]).tolist(), read("objects")
        scene = np.repeat(np.arange(len(points)), np.diff(file["object_offsets"]))
        batch = Batch(
            xyz=list(read("points").split(points)),
            rgb=list(read("colours").split(points)) if "colours" in file else None,
            floor_z=read("floor_z"),
            scene=torch.from_numpy(scene).to(device),
            box=objects[:, :7],
            label=objects[:, 7].long(),
            annotated=objects[:, 8] > 0,
            weight=objects[:, 9],
            secondary_label=objects[:, 10::2].long(),
            secondary_weight=objects[:, 11::2],
            complete=read("complete"),
        )
        params = {name: read(f"weights/{name}").requires_grad_() for name in file["weights"]}
        texts = [read(f"texts/{level}") for level in sorted(file["texts"])]
        uncertainty, matched_only, momentum, *weights = file["loss_options"][:].tolist()
        averages = torch.where(read("seen_before") > 0, read("average_before"), torch.nan)
        loss = Loss(
            class_weight=weights[0],
            box_weight=weights[1],
            parent_weight=weights[2],
            uncertainty=bool(uncertainty),
            matched_only=bool(matched_only),
            momentum=momentum,
            parents=[read(f"parents/{level}").long() for level in range(1, len(texts))],
            emphasis=read("emphasis"),
            averages=dict(enumerate(averages)),
        )
        return Step(PRESETS[preset](read_settings(file), params, texts), batch, loss)
