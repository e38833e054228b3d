"""The `sparse` preset."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .boxes import rotated_iou
from .data import Batch, Layer, Matches
from .network import Network
from .sites import Sites, Table

SITES_PER_OBJECT = 12


@dataclass
class Inputs:
    features: Tensor
    sites: list[Sites]
    around: list[Table]
    down: list[Table]  # from each level to the next
    up: list[Table]
    centres: Tensor  # of the head's sites
    row: Tensor  # the matches, which do not depend on the weights
    object: Tensor


def encode(box: Tensor, site: Tensor) -> Tensor:
    length, width, height = box[:, 3:6].clamp(min=0.02).log().unbind(1)
    yaw, aspect = box[:, 6], length - width
    turn = [aspect * (2 * yaw).cos(), aspect * (2 * yaw).sin(), (4 * yaw).cos() / 2, (4 * yaw).sin() / 2]
    return torch.cat([(box[:, :3] - site) / 0.5, torch.stack([length + width, height, *turn], 1)], 1)


def decode(code: Tensor, site: Tensor, axis_aligned: bool) -> Tensor:
    area, height, a, b, cos4, sin4 = code[:, 3:].unbind(1)
    yaw = torch.zeros_like(a) if axis_aligned else torch.atan2(sin4 + 2 * a * b, cos4 + a * a - b * b) / 4
    aspect = a * (2 * yaw).cos() + b * (2 * yaw).sin()
    sizes = torch.stack([(area + aspect) / 2, (area - aspect) / 2, height], 1).clamp(-4, 4).exp()
    return torch.cat([site + 0.5 * code[:, :3], sizes, yaw[:, None]], 1)


def central_sites(batch: Batch, sites: Sites, centres: Tensor, cell: float) -> tuple[Tensor, Tensor]:
    """Each object takes the free sites nearest its centre; surer objects choose first, then smaller ones."""
    boxes, weight, scene, places = (t.cpu().numpy() for t in (batch.box, batch.weight, batch.scene, centres))
    starts, free = np.cumsum([0, *sites.counts]), np.ones(len(places), bool)
    rows, objects = [], []
    for index in np.argsort(1e-3 * np.log1p(boxes[:, 3:6].prod(1)) - weight, kind="stable"):
        box, own = boxes[index], slice(starts[scene[index]], starts[scene[index] + 1])
        cos, sin = math.cos(box[6]), math.sin(box[6])
        local = (places[own] - box[:3]) @ np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        squares = np.square(local / ((box[3:6] + cell) / 2))
        allowed = np.flatnonzero((squares.max(1) <= 1) & free[own])
        chosen = own.start + allowed[np.argsort(squares[allowed].sum(1), kind="stable")[:SITES_PER_OBJECT]]
        free[chosen] = False
        rows += chosen.tolist()
        objects += [int(index)] * len(chosen)
    return sites.scene.new_tensor(rows), sites.scene.new_tensor(objects)


class Sparse(Network):
    @property
    def head_level(self) -> int:
        return max(1, round(math.log2(0.16 / self.settings.voxel)))

    def voxelise(self, batch: Batch) -> tuple[Sites, Tensor]:
        xyz = torch.cat(batch.xyz)
        scene = torch.cat([batch.scene.new_full((len(points),), s) for s, points in enumerate(batch.xyz)])
        fine = (xyz.float() * (3 / self.settings.voxel)).floor().long().flip(1)
        sites = Sites(torch.cat([scene[:, None], fine // 3], 1), len(batch.xyz))
        pattern = xyz.new_zeros(len(sites.keys), 27)
        pattern[sites.of_input, (fine % 3 * fine.new_tensor([9, 3, 1])).sum(1)] = 1
        height = sites.mean(xyz[:, 2:] - batch.floor_z[scene, None])
        waves = [
            wave(height * rate) for rate in (math.pi / 2, 2 * math.pi) for wave in (torch.sin, torch.cos)
        ]
        features = [pattern, height.clamp(max=3), *waves]
        if batch.rgb:
            features += [sites.mean(torch.cat(batch.rgb) / 127.5 - 1), pattern.new_zeros(len(pattern), 5)]
        return sites, torch.cat(features, 1)

    def prepare(self, batch: Batch) -> Inputs:
        voxels, features = self.voxelise(batch)
        sites = [voxels]
        while len(sites) < self.head_level + 3:
            sites.append(sites[-1].parents())
        down = [Table.between(a, b, 2, 2, (0, 0, 0)) for a, b in zip(sites, sites[1:], strict=False)]
        cell, head = self.settings.voxel * 2**self.head_level, sites[self.head_level]
        centres = (head.cells[:, 1:].flip(1).to(features) + 0.5) * cell
        around, up = [Table.within(level) for level in sites], [table.transposed() for table in down]
        return Inputs(features, sites, around, down, up, centres, *central_sites(batch, head, centres, cell))

    def settle(self, name: str, x: Tensor, sites: Sites, residual: Tensor | None = None) -> Tensor:
        x = self.scene_norm(f"{name}.norm", x, sites.counts, 1e-5)
        return (x if residual is None else x + residual).relu_()

    def forward(self, inputs: Inputs) -> list[Layer]:
        def unit(level: int, name: str, x: Tensor, table: Table, residual: Tensor | None = None) -> Tensor:
            name = f"level{level}.{name}"
            return self.settle(name, self.convolve(name, x, table), inputs.sites[level], residual)

        x, skips, head = inputs.features, [], self.head_level
        for level, around in enumerate(inputs.around):
            x = unit(level, "enter", x, inputs.down[level - 1] if level else around)
            for block in range(0 if level == 0 else 1 if level < head else self.settings.depth):
                x = unit(level, f"block{block}.1", unit(level, f"block{block}.0", x, around), around, x)
            skips.append(x)
        for level in (head + 1, head):
            x = unit(level, "up", x, inputs.up[level], skips[level])
            x = unit(level, "mix", x, inputs.around[level], x)

        tower = f"level{head}.box_tower"
        box = self.linear("box", self.settle(tower, self.linear(tower, x), inputs.sites[head]))
        box = box.to(inputs.centres.dtype)
        return [Layer(inputs.sites[head].scene, box[:, :9], self.class_logits("names", x), box[:, 9])]

    def match(self, inputs: Inputs, batch: Batch, layers: list[Layer]) -> list[Matches]:
        site, truth = inputs.centres[inputs.row], batch.box[inputs.object]
        found = decode(layers[0].code.detach()[inputs.row], site, self.settings.axis_aligned)
        return [
            Matches(inputs.row, inputs.object, encode(truth, site), 0.4 + 0.6 * rotated_iou(found, truth))
        ]

    def boxes(self, inputs: Inputs, layer: Layer) -> Tensor:
        return decode(layer.code, inputs.centres, self.settings.axis_aligned)
