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
    centres: Tensor  # the anchors of the head's sites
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


def overlap_loss(code: Tensor, site: Tensor, truth: Tensor) -> Tensor:
    """1 - generalised IoU along each of the target's axes, summed."""
    yaw, (x, y, z) = truth[:, 6], (site + 0.5 * code[:, :3] - truth[:, :3]).unbind(1)
    centre = torch.stack([yaw.cos() * x + yaw.sin() * y, yaw.cos() * y - yaw.sin() * x, z], 1)
    aspect = code[:, 5] * (2 * yaw).cos() + code[:, 6] * (2 * yaw).sin()
    sizes = (
        torch.stack([(code[:, 3] + aspect) / 2, (code[:, 3] - aspect) / 2, code[:, 4]], 1).clamp(-4, 4).exp()
    )
    low, high, end = centre - sizes / 2, centre + sizes / 2, truth[:, 3:6].clamp(min=0.02) / 2
    return (1 - (high.minimum(end) - low.maximum(-end)) / (high.maximum(end) - low.minimum(-end))).sum(1)


def moments(sites: Sites, within: Tensor, rgb: Tensor) -> list[Tensor]:
    """Of each voxel's points. `within` is their position in it; it and rgb run from -1 to 1."""
    mean, (red, green, blue) = sites.mean(within), sites.mean(rgb).split(1, 1)
    brightness = (red + green + blue) / 3
    contrast = sites.mean(rgb.mean(1, keepdim=True).square()) - brightness.square()
    return [
        *(2 * brightness, 4 * (red - blue), 4 * (2 * green - red - blue)),
        2 * mean,
        4 * (sites.mean(within.square()) - mean.square()),
        6 * (sites.mean(within * within.roll(-1, 1)) - mean * mean.roll(-1, 1)),
        3 * (contrast + 1e-4) ** 0.25,
        torch.zeros_like(mean),
    ]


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
        rgb = torch.cat(batch.rgb) / 127.5 - 1 if batch.rgb else torch.zeros_like(xyz)
        if self.settings.moments:
            features += moments(sites, 2 * (xyz / self.settings.voxel - (fine // 3).flip(1)) - 1, rgb)
        elif batch.rgb:
            features += [sites.mean(rgb), pattern.new_zeros(len(pattern), 5)]
        return sites, torch.cat(features, 1)

    def prepare(self, batch: Batch) -> Inputs:
        voxels, features = self.voxelise(batch)
        sites = [voxels]
        while len(sites) < self.head_level + 3:
            sites.append(sites[-1].parents())
        down = [Table.between(a, b, 2, 2, (0, 0, 0)) for a, b in zip(sites, sites[1:], strict=False)]
        cell, head = self.settings.voxel * 2**self.head_level, sites[self.head_level]
        centres = (head.cells[:, 1:].flip(1).to(features) + 0.5) * cell
        if self.settings.moments:
            cells = voxels.cells[voxels.of_input]
            cells[:, 1:] //= 2**self.head_level
            centres = Sites(cells, len(batch.xyz)).mean(torch.cat(batch.xyz))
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
        code = layers[0].code[inputs.row]
        quality = 0.4 + 0.6 * rotated_iou(decode(code.detach(), site, self.settings.axis_aligned), truth)
        terms = {"iou": overlap_loss(code, site, truth)}
        return [Matches(inputs.row, inputs.object, encode(truth, site), quality, terms)]

    def boxes(self, inputs: Inputs, layer: Layer) -> Tensor:
        return decode(layer.code, inputs.centres, self.settings.axis_aligned)
